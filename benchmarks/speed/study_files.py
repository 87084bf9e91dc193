"""Write a cohort's traits, covariates and genes, and its sets, masks and predictions in regenie's formats.

`q1`, `q2`, ... and `b1`, ... (5% cases) are null traits. In the trait `signal`, 5% of the genes are associated,
and so is one common variant in each 10,000 variants if the cohort has common ones.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.speed.cohorts import BINARY_TRAITS, QUANTITATIVE_TRAITS, CohortSpec
from benchmarks.speed.population import Population, compute_position, draw_genes
from rvsel.core.arrays import Floats, Ints
from rvsel.core.carriers import convert_dense_to_carriers
from rvsel.core.samples import Samples
from rvsel.simulation.replicates import Scenario, draw_trait
from rvsel.simulation.tables import encode_kinship_table

_EXOME_LABEL_PROBABILITIES = {"lof": 0.06, "missense": 0.62, "synonymous": 0.32}
_EXOME_MASKS = "M1 lof\nM2 lof,missense\nM3 lof,missense,synonymous\n"
_EXOME_MISSING_FRACTION = 0.1  # of each trait's values
# rvsel's defaults, in variants.
_WINDOW_SIZE = 50
_WINDOW_STEP = 25
_VARIANTS_PER_COMMON_SIGNAL = 10_000
_MIN_COMMON_MAF = 0.05
_LOCO_CHROMOSOMES = range(1, 24)


def write_study_files(population: Population) -> None:
    cohort = population.cohort
    rng = population.make_study_rng()
    genes = draw_genes(cohort, rng)
    _write_gene_intervals(f"{cohort.name}.genes.bed", genes, cohort)
    _write_regenie_sets(f"{cohort.name}.genes", genes, cohort, rng)
    _write_regenie_sets(f"{cohort.name}.windows", _make_windows(cohort.variant_count), cohort, rng)

    covariates = _draw_covariates(cohort.sample_count, rng)
    _write_sample_table(f"{cohort.name}.covar.tsv", covariates, cohort.sample_count)
    covariate_effects = 0.04 * (covariates["age"] - 55) + 0.5 * (covariates["sex"] - 0.5)
    if cohort.is_exome:
        traits, predictions = _draw_exome_traits(covariate_effects, rng)
        _write_loco_predictions(cohort, predictions)
    else:
        traits = {name: _draw_trait(name, covariate_effects, rng) for name in (*QUANTITATIVE_TRAITS[:10], "b1")}
        genetic_values = _draw_genetic_values(population, genes, rng)
        traits["signal"] = _draw_trait("signal", covariate_effects + genetic_values, rng)
    _write_sample_table(f"{cohort.name}.pheno.tsv", traits, cohort.sample_count)


def write_relatives_files(cohort: CohortSpec, seed: int) -> None:
    """Write NAME.kin0, which relates 30% of the samples, and NAME.relatives.tsv, with null traits that follow it.

    The traits are `quantitative`, and a `time` with its `event` (5%) and `entry`. The genotypes do not follow the
    kinship, which changes the number of whitened carriers by little.
    """
    rng = np.random.default_rng(seed)
    sample_count = cohort.sample_count
    scenario = Scenario(samples=sample_count, relatives=0.3, pedigree="biobank", prevalence=0.05)
    no_variants = convert_dense_to_carriers(np.empty((sample_count, 0)))
    quantitative = draw_trait(rng, no_variants, np.empty(0), scenario)
    survival = draw_trait(rng, no_variants, np.empty(0), replace(scenario, outcome="survival"))
    assert survival.follow_up is not None
    assert scenario.families is not None
    order = rng.permutation(sample_count)  # so that relatives are not adjacent in memory
    traits = {"quantitative": quantitative.trait, "event": survival.trait, **survival.follow_up._asdict()}
    columns = {name: values[order] for name, values in traits.items()}
    _write_sample_table(f"{cohort.name}.relatives.tsv", columns, sample_count)
    sample_ids = _make_sample_ids(sample_count)
    relatedness = scenario.families.compute_relatedness().take_samples(order)
    lines = encode_kinship_table(Samples("", sample_ids, sample_ids), relatedness)
    Path(f"{cohort.name}.kin0").write_bytes(b"".join(lines))


def _make_sample_ids(sample_count: int) -> pa.Array:
    return pa.array([f"s{index}" for index in range(sample_count)])


def _make_windows(variant_count: int) -> list[range]:
    starts = range(0, variant_count - _WINDOW_STEP, _WINDOW_STEP)
    return [range(start, min(start + _WINDOW_SIZE, variant_count)) for start in starts]


def _write_gene_intervals(path: str, genes: list[range], cohort: CohortSpec) -> None:
    lines = [
        f"{cohort.get_contig(gene[0])}\t{compute_position(gene[0]) - 1}\t{compute_position(gene[-1])}\tG{gene[0]}\n"
        for gene in genes
    ]
    Path(path).write_text("".join(lines))


def _write_regenie_sets(prefix: str, variant_sets: list[range], cohort: CohortSpec, rng: np.random.Generator) -> None:
    """Write PREFIX.sets, PREFIX.anno and PREFIX.masks. Except in an exome, all variants have one label and mask."""
    label_probabilities = _EXOME_LABEL_PROBABILITIES if cohort.is_exome else {"x": 1}
    labels = rng.choice(list(label_probabilities), cohort.variant_count, p=list(label_probabilities.values())).tolist()
    with Path(f"{prefix}.sets").open("w") as sets_file, Path(f"{prefix}.anno").open("w") as annotation_file:
        for members in variant_sets:
            set_name = f"G{members.start}"
            variant_ids = ",".join([f"v{index}" for index in members])
            sets_file.write(f"{set_name} 1 {compute_position(members.start)} {variant_ids}\n")
            annotation_file.write("".join([f"v{index} {set_name} {labels[index]}\n" for index in members]))
    Path(f"{prefix}.masks").write_text(_EXOME_MASKS if cohort.is_exome else "M1 x\n")


def _draw_covariates(sample_count: int, rng: np.random.Generator) -> dict[str, Floats]:
    covariates = {"age": rng.normal(55, 8, sample_count), "sex": rng.integers(2, size=sample_count).astype(float)}
    for number in range(1, 9):
        covariates[f"PC{number}"] = rng.normal(size=sample_count)
    return covariates


def _draw_trait(name: str, linear_predictor: Floats, rng: np.random.Generator) -> Floats:
    """Draw from a logistic model if `name` is a binary trait, and otherwise from a linear model."""
    sample_count = len(linear_predictor)
    if name in BINARY_TRAITS:
        case_probability = 1 / (1 + np.exp(3 - linear_predictor))
        return (rng.random(sample_count) < case_probability).astype(float)
    return linear_predictor + rng.normal(size=sample_count)


def _draw_genetic_values(population: Population, genes: list[range], rng: np.random.Generator) -> Floats:
    """Return each sample's sum of variant effects, with a fifth of the variants causal in 5% of the genes.

    The non-centrality parameters of those genes fall geometrically from 3,000 to 50, and those of any common causal
    variants from 1,000 to 50.
    """
    allele_counts = np.concatenate([segment.sum(axis=1) for _, segment in population.iterate_segments()])
    effects = np.zeros(len(allele_counts))
    causal_gene_indexes = rng.choice(len(genes), max(1, round(len(genes) / 20)), replace=False)
    noncentralities = np.geomspace(3000, 50, len(causal_gene_indexes))
    for gene_index, noncentrality in zip(causal_gene_indexes, noncentralities, strict=True):
        gene = genes[gene_index]
        causal_variants = rng.choice(gene, max(1, len(gene) // 5), replace=False)
        causal_allele_counts = allele_counts[causal_variants]
        maf = causal_allele_counts / (2 * population.cohort.sample_count)
        unscaled_effects = -np.log10(maf) * rng.choice([1, 1, -1], len(causal_variants))
        scale = np.sqrt(noncentrality / (unscaled_effects**2 @ causal_allele_counts))
        effects[causal_variants] = unscaled_effects * scale
    if population.cohort.has_common_variants:
        effects += _draw_common_effects(allele_counts, population.cohort.sample_count, rng)
    return sum(
        segment.T @ effects[start : start + segment.shape[0]] for start, segment in population.iterate_segments()
    )


def _draw_common_effects(allele_counts: Ints, sample_count: int, rng: np.random.Generator) -> Floats:
    frequencies = allele_counts / (2 * sample_count)
    common_variants = np.flatnonzero(np.minimum(frequencies, 1 - frequencies) > _MIN_COMMON_MAF)
    signal_count = math.ceil(len(allele_counts) / _VARIANTS_PER_COMMON_SIGNAL)
    causal_variants = rng.permutation(common_variants)[:signal_count]
    score_variances = (allele_counts * (1 - frequencies))[causal_variants]
    effects = np.zeros(len(allele_counts))
    effects[causal_variants] = np.sqrt(np.geomspace(1000, 50, len(causal_variants)) / score_variances)
    return effects


def _draw_exome_traits(
    covariate_effects: Floats, rng: np.random.Generator
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Return the traits and their polygenic components, by name. Both are NaN where a trait is missing."""
    sample_count = len(covariate_effects)
    traits = {}
    polygenic_components = {}
    for name in QUANTITATIVE_TRAITS + BINARY_TRAITS:
        polygenic_values = rng.normal(0, 0.3, sample_count)
        is_missing = rng.random(sample_count) < _EXOME_MISSING_FRACTION
        trait = _draw_trait(name, covariate_effects + polygenic_values, rng)
        traits[name] = np.where(is_missing, np.nan, trait)
        polygenic_components[name] = np.where(is_missing, np.nan, polygenic_values)
    return traits, polygenic_components


def _write_loco_predictions(cohort: CohortSpec, predictions: dict[str, Floats]) -> None:
    """Write a .loco file for each trait, with the same values for every chromosome, and the list of those files."""
    header = " ".join(["FID_IID", *(f"s{index}_s{index}" for index in range(cohort.sample_count))])
    list_lines = []
    for trait_name, values in predictions.items():
        loco_path = Path(f"{cohort.name}.{trait_name}.loco")
        values_text = " ".join(_format_values(values).to_pylist())
        rows = "".join(f"{chromosome} {values_text} \n" for chromosome in _LOCO_CHROMOSOMES)
        loco_path.write_text(f"{header} \n{rows}")
        list_lines.append(f"{trait_name} {loco_path}\n")
    Path(f"{cohort.name}_pred.list").write_text("".join(list_lines))


def _format_values(values: Floats) -> pa.Array:
    """Return `values` as text with five decimals at most, and with NA for NaN."""
    rounded_values = pa.array(values.round(5), mask=np.isnan(values))
    return pc.fill_null(rounded_values.cast(pa.string()), "NA")


def _write_sample_table(path: str, columns: dict[str, Floats], sample_count: int) -> None:
    sample_ids = _make_sample_ids(sample_count)
    text_columns = {name: _format_values(values) for name, values in columns.items()}
    table = pa.table({"FID": sample_ids, "IID": sample_ids} | text_columns)
    with Path(path).open("wb") as file:
        file.write("\t".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))
