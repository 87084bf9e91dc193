"""Simulated traits with known causal variants."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rvsel.core.arrays import Floats, Ints
from validation.loci.architectures import Architecture
from validation.loci.cohorts import Cohort, write_rows

REPORTED_SEED = 31_207  # not used for tuning

_CASE_FRACTION = 0.05
_COVARIATE_EFFECT = 0.2  # of age and of sex


@dataclass(frozen=True)
class Replicate:
    """One trait. `causal_variants` index the cohort's variants."""

    name: str
    values: Floats
    causal_variants: Ints
    effects: Floats  # of `causal_variants`

    @property
    def checksum(self) -> str:
        """Identifies the trait in a file of a peer's results."""
        return f"{zlib.crc32(np.rint(1000 * self.values).astype('<i4').tobytes()):08x}"


@dataclass(frozen=True)
class TraitModel:
    """The distribution of a scenario's traits. `name` is part of their seeds."""

    name: str
    cohort_name: str
    architecture: Architecture
    is_binary: bool

    def draw_replicates(self, cohort: Cohort, seed: int, trait_count: int) -> list[Replicate]:
        """A replicate does not depend on `trait_count`."""
        return [self._draw_replicate(cohort, seed, index) for index in range(trait_count)]

    def _draw_replicate(self, cohort: Cohort, seed: int, index: int) -> Replicate:
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode()), index])
        effects = self.architecture(cohort, rng)
        causal_variants = np.flatnonzero(effects)
        values = cohort.allele_counts[causal_variants].T @ effects[causal_variants]
        values += _COVARIATE_EFFECT * (cohort.covariates["age"] + cohort.covariates["sex"])
        values += rng.normal(size=cohort.sample_count)
        if self.is_binary:
            values = (values > np.quantile(values, 1 - _CASE_FRACTION)).astype(float)
        return Replicate(f"t{index}", values.round(3), causal_variants, effects[causal_variants])


def write_replicates(directory: Path, cohort: Cohort, replicates: list[Replicate]) -> None:
    """Write traits.tsv and covariates.tsv, and the causal variants as truth.tsv."""
    directory.mkdir(parents=True, exist_ok=True)
    traits = {replicate.name: replicate.values for replicate in replicates}
    options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    for name, columns in (("traits", traits), ("covariates", cohort.covariates)):
        pyarrow.csv.write_csv(pa.table({"IID": cohort.sample_ids} | columns), directory / f"{name}.tsv", options)
    rows = [
        (replicate.name, cohort.variant_names[index], cohort.mac[index], f"{effect:.3f}")
        for replicate in replicates
        for index, effect in zip(replicate.causal_variants, replicate.effects, strict=True)
    ]
    write_rows(directory / "truth.tsv", [("trait", "variant", "mac", "effect"), *rows])
