"""Compare the selections and probabilities of rvsel, and of two oracles, with each gene's causal variants."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints
from rvsel.models.linear import LinearModel
from rvsel.selection.bayes.evidence import compute_evidence
from rvsel.selection.bayes.gibbs import make_schedule, run_gibbs_sampler
from rvsel.selection.bayes.marginal_likelihood import compute_architecture_weights
from rvsel.selection.bayes.prior import RISK_FRACTIONS, make_architecture_grid
from rvsel.selection.by_posterior import MIN_SELECTED_PIP, mark_supported
from validation.probability_bins import Predictions
from validation.selection.genes import SimulatedGene, compute_effect_scale, iterate_screened_genes
from validation.selection.settings import GeneSetting

_LAMBDAS = np.append(0, np.geomspace(1e-5, 0.1, 42))
# The slab's SD relative to its mean. A normal distribution is a wide slab with a mean near 0.
_RELATIVE_SLAB_SDS = {"log-normal": 0.5, "uniform": 0.35, "normal": 1000.0}
_DEFAULT_RELATIVE_SLAB_SD = 0.05
_MIXED_SIGNS_INDEX = 1  # in `RISK_FRACTIONS`
_RISK_ONLY_INDEX = 2


class GeneEvaluation(NamedTuple):
    """The error counts are of duplicate groups: the causal ones that are not selected, plus the false selections."""

    draw_index: int
    causal: Predictions
    protective: Predictions
    oracle: Predictions
    half_oracle: Predictions
    auto_error_count: int
    prefix_error_count: int  # of the prefix of the forward path with the smallest expected error count
    error_count_by_lambda: Ints
    cpu_seconds: float  # for the posterior and `--lambda auto`

    @property
    def oracle_error_count(self) -> int:
        return np.count_nonzero((self.oracle.probabilities > 0.5) != self.oracle.is_true)


EvaluationsBySetting = dict[GeneSetting, list[GeneEvaluation]]


def evaluate_setting(setting: GeneSetting, draw_count: int, data_directory: Path) -> list[GeneEvaluation]:
    return [_evaluate_gene(setting, gene) for gene in iterate_screened_genes(setting, draw_count, data_directory)]


def _evaluate_gene(setting: GeneSetting, gene: SimulatedGene) -> GeneEvaluation:
    is_causal = gene.is_causal
    # The oracles run first, so that `cpu_seconds` excludes compilation and the cached matrices.
    oracle_pip = _compute_oracle_pip(setting, gene, knows_causal_fraction=True)
    half_oracle_pip = _compute_oracle_pip(setting, gene, knows_causal_fraction=False)
    path = gene.region.compute_forward_path()

    start_time = time.process_time()
    posterior = gene.region.compute_posterior().effects
    is_supported = mark_supported(posterior, gene.region.statistics.candidates.variants.group_sizes)
    auto_selection = is_supported & (posterior.pip > MIN_SELECTED_PIP)
    cpu_seconds = time.process_time() - start_time

    error_changes = np.where(is_causal, -1, 1)  # from selecting each group
    error_count_by_length = is_causal.sum() + np.cumsum(np.append(0, error_changes[path.variant]))
    expected_gain_by_length = np.cumsum(np.append(0, 2 * posterior.pip[path.variant] - 1))
    return GeneEvaluation(
        draw_index=gene.draw_index,
        causal=Predictions(posterior.pip, is_causal),
        protective=Predictions(posterior.protective_probability, gene.is_protective),
        oracle=Predictions(oracle_pip, is_causal),
        half_oracle=Predictions(half_oracle_pip, is_causal),
        auto_error_count=is_causal.sum() + error_changes[auto_selection].sum(),
        prefix_error_count=error_count_by_length[expected_gain_by_length.argmax()],
        error_count_by_lambda=error_count_by_length[[path.count_steps(lambda_) for lambda_ in _LAMBDAS]],
        cpu_seconds=cpu_seconds,
    )


def _compute_oracle_pip(setting: GeneSetting, gene: SimulatedGene, knows_causal_fraction: bool) -> Floats:
    """Run rvsel's model with the true distribution of the effects, and with the truth about their signs."""
    statistics = gene.region.statistics.candidates
    candidates = statistics.variants
    evidence = compute_evidence(statistics, gene.region.calibrator.candidates)
    default_grid = make_architecture_grid(evidence, candidates.maf, candidates.group_sizes)
    if knows_causal_fraction:
        log_fraction_prior = np.zeros(1)
        odds = np.minimum((1 - setting.causal_probability) ** -candidates.group_sizes[:, None] - 1.0, 100)
    else:
        log_fraction_prior = np.log(np.exp(default_grid.log_prior).sum(axis=(1, 2)))
        odds = default_grid.odds
    log_prior = np.full((len(log_fraction_prior), len(RISK_FRACTIONS), 1), -np.inf)
    log_prior[:, _RISK_ONLY_INDEX if setting.risk_probability == 1 else _MIXED_SIGNS_INDEX, 0] = log_fraction_prior

    relative_sd = _RELATIVE_SLAB_SDS.get(setting.effect_distribution, _DEFAULT_RELATIVE_SLAB_SD)
    model = gene.region.model
    trait_sd = model.raw_residual.std() if isinstance(model, LinearModel) else 1
    grid = default_grid._replace(
        log_prior=log_prior,
        odds=odds,
        log_omitted_null_probability=np.zeros(len(log_fraction_prior)),
        outlier_odds=default_grid.outlier_odds / 50,
        effect_size=compute_effect_scale(setting, candidates.maf)[:, None] / trait_sd / max(relative_sd, 1),
        relative_sd=np.array([relative_sd]),
    )
    order = np.argsort(-(statistics.scores**2) / candidates.variance)
    schedule = make_schedule(compute_architecture_weights(evidence, candidates.covariance, grid, order), 64)
    return run_gibbs_sampler(evidence, candidates.covariance, grid, schedule, order).pip
