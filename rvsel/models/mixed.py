"""The null model of a trait among relatives: a sparse mixed model, for any family of traits."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rvsel.core.arrays import Bools, Floats
from rvsel.core.carriers import Carriers
from rvsel.core.lazy import lazy_property
from rvsel.models.base import BinomialApproximation, NullModel
from rvsel.models.design import Design
from rvsel.models.heritability import fit_heritability
from rvsel.models.kinship_blocks import KinshipBlocks
from rvsel.models.missing_calls import ResidualMoments, compute_residual_moments
from rvsel.models.regression import RegressionModel
from rvsel.models.resampling import ScoreSampler
from rvsel.models.saddlepoint import VariantScores
from rvsel.models.whitening import Whitening


@dataclass(frozen=True, eq=False)
class MixedModel(NullModel):
    """Each sample is modelled given its earlier relatives, which makes the residuals r of `conditional` independent.

    There a variant has the doses W g. So `residual` is W' r, and a score is still g times `residual`. The design's
    `variance` and `basis`, and `residual_distribution`, are those of `conditional`.
    """

    conditional: RegressionModel
    marginal_design: Design  # of the model that ignores relatives
    heritability: Floats  # for each block of relatives

    @property
    def independent_model(self) -> RegressionModel:
        return self.conditional

    @property
    def is_case(self) -> Bools | None:
        return getattr(self.conditional, "is_case", None)

    @property
    def effect_scale(self) -> float:
        return self.conditional.effect_scale

    def estimate_effects(self, variants: VariantScores) -> dict[str, Floats]:
        whitened = variants._replace(carriers=self.design.whiten_carriers(variants.carriers))
        return self.conditional.estimate_effects(whitened) | self.conditional.compare_outcomes(variants.carriers)

    def draw_null_trait(self, rng: np.random.Generator) -> Self:
        return self._replace_conditional(self.conditional.draw_null_trait(rng))

    def add_variants(self, carriers: Carriers) -> Self:
        """The heritability is not estimated again."""
        return self._replace_conditional(self.conditional.add_variants(self.design.whiten_carriers(carriers)))

    def estimate_remaining_variance(self, chi_square: float) -> float:
        return self.conditional.estimate_remaining_variance(chi_square)

    def refit_baseline(self, carriers: Carriers, scores: Floats, variance: Floats) -> Self | None:
        baseline = self.conditional.refit_baseline(carriers, scores, variance)
        return None if baseline is None else self._replace_conditional(baseline)

    def fit_binomials(self, carriers: Carriers, variance: Floats) -> BinomialApproximation | None:
        return self.conditional.fit_binomials(carriers, variance)

    @lazy_property
    def residual_moments(self) -> ResidualMoments:
        return compute_residual_moments(self.residual, self.marginal_design.variance, self.marginal_design.basis)

    def compute_log_p(self, variants: VariantScores, two_sided: bool = True) -> Floats:
        if not self.is_normal:
            variants = variants._replace(carriers=self._whiten_called_doses(variants.carriers))
        return super().compute_log_p(variants, two_sided)

    def make_sampler(self, carriers: Carriers, low_rank: Floats) -> ScoreSampler:
        return super().make_sampler(self._whiten_called_doses(carriers), low_rank)

    def _whiten_called_doses(self, carriers: Carriers) -> Carriers:
        """Calibration gives missing calls no terms of their own."""
        return self.design.whiten_carriers(carriers._replace(missing_start=np.zeros_like(carriers.start)))

    def _replace_conditional(self, conditional: RegressionModel) -> Self:
        assert self.design.whitening is not None
        fields = _derive_fields(conditional, self.design.whitening)
        if conditional.design is self.conditional.design:
            fields["design"] = self.design  # models with the same design share their covariances
        return replace(self, **fields)


def fit_mixed_model(marginal: RegressionModel, blocks: KinshipBlocks, has_prediction: bool) -> NullModel:
    """Extend the `marginal` model by the relatives in `blocks`. It is returned as it is if the heritability is 0."""
    heritability = fit_heritability(marginal.make_heritability_likelihood(blocks), blocks, has_prediction)
    if heritability is None:
        return marginal
    conditional, whitening = marginal.condition_on_relatives(blocks, heritability)
    return MixedModel(
        **_derive_fields(conditional, whitening),
        is_normal=conditional.is_normal,
        marginal_design=marginal.design,
        heritability=heritability,
    )


def _derive_fields(conditional: RegressionModel, whitening: Whitening) -> dict[str, Any]:
    return {
        "design": replace(conditional.design, whitening=whitening),
        "residual": whitening.multiply_values(conditional.residual, is_transposed=True),
        "residual_distribution": conditional.residual_distribution,
        "conditional": conditional,
    }
