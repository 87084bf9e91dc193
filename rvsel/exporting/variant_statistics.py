"""The exported numbers of each variant: those that the traits of a sample set share, and each trait's own."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rvsel.core.arrays import Bools, Floats, Floats32, Ints
from rvsel.core.candidates import CandidateBlock
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, Carriers, join_carriers, take_carriers
from rvsel.core.variants import Variants
from rvsel.jit import kernel
from rvsel.models.base import NullModel
from rvsel.models.cases import CaseModel
from rvsel.models.design import Design
from rvsel.models.linear import LinearModel
from rvsel.models.products import compute_scores
from rvsel.score_files.tables import VARIANT_FIELDS, compute_variant_keys
from rvsel.scores.indicators import make_carrier_indicators
from rvsel.scores.single_variants import compute_single_log_p, compute_variance_terms, sum_squared_doses
from rvsel.store.sketch import mix_bits

MAX_SPARSE_MAF = 0.05  # above it, a variant's products with others are mostly explained by the covariates

_SKEWNESS_STEPS = 32
_ENTRIES_PER_SLICE = 2**21
_MIN_VARIANCE_FRACTION = 1e-9  # of the sum of squares; a smaller variance is rounding error
# A common variant's correlation is stored if it exceeds so many null standard deviations, within these limits.
# That of two rare variants needs only the lower limit.
_NOISE_MULTIPLE = 2.0
MIN_THRESHOLD = 0.01
_MAX_THRESHOLD = 0.05
# For a variant that may lead a signal, it is stored if it shifts the other variant's z-score by this much.
_MIN_SIGNAL_Z = 3.7
_MAX_SIGNAL_LOG_P = math.log(2.2e-4)  # the p-value of that z-score
_MAX_Z_ERROR = 0.01


@dataclass(frozen=True, kw_only=True)
class SampleSetModels:
    """The traits of one sample set on one contig."""

    design: Design  # with unit variances; among relatives, with the whitening of the only trait
    models: list[NullModel]
    min_cell: int
    secret: bytes  # keys the duplicate keys, so that they cannot be traced to a sample's index


@dataclass(frozen=True, kw_only=True)
class VariantStatistics:
    """Each array has an entry for each candidate of a block, whether it is exported or not."""

    records: np.ndarray  # of `VARIANT_FIELDS`, without `rests_on_outlier`
    projection: Floats32  # candidates by covariates
    columns_by_trait: list[dict[str, Floats32]]
    is_exported: Bools
    min_correlation: Floats  # from which the variant's pairs are stored
    sparse_carriers: Carriers  # of the exported variants that are not `is_adjusted`


def mark_exported(carriers: Carriers, sample_count: int, min_cell: int) -> Bools:
    """Return whether each variant has `min_cell` carriers, and as many other samples. 1 exports every variant."""
    if min_cell == 1:
        return np.ones(len(carriers.mean_dose), bool)
    carrier_count = _sum_doses(carriers)[0]
    return np.minimum(carrier_count, sample_count - np.diff(carriers.missing_start) - carrier_count) >= min_cell


def derive_secret(trait_values: Floats) -> bytes:
    return hashlib.blake2b(trait_values.tobytes(), digest_size=16).digest()


def describe_block(block: CandidateBlock, sample_set: SampleSetModels) -> VariantStatistics:
    parts = [_describe_variants(variants, sample_set) for variants in _iterate_slices(block, sample_set.design)]
    return VariantStatistics(
        records=np.concatenate([part.records for part in parts]),
        projection=np.concatenate([part.projection for part in parts]),
        columns_by_trait=[
            {name: np.concatenate([part.columns_by_trait[index][name] for part in parts]) for name in columns}
            for index, columns in enumerate(parts[0].columns_by_trait)
        ],
        is_exported=np.concatenate([part.is_exported for part in parts]),
        min_correlation=np.concatenate([part.min_correlation for part in parts]),
        sparse_carriers=join_carriers([part.sparse_carriers for part in parts]),
    )


def _iterate_slices(block: CandidateBlock, design: Design) -> Iterator[Variants]:
    """Common variants are packed, and only a few of them are expanded at once."""
    entry_counts = block.genotypes.compute_centered_squares(np.ones(design.sample_count))
    slice_index = np.cumsum(entry_counts) // _ENTRIES_PER_SLICE
    bounds = [0, *(np.flatnonzero(np.diff(slice_index)) + 1).tolist(), len(entry_counts)]
    return (block.genotypes.take_variants(np.arange(first, stop)) for first, stop in pairwise(bounds))


def _describe_variants(variants: Variants, sample_set: SampleSetModels) -> VariantStatistics:
    design = sample_set.design
    carriers = variants.carriers
    sites = variants.sites
    projection, variance = _project_out_covariates(carriers, design)
    carrier_count, homozygote_count, *dose_sums = _sum_doses(carriers)
    records = np.zeros(len(variants), VARIANT_FIELDS)
    records["key"] = compute_variant_keys(sites.position, sites.ref, sites.alt)
    records["mac"] = variants.mac
    records["allele_count"] = np.round(variants.mac / variants.maf)
    records["duplicate_key"] = _encrypt_keys(variants.compute_duplicate_keys(), sample_set.secret)
    records["missing_count"] = np.diff(carriers.missing_start)
    records["carrier_count"] = carrier_count
    sum_names = ("dose_sum", "squared_dose_sum", "indicator_sum", "squared_indicator_sum")
    for name, values in zip(sum_names, dose_sums, strict=True):
        records[name] = values
    records["variance"] = variance
    records["alt_is_minor"] = variants.alt_is_minor
    records["is_adjusted"] = variants.maf > MAX_SPARSE_MAF

    # The scores of the doses and of the indicators give those of the homozygotes and of the heterozygotes.
    genotype_count = np.minimum(homozygote_count, carrier_count - homozygote_count)
    has_large_cells = (genotype_count == 0) | (genotype_count >= sample_set.min_cell)
    if sample_set.min_cell > 1:
        has_large_cells &= homozygote_count > 0  # dosages slightly above 1 single out their samples too
    indicator_rows = np.flatnonzero((records["indicator_sum"] < records["dose_sum"]) & has_large_cells)
    max_z = np.zeros(len(variants))
    columns_by_trait = []
    for model in sample_set.models:
        columns = _describe_trait(carriers, model, design, indicator_rows)
        max_z = np.maximum(
            max_z, _measure_signals(carriers, model, columns["score"], columns.get("variance", variance))
        )
        columns_by_trait.append({name: values.astype(np.float32) for name, values in columns.items()})

    threshold = np.clip(_NOISE_MULTIPLE / math.sqrt(design.sample_count), MIN_THRESHOLD, _MAX_THRESHOLD)
    is_exported = mark_exported(carriers, design.sample_count, sample_set.min_cell)
    return VariantStatistics(
        records=records,
        projection=projection.astype(np.float32),
        columns_by_trait=columns_by_trait,
        is_exported=is_exported,
        min_correlation=np.where(max_z > 0, _MAX_Z_ERROR / np.maximum(max_z, 1), threshold),
        sparse_carriers=design.whiten_carriers(
            take_carriers(carriers, np.flatnonzero(is_exported & ~records["is_adjusted"]))
        ),
    )


def _project_out_covariates(carriers: Carriers, design: Design) -> tuple[Floats, Floats]:
    """Return the doses' coordinates in the basis of `design`, and the variance of their scores."""
    squares, projection = compute_variance_terms(carriers, design)
    variance = squares - np.square(projection).sum(axis=1)
    return projection, np.where(variance > _MIN_VARIANCE_FRACTION * squares, variance, 0)


def _describe_trait(carriers: Carriers, model: NullModel, design: Design, indicator_rows: Ints) -> dict[str, Floats]:
    """Return the columns of `TRAIT_FIELDS` that the family of `model` has."""
    columns = {"score": model.compute_scores(carriers), "indicator_score": np.full(len(carriers.mean_dose), np.nan)}
    indicators = make_carrier_indicators(take_carriers(carriers, indicator_rows), design.sample_count)
    columns["indicator_score"][indicator_rows] = model.compute_scores(indicators)
    if model.design is not design:
        _, columns["variance"] = _project_out_covariates(carriers, model.design)
    called = carriers._replace(missing_start=np.zeros_like(carriers.start))
    residuals = model.residual_distribution
    regression = model.independent_model
    if isinstance(regression, CaseModel):
        columns["carrier_variance"] = sum_squared_doses(called, model.design.variance)
        columns["expected_case_dose"] = compute_scores(called, residuals.case_probability)
        if residuals.is_poisson:
            columns["stopped_case_dose"] = compute_scores(called, residuals.case_probability * residuals.event_fraction)
        else:
            columns["case_probability_skewness"] = _compute_skewness(called, residuals.case_probability)
        outcomes = regression.compare_outcomes(carriers)
        columns["case_carrier_count"] = outcomes["case_carriers"]
        columns["log_p_missing"] = outcomes["log_p_missing"]
    elif len(residuals.atom_value) > 1:
        stratum_variance = (residuals.atom_probability * np.square(residuals.atom_value)).sum(axis=1)
        columns["carrier_variance"] = sum_squared_doses(called, stratum_variance[residuals.stratum])
    if model.design.whitening is not None and not model.is_normal:
        columns |= _describe_relatives(model.design.whiten_carriers(called), model.design.variance)
    if isinstance(regression, LinearModel):
        columns["raw_score"] = compute_scores(carriers, model.design.convert_to_sample_weights(regression.raw_residual))
    return columns


def _describe_relatives(whitened: Carriers, variance: Floats) -> dict[str, Floats]:
    """A relative without the variant has a negative whitened dose, and so extends the other tail of the score."""
    size = np.maximum(-whitened.dose, 0)
    squares, cubes = (compute_scores(whitened._replace(dose=size**power), variance) for power in (2, 3))
    return {
        "relative_fraction": squares / np.maximum(sum_squared_doses(whitened, variance), 1e-300),
        "relative_dose": cubes / np.maximum(squares, 1e-300),
    }


def _compute_skewness(carriers: Carriers, values: Floats) -> Floats:
    """Return the skewness of the carriers' `values`, weighted by their doses, in steps that compress well."""
    total, *sums = (compute_scores(carriers, values**power) for power in range(4))
    mean, square, cube = sums / np.maximum(total, 1e-300)
    variance = square - mean**2
    skewness = (cube - 3 * mean * variance - mean**3) / np.where(variance > 1e-6 * square, variance, np.inf) ** 1.5
    return np.round(skewness * _SKEWNESS_STEPS) / _SKEWNESS_STEPS


def _measure_signals(carriers: Carriers, model: NullModel, score: Floats, variance: Floats) -> Floats:
    """Return the absolute z-score of each variant that may lead a signal, and 0 for the others."""
    z = np.abs(score) / np.sqrt(np.where(variance > 0, variance, np.inf))
    z[z < _MIN_SIGNAL_Z] = 0
    if not model.is_normal and len(rows := np.flatnonzero(z)):
        z[rows] *= compute_single_log_p(take_carriers(carriers, rows), model) < _MAX_SIGNAL_LOG_P
    return z


def _encrypt_keys(keys: Ints, secret: bytes) -> Ints:
    """Return odd 48-bit numbers that are equal for equal `keys`."""
    state = keys.view(np.uint64)
    for word in np.frombuffer(secret, np.uint64):
        state = mix_bits(state + word)
    return (state >> np.uint64(16)).astype(np.int64) | 1


@kernel
def _sum_doses(carriers: Carriers) -> Floats:
    """Return six rows: the carriers, the homozygotes, and the sums and sums of squares of doses and of indicators."""
    sums = np.zeros((6, len(carriers.mean_dose)))
    for j in range(len(carriers.mean_dose)):
        for entry in range(np.uint64(carriers.start[j]), np.uint64(carriers.start[j + 1])):
            dose = np.float64(carriers.dose[entry])
            sums[0, j] += dose > CARRIER_DOSE_THRESHOLD
            sums[1, j] += dose > 1 + CARRIER_DOSE_THRESHOLD
            sums[2, j] += dose
            sums[3, j] += dose * dose
            sums[4, j] += min(dose, 1.0)
            sums[5, j] += min(dose * dose, 1.0)
    return sums
