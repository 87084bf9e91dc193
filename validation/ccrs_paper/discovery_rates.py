"""True and false discovery rates, as the CCRS paper defines them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats
from rvsel.simulation.effects import CCRS_MODELS
from validation.ccrs_paper.simulation import METHODS

STRICT_LEVEL = 0.01
LENIENT_LEVEL = 0.05
LEVELS = (STRICT_LEVEL, LENIENT_LEVEL)
MIXED_SIGN_MODELS = (2, 4, 6)
UNCORRELATED_MODELS = (3, 4)


class RateDifference(NamedTuple):
    """The true discovery rate of CCRS minus that of another method, in the same regions."""

    estimate: float
    standard_error: float

    @property
    def significant_sign(self) -> int:
        """The sign of the estimate, or 0 if it is within two standard errors of 0."""
        return int(np.sign(self.estimate)) if abs(self.estimate) > 2 * self.standard_error else 0

    def format_points(self) -> str:
        return f"{100 * self.estimate:+.1f} ± {100 * self.standard_error:.1f}"


class ModelPValues(NamedTuple):
    """Each is regions by `METHODS`. The paper calls the associated regions influential, and the null ones neutral."""

    associated: Floats
    null: Floats

    def compute_true_discovery_rates(self, level: float) -> Floats:
        return (self.associated < level).mean(axis=0)

    def compute_false_discovery_rates(self, level: float) -> Floats:
        true_counts = (self.associated < level).sum(axis=0)
        false_counts = (self.null < level).sum(axis=0)
        return false_counts / np.maximum(1, true_counts + false_counts)

    def compare_with_ccrs(self, method: str, level: float) -> RateDifference:
        is_significant = (self.associated < level).astype(int)
        differences = is_significant[:, METHODS.index("CCRS")] - is_significant[:, METHODS.index(method)]
        return RateDifference(differences.mean(), differences.std() / math.sqrt(len(differences)))


PValuesByModel = dict[int, ModelPValues]


def pool_models(p_values: PValuesByModel, model_numbers: Iterable[int] = CCRS_MODELS) -> ModelPValues:
    selected = [p_values[number] for number in model_numbers]
    return ModelPValues(
        associated=np.concatenate([model.associated for model in selected]),
        null=np.concatenate([model.null for model in selected]),
    )
