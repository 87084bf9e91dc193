"""Compare probabilities with the truth, in bins of one tenth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Bools, Floats, Ints
from validation.formatting import format_markdown_table

MIN_BIN_COUNT = 300  # the standard error of a bin's true fraction is then below 0.03

_BIN_COUNT = 10


class Predictions(NamedTuple):
    """The probability of an event for each duplicate group, and whether it is true."""

    probabilities: Floats
    is_true: Bools


class CalibrationBins(NamedTuple):
    counts: Ints
    mean_probabilities: Floats
    true_fractions: Floats


def concatenate_predictions(regions: Sequence[Predictions]) -> Predictions:
    return Predictions(
        np.concatenate([np.empty(0), *(region.probabilities for region in regions)]),
        np.concatenate([np.empty(0, bool), *(region.is_true for region in regions)]),
    )


def compute_calibration_error(regions: Sequence[Predictions]) -> float:
    """Return the true fraction minus the mean probability, in the bin where they differ most.

    Bins with fewer than `MIN_BIN_COUNT` groups are ignored.
    """
    bins = bin_predictions(regions)
    errors = np.where(bins.counts >= MIN_BIN_COUNT, bins.true_fractions - bins.mean_probabilities, 0)
    return float(errors[np.abs(errors).argmax()])


def format_calibration_table(regions_by_column: dict[str, Sequence[Predictions]]) -> str:
    columns = [bin_predictions(regions) for regions in regions_by_column.values()]
    rows = []
    for k in range(_BIN_COUNT):
        cells = [
            f"{bins.true_fractions[k]:.2f} at {bins.mean_probabilities[k]:.2f} ({bins.counts[k]:,})" for bins in columns
        ]
        rows.append([f"{k / _BIN_COUNT:.1f} to {(k + 1) / _BIN_COUNT:.1f}", *cells])
    return format_markdown_table(["Probability", *regions_by_column], rows)


def bin_predictions(regions: Sequence[Predictions]) -> CalibrationBins:
    probabilities, is_true = concatenate_predictions(regions)
    bin_indexes = np.minimum((probabilities * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    counts = np.bincount(bin_indexes, minlength=_BIN_COUNT)
    divisors = np.maximum(counts, 1)
    return CalibrationBins(
        counts=counts,
        mean_probabilities=np.bincount(bin_indexes, probabilities, _BIN_COUNT) / divisors,
        true_fractions=np.bincount(bin_indexes, is_true, _BIN_COUNT) / divisors,
    )
