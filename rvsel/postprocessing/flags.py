"""The reasons to doubt a variant's call."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Floats

DIFFERENTIAL_MISSINGNESS = "differential_missingness"
OUTLIER_SAMPLE = "outlier_sample"
CONTRADICTED = "contradicted"
SINGLE_COHORT = "single_cohort"

REPLICATION_LEVEL = 0.05

_DIFFERENTIAL_MISSINGNESS_LOG_P = math.log(1e-3)
_MIN_ROLE_PROBABILITY = 0.05


def mark_differential_missingness(log_p_missing: Floats | float) -> Bools:
    return np.less(log_p_missing, _DIFFERENTIAL_MISSINGNESS_LOG_P)


def mark_single_cohort(log_p_replication: Floats | float) -> Bools:
    """NaN, which a trait of only one cohort has, is not marked."""
    return np.greater(log_p_replication, math.log(REPLICATION_LEVEL))


def mark_contradicted(
    *, sign: np.ndarray, pip: Floats, protective_probability: Floats, log10_bayes_factor: Floats, data_sign: Floats
) -> Bools:
    """Return whether the model makes each role improbable, or its variant's data oppose it. `sign` is 0 for none."""
    role_probability = np.where(sign < 0, protective_probability, pip - protective_probability)
    is_opposed = (log10_bayes_factor < 0) | (data_sign * sign < 0)
    return (sign != 0) & (is_opposed | (role_probability < _MIN_ROLE_PROBABILITY))


def join_flags(flags: Mapping[str, Bools]) -> pa.Array:
    """Return each variant's flags joined by commas, or null for none."""
    code = sum(is_set.astype(np.int64) << bit for bit, is_set in enumerate(flags.values()))
    texts = [
        ",".join(name for bit, name in enumerate(flags) if combination >> bit & 1) or None
        for combination in range(1 << len(flags))
    ]
    return pa.array(texts, pa.string()).take(code)
