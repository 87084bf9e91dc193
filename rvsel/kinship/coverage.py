"""Decide, at little or no cost, whether the genotypes span enough of the genome to be searched for relatives."""

import contextlib
from pathlib import Path

import numpy as np

from rvsel.core.arrays import Ints
from rvsel.core.contigs import ContigNaming
from rvsel.core.parallel import Workers
from rvsel.genotypes.source import GenotypeSource
from rvsel.store.relatedness import SearchStatus

MIN_AUTOSOME_COUNT = 8  # the eight longest human chromosomes are half of the genome
_MAX_CONTIG_FRACTION = 0.3  # of the input, or of its variants
_MAX_UNINDEXED_BYTES = 2**28  # a file without an index cannot be sampled, so the search reads all of it


def count_input_bytes(source: GenotypeSource) -> int:
    return sum(Path(path).stat().st_size for path in source.paths)


def declares_few_autosomes(source: GenotypeSource) -> bool:
    contigs = source.list_declared_contigs()
    return contigs is not None and sum(map(source.is_autosome, contigs)) < MIN_AUTOSOME_COUNT


def has_balanced_contigs(variant_counts: Ints) -> bool:
    """Return whether autosomes with these numbers of variants span most of a genome."""
    has_enough_contigs = np.count_nonzero(variant_counts) >= MIN_AUTOSOME_COUNT
    return bool(has_enough_contigs and variant_counts.max() <= _MAX_CONTIG_FRACTION * variant_counts.sum())


def find_search_obstacle(source: GenotypeSource, workers: Workers) -> SearchStatus | None:
    """Return why a scan does not search `source` for relatives, or None if it does."""
    if source.is_stream:
        return SearchStatus.PIPE
    if declares_few_autosomes(source):
        return SearchStatus.TOO_SHORT
    if source.has_known_size():
        spans_genome = sum(map(source.is_autosome, source.estimate_workload(workers))) >= MIN_AUTOSOME_COUNT
    elif count_input_bytes(source) > _MAX_UNINDEXED_BYTES:
        return SearchStatus.NO_INDEX
    else:
        spans_genome = _has_enough_autosomes(source, workers)
    return None if spans_genome else SearchStatus.TOO_SHORT


def _has_enough_autosomes(source: GenotypeSource, workers: Workers) -> bool:
    """Read a file without an index until the answer is known, because a header may declare contigs without records."""
    start_progress_by_contig: dict[str, float] = {}
    autosome_count = 0
    with contextlib.closing(source.iterate_contig_progress(workers)) as batches:
        for contig, progress in batches:
            assert progress is not None
            if contig not in start_progress_by_contig:
                if not start_progress_by_contig and _starts_late(contig, source.contig_naming):
                    return False
                start_progress_by_contig[contig] = progress
                autosome_count += source.is_autosome(contig)
                if autosome_count == MIN_AUTOSOME_COUNT:
                    return True
            if progress - start_progress_by_contig[contig] > _MAX_CONTIG_FRACTION:
                return False
    return False


def _starts_late(first_contig: str, naming: ContigNaming) -> bool:
    """Return whether a file that starts with `first_contig` is that of one human chromosome other than the first.

    Chromosome 10 comes first if files named chr1.vcf, chr10.vcf, ... are listed in some locales' order.
    """
    key = naming.normalize_name(first_contig)
    return naming.is_human and (key in ("X", "Y") or (key.isdecimal() and key not in ("0", "1", "10")))
