"""Generate the files of the benchmark cohorts in the current directory."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.speed.cohorts import CohortSpec
from benchmarks.speed.families import MIXED_ANCESTRY, RELATED_FRACTION, draw_pedigree, write_simulated_cohort
from benchmarks.speed.genotype_files import GENOTYPE_WRITERS
from benchmarks.speed.population import MAX_MAF, load_population
from benchmarks.speed.study_files import write_relatives_files, write_study_files


def prepare_cohorts(cohorts: Iterable[CohortSpec], seed: int) -> None:
    """Write the files of each cohort, unless its NAME.done file shows that they are complete and current."""
    for cohort in cohorts:
        if cohort.has_kinship_file:
            write_relatives_files(cohort, seed)
        marker_path = Path(f"{cohort.name}.done")
        if marker_path.exists() and marker_path.read_text() == cohort.cache_key:
            continue
        print(f"Generating {cohort.name}: {cohort.sample_count:,} x {cohort.variant_count:,}", file=sys.stderr)
        marker_path.unlink(missing_ok=True)
        if cohort.has_relatives:
            _write_related_cohort(cohort, seed)
        else:
            population = load_population(cohort, seed, cache_directory=Path())
            for file_format in cohort.formats:
                GENOTYPE_WRITERS[file_format](population)
            write_study_files(population)
        marker_path.write_text(cohort.cache_key)


def _write_related_cohort(cohort: CohortSpec, seed: int) -> None:
    pedigree = draw_pedigree(cohort.sample_count, RELATED_FRACTION, MIXED_ANCESTRY, np.random.default_rng(seed))
    write_simulated_cohort(
        cohort.name,
        pedigree,
        variant_count=cohort.variant_count,
        max_frequency=1 if cohort.has_common_variants else MAX_MAF,
        missing_fraction=cohort.missing_fraction,
        seed=seed,
    )
