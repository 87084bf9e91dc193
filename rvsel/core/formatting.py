"""Counts and lists in messages and in the report."""

from collections.abc import Iterable


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return `count` with `noun`, or with its `plural`, which defaults to the noun and an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_truncated_list(items: Iterable[str], max_items: int = 5, conjunction: str | None = None) -> str:
    """Join at most `max_items` entries with commas, and with `conjunction` before the last if it is given.

    A message (no conjunction) ends a truncated list with "...", because its caller may hold only the first items,
    and prints "none" for an empty list. A sentence (with a conjunction) counts the omitted items in its last entry.
    """
    entries = list(items)
    if conjunction is None:
        if len(entries) > max_items:
            entries[max_items:] = ["..."]
        return ", ".join(entries) or "none"
    if len(entries) > max_items:
        entries[max_items - 1 :] = [f"{len(entries) - max_items + 1:,} others"]
    if len(entries) < 2:
        return "".join(entries)
    return f"{', '.join(entries[:-1])} {conjunction} {entries[-1]}"
