"""Choose the regions that the report shows in detail."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rvsel.reporting.scan_summary import ScanSummary, TraitRegions
from rvsel.store.schema import RegionStatus

_MAX_CANDIDATE_ROWS = 2_000  # the number of a trait's best rows that are considered
_OVERLAP_SEARCH_RADIUS = 2_000  # in rows, on either side of a window
_FAILED_SCREEN_LABELS = (RegionStatus.SCREENED_OUT.label, RegionStatus.EXPLAINED.label)


@dataclass(frozen=True)
class TopRegion:
    trait_index: int
    row: int  # in the trait's `TraitRegions`


def choose_top_regions(scan: ScanSummary, count: int) -> list[TopRegion]:
    """Return the best `count` regions over all traits that passed the screen, and the best region of each trait.

    The significant regions come first, and then the p-value decides. With `count` 0 there are none.
    """

    def get_sort_key(top: TopRegion) -> tuple[bool, float]:
        trait = scan.traits[top.trait_index]
        return not trait.is_significant[top.row], -trait.neg_log10_p[top.row]

    iterate_rows = _iterate_distinct_windows if scan.is_window_scan else _iterate_distinct_genes
    passed_screen = []
    best_by_trait = []
    for trait_index, trait in enumerate(scan.traits):
        candidates = [TopRegion(trait_index, row) for row in islice(iterate_rows(trait), count)]
        best_by_trait += candidates[:1]
        passed_screen += [top for top in candidates if trait.get_text("status", top.row) not in _FAILED_SCREEN_LABELS]
    chosen = sorted(passed_screen, key=get_sort_key)[:count] + best_by_trait
    return sorted(dict.fromkeys(chosen), key=get_sort_key)


def _iterate_distinct_genes(trait: TraitRegions) -> Iterator[int]:
    """Yield the row of each gene's best mask, by ascending p-value."""
    seen_names = set()
    for row in trait.ranked_rows[: min(trait.tested_count, _MAX_CANDIDATE_ROWS)].tolist():
        name = trait.get_text("region", row)
        if name not in seen_names:
            seen_names.add(name)
            yield row


def _iterate_distinct_windows(trait: TraitRegions) -> Iterator[int]:
    """Yield each locus's lead window, and then by ascending p-value those that overlap no locus or earlier window."""
    yield from (locus.lead_row for locus in trait.loci)
    is_covered = trait.is_significant.copy()
    tested_rows = trait.ranked_rows[: trait.tested_count]
    for row in tested_rows[~is_covered[tested_rows]][:_MAX_CANDIDATE_ROWS].tolist():
        nearby = slice(max(0, row - _OVERLAP_SEARCH_RADIUS), row + _OVERLAP_SEARCH_RADIUS)
        is_overlapping = (
            (trait.contig[nearby] == trait.contig[row])
            & (trait.start[nearby] <= trait.end[row])
            & (trait.end[nearby] >= trait.start[row])
        )
        if not np.any(is_covered[nearby] & is_overlapping):
            is_covered[row] = True
            yield row
