"""The score file of RAREMETALWORKER or rvtests, as rows of the variants table and of the trait's table.

The file has U and the square root of V for the ALT allele. A linear model divides both U and V by its residual
variance. The logistic model of rvtests does not, and gives each count as ALL:CASES:CONTROLS.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats
from rvsel.core.trait_type import TraitType
from rvsel.core.variant_names import format_variant_names
from rvsel.errors import DataError
from rvsel.io.delimited import TextRows
from rvsel.numerics.random import derive_seed, hash_strings
from rvsel.score_files.manifest import ALL_CONTIGS, ExportedSampleSet, ExportedTrait, TraitFit
from rvsel.score_files.raremetal_header import ORIGINAL_FILES_REMEDY, FileHeader, parse_floats
from rvsel.score_files.tables import compute_variant_keys

CASE_COLUMNS = ("case_carrier_count", "expected_case_dose")

_GENOTYPE_COUNT_COLUMNS = ("N_REF", "N_HET", "N_ALT")
_REQUIRED_COLUMNS = (
    *("POS", "REF", "ALT", "N_INFORMATIVE", "INFORMATIVE_ALT_AC", "CALL_RATE"),
    *_GENOTYPE_COUNT_COLUMNS,
    *("U_STAT", "SQRT_V_STAT"),
)
_COUNT_TOLERANCE = 2e-5  # relative: counts and frequencies have six significant digits
# The two files' variances may differ by a fraction of V, and by a fraction of the uncentred sum of squares, from which
# rvtests subtracts the covariates' part in single precision.
_VARIANCE_TOLERANCE = 0.02
_CANCELLATION_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True)
class NullFit:
    """One trait's null model, and the factor that converts its files' U to rvsel's scores."""

    header: FileHeader
    sample_count: int
    case_count: int | None
    score_scale: float

    @property
    def mean_variance(self) -> float:
        if self.case_count is None:
            return 1.0
        case_fraction = self.case_count / self.sample_count
        return case_fraction * (1 - case_fraction)

    @property
    def variance_scale(self) -> float:
        """Converts V to the variants table's `variance`."""
        return self.score_scale**2 / self.mean_variance

    def describe_sample_set(self, digest: str) -> ExportedSampleSet:
        covariates = self.header.covariates
        is_binary = self.case_count is not None
        transform = "rank-normal" if self.header.is_rank_normal else "none"
        trait = ExportedTrait(
            name=self.header.trait_name,
            type=TraitType.BINARY if is_binary else TraitType.QUANTITATIVE,
            transform=None if is_binary else transform,
            case_count=self.case_count,
            digest=digest,
            fits={
                ALL_CONTIGS: TraitFit(
                    is_normal=not is_binary,
                    mean_variance=self.mean_variance,
                    residual_norm=math.sqrt(self.sample_count * self.mean_variance),
                    max_absolute_residual=self._estimate_max_residual(),
                    effect_scale=1.0 if is_binary else self.score_scale,
                )
            },
        )
        return ExportedSampleSet(
            sample_count=self.sample_count,
            covariates=covariates,
            covariate_count=len(covariates) + 1,
            sparsity=None,
            traits=[trait],
        )

    def _estimate_max_residual(self) -> float:
        if self.case_count is not None:
            return max(self.case_count, self.sample_count - self.case_count) / self.sample_count
        normal_maximum = NormalDist().inv_cdf(1 - 0.5 / self.sample_count)
        summary = self.header.analysed_summary
        deviation = max(summary.maximum - summary.mean, summary.mean - summary.minimum) if summary else 0.0
        return max(normal_maximum, deviation / self.score_scale)


def infer_null_fit(header: FileHeader) -> NullFit:
    """Return the null model of a score file, from its `header` and its first block of scores."""
    contig, rows = next(_read_scored_rows(header), ("", None))
    if rows is None:
        raise DataError(f"{header.path} has no variant with a score. Check the log of the job that wrote it.")
    sample_counts = rows.get_column(header.find_column("N_INFORMATIVE"))
    sample_count = int(sample_counts.parse_integers("N_INFORMATIVE")[0])
    if sample_count < 2:
        raise sample_counts.make_error(0, f"N_INFORMATIVE is {sample_count}. {ORIGINAL_FILES_REMEDY}")
    summary = header.trait_summary
    two_valued = summary if summary and summary.has_two_values(sample_count) else None
    if two_valued:
        case_count = round(sample_count * (two_valued.mean - two_valued.minimum) / two_valued.span)
    elif _is_logistic(header, rows):
        case_count = round(sample_count * _estimate_case_fraction(header, rows))
    else:
        case_count = None
    if _is_logistic(header, rows):
        if not 0 < (case_count or 0) < sample_count:
            raise rows.lines.make_error(0, f"the counts have no cases or no controls. {ORIGINAL_FILES_REMEDY}")
        return NullFit(header=header, sample_count=sample_count, case_count=case_count, score_scale=1.0)

    residual_variance = header.residual_variance or _estimate_residual_variance(header, contig, rows, sample_count)
    if two_valued and not header.is_rank_normal:
        # U times the residual variance is the sum of doses times (case status - fitted value): a logistic score.
        score_scale = residual_variance / two_valued.span
        return NullFit(header=header, sample_count=sample_count, case_count=case_count, score_scale=score_scale)
    return NullFit(header=header, sample_count=sample_count, case_count=None, score_scale=math.sqrt(residual_variance))


def read_scores(header: FileHeader, fit: NullFit) -> Iterator[tuple[str, pa.Table]]:
    """Yield the rows that have a score, in the file's order and in blocks of one contig, each after the contig's name.

    A table has the columns of the variants table and `score`, for the minor allele, and also `line_number`,
    `variance_tolerance` and `is_polymorphic`. A logistic model's also has `CASE_COLUMNS`.
    """
    previous_contig = None
    previous_position = 0
    for contig, rows in _read_scored_rows(header):
        table = _convert_rows(header, fit, contig, rows)
        position = table["position"].to_numpy()
        steps = np.diff(position, prepend=previous_position if contig == previous_contig else 0)
        rows.lines.require_valid(steps >= 0, f"POS is less than in an earlier row. {ORIGINAL_FILES_REMEDY}")
        previous_contig = contig
        previous_position = position[-1]
        yield contig, table


def _read_scored_rows(header: FileHeader) -> Iterator[tuple[str, TextRows]]:
    min_column_count = max(map(header.find_column, _REQUIRED_COLUMNS)) + 1
    for contig, rows in header.read_rows(min_column_count):
        has_score = np.isfinite(_parse_column(header, rows, "U_STAT") + _parse_column(header, rows, "SQRT_V_STAT"))
        if has_score.any():
            yield contig, rows.take_rows(has_score)


def _is_logistic(header: FileHeader, rows: TextRows) -> bool:
    return bool(rows.get_column(header.find_column("N_HET")).take_first(1).match_pattern(":")[0])


def _parse_column(header: FileHeader, rows: TextRows, name: str, of_cases: bool = False) -> Floats:
    """Return the first number of each cell, which is that of all samples, or the second if `of_cases`."""
    cells = rows.get_column(header.find_column(name))
    if of_cases:
        cells.require_valid(
            cells.match_pattern(":"), f"{name} is {{}}, not ALL:CASES:CONTROLS. {ORIGINAL_FILES_REMEDY}"
        )
    parts = pc.split_pattern(cells.text, ":")
    return parse_floats(cells.replace_text(pc.list_element(parts, int(of_cases))), name)


def _estimate_case_fraction(header: FileHeader, rows: TextRows) -> float:
    """Use the variant with the most calls."""
    called_count = sum(_parse_column(header, rows, name) for name in _GENOTYPE_COUNT_COLUMNS)
    case_count = sum(_parse_column(header, rows, name, of_cases=True) for name in _GENOTYPE_COUNT_COLUMNS)
    return float((case_count / np.maximum(called_count, 1))[np.argmax(called_count)])


def _estimate_residual_variance(header: FileHeader, contig: str, rows: TextRows, sample_count: int) -> float:
    """V is the centred sum of squared doses divided by the residual variance, less what the covariates explain."""
    unit_fit = NullFit(header=header, sample_count=sample_count, case_count=None, score_scale=1.0)
    table = _convert_rows(header, unit_fit, contig, rows)
    table = table.filter(table["is_polymorphic"])
    if not len(table):
        raise rows.lines.make_error(0, f"the variant has a score but is monomorphic. {ORIGINAL_FILES_REMEDY}")
    called_count = sample_count - table["missing_count"].to_numpy()
    sum_of_squares = table["squared_dose_sum"].to_numpy() - table["dose_sum"].to_numpy() ** 2 / called_count
    return float(np.median(sum_of_squares / table["variance"].to_numpy()))


def _convert_rows(header: FileHeader, fit: NullFit, contig: str, rows: TextRows) -> pa.Table:
    position = rows.get_column(header.find_column("POS")).parse_integers("position")
    ref = rows.get_column(header.find_column("REF")).text
    alt = rows.get_column(header.find_column("ALT")).text
    counts = _count_alleles(header, rows, fit.sample_count)
    alt_is_minor = counts["alt_is_minor"]
    variance = _parse_column(header, rows, "SQRT_V_STAT") ** 2 * fit.variance_scale
    score = _parse_column(header, rows, "U_STAT") * np.where(alt_is_minor, 1, -1) * fit.score_scale
    alt_dose_sum = np.where(alt_is_minor, counts["dose_sum"], counts["allele_count"] - counts["mac"])
    names = format_variant_names(contig, position, ref, alt)
    columns = {
        "position": position,
        "id": pa.repeat(".", len(rows)),
        "ref": ref,
        "alt": alt,
        "key": compute_variant_keys(position, ref, alt),
        **counts,
        "duplicate_key": (hash_strings(names) ^ derive_seed(header.analysis_description)) | 1,
        "variance": variance,
        "is_adjusted": np.ones(len(rows), bool),
        "rests_on_outlier": np.zeros(len(rows), bool),
        "score": score,
        "line_number": rows.lines.line_numbers,
        "variance_tolerance": _VARIANCE_TOLERANCE * variance + _CANCELLATION_TOLERANCE * 2 * alt_dose_sum,
        "is_polymorphic": (counts["mac"] > 0) & (variance > 0),
    }
    if _is_logistic(header, rows):
        columns |= _count_cases(header, rows, fit.sample_count, counts, score)
    return pa.table(columns)


def _count_cases(
    header: FileHeader, rows: TextRows, sample_count: int, counts: dict[str, np.ndarray], score: Floats
) -> dict[str, Floats]:
    """Return the columns of the trait's table that follow from the counts of cases."""
    ref_count, het_count, alt_count, alt_dose = (
        _parse_column(header, rows, name, of_cases=True) for name in (*_GENOTYPE_COUNT_COLUMNS, "INFORMATIVE_ALT_AC")
    )
    case_dose = np.where(counts["alt_is_minor"], alt_dose, 2 * (ref_count + het_count + alt_count) - alt_dose)
    # The score is the cases' dose less its expectation, unless the model is mixed or only females were counted.
    counts_all_samples = counts["allele_count"] == 2 * (sample_count - counts["missing_count"])
    has_expectation = counts_all_samples & (header.residual_variance is None) & (case_dose > score)
    return {
        "case_carrier_count": het_count + np.where(counts["alt_is_minor"], alt_count, ref_count),
        "expected_case_dose": np.where(has_expectation, case_dose - score, np.nan),
    }


def _count_alleles(header: FileHeader, rows: TextRows, sample_count: int) -> dict[str, np.ndarray]:
    """Return the columns of the variants table that follow from the counts."""
    ref_count, het_count, alt_count = (_parse_column(header, rows, name) for name in _GENOTYPE_COUNT_COLUMNS)
    alt_allele_count = _parse_column(header, rows, "INFORMATIVE_ALT_AC")
    call_rate = _parse_column(header, rows, "CALL_RATE")
    genotype_count = ref_count + het_count + alt_count
    is_valid = np.minimum.reduce([ref_count, het_count, alt_count, alt_allele_count, call_rate]) >= 0
    is_valid &= (genotype_count <= sample_count) & (call_rate <= 1)
    is_valid &= alt_allele_count <= 2 * sample_count * (1 + _COUNT_TOLERANCE)
    rows.lines.require_valid(is_valid, f"the counts are impossible for {sample_count} samples. {ORIGINAL_FILES_REMEDY}")

    # RAREMETALWORKER counts no genotypes for dosages. rvtests rounds dosages, and counts only females on X.
    missing_count = np.rint(sample_count * (1 - call_rate))
    called_count = np.where(genotype_count > 0, genotype_count, sample_count - missing_count)
    has_hard_calls = (genotype_count > 0) & _mark_equal(alt_allele_count, het_count + 2 * alt_count)
    alt_allele_count = np.where(has_hard_calls, het_count + 2 * alt_count, alt_allele_count)
    allele_count = 2 * called_count
    if "ALL_AF" in header.columns:
        # On X, RAREMETALWORKER gives a male one allele, but the genotype and the dose of a homozygote.
        frequency = _parse_column(header, rows, "ALL_AF")
        has_males = (frequency > 0) & ~_mark_equal(alt_allele_count, frequency * allele_count)
        allele_count[has_males] = np.rint(alt_allele_count[has_males] / frequency[has_males])
        has_hard_calls = genotype_count > 0

    alt_is_minor = 2 * alt_allele_count <= allele_count
    mac = np.where(alt_is_minor, alt_allele_count, allele_count - alt_allele_count)
    # Dosages get the genotype counts of Hardy-Weinberg equilibrium.
    expected_homozygote_count = mac**2 / np.maximum(2 * allele_count, 1)
    homozygote_count = np.where(has_hard_calls, np.where(alt_is_minor, alt_count, ref_count), expected_homozygote_count)
    het_count = np.where(has_hard_calls, het_count, mac - 2 * homozygote_count)
    carrier_count = het_count + homozygote_count
    return {
        "mac": mac,
        "allele_count": allele_count,
        "missing_count": missing_count,
        "carrier_count": np.maximum(1, np.rint(carrier_count)),
        "dose_sum": het_count + 2 * homozygote_count,
        "squared_dose_sum": het_count + 4 * homozygote_count,
        "indicator_sum": carrier_count,
        "squared_indicator_sum": carrier_count,
        "alt_is_minor": alt_is_minor,
    }


def _mark_equal(left: Floats, right: Floats) -> Bools:
    return np.isclose(left, right, rtol=_COUNT_TOLERANCE, atol=0)
