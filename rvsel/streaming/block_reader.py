"""Read the genotypes and filter them for each sample set, with a look-ahead that also works on a pipe."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from rvsel.core.parallel import Workers
from rvsel.core.spans import Span
from rvsel.core.variants import Sites, Variants, join_variants
from rvsel.genotypes.request import ReadRequest
from rvsel.genotypes.source import VariantSource
from rvsel.streaming.block_filter import BlockFilter
from rvsel.streaming.blocks import FilteredBlock
from rvsel.streaming.contig_joiner import UNPLANNED_SCOPE, ContigJoiner, JoinScope
from rvsel.streaming.variant_subsets import make_empty_variants

Batch = TypeVar("Batch")

_SITE_TABLE_SUFFIXES = (".bim", ".pvar", ".pvar.zst")


class FilteredBlockReader:
    """Reads `source`, and applies `block_filter` on the `workers`.

    `annotation_field` is the INFO field to put in `Sites.annotation`. With `timeout_seconds`, each pass ends after
    that time as if the input had ended. With `reads_candidates`, the blocks have `FilteredBlock.candidates`.
    `joiner` joins the batches of small contigs.
    """

    def __init__(
        self,
        source: VariantSource,
        block_filter: BlockFilter,
        workers: Workers,
        annotation_field: str | None,
        timeout_seconds: float | None,
        reads_candidates: bool,
        joiner: ContigJoiner,
    ) -> None:
        self.joiner = joiner
        self._source = source
        self._block_filter = block_filter
        self._workers = workers
        self._timeout_seconds = timeout_seconds
        self._request = replace(
            block_filter.make_request(), annotation_field=annotation_field, packs_common_variants=reads_candidates
        )
        # A pipe can be read only once, so a look-ahead retains its blocks, and its iterator for the remainder.
        self._look_ahead_blocks: deque[FilteredBlock] = deque()
        self._remaining_pipe_blocks: Iterator[FilteredBlock] | None = None
        self._first_sites: Sites | None = None
        self._timeout_position: tuple[str, int] | None = None

    @property
    def sample_set_count(self) -> int:
        return self._block_filter.sample_set_count

    @property
    def is_pipe(self) -> bool:
        return self._source.is_stream

    @property
    def is_seekable(self) -> bool:
        return not self.is_pipe and self._source.has_known_size()

    @property
    def has_site_table(self) -> bool:
        """Whether the sites are in a separate file, and so are quick to read."""
        return any(path.endswith(_SITE_TABLE_SUFFIXES) for path in self._source.paths)

    @property
    def timeout_position(self) -> tuple[str, int] | None:
        """The last contig and position that were read, if a pass ended at the timeout."""
        return self._timeout_position

    def iterate_blocks(self, spans: tuple[Span, ...] | None, scope: JoinScope) -> Iterator[FilteredBlock]:
        """Yield the variants within `spans`, or all for None. After a look-ahead, a pipe yields all in any case."""
        if self._remaining_pipe_blocks is None:
            yield from self._read_blocks(replace(self._request, spans=spans), scope)
            return
        while self._look_ahead_blocks:
            yield self._look_ahead_blocks.popleft()
        yield from self._remaining_pipe_blocks

    def iterate_sites(self) -> Iterator[Sites]:
        """Yield all sites of a file, without genotypes. The timeout does not apply to a site table."""
        batches = self.joiner.join_site_batches(filter(len, self._source.read_sites(self._workers)))
        return batches if self.has_site_table else self._iterate_until_timeout(batches, lambda sites: sites)

    def read_leading_variants(self, count: int) -> list[Variants]:
        """Return for each sample set the first `count` variants that pass, all labelled with the first contig."""
        parts_by_sample_set = [[make_empty_variants("")] for _ in range(self.sample_set_count)]
        remaining_count = np.full(self.sample_set_count, count)
        for block in self._iterate_look_ahead():
            for sample_set, result in enumerate(block.filter_results):
                taken_count = min(remaining_count[sample_set], len(result.variants))
                parts_by_sample_set[sample_set].append(result.variants.take(np.arange(taken_count)))
                remaining_count[sample_set] -= taken_count
            if not remaining_count.any():
                break
        contig = "" if self._first_sites is None else self._first_sites.contig
        return [
            replace(variants, sites=replace(variants.sites, contig=contig))
            for variants in map(join_variants, parts_by_sample_set)
        ]

    def read_first_sites(self) -> Sites | None:
        """Return the sites of the input's first block, or None if the input is empty."""
        if self._first_sites is None:
            next(self._iterate_look_ahead(), None)
        return self._first_sites

    def read_example_sites(self) -> Sites | None:
        """Return a batch that starts with the input's first site, without reading the genotypes of a file."""
        if self._first_sites is not None or self.is_pipe:
            return self.read_first_sites()
        return next(filter(len, self._source.read_sites(Workers())), None)

    def _iterate_look_ahead(self) -> Iterator[FilteredBlock]:
        """Yield the blocks from the start of the input, without consuming them."""
        if not self.is_pipe:
            yield from self._read_blocks(replace(self._request, packs_common_variants=False))
            return
        if self._remaining_pipe_blocks is None:
            self._remaining_pipe_blocks = self._read_blocks(self._request)
        yield from list(self._look_ahead_blocks)
        for block in self._remaining_pipe_blocks:
            self._look_ahead_blocks.append(block)
            yield block

    def _read_blocks(self, request: ReadRequest, scope: JoinScope = UNPLANNED_SCOPE) -> Iterator[FilteredBlock]:
        if request.spans == ():
            return
        filter_calls = partial(self._block_filter.filter_block, has_candidates=request.packs_common_variants)
        batches = (calls for calls in self._source.read(request, self._workers) if len(calls.sites))
        joined_batches = self.joiner.join_call_batches(batches, scope)
        batches_before_timeout = self._iterate_until_timeout(joined_batches, lambda calls: calls.sites)
        for block in self._workers.map(filter_calls, batches_before_timeout):
            if request.spans is None and self._first_sites is None:
                self._first_sites = block.sites
            yield block

    def _iterate_until_timeout(self, batches: Iterator[Batch], get_sites: Callable[[Batch], Sites]) -> Iterator[Batch]:
        deadline = None
        previous_sites = None
        for batch in batches:
            if previous_sites is not None and self._timeout_seconds is not None:
                if deadline is None:  # the timer starts after the first batch, so that compilation does not count
                    deadline = time.monotonic() + self._timeout_seconds
                if time.monotonic() >= deadline:
                    self._timeout_position = (previous_sites.contig, int(previous_sites.position[-1]))
                    return
            previous_sites = get_sites(batch)
            yield batch
