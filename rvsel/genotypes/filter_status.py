"""The one rule by which a record's FILTER and a call's FT pass or fail."""

from rvsel.core.arrays import Bools, Bytes, Ints
from rvsel.io.tokenizer import DOT, SEMICOLON
from rvsel.jit import disable_refcounting, inline, kernel
from rvsel.jit.simd_bytes import find_byte, load_word

# Minimac3 writes these in FILTER to mark the variants that were typed. They are not failures.
TYPED_VARIANT_FILTERS = ("GENOTYPED", "GENOTYPED_ONLY")
_PASS_WORD = int.from_bytes(b"PASS", "little")


@disable_refcounting
@inline
def is_failed_filter(text: Bytes, start: int, stop: int) -> bool:
    """Return whether `text[start:stop]` lists filters, and PASS is not among them. `text` must be padded."""
    if stop == start or (stop == start + 1 and text[start] == DOT):
        return False
    while start < stop:
        name_end = find_byte(text, SEMICOLON, start, stop)
        if name_end - start == 4 and load_word(text, start) & 0xFFFFFFFF == _PASS_WORD:
            return False
        start = name_end + 1
    return True


@disable_refcounting
@kernel
def mark_failed_filters(text: Bytes, start: Ints, stop: Ints, is_failed: Bools) -> None:
    for row in range(len(start)):
        is_failed[row] = is_failed_filter(text, start[row], stop[row])
