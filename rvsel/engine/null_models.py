"""Fit the null models of a run: once, or with regenie's predictions once for each contig."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.core.formatting import format_count
from rvsel.core.parallel import Workers
from rvsel.core.relatedness import Relatedness
from rvsel.errors import DataError
from rvsel.models.base import ExplainedTraitError, NullModel
from rvsel.models.design import Design, add_variant_covariates, make_design
from rvsel.models.kinship_blocks import MAX_BLOCK_SIZE, KinshipBlocks, make_kinship_blocks
from rvsel.models.mixed import MixedModel, fit_mixed_model
from rvsel.models.registry import NULL_MODEL_CLASSES
from rvsel.numerics.random import derive_seed, hash_strings
from rvsel.scores.genotype_scorer import GenotypeScorer
from rvsel.scores.scorer import Scorer
from rvsel.settings.option import require_valid_usage
from rvsel.settings.run import Model
from rvsel.traits.cohort import Cohort, SampleSet, Trait

log = logging.getLogger(__name__)

_MAX_PERMUTED_VALUES = 250_000_000


@dataclass(frozen=True)
class FittedTrait:
    name: str
    index: int  # among all traits of the run
    scorer: Scorer
    permuted_scorers: list[Scorer]


class _FitTask(NamedTuple):
    trait: Trait
    design: Design
    blocks: KinshipBlocks | None


def fit_null_model(
    trait: Trait, design: Design, settings: Model, prediction: Floats | None = None, blocks: KinshipBlocks | None = None
) -> NullModel:
    """Fit the model of the trait's family, with the relatives in `blocks`. Raise `DataError` if that fails."""
    try:
        marginal = NULL_MODEL_CLASSES[trait.type].fit_trait(
            trait.values,
            design,
            transform=settings.transform != "none",
            prediction=prediction,
            follow_up=trait.follow_up,
        )
        model = marginal if blocks is None else fit_mixed_model(marginal, blocks, prediction is not None)
    except ExplainedTraitError as error:
        raise DataError(
            f"The covariates {error} the trait '{trait.name}'. Leave out the covariate that determines it, with "
            "--covar-cols, or merge its rare levels."
        ) from None
    except np.linalg.LinAlgError:
        raise DataError(
            f"The fit of trait '{trait.name}' on the covariates is numerically singular. Use fewer covariates, with "
            "--covar-cols, or merge their rare levels."
        ) from None
    return replace(model, is_normal=True) if settings.calibration == "asymptotic" else model


class NullModelCache:
    """Holds the models of the current contig. Only the main thread may call it.

    `conditioned_doses` are those of the variants to adjust for, all samples of the cohort by variants, and
    `relatedness` is that of all its samples. The attribute `cohort` omits the traits that cannot be fitted, and the
    indexes of traits and sample sets refer to it.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: Model,
        conditioned_doses: Floats | None,
        workers: Workers,
        relatedness: Relatedness | None = None,
    ) -> None:
        require_valid_usage(
            settings.permutations * len(cohort.trait_names) * len(cohort.samples) <= _MAX_PERMUTED_VALUES,
            f"--permutations times traits times samples may be at most {_MAX_PERMUTED_VALUES:,}. Run fewer traits.",
        )
        self._settings = settings
        self._workers = workers
        self._relatedness = relatedness
        self._conditioned_doses = conditioned_doses
        self.sample_keys: Ints = hash_strings(cohort.ids)
        self._has_predictions = cohort.sample_sets[0].traits[0].predictions is not None
        designs = list(workers.map(self._make_design, cohort.sample_sets))
        blocks = list(workers.map(self._make_blocks, cohort.sample_sets))
        tasks = [
            _FitTask(trait, design, set_blocks)
            for sample_set, design, set_blocks in zip(cohort.sample_sets, designs, blocks, strict=True)
            for trait in sample_set.traits
        ]
        self._models: dict[str, NullModel] = {}  # by trait; empty if each contig has its own
        reasons = {}
        for (trait, _, set_blocks), fit in zip(tasks, workers.map(self._try_fit, tasks), strict=True):
            if isinstance(fit, DataError):
                reasons[trait.name] = str(fit)
                continue
            _log_fit(trait, fit, set_blocks)
            if not self._has_predictions:
                self._models[trait.name] = fit
        self.cohort = cohort.skip_traits(reasons)
        self._tasks = [task for task in tasks if task.trait.name not in reasons]
        self.designs = [
            design
            for sample_set, design in zip(cohort.sample_sets, designs, strict=True)
            if any(trait.name not in reasons for trait in sample_set.traits)
        ]
        self._contig: str | None = None
        self._fitted_traits = [] if self._has_predictions else self._fit_traits(contig=None)

    def get_fitted_traits(self, contig: str, sample_set: int) -> list[FittedTrait]:
        if self._has_predictions and contig != self._contig:
            self._fitted_traits = []  # so that two contigs' models are not in memory at once
            self._fitted_traits = self._fit_traits(contig)
            self._contig = contig
        return self._fitted_traits[sample_set]

    def validate_contig(self, contig: str) -> None:
        """Raise `DataError` if a trait has predictions, but none for `contig`."""
        for sample_set in self.cohort.sample_sets:
            for trait in sample_set.traits:
                _find_prediction_key(trait, contig)

    def _make_design(self, sample_set: SampleSet) -> Design:
        design = make_design(sample_set.covariates, self.sample_keys[sample_set.members])
        if self._conditioned_doses is None:
            return design
        return add_variant_covariates(design, self._conditioned_doses[sample_set.members])

    def _make_blocks(self, sample_set: SampleSet) -> KinshipBlocks | None:
        if self._relatedness is None:
            return None
        members = sample_set.members
        return make_kinship_blocks(self._relatedness.take_samples(members), self.sample_keys[members])

    def _try_fit(self, task: _FitTask) -> NullModel | DataError:
        """Fit without a prediction. An offset does not change whether the covariates explain the trait."""
        blocks = None if self._has_predictions else task.blocks
        try:
            return fit_null_model(task.trait, task.design, self._settings, blocks=blocks)
        except DataError as error:
            return error

    def _fit_traits(self, contig: str | None) -> list[list[FittedTrait]]:
        """Return the fits by sample set. `contig` is None unless the traits have predictions."""
        fits = self._workers.map(lambda task: self._fit_trait(task, contig), self._tasks)
        return [[next(fits) for _ in sample_set.traits] for sample_set in self.cohort.sample_sets]

    def _fit_trait(self, task: _FitTask, contig: str | None) -> FittedTrait:
        trait = task.trait
        if trait.predictions is None or contig is None:
            model = self._models[trait.name]
        else:
            prediction = trait.predictions[_find_prediction_key(trait, contig)]
            model = fit_null_model(trait, task.design, self._settings, prediction, task.blocks)
        rng = np.random.default_rng(derive_seed(self._settings.seed, trait.name))
        return FittedTrait(
            name=trait.name,
            index=self.cohort.trait_names.index(trait.name),
            scorer=GenotypeScorer(model),
            permuted_scorers=[GenotypeScorer(model.draw_null_trait(rng)) for _ in range(self._settings.permutations)],
        )


def _log_fit(trait: Trait, model: NullModel, blocks: KinshipBlocks | None) -> None:
    if warning := model.independent_model.describe_warning():
        log.warning("Trait %s: %s", trait.name, warning)
    if blocks is not None and blocks.ignored_pair_count:
        log.warning(
            "Trait %s: the model ignores the %s that connect more than %s samples into one set of relatives.",
            trait.name,
            format_count(blocks.ignored_pair_count, "weakest pair"),
            f"{MAX_BLOCK_SIZE:,}",
        )
    if isinstance(model, MixedModel):
        log.info(
            "%s: the resemblance of relatives gives a heritability of %.2f.", trait.name, np.median(model.heritability)
        )


def _find_prediction_key(trait: Trait, contig: str) -> str:
    key = contig if trait.predictions is None else trait.predictions.get_key(contig)
    if trait.predictions is not None and key not in trait.predictions:
        raise DataError(
            f"--pred has no prediction of '{trait.name}' for contig {contig}, only for {', '.join(trait.predictions)}. "
            "Leave that contig out with --range, or run it without --pred."
        )
    return key
