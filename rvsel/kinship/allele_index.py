"""The carriers of a sample of variants, indexed both by variant and by sample."""

from typing import NamedTuple

import numpy as np

from rvsel.core.arrays import Floats, Ints, Ints32
from rvsel.core.grouping import compute_offsets
from rvsel.jit import kernel

# The genome is divided into about this many segments of equal length, which are treated as unlinked.
SEGMENT_COUNT = 256
_MAX_CHROMOSOME_COUNT = 128  # shorter contigs are grouped
# Variants with up to this many carriers count as equally rare. The very rarest allele of a sample is often confined to
# its closest relative, and would not lead to the others.
_TIED_COUNT_RANGE = (8, 32)
_TIED_SAMPLE_FRACTION = 0.02


class AlleleIndex(NamedTuple):
    """An entry is twice the index of a sample or a variant, plus 1 if the carrier is homozygous."""

    variant_start: Ints  # variant j has the entries `variant_start[j]:variant_start[j + 1]` of `variant_entries`
    variant_entries: Ints32  # samples
    sample_start: Ints
    sample_entries: Ints32  # variants, rarest first
    segment: Ints32  # of each variant
    segment_chromosome: Ints32  # ascending
    call_rate: Floats  # of each sample


def get_tied_count(sample_count: int) -> int:
    return int(np.clip(_TIED_SAMPLE_FRACTION * sample_count, *_TIED_COUNT_RANGE))


def build_allele_index(
    *, contig: Ints32, position: Ints, carrier_count: Ints, uniform: Floats, entries: Ints32, call_rate: Floats
) -> AlleleIndex:
    """The arguments are the fields of a non-empty `SampledVariants`, and the call rate of each sample."""
    tied_count = get_tied_count(len(call_rate))
    # Thinning selects by the leading digits of `uniform`, so later digits break the ties.
    rarity_order = np.argsort(np.maximum(carrier_count, tied_count) + uniform * 2**20 % 1, kind="stable")
    variant_start = compute_offsets(carrier_count)
    sample_start, sample_entries = _transpose_entries(variant_start, entries, rarity_order, len(call_rate))
    segment, segment_chromosome = _assign_segments(contig, position)
    return AlleleIndex(
        variant_start=variant_start,
        variant_entries=entries,
        sample_start=sample_start,
        sample_entries=sample_entries,
        segment=segment,
        segment_chromosome=segment_chromosome,
        call_rate=call_rate,
    )


def _assign_segments(contig: Ints32, position: Ints) -> tuple[Ints32, Ints32]:
    """Return the segment of each variant, and the chromosome of each segment. Both are numbered consecutively."""
    is_contig_start = np.append(True, contig[1:] != contig[:-1])
    axis_position = np.cumsum(np.where(is_contig_start, 1, np.diff(position, prepend=0)))
    fraction = axis_position / (axis_position[-1] + 1)
    contig_fraction = np.maximum.accumulate(np.where(is_contig_start, fraction, 0))
    is_chromosome_start = np.diff(np.floor(contig_fraction * _MAX_CHROMOSOME_COUNT), prepend=-1) > 0
    is_segment_start = is_chromosome_start | (np.diff(np.floor(fraction * SEGMENT_COUNT), prepend=-1) > 0)
    segment = np.cumsum(is_segment_start, dtype=np.int32) - 1
    return segment, np.cumsum(is_chromosome_start[is_segment_start], dtype=np.int32) - 1


@kernel
def _transpose_entries(start: Ints, entries: Ints32, variant_order: Ints, sample_count: int) -> tuple[Ints, Ints32]:
    """Return the offsets and the entries by sample, with each sample's variants in `variant_order`."""
    offsets = np.zeros(sample_count + 2, np.int64)
    for entry in entries:
        offsets[(entry >> 1) + 2] += 1
    for sample in range(sample_count):
        offsets[sample + 2] += offsets[sample + 1]
    transposed = np.empty(len(entries), np.int32)
    for variant in variant_order:
        for k in range(start[variant], start[variant + 1]):
            cursor = (entries[k] >> 1) + 1
            transposed[offsets[cursor]] = 2 * variant + (entries[k] & 1)
            offsets[cursor] += 1
    return offsets[:-1], transposed
