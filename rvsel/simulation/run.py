"""`rvsel simulate`: write a cohort, or a trait for existing genotypes, with a table of the true effects."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from rvsel.atomic_files import AtomicFiles
from rvsel.core.arrays import Floats
from rvsel.core.carriers import Carriers, convert_dense_to_carriers, join_carriers
from rvsel.core.samples import Samples
from rvsel.core.variants import Sites, Variants
from rvsel.errors import DataError, UsageError
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.option import require_valid_usage
from rvsel.settings.regions import Regions
from rvsel.settings.simulation import Simulation
from rvsel.simulation import tables
from rvsel.simulation.genotype_files import encode_bed, encode_vcf
from rvsel.simulation.replicates import Replicate, Scenario, draw_replicate, draw_trait
from rvsel.simulation.tables import TrueEffects

logger = logging.getLogger(__name__)

# The bytes of each output file, by its suffix. They are generated while the file is written.
FileContents = dict[str, Iterator[bytes]]

_TABLE_SUFFIXES = ("pheno.tsv", "covar.tsv", "truth.tsv")
_COHORT_SUFFIXES = {"vcf": ("genes.bed", "vcf.gz"), "bed": ("genes.bed", "bed", "bim", "fam")}
_DEFAULT_MAX_MAF = {"forward": 0.01, "ccrs": 0.05}  # as in each design's paper
_VARIANT_SPACING_BASES = 20
_GENE_SPACING_BASES = 1000


def simulate(
    settings: Simulation,
    genotypes: Genotypes | None = None,
    regions: Regions | None = None,
    filters: Filters | None = None,
) -> list[Path]:
    """Write a simulated trait, its covariates and its true effects, and genotypes unless they are given.

    Parameters
    ----------
    settings
        The output prefix, the seed, the design and the size of the cohort.
    genotypes
        Existing genotypes for which to simulate the trait. By default genotypes and genes are simulated too.
    regions
        The regions of `genotypes` from which the causal ones are drawn. The default is sliding windows.
    filters
        Which variants of `genotypes` may be causal.

    Returns
    -------
    list of pathlib.Path
        The files written. None of them appears until all are complete.
    """
    regions = regions or Regions()
    filters = filters or Filters()
    suffixes = _TABLE_SUFFIXES if genotypes else _TABLE_SUFFIXES + _COHORT_SUFFIXES[settings.format]
    if settings.relatives:
        require_valid_usage(not genotypes, "--relatives applies only to simulated genotypes. Omit the genotype file.")
        suffixes += ("kin0",)
    paths = [Path(f"{settings.out}.{suffix}") for suffix in suffixes]
    _check_output_paths(paths, settings.overwrite)
    if genotypes:
        contents = _simulate_trait(settings, genotypes=genotypes, regions=regions, filters=filters)
    elif regions == Regions() and filters == Filters():
        contents = _simulate_cohort(settings)
    else:
        raise UsageError(
            "Regions and variant filters apply only to existing genotypes. Give a genotype file, or omit these options."
        )
    _write_files(paths, [contents[suffix] for suffix in suffixes])
    logger.info("Wrote %s.", ", ".join(map(str, paths)))
    return paths


def _make_scenario(settings: Simulation, sample_count: int) -> Scenario:
    return Scenario(
        samples=sample_count,
        genes=settings.genes,
        causal_genes=settings.causal_genes,
        gene_size=settings.gene_size,
        ccrs_model=settings.model if settings.design == "ccrs" else None,
        risk=settings.risk,
        protective=settings.protective,
        gamma=settings.gamma,
        outcome=settings.outcome,
        prevalence=settings.prevalence,
        relatives=settings.relatives,
        pedigree=settings.pedigree,
        heritability=settings.heritability,
    )


def _simulate_cohort(settings: Simulation) -> FileContents:
    settings.validate_cohort_size()
    scenario = _make_scenario(settings, settings.samples)
    families = scenario.families
    require_valid_usage(
        families is None or families.copy_count,
        f"--relatives times --samples is too few for one family of --pedigree {settings.pedigree}. Raise either.",
    )
    replicate = draw_replicate(np.random.default_rng(settings.seed), scenario)
    _log_trait_summary(replicate)
    samples = tables.make_samples(settings.samples, families, has_family_ids=settings.format == "bed")
    true_effects = _assign_coordinates(replicate, settings.genes, settings.gene_size)
    contents = _encode_tables(samples, replicate, [true_effects])
    contents["genes.bed"] = tables.encode_gene_intervals(true_effects, settings.gene_size)
    if families is not None:
        contents["kin0"] = tables.encode_kinship_table(samples, families.compute_relatedness())
    if settings.format == "vcf":
        contents["vcf.gz"] = encode_vcf(true_effects.variants, samples)
    else:
        contents["bed"] = encode_bed(true_effects.variants, samples)
        contents["bim"] = tables.encode_bim(true_effects.variants.sites)
        contents["fam"] = tables.encode_fam(samples, families)
    return contents


def _simulate_trait(settings: Simulation, *, genotypes: Genotypes, regions: Regions, filters: Filters) -> FileContents:
    # Imported here, so that simulating a cohort does not load the genotype readers.
    from rvsel.genotypes.source import open_genotypes
    from rvsel.simulation.causal_sampling import sample_causal_regions

    if not (filters.max_maf or filters.max_mac):
        filters = replace(filters, max_maf=(_DEFAULT_MAX_MAF[settings.design],))
    with open_genotypes(genotypes) as source:
        samples = source.samples
        scenario = _make_scenario(settings, len(samples))
        causal_regions = sample_causal_regions(
            source, regions=regions, filters=filters, seed=settings.seed, scenario=scenario
        )
    carriers, effects = _concatenate_regions(causal_regions, len(samples))
    replicate = draw_trait(np.random.default_rng(settings.seed), carriers, effects, scenario)
    _log_trait_summary(replicate)
    return _encode_tables(samples, replicate, causal_regions)


def _concatenate_regions(causal_regions: Sequence[TrueEffects], sample_count: int) -> tuple[Carriers, Floats]:
    """Return the genotypes and the effects of all variants of `causal_regions`."""
    if not causal_regions:  # a null trait has no causal variants
        return convert_dense_to_carriers(np.empty((sample_count, 0))), np.empty(0)
    carriers = join_carriers([region.variants.carriers for region in causal_regions])
    effects = np.concatenate([region.effects for region in causal_regions])
    return carriers, effects


def _log_trait_summary(replicate: Replicate) -> None:
    causal_count = np.count_nonzero(replicate.effects)
    sample_count = len(replicate.trait)
    logger.info("Simulated a trait with %s causal variants in %s samples.", f"{causal_count:,}", f"{sample_count:,}")


def _encode_tables(samples: Samples, replicate: Replicate, true_effects: Sequence[TrueEffects]) -> FileContents:
    return {
        "pheno.tsv": tables.encode_trait_table(samples, replicate),
        "covar.tsv": tables.encode_covariate_table(samples, replicate),
        "truth.tsv": tables.encode_truth_table(true_effects),
    }


def _assign_coordinates(replicate: Replicate, gene_count: int, gene_size: int) -> TrueEffects:
    """Give the variants of `replicate` IDs, alleles, gene names and positions on contig 1."""
    variant_count = gene_count * gene_size
    variant_index = np.arange(variant_count)
    gene_index = variant_index // gene_size
    sites = Sites(
        contig="1",
        position=(gene_index + 1) * _GENE_SPACING_BASES + variant_index * _VARIANT_SPACING_BASES,
        id=tables.make_numbered_names("v", variant_index),
        ref=pa.repeat("G", variant_count),
        alt=pa.repeat("A", variant_count),
    )
    mean_dose = replicate.carriers.mean_dose
    variants = Variants(
        sites=sites,
        carriers=replicate.carriers,
        alt_is_minor=np.ones(variant_count, bool),
        maf=mean_dose / 2,
        mac=mean_dose * len(replicate.trait),
    )
    gene_names = tables.make_numbered_names("GENE", np.arange(gene_count))
    return TrueEffects(gene_names.take(gene_index), variants, replicate.effects)


def _check_output_paths(paths: Sequence[Path], overwrite: bool) -> None:
    output_directory = paths[0].parent
    if not output_directory.is_dir():
        raise UsageError(f"The directory {output_directory} does not exist. Create it, or choose another --out.")
    if overwrite:
        return
    # The files of a real cohort often have the same suffixes, and must not be replaced by accident.
    for path in paths:
        if path.exists():
            raise UsageError(f"{path} exists. Choose another --out, or give --overwrite to replace it.")


def _write_files(paths: Sequence[Path], contents: Sequence[Iterator[bytes]]) -> None:
    try:
        with AtomicFiles() as files:
            for path, chunks in zip(paths, contents, strict=True):
                files.open_file(path).writelines(chunks)
            files.commit()
    except OSError as error:
        raise DataError(
            f"Cannot write in {paths[0].parent}: {error.strerror}. Check its free space and permissions."
        ) from error
