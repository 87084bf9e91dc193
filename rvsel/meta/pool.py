"""The cohorts' variants as one input of a pass, with frequencies that are pooled in each set of cohorts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import EMPTY_INTS, Ints
from rvsel.core.candidates import CandidateGenotypes
from rvsel.core.carriers import Carriers
from rvsel.core.contigs import ContigNaming
from rvsel.core.parallel import Workers
from rvsel.core.spans import CONTIG_END
from rvsel.core.variants import Sites, Variants
from rvsel.genotypes.calls import Calls
from rvsel.genotypes.candidate_genotypes import FilteredCandidates
from rvsel.genotypes.filters import VariantFilter
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.sparse_calls import allocate_entries
from rvsel.genotypes.workload import Workload, join_workloads
from rvsel.meta.cohorts import CohortFile
from rvsel.meta.matching import MatchedSites, PooledCounts, match_sites
from rvsel.meta.source import ScoreSource
from rvsel.score_files.manifest import Block, BlockKind
from rvsel.streaming.blocks import FilteredBlock

_VARIANTS_PER_PAGE = 8000  # in each source
_WORKLOAD_ENTRIES_PER_BLOCK = 32  # at which chunks can start


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledCalls(Calls):
    """The sites `rows` of `matched`, without entries."""

    matched: MatchedSites
    rows: Ints


class _Page(NamedTuple):
    contig: str
    start: int
    end: int


class ScorePool:
    """A `VariantSource` of `sources`. A contig has the spelling of the first that has it."""

    is_stream = False

    def __init__(self, cohorts: list[CohortFile], sources: Sequence[ScoreSource], contig_naming: ContigNaming) -> None:
        self.label = ", ".join(cohort.archive.name for cohort in cohorts)
        self.paths = tuple(str(path) for cohort in cohorts for path in cohort.paths)
        self.contig_naming = contig_naming
        self.sources = sources
        spellings: dict[str, str] = {}
        self._blocks_by_contig: dict[str, list[Block]] = {}
        for source in sources:
            for block in source.list_all_blocks(BlockKind.VARIANTS):
                contig = spellings.setdefault(contig_naming.normalize_name(block.contig), block.contig)
                self._blocks_by_contig.setdefault(contig, []).append(block)

    def get_annotation_fields(self) -> dict[str, str]:
        return {}

    def has_known_size(self) -> bool:
        return True

    def estimate_workload(self, workers: Workers) -> Workload:
        """The variants of a block are taken to be evenly spaced."""
        return join_workloads(
            (
                contig,
                (
                    np.linspace(block.start, block.end, _WORKLOAD_ENTRIES_PER_BLOCK).astype(np.int64),
                    np.full(_WORKLOAD_ENTRIES_PER_BLOCK, block.row_count / _WORKLOAD_ENTRIES_PER_BLOCK),
                ),
            )
            for contig, blocks in self._blocks_by_contig.items()
            for block in blocks
        )

    def read(self, request: ReadRequest, workers: Workers) -> Iterator[PooledCalls]:
        pages = [
            page
            for page in self._list_pages()
            if request.intervals.has_overlap(page.contig, np.array([page.start]), np.array([page.end]))[0]
        ]
        for index, calls in enumerate(workers.map(lambda page: self._read_page(page, request), pages), 1):
            if len(calls):
                yield replace(calls, progress=index / len(pages))

    def read_sites(self, workers: Workers) -> Iterator[Sites]:
        return (calls.sites for calls in self.read(ReadRequest(samples=EMPTY_INTS), workers))

    def _list_pages(self) -> Iterator[_Page]:
        for contig, blocks in self._blocks_by_contig.items():
            start = 0
            variant_count = 0
            for block in sorted(blocks, key=lambda block: block.start):
                if variant_count >= _VARIANTS_PER_PAGE * len(self.sources) and block.start > start:
                    yield _Page(contig, start, block.start - 1)
                    start = block.start
                    variant_count = 0
                variant_count += block.row_count
            yield _Page(contig, start, CONTIG_END)

    def _read_page(self, page: _Page, request: ReadRequest) -> PooledCalls:
        start, end = request.intervals.get_intervals(page.contig)
        matched = match_sites(self.sources, page.contig, max(page.start, start[0]), min(page.end, end[-1]))
        position = matched.sites.position
        rows = np.flatnonzero(request.intervals.has_overlap(page.contig, position, position))
        sites = matched.sites.take(rows)
        if request.annotation_field is not None:  # the labels are looked up by the sites' keys
            sites = replace(sites, annotation=pa.nulls(len(rows), pa.string()))
        entries = allocate_entries(len(rows), sample_count=0, max_entries=0)
        entries.is_common[:] = False
        return PooledCalls(sites, entries, np.zeros(len(rows), np.uint8), matched=matched, rows=rows)


@dataclass(frozen=True, eq=False)
class PooledCandidates:
    """The part of `CandidateGenotypes` that does not multiply by vectors of samples."""

    variants: Variants

    def find_private_variants(self) -> tuple[Ints, Ints]:
        return EMPTY_INTS, EMPTY_INTS

    def take_variants(self, indexes: Ints) -> Variants:
        return self.variants.take(indexes)


class PooledBlockFilter:
    """A `BlockFilter` whose sample sets are unions of sources."""

    def __init__(self, sources_by_sample_set: list[list[ScoreSource]], variant_filter: VariantFilter) -> None:
        self.variant_filter = variant_filter
        self.sample_set_count = len(sources_by_sample_set)
        self._sources_by_sample_set = sources_by_sample_set

    @staticmethod
    def make_request() -> ReadRequest:
        return ReadRequest(samples=EMPTY_INTS)

    def filter_block(self, calls: Calls, has_candidates: bool) -> FilteredBlock:
        assert isinstance(calls, PooledCalls)
        results = []
        candidates = []
        for sources in self._sources_by_sample_set:
            counts, variants = pool_variants(calls, sources)
            results.append(self.variant_filter.select_variants(calls, counts, variants.take))
            if has_candidates:
                rows = np.flatnonzero(self.variant_filter.mark_candidates(calls, counts))
                genotypes = cast(CandidateGenotypes, PooledCandidates(variants.take(rows)))
                duplicate_key = counts.pooled.duplicate_key[rows]
                candidates.append(FilteredCandidates(rows, duplicate_key, counts.alt_is_minor[rows], genotypes))
        is_extracted = self.variant_filter.mark_extracted(calls)
        return FilteredBlock(calls.sites, results, calls.progress, is_extracted, candidates=tuple(candidates))


def pool_variants(calls: PooledCalls, sources: Sequence[ScoreSource]) -> tuple[PooledCounts, Variants]:
    """Return every site of `calls` in the union of `sources`, even if none of them has it."""
    all_counts = calls.matched.pool_counts(sources)
    counts = PooledCounts._make(
        [*(values[calls.rows] for values in all_counts[:-1]), all_counts.pooled.take_rows(calls.rows)]
    )
    offsets = np.zeros(len(calls) + 1, np.int64)
    no_samples = np.zeros(0, np.int32)
    return counts, Variants(
        sites=calls.sites,
        carriers=Carriers(offsets, no_samples, np.zeros(0, np.float32), offsets, no_samples, counts.mean_dose),
        alt_is_minor=counts.alt_is_minor,
        maf=counts.maf,
        mac=counts.mac,
        pooled=counts.pooled,
    )
