"""Real genotypes with their LD, and the samples' real sex and ancestry: 1 Mb of chromosome 22 in 1000 Genomes."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv

from rvsel.core.arrays import Floats, Ints
from rvsel.core.parallel import Workers
from rvsel.core.variants import Variants, join_variants
from rvsel.engine.sparsity import LEADING_VARIANT_COUNT, choose_sparsity
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.source import ReadRequest, open_genotypes
from rvsel.models.design import Design, make_design
from rvsel.numerics.random import hash_strings
from rvsel.settings.genotypes import Filters, Genotypes

RARE_MAX_MAF = 0.01


@dataclass(frozen=True)
class RealCohort:
    variants: Variants
    covariates: Floats  # intercept, age (simulated, standardised), sex, and indicators of the four non-AFR ancestries
    ancestry: np.ndarray  # the code of each sample's super-population
    sample_ids: pyarrow.Array
    sample_keys: Ints

    @property
    def sample_count(self) -> int:
        return len(self.sample_ids)

    def make_design(self) -> Design:
        return make_design(self.covariates, self.sample_keys)

    def choose_sparsity(self) -> float:
        """Return the bound on the sparse loadings that a scan of this cohort chooses by cross-validation."""
        return choose_sparsity(self.variants.take(np.arange(LEADING_VARIANT_COUNT)), self.make_design())


def get_vcf_path(data_directory: Path) -> str:
    return str(data_directory / "real" / "chr22.vcf.gz")


@functools.cache
def load_real_cohort(data_directory: Path, max_maf: float, sample_count: int | None = None) -> RealCohort:
    """Load the variants with a MAF up to `max_maf`, in a random subset of `sample_count` samples or in all 2,504."""
    rng = np.random.default_rng(22)
    variant_filter = VariantFilter(Filters(max_maf=(max_maf,)))
    with open_genotypes(Genotypes(vcf=(get_vcf_path(data_directory),))) as source:
        sample_indexes = np.sort(rng.permutation(len(source.samples))[:sample_count])
        sample_ids = source.samples.iid.take(sample_indexes)
        batches = source.read(ReadRequest(samples=sample_indexes), Workers())
        variants = join_variants([variant_filter.filter_calls(calls).variants for calls in batches])

    rows_by_id = read_sample_table(data_directory)
    rows = [rows_by_id[sample_id] for sample_id in sample_ids.to_pylist()]
    ancestry = np.array([row["super_population"] for row in rows])
    is_male = np.array([row["sex"] == "male" for row in rows])
    age = rng.normal(size=len(rows))
    ancestry_indicators = [ancestry == code for code in np.unique(ancestry)[1:]]
    return RealCohort(
        variants=variants,
        covariates=np.column_stack([np.ones(len(rows)), age, is_male, *ancestry_indicators]),
        ancestry=ancestry,
        sample_ids=sample_ids,
        sample_keys=hash_strings(sample_ids),
    )


def read_sample_table(data_directory: Path) -> dict[str, dict[str, str]]:
    parse_options = pyarrow.csv.ParseOptions(delimiter="\t")
    table = pyarrow.csv.read_csv(data_directory / "real" / "samples.tsv", parse_options=parse_options)
    return {row["sample"]: row for row in table.to_pylist()}
