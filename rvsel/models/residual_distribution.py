"""The null distribution of each sample's residual, in the flat form that kernels take."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Floats32, Ints, Ints32

_MIN_STRATUM_SIZE = 120
_MAX_MEAN_STRATA = 16
_BIN_COUNT = 32


class ResidualDistribution(NamedTuple):
    """Independent residuals. One type serves all three kinds, so that kernels compile once. Two flags are the tag.

    A Bernoulli residual is the case status less `case_probability`. A Poisson residual is a number of events less its
    mean, which is then in `case_probability`. An empirical residual is a uniform draw from
    `pool[pool_start[s]:pool_start[s + 1]]`, where s is the sample's `stratum`. The atoms are that pool in a few bins,
    for its cumulants.
    """

    is_bernoulli: bool
    is_poisson: bool
    case_probability: Floats
    event_fraction: Floats  # of each Poisson mean: 1 if an event ended its accumulation, and 0 if censoring did
    stratum: Ints32
    pool_start: Ints
    pool: Floats32
    atom_value: Floats  # strata by bins
    atom_probability: Floats  # strata by bins


def make_bernoulli_distribution(case_probability: Floats) -> ResidualDistribution:
    return ResidualDistribution(
        is_bernoulli=True,
        is_poisson=False,
        case_probability=case_probability,
        event_fraction=np.zeros(0),
        stratum=np.zeros(0, np.int32),
        pool_start=np.zeros(1, np.int64),
        pool=np.zeros(0, np.float32),
        atom_value=np.zeros((0, _BIN_COUNT)),
        atom_probability=np.zeros((0, _BIN_COUNT)),
    )


def make_poisson_distribution(mean: Floats, event_fraction: Floats) -> ResidualDistribution:
    return make_bernoulli_distribution(mean)._replace(
        is_bernoulli=False, is_poisson=True, event_fraction=event_fraction
    )


def make_empirical_distribution(residual: Floats, stratum: Ints) -> ResidualDistribution:
    """Each sample draws from the `residual` values of its `stratum`. Strata are numbered from 0."""
    pools = [np.sort(residual[stratum == index]) for index in range(stratum.max() + 1)]
    atom_values, atom_probabilities = zip(*map(_bin_pool, pools), strict=True)
    return ResidualDistribution(
        is_bernoulli=False,
        is_poisson=False,
        case_probability=np.zeros(0),
        event_fraction=np.zeros(0),
        stratum=stratum.astype(np.int32),
        pool_start=np.cumsum([0, *map(len, pools)]),
        pool=np.concatenate(pools).astype(np.float32),
        atom_value=np.array(atom_values),
        atom_probability=np.array(atom_probabilities),
    )


def stratify_samples(fitted_mean: Floats, fitted_scale: Floats) -> Ints:
    """Return strata of similar `fitted_mean`, each halved by `fitted_scale` where it is large enough."""
    sample_count = len(fitted_mean)
    min_size = max(_MIN_STRATUM_SIZE, min(2 * _MIN_STRATUM_SIZE, sample_count // 4), sample_count // _MAX_MEAN_STRATA)
    mean_stratum = _assign_bins(fitted_mean, min_size)
    stratum = 2 * mean_stratum
    for index in range(mean_stratum.max() + 1):
        is_member = mean_stratum == index
        min_half_size = max(_MIN_STRATUM_SIZE, int(0.45 * is_member.sum()))
        stratum[is_member] += np.minimum(1, _assign_bins(fitted_scale[is_member], min_half_size))
    return np.unique(stratum, return_inverse=True)[1]


def _assign_bins(values: Floats, min_size: int) -> Ints:
    """Return bins of at least `min_size` values. Values that differ only by rounding share a bin."""
    sorted_values = np.sort(values)
    tolerance = 1e-9 * np.abs(values).max()
    edges = []
    binned_count = 0
    while binned_count + min_size < len(values):
        edge = sorted_values[binned_count + min_size - 1] + tolerance
        binned_count = int(np.searchsorted(sorted_values, edge, side="right"))
        if len(values) - binned_count >= min_size:
            edges.append(edge)
    return np.searchsorted(edges, values)


def _bin_pool(pool: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the probability of each bin of a sorted `pool`.

    Half of the edges are quantiles, and half are evenly spaced. The minimum and the maximum have a bin each, so that
    no residual lies beyond the atoms.
    """
    fractions = np.arange(1, _BIN_COUNT // 2 - 1) / (_BIN_COUNT // 2 - 1)
    quantile_edges = pool[(fractions * len(pool)).astype(int)]
    even_edges = pool[0] + fractions * (pool[-1] - pool[0])
    bins = 1 + np.searchsorted(np.sort(np.concatenate([quantile_edges, even_edges])) + 1e-9, pool)
    bins[0] = 0
    bins[-1] = _BIN_COUNT - 1
    counts = np.bincount(bins, minlength=_BIN_COUNT)
    return np.bincount(bins, pool, _BIN_COUNT) / np.maximum(counts, 1), counts / len(pool)
