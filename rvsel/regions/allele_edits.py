"""The change that an allele makes, apart from the bases that its record shares with the reference."""

from typing import NamedTuple


class Edit(NamedTuple):
    """Replaces the bases `ref`, which start at `position`, by `alt`. One of them is empty for a pure indel."""

    position: int
    ref: str
    alt: str

    @property
    def is_indel(self) -> bool:
        """Whether the edit only inserts or only deletes, so that left-aligning may shift it."""
        return bool(self.ref) != bool(self.alt)

    def shift_left(self, distance: int) -> "Edit":
        """Return the indel `distance` bases to the left, where it is equivalent if it lies in a long enough repeat."""
        return Edit(self.position - distance, _rotate_right(self.ref, distance), _rotate_right(self.alt, distance))

    def list_shifts(self) -> list["Edit"]:
        """Return the edit with each of the spellings that it can have in a repeat."""
        return [self.shift_left(distance) for distance in range(len(self.ref + self.alt) if self.is_indel else 1)]


def trim_alleles(position: int, ref: str, alt: str) -> Edit:
    """Remove the shared suffix and then the shared prefix, which left-aligns an indel within `ref`."""
    suffix_length = _get_shared_prefix_length(ref[::-1], alt[::-1])
    ref = ref[: len(ref) - suffix_length]
    alt = alt[: len(alt) - suffix_length]
    prefix_length = _get_shared_prefix_length(ref, alt)
    return Edit(position + prefix_length, ref[prefix_length:], alt[prefix_length:])


def is_base_sequence(allele: str) -> bool:
    """Return whether the uppercase `allele` has only bases, unlike a symbolic allele or a breakend."""
    return not allele.strip("ACGTN")


def _get_shared_prefix_length(first: str, second: str) -> int:
    max_length = min(len(first), len(second))
    return next((index for index in range(max_length) if first[index] != second[index]), max_length)


def _rotate_right(bases: str, distance: int) -> str:
    split = len(bases) - distance % max(len(bases), 1)
    return bases[split:] + bases[:split]
