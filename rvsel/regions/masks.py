"""Masks: the labels and the frequency limit that select a region's variants for each of its result rows."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Ints, encode_dictionary, to_bools
from rvsel.core.formatting import format_truncated_list
from rvsel.errors import UsageError
from rvsel.settings.genotypes import MAC_TOLERANCE

log = logging.getLogger(__name__)

WILDCARD_LABEL = "all"
MAX_MASK_COUNT = 63  # one bit each in a signed 64-bit integer
# How many entries a message lists.
MAX_PRINTED_MASK_LABELS = 20
MAX_PRINTED_KNOWN_LABELS = 70


@dataclass(frozen=True)
class Masks:
    labels_by_mask: Mapping[str, tuple[str, ...]]
    maf_limits: tuple[float, ...]  # distinct and ascending
    mac_limits: tuple[float, ...] = ()  # likewise

    def __post_init__(self) -> None:
        mask_count = len(self.labels_by_mask)
        if mask_count > MAX_MASK_COUNT:
            raise UsageError(f"A run takes at most {MAX_MASK_COUNT} masks, not {mask_count}. Split them over runs.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each combination of a mask and a frequency limit, in the order of a region's result rows."""
        suffixes = [f"mac{np.format_float_positional(limit, trim='-')}" for limit in self.mac_limits]
        suffixes += [f"maf{np.format_float_positional(limit)}" for limit in self.maf_limits]
        if len(suffixes) == 1:
            return tuple(self.labels_by_mask)
        return tuple(f"{mask}_{suffix}" for mask in self.labels_by_mask for suffix in suffixes)

    def mark_within_limits(self, maf: Floats, mac: Floats) -> list[Bools]:
        """Return for each frequency limit, in the order of `names`, whether each variant meets it."""
        flags_by_limit = [mac <= limit + MAC_TOLERANCE for limit in self.mac_limits]
        return flags_by_limit + [maf <= limit for limit in self.maf_limits]

    @cached_property
    def explicit_labels(self) -> tuple[str, ...]:
        """The sorted labels of all masks, without `WILDCARD_LABEL`."""
        labels = {label for mask_labels in self.labels_by_mask.values() for label in mask_labels}
        return tuple(sorted(labels - {WILDCARD_LABEL}))

    def compute_mask_bits(self, labels: pa.Array) -> Ints:
        """Return for each of `labels` an integer whose bit m is set if mask m includes that label."""
        label_code, distinct_labels = encode_dictionary(labels)
        mask_bits = np.zeros(len(distinct_labels), np.int64)
        for mask_index, mask_labels in enumerate(self.labels_by_mask.values()):
            is_included = to_bools(pc.is_in(distinct_labels, pa.array(mask_labels))) | (WILDCARD_LABEL in mask_labels)
            mask_bits[is_included] |= 1 << mask_index
        return mask_bits[label_code]


def parse_masks(masks: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Return the labels of each value of --mask. SAIGE's separators : and ; are equivalent to +."""
    return {mask: tuple(re.split(r"[+:;]", mask)) for mask in masks}


def warn_of_unknown_labels(unknown_labels: Iterable[str], known_labels: Iterable[str]) -> None:
    log.warning(
        "No variant has the mask label %s. The known labels are: %s.",
        format_truncated_list(unknown_labels, MAX_PRINTED_MASK_LABELS),
        format_truncated_list(sorted(known_labels), MAX_PRINTED_KNOWN_LABELS),
    )
