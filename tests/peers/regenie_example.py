"""Additional traits for regenie's example data, whose supplied traits are binary and have little heritability."""

import numpy as np
import pgenlib

SAMPLE_COUNT = 500
VARIANT_COUNT = 500


def _read_allele_counts(bed_path):
    """Return the allele counts, variants by samples."""
    allele_counts = np.empty((VARIANT_COUNT, SAMPLE_COUNT), np.int8)
    with pgenlib.PgenReader(bytes(bed_path), raw_sample_ct=SAMPLE_COUNT) as reader:
        reader.read_range(0, VARIANT_COUNT, allele_counts)
    return allele_counts


def write_example_traits(example_directory, output_path):
    """Write the example's Y1 and Y2, a heritable trait Q whose variance is far from 1, and B, the top third of Q."""
    # The stream of RandomState is fixed across numpy versions, and outputs/regenie.tsv depends on it.
    rng = np.random.RandomState(5)
    allele_counts = _read_allele_counts(example_directory / "example_3chr.bed")
    covariates = np.loadtxt(example_directory / "covariates.txt", skiprows=1)[:, 2:]
    effects = rng.normal(size=VARIANT_COUNT)
    is_causal = rng.random(VARIANT_COUNT) < 0.08
    genetic_value = np.where(is_causal, effects, 0) @ allele_counts
    noise = rng.normal(size=SAMPLE_COUNT)
    trait = 100 + 7 * (1.5 * genetic_value / genetic_value.std() + covariates @ [1, -0.5, 0] + noise)
    is_case = trait > np.quantile(trait, 2 / 3)

    header, *example_lines = (example_directory / "phenotype_bin.txt").read_text().splitlines()
    lines = [f"{header} Q B\n"]
    for example_line, value, case_status in zip(example_lines, trait, is_case, strict=True):
        lines.append(f"{example_line} {value:.3f} {case_status:d}\n")
    output_path.write_text("".join(lines))
