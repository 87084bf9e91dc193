"""A batch of regions among its tiles: the signals to condition on, and what the joint model needs of each region."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.association.conditional import compute_log_p_shrinkage
from rvsel.core.arrays import EMPTY_INTS, Bools, Ints, to_bools
from rvsel.core.candidates import CandidateSites
from rvsel.core.lazy import SharedTask, lazy_property
from rvsel.core.variants import join_sites
from rvsel.engine.conditioned_models import ConditionedModels, Lead
from rvsel.engine.fit_variants import describe_variants, get_effect_alleles, rotate_low_rank
from rvsel.engine.null_models import FittedTrait
from rvsel.engine.outside_signals import Conditioning, find_conditioning
from rvsel.engine.private_variants import mark_outlier_variants
from rvsel.engine.screen import ScreenedRegion
from rvsel.engine.tile import TileResult
from rvsel.engine.window import Annotations, take_texts
from rvsel.finemapping.statistics import (
    FitVariants,
    RegionStatistics,
    SelectionStatistics,
    join_fit_variants,
    take_fit_variants,
)
from rvsel.numerics.covariance import Covariance
from rvsel.scores.burdens import RegionMembers
from rvsel.scores.scorer import Scorer
from rvsel.scores.statistics import ScoreStatistics
from rvsel.selection.bayes.evidence import compute_evidence
from rvsel.selection.forward import ForwardSearch
from rvsel.streaming.events import RegionBatch

_EMPTY_SEARCH = ForwardSearch(
    centered_products=Covariance(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), np.zeros((0, 1))),
    variance=np.zeros(0),
    weights=np.zeros(0),
    fits_weights=False,
    scale=0.0,
)


@dataclass(frozen=True, kw_only=True)
class BatchLoci:
    """The tiles are those within `flank` of a row of `batch`. No row depends on the tiles beyond its own flank."""

    batch: RegionBatch
    tile_tasks: list[SharedTask[TileResult]]
    flank: int
    models: ConditionedModels

    @lazy_property
    def tiles(self) -> list[TileResult]:
        """Waits for them, so the work that does not need them should come first."""
        return [task.get_result() for task in self.tile_tasks]

    def find_conditioning(self, trait: FittedTrait, regions: RegionMembers) -> list[Conditioning]:
        return find_conditioning(self.batch, regions, self.tiles, trait, self.flank)

    def mark_outlier_variants(self, row: int) -> Bools:
        members = self.batch.members[self._get_entries(row)]
        outlier_samples = np.concatenate([EMPTY_INTS, *(tile.outlier_samples for tile in self._list_tiles(row))])
        return mark_outlier_variants(self.batch.variants, members, outlier_samples)

    def collect_statistics(
        self,
        row: int,
        trait: FittedTrait,
        region: ScreenedRegion,
        outside_leads: tuple[Lead, ...],
        search: ForwardSearch | None,
    ) -> RegionStatistics:
        """`region` is given `outside_leads`, and has its indicators if there is a `search`."""
        candidates = region.statistics.candidates
        statistics = candidates
        calibrator = region.calibrator.candidates
        scorer = self._get_scorer_given_all_leads(row, trait, outside_leads)
        if scorer is not None:
            statistics, calibrator = scorer.rescore_region(calibrator)
        statistics, calibrator = calibrator.refit_baseline() or (statistics, calibrator)

        summary = region.statistics.variants
        squared_weights = np.bincount(summary.first_duplicate, np.square(summary.weights))[summary.candidate_indexes]
        indicators = candidates.candidate_indicators
        return RegionStatistics(
            variants=self._describe_variants(row, region.statistics),
            evidence=compute_evidence(statistics, calibrator),
            covariance=rotate_low_rank(statistics.variants.covariance),
            effect_scale=calibrator.effect_scale,
            selection=SelectionStatistics(
                scores=candidates.scores,
                covariance=rotate_low_rank(candidates.variants.covariance),
                weights=np.sqrt(squared_weights),
                log_p_shrinkage=compute_log_p_shrinkage(region.statistics, region.calibrator, region.log_p_skat),
                search=search or _EMPTY_SEARCH,
                indicator_scores=indicators.scores if search and indicators else np.zeros(0),
            ),
        )

    def _get_entries(self, row: int) -> Ints:
        return np.arange(self.batch.offsets[row], self.batch.offsets[row + 1])

    def _list_tiles(self, row: int) -> list[TileResult]:
        first = bisect_left(self.tiles, self.batch.start[row], key=lambda tile: tile.end)
        return self.tiles[first : bisect_right(self.tiles, self.batch.end[row], key=lambda tile: tile.start)]

    def _get_scorer_given_all_leads(
        self, row: int, trait: FittedTrait, outside_leads: tuple[Lead, ...]
    ) -> Scorer | None:
        """Return None if the row's tiles have no other leads than `outside_leads`."""
        loci = [tile.loci[trait.index] for tile in self._list_tiles(row) if trait.index in tile.loci]
        leads = {lead for locus in loci for lead in locus.leads}.union(outside_leads)
        return self.models.get_scorer(trait.scorer, leads) if len(leads) > len(outside_leads) else None

    def _describe_variants(self, row: int, statistics: ScoreStatistics) -> FitVariants:
        """Return the row's candidates with their duplicates in its flanks."""
        batch = self.batch
        entries = self._get_entries(row)
        annotations = Annotations(labels=take_texts(batch.labels, entries), regions=take_texts(None, entries))
        variants = batch.variants.take(batch.members[entries])
        described = describe_variants(variants, statistics.variants, annotations, self.mark_outlier_variants(row))
        keys = variants.compute_duplicate_keys()[statistics.variants.candidate_indexes]
        catalogs = dict.fromkeys(catalog for tile in self._list_tiles(row) for catalog in tile.catalogs)
        start = batch.start[row] - self.flank
        end = batch.end[row] + self.flank
        matches = [(catalog, *catalog.find_duplicates(keys, start, end)) for catalog in catalogs]
        matches = [match for match in matches if len(match[1])]
        if not matches:
            return join_fit_variants([described])[0]
        duplicates = _describe_duplicates(matches, described)
        outside = np.flatnonzero(~to_bools(pc.is_in(duplicates.name, described.name)))
        return join_fit_variants([described, take_fit_variants(duplicates, outside)])[0]


def _describe_duplicates(matches: list[tuple[CandidateSites, Ints, Ints]], members: FitVariants) -> FitVariants:
    """Each match has a catalog, some of its candidates, and the group of `members` that each of them duplicates."""
    sites = join_sites([catalog.sites.take(indexes) for catalog, indexes, _ in matches])
    alt_is_minor = np.concatenate([catalog.alt_is_minor[indexes] for catalog, indexes, _ in matches])
    group = np.concatenate([groups for _, _, groups in matches])
    originals = np.unique(members.group, return_index=True)[1][group]
    return FitVariants(
        name=sites.format_names(),
        id=sites.id,
        effect_allele=get_effect_alleles(sites, alt_is_minor),
        labels=pa.concat_arrays([take_texts(catalog.labels, indexes) for catalog, indexes, _ in matches]),
        regions=pa.concat_arrays([take_texts(catalog.regions, indexes) for catalog, indexes, _ in matches]),
        position=sites.position,
        maf=members.maf[originals],
        carrier_count=members.carrier_count[originals],
        group=group,
        is_member=np.zeros(len(group), bool),
        rests_on_outlier=members.rests_on_outlier[originals],
    )
