"""Traits whose causal variants depend on their labels, and scans with informative, shuffled or no annotations."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import logit

from rvsel.core.arrays import Floats
from validation.loci.architectures import compute_rare_effects
from validation.loci.cohorts import Cohort, write_rows
from validation.loci.replicates import TraitModel
from validation.loci.scans import make_input_options

CAUSAL_FRACTIONS = {"lof": 0.9, "damaging": 0.55, "benign": 0.08, "synonymous": 0.01}  # in a causal gene
CAUSAL_GENE_COUNTS = {"real": 2, "coalescent": 5}
SCAN_NAMES = ("none", "labels", "shuffled_labels", "score", "shuffled_score")

_SCORE_NOISE_SD = 0.5
_MISSING_SCORE_FRACTION = 0.05
_ANNOTATION_SEED = 13


@dataclass(frozen=True)
class Scenario:
    """`name` is COHORT-labelled, with the suffix -binary for 5% cases."""

    name: str
    trait_count: int
    scan_names: tuple[str, ...] = SCAN_NAMES

    @property
    def model(self) -> TraitModel:
        cohort_name = self.name.split("-")[0]
        is_binary = self.name.endswith("-binary")
        architecture = functools.partial(
            _draw_labelled_effects, gene_count=CAUSAL_GENE_COUNTS[cohort_name], is_risk_only=is_binary
        )
        return TraitModel(self.name, cohort_name, architecture, is_binary)

    def prepare_scan(self, scan_name: str, cohort: Cohort, trait_directory: Path) -> list[str]:
        arguments = ["forward", *make_input_options(cohort, trait_directory)]
        arguments += ["--regions", str(cohort.directory / "genes.bed")]
        rng = np.random.default_rng(_ANNOTATION_SEED)
        labels = rng.permutation(cohort.labels) if scan_name.startswith("shuffled") else cohort.labels
        path = trait_directory / f"{scan_name}.input.tsv"
        if scan_name.endswith("score"):
            _write_scores(path, cohort, labels, rng)
            return [*arguments, "--prior-features", str(path)]
        cohort.write_labels(path, labels)
        return [*arguments, "--anno", str(path), *(["--prior-features", "none"] if scan_name == "none" else [])]


def _get_causal_probabilities(labels: np.ndarray) -> Floats:
    return np.array([CAUSAL_FRACTIONS[label] for label in labels])


def _draw_labelled_effects(cohort: Cohort, rng: np.random.Generator, *, gene_count: int, is_risk_only: bool) -> Floats:
    """The causal variants of one gene share a direction."""
    effects = np.zeros(len(cohort.maf))
    for gene_name in rng.choice(list(cohort.genes), gene_count, replace=False):
        variants = cohort.genes[gene_name]
        is_causal = rng.random(len(variants)) < _get_causal_probabilities(cohort.labels[variants])
        sign = 1 if is_risk_only else rng.choice([-1, 1])
        effects += sign * compute_rare_effects(cohort, variants[is_causal])
    return effects


def _write_scores(path: Path, cohort: Cohort, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Write the log odds of each gene variant's label, with noise and missing values."""
    variants = np.concatenate(list(cohort.genes.values()))
    scores = logit(_get_causal_probabilities(labels[variants])) + rng.normal(0, _SCORE_NOISE_SD, len(variants))
    texts = np.where(rng.random(len(variants)) < _MISSING_SCORE_FRACTION, "NA", np.char.mod("%.3f", scores))
    names = [cohort.variant_names[index] for index in variants]
    write_rows(path, [("variant", "score"), *zip(names, texts, strict=True)])


SCENARIOS = [
    Scenario("real-labelled", 30),
    Scenario("real-labelled-binary", 15),
    Scenario("coalescent-labelled", 6),
    Scenario("coalescent-labelled-binary", 4, ("none", "labels")),
]
SMALL_SCENARIOS = [Scenario("real-labelled", 6, ("none", "labels"))]

# BeviMed's results without and with the labels, by the scan that they are compared with.
BEVIMED_RESULTS_PATHS = {name: Path(__file__).with_name(f"bevimed_{name}.tsv") for name in ("none", "labels")}
BEVIMED_TRAIT_COUNTS = {"real-labelled-binary": 15, "coalescent-labelled-binary": 2}
