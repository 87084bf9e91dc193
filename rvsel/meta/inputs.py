"""Open and check everything that --scores names."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, fields

from rvsel.core.contigs import infer_contig_naming
from rvsel.errors import UsageError
from rvsel.meta.cache import TableCache
from rvsel.meta.cohorts import CohortFile, CohortTrait, expand_trait_map, match_traits, open_cohorts
from rvsel.meta.consistency import check_declared_builds, check_sources
from rvsel.meta.pool import ScorePool
from rvsel.meta.source import ScoreSource
from rvsel.settings.methods import Pset, RegionTests, ScreenedMethodSettings
from rvsel.settings.option import get_option_flag, require_valid_usage
from rvsel.settings.run import AnalysisSettings

_POOLED_OPTIONS = ("trait", "all_traits", "allow_unmatched", "calibration", "condition", "permutations", "seed")


@dataclass(frozen=True, kw_only=True)
class ScoreInputs:
    """A sample set has the traits that come from the same sources."""

    cohorts: list[CohortFile]
    pool: ScorePool
    trait_map: tuple[str, ...]  # with the contents of its files
    traits: dict[str, list[CohortTrait]]
    names_by_sample_set: list[list[str]]
    sources_by_sample_set: list[list[ScoreSource]]


@contextlib.contextmanager
def open_scores(analysis: AnalysisSettings) -> Iterator[ScoreInputs]:
    """Raise `UsageError` for an option that needs genotypes, and `DataError` for cohorts that cannot be pooled."""
    assert analysis.scores is not None
    _refuse_individual_options(analysis)
    trait_map = expand_trait_map(analysis.scores.trait_map)
    with contextlib.ExitStack() as resources:
        cohorts = open_cohorts(analysis.scores.scores, resources)
        _check_flanks(analysis, cohorts)
        build = check_declared_builds(cohorts)
        traits = match_traits(cohorts, trait_map, analysis.traits)
        contigs = {block.contig for cohort in cohorts for block in cohort.archive.manifest.blocks}
        contig_naming = infer_contig_naming(contigs, build)
        names_by_keys: dict[tuple[tuple[int, int], ...], list[str]] = {}
        for name, members in traits.items():
            names_by_keys.setdefault(tuple((member.cohort, member.sample_set) for member in members), []).append(name)
        cache = TableCache()
        sources = {
            key: ScoreSource(cohorts[key[0]].archive, *key, contig_naming, cache)
            for key in sorted({key for keys in names_by_keys for key in keys})
        }
        sources_by_sample_set = [[sources[key] for key in keys] for keys in names_by_keys]
        check_sources(sources_by_sample_set, cohorts, analysis.traits.allow_unmatched)
        yield ScoreInputs(
            cohorts=cohorts,
            pool=ScorePool(cohorts, list(sources.values()), contig_naming),
            trait_map=trait_map,
            traits=traits,
            names_by_sample_set=list(names_by_keys.values()),
            sources_by_sample_set=sources_by_sample_set,
        )


def _refuse_individual_options(analysis: AnalysisSettings) -> None:
    for group in (analysis.traits, analysis.model):
        for setting in fields(group):
            require_valid_usage(
                setting.name in _POOLED_OPTIONS or getattr(group, setting.name) == setting.default,
                f"With --scores, each cohort's null model has been fitted. Give {get_option_flag(setting)} to "
                "'rvsel export' instead.",
            )
    method = analysis.method
    union = "needs to know which samples carry any of several variants"
    for is_requested, feature, reason, remedy in (
        (isinstance(method, Pset) and method.combine == "cmc", "--combine cmc", union, "Use --combine sum"),
        (isinstance(method, RegionTests) and "collapse" in method.tests, "The test 'collapse'", union, "Use 'cast'"),
        (analysis.model.permutations, "--permutations", "needs each sample's trait", "Use q_value"),
        (analysis.run.carriers, "--carriers", "needs the samples' IDs", "Run it in each cohort"),
    ):
        require_valid_usage(not is_requested, f"{feature} {reason}, which --scores cannot tell. {remedy}.")


def _check_flanks(analysis: AnalysisSettings, cohorts: list[CohortFile]) -> None:
    flank = analysis.method.locus_flank if isinstance(analysis.method, ScreenedMethodSettings) else None
    for cohort in cohorts:
        exported_flank = cohort.archive.manifest.flank
        if flank is not None and exported_flank is not None and flank > exported_flank:
            raise UsageError(
                f"{cohort.archive.name} has the LD within {exported_flank:,} bases, and --flank is {flank:,}. "
                f"Give --flank {exported_flank}, or export it again."
            )
