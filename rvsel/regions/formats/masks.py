"""regenie's mask file, and the comparison of its labels with those of the variants."""

import logging
import re
from collections.abc import Collection, Mapping

from rvsel.core.formatting import format_truncated_list
from rvsel.errors import DataError
from rvsel.regions.formats.fields import read_data_lines, split_regenie_fields
from rvsel.regions.masks import MAX_PRINTED_KNOWN_LABELS

log = logging.getLogger(__name__)

LabelsByMask = Mapping[str, tuple[str, ...]]

_TITLE_WORD_PATTERN = re.compile(r"[^\W\d_]+([ -][^\W\d_]+)*:?|(?i:mask_(name|id))")
_CONSEQUENCE_PATTERN = re.compile(r"(?i)lof|sense|syn|splic|frame|stop|start|intron|utr|_|^(null|all)$")
# Comparison signs, and the sign and the point of a number, distinguish labels: CADD>20, CADD<20 and CADD>2.0.
_SIGNIFICANT_TEXT_PATTERN = re.compile(r"[^\W_]|[<>=+]|(?<=\d)\.(?=\d)|(?<![^<>=])-(?=\d)")


def read_masks(path: str) -> dict[str, tuple[str, ...]]:
    """Return the labels of each mask. In a line with tabs a label keeps its spaces, until `resolve_masks`."""
    masks: dict[str, tuple[str, ...]] = {}
    for lines in read_data_lines(path):
        rows = split_regenie_fields(lines, 2, "a mask name and its comma-separated labels")
        label_lists, list_rows = rows.flatten_columns(1)
        labels, label_list_indexes = label_lists.split_lists(",")
        label_rows = list_rows[label_list_indexes]
        for row, name in enumerate(rows.get_column(0).text.to_pylist()):
            mask_labels = tuple(labels.take_rows(label_rows == row).text.to_pylist())
            if not mask_labels:
                raise lines.make_error(row, f"the mask '{name}' has no label. Add one, or remove the line.")
            if masks.setdefault(name, mask_labels) != mask_labels:
                raise lines.make_error(row, f"a second mask is named '{name}'. Rename it.")
    return masks


def resolve_masks(path: str, labels_by_mask: LabelsByMask, known_labels: Collection[str]) -> LabelsByMask:
    """Return the masks of the file `path` without its title lines, and with their labels split at spaces.

    A label that is among `known_labels`, those of the variants, is not split.
    """
    masks = {
        name: tuple(word for label in labels for word in ([label] if label in known_labels else label.split()))
        for name, labels in labels_by_mask.items()
    }
    for name in list(masks)[:-1]:
        other_labels = [label for other_name, labels in masks.items() if other_name != name for label in labels]
        if not _is_title(name, masks[name], [*known_labels, *other_labels]):
            break
        log.warning("%s: the line that starts with '%s' names no label, and is skipped as a header.", path, name)
        del masks[name]
    return masks


def _is_title(name: str, words: tuple[str, ...], labels: list[str]) -> bool:
    """Return whether the leading line `name words` is prose. A mask whose labels are merely absent is not."""
    label_keys = {_fold_label(label) for label in (name, *labels)}
    has_label = any(_fold_label(word) in label_keys or _CONSEQUENCE_PATTERN.search(word) for word in words)
    return not has_label and _TITLE_WORD_PATTERN.fullmatch(name) is not None


def require_consistent_spelling(labels_by_mask: LabelsByMask, known_labels: Collection[str]) -> None:
    """Raise `DataError` if a mask misses a label that differs from one of its own only in punctuation or letter case.

    Two such labels count as distinct if each is among `known_labels`, those of the variants, and is in some mask.
    """
    used_labels = {label for labels in labels_by_mask.values() for label in labels}
    for name, labels in labels_by_mask.items():
        label_by_key = {_fold_label(label): label for label in labels}
        for known_label in known_labels:
            label = label_by_key.get(_fold_label(known_label))
            if label is None or known_label in labels or (label in known_labels and known_label in used_labels):
                continue
            raise DataError(
                f"The mask {name} has the label '{label}', but not '{known_label}', which differs from it only in "
                "punctuation or letter case. Use one spelling, or list both in the mask. "
                f"The known labels are: {format_truncated_list(known_labels, MAX_PRINTED_KNOWN_LABELS)}."
            )


def _fold_label(label: str) -> str:
    return "".join(_SIGNIFICANT_TEXT_PATTERN.findall(label)).casefold() or label
