"""The interface of a family of traits: a regression on the covariates, with independent residuals."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

from rvsel.core.arrays import Floats
from rvsel.core.follow_up import FollowUp
from rvsel.models.base import NullModel
from rvsel.models.design import Design
from rvsel.models.heritability import LogLikelihood
from rvsel.models.kinship_blocks import KinshipBlocks
from rvsel.models.whitening import Whitening


@dataclass(frozen=True, eq=False)
class RegressionModel(NullModel):
    """A family of traits is a subclass, listed in `registry.py`."""

    @classmethod
    @abstractmethod
    def fit_trait(
        cls,
        values: Floats,
        design: Design,
        *,
        transform: bool = True,
        prediction: Floats | None = None,
        follow_up: FollowUp | None = None,
    ) -> Self:
        """Fit the model, or raise `ExplainedTraitError`.

        Parameters
        ----------
        values
            The trait of each sample.
        design
            The covariates, with unit variances.
        transform
            Whether to normalise the trait, if the family has a transform.
        prediction
            A polygenic prediction for each sample, on the scale of regenie's step 1.
        follow_up
            The times of a time-to-event trait, whose `values` are the events.
        """

    @abstractmethod
    def make_heritability_likelihood(self, blocks: KinshipBlocks) -> LogLikelihood:
        """Return the log likelihood of the heritability, given the resemblance of the relatives in `blocks`."""

    @abstractmethod
    def condition_on_relatives(self, blocks: KinshipBlocks, heritability: Floats) -> tuple[Self, Whitening]:
        """Return the model of each sample given its earlier relatives, and the map from doses to its predictors."""
