"""Each variant's final probabilities and each region's final selection, given its probability of association."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Floats, Ints, to_floats
from rvsel.selection.fdr import count_fdr_selections
from rvsel.store.rows import StoredRows
from rvsel.store.schema import RegionStatus, make_stored_column


@dataclass(frozen=True, kw_only=True)
class FinalVariants:
    """Each array has an entry for each variant of a record. Duplicate variants have equal entries."""

    pip: Floats
    protective_probability: Floats
    step: Ints  # the rank in the selection, from 1; 0 if the variant is not selected
    sign: Ints  # 1 for risk, -1 for protective, 0 if the variant is not selected


@dataclass(frozen=True, kw_only=True)
class FinalSelections:
    """Each array has an entry for each row of a record. A duplicate group counts as one variant."""

    status: np.ndarray  # codes of `RegionStatus`
    selected_count: Ints
    expected_false_count: Floats  # NaN if the region did not reach selection
    residual_log_p: Floats  # of SKAT, conditional on the selected variants; NaN if it was not computed


def add_final_columns(rows: StoredRows, association_probability: Floats) -> None:
    """Scale the stored probabilities, which assume that the region is associated, by the probability that it is.

    `association_probability` has an entry for each row, which is NaN for a row without variants.
    """
    rows.regions["prob_associated"] = make_stored_column("prob_associated", association_probability)
    for name in ("pip", "protective"):
        scaled = to_floats(rows.variants[name]) * association_probability[rows.variant_row]
        rows.variants[name] = make_stored_column(name, scaled)
    representative = rows.representative
    has_duplicate = np.bincount(representative, minlength=len(representative))[representative] > 1
    rows.variants["twin_group"] = rows.variants["variant"].take(pa.array(representative, mask=~has_duplicate))


def finalize_variants(rows: StoredRows, fdr: float | None) -> FinalVariants:
    """With `fdr`, truncate each selection to its longest prefix with at most this expected fraction of false calls."""
    pip = to_floats(rows.variants["pip"])
    step = np.nan_to_num(to_floats(rows.variants["step"])).astype(np.int64)
    if fdr is not None:
        selected = rows.sort_representatives(step)
        row_starts = np.flatnonzero(np.diff(rows.variant_row[selected])) + 1
        for selection in np.split(selected, row_starts):
            retained_count = count_fdr_selections(pip[selection], fdr)
            step[selection[retained_count:]] = 0
    step = step[rows.representative]
    return FinalVariants(
        pip=pip,
        protective_probability=to_floats(rows.variants["protective"]),
        step=step,
        sign=np.where(step > 0, to_floats(rows.variants["sign"]), 0).astype(np.int64),
    )


def summarize_selections(rows: StoredRows, variants: FinalVariants) -> FinalSelections:
    """Return each row's totals over `variants`, and its status, which follows the final selection."""
    selected = rows.sort_representatives(variants.step)
    selected_row = rows.variant_row[selected]
    selected_count = np.bincount(selected_row, minlength=rows.row_count)
    false_count = np.bincount(selected_row, weights=1 - variants.pip[selected], minlength=rows.row_count)

    # The p-value that is conditional on a whole selection is stored with the selection's last variant.
    last_selected = selected[variants.step[selected] == selected_count[selected_row]]
    residual_log_p = np.full(rows.row_count, np.nan)
    residual_log_p[rows.variant_row[last_selected]] = to_floats(rows.variants["log_p_given_selected"])[last_selected]

    stored_status = rows.regions["status"].to_numpy()
    has_variants = np.bincount(rows.variant_row, minlength=rows.row_count) > 0
    final_status = np.where(selected_count > 0, RegionStatus.SELECTED, RegionStatus.NONE_SELECTED)
    return FinalSelections(
        status=np.where(has_variants, final_status, stored_status),
        selected_count=selected_count,
        expected_false_count=np.where(has_variants, false_count, np.nan),
        residual_log_p=residual_log_p,
    )
