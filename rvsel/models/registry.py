"""The null model of each family of trait."""

from rvsel.core.trait_type import TraitType
from rvsel.models.cox import CoxModel
from rvsel.models.linear import LinearModel
from rvsel.models.logistic import LogisticModel
from rvsel.models.regression import RegressionModel

NULL_MODEL_CLASSES: dict[TraitType, type[RegressionModel]] = {
    TraitType.QUANTITATIVE: LinearModel,
    TraitType.BINARY: LogisticModel,
    TraitType.SURVIVAL: CoxModel,
}
