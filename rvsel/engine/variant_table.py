"""The stored rows of the variants of each region that reached selection."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rvsel.association.conditional import ConditionalTests
from rvsel.core.arrays import EMPTY_INTS, Bools, Floats, Ints
from rvsel.core.carriers import CARRIER_DOSE_THRESHOLD, take_carriers
from rvsel.core.grouping import compute_offsets, sum_rows
from rvsel.core.variants import Variants
from rvsel.engine.fit_variants import get_effect_alleles
from rvsel.engine.screen import ScreenedRegion
from rvsel.methods.base import MethodResult, VariantSelection
from rvsel.store.schema import CANDIDATE_COLUMNS, VARIANT_COLUMNS, make_stored_column


@dataclass(frozen=True, kw_only=True)
class RegionVariantValues:
    """The variants of one stored region row. Values are keyed by stored name, and an absent column is null."""

    members: Ints  # indexes into the batch's variants
    first_duplicate: Ints  # indexes into `members`
    candidate_indexes: Ints  # indexes into `members`
    variant_values: dict[str, np.ndarray]  # with an entry for each member
    candidate_values: dict[str, np.ndarray]  # with an entry for each candidate, which its duplicates share


def compute_variant_values(
    region: ScreenedRegion, result: MethodResult, *, marginal: ScreenedRegion, members: Ints, is_provisional: bool
) -> list[RegionVariantValues]:
    """Return the rows for each selection of `result`. `is_provisional` says that a prefix of it may be final.

    `result` is that of `region`, which may be given outside signals. `marginal` is the same region without them.
    """
    assert result.posterior is not None
    variants = region.statistics.variants
    variant_values = {"group": variants.first_duplicate, **marginal.calibrator.estimate_effects()}
    effects = result.posterior.effects
    effect_scale = region.calibrator.effect_scale
    shared_values = {
        "pip": effects.pip,
        "protective": effects.protective_probability,
        "log10_bf": effects.log_bayes_factor / math.log(10),
        "data_sign": np.sign(effects.conditional_score),
        "beta_joint": effects.effect_mean * effect_scale,
        "se_joint": effects.effect_sd * effect_scale,
        **result.candidate_values,
    }
    tests = None
    rows = []
    for selection in result.selections:
        candidate_values = shared_values
        if len(selection.variant):
            tests = tests or ConditionalTests.from_statistics(region.statistics, region.calibrator, region.log_p_skat)
            selection_values = _describe_selection(selection, variants.candidate_indexes, tests, is_provisional)
            candidate_values = shared_values | selection_values
        rows.append(
            RegionVariantValues(
                members=members,
                first_duplicate=variants.first_duplicate,
                candidate_indexes=variants.candidate_indexes,
                variant_values=variant_values,
                candidate_values=candidate_values,
            )
        )
    return rows


def _describe_selection(
    selection: VariantSelection, candidate_indexes: Ints, tests: ConditionalTests, is_provisional: bool
) -> dict[str, Floats]:
    """Return the columns that are NaN for an unselected candidate."""
    selected = selection.variant
    selected_values = {
        "step": np.arange(1, len(selected) + 1),
        "sign": selection.sign,
        # The p-value given a selection is stored at its last variant, and so at each variant that may end up last.
        **tests.test_selection(candidate_indexes[selected], is_provisional)._asdict(),
    }
    columns = {}
    for name, values in selected_values.items():
        columns[name] = np.full(len(candidate_indexes), np.nan)
        columns[name][selected] = values
    return columns


def build_variant_table(
    variants: Variants,
    rows: list[RegionVariantValues],
    method_columns: tuple[str, ...],
    sample_ids: pa.Array | None,
    locus_columns: dict[str, pa.Array],
) -> pa.StructArray:
    """Concatenate the `rows` of a batch. With `sample_ids`, add the carriers of each variant that may be selected.

    `locus_columns` are complete. If there are any, post-processing may select any variant.
    """
    members = np.concatenate([EMPTY_INTS, *(row.members for row in rows)])
    variant_counts = [len(row.members) for row in rows]
    candidate_counts = [len(row.candidate_indexes) for row in rows]
    candidate_of_variant = _locate_candidates(rows, np.array(variant_counts, np.int64))
    values = {}
    for name in VARIANT_COLUMNS:
        values[name] = _concatenate_column([row.variant_values.get(name) for row in rows], variant_counts)
    for name in (*CANDIDATE_COLUMNS, *method_columns):
        by_candidate = _concatenate_column([row.candidate_values.get(name) for row in rows], candidate_counts)
        values[name] = np.append(by_candidate, np.nan)[candidate_of_variant]

    sites = variants.sites.take(members)
    columns = {
        "variant": sites.format_names(),
        "id": sites.id,
        "effect_allele": get_effect_alleles(sites, variants.alt_is_minor[members]),
        "maf": pa.array(variants.maf[members]),
        "mac": pa.array(variants.mac[members]),
    }
    columns |= {name: make_stored_column(name, column) for name, column in values.items()}
    columns |= locus_columns
    if sample_ids is not None:
        may_be_selected = ~np.isnan(values["pip" if locus_columns else "step"])
        columns |= _list_carriers(variants, members, may_be_selected, sample_ids)
    return pa.StructArray.from_arrays(list(columns.values()), list(columns))


def _concatenate_column(parts: list[np.ndarray | None], lengths: list[int]) -> Floats:
    """A part that is None becomes NaN."""
    nans = np.full(max(lengths, default=0), np.nan)
    filled_parts = [nans[:length] if part is None else part for part, length in zip(parts, lengths, strict=True)]
    return np.concatenate([nans[:0], *filled_parts])


def _locate_candidates(rows: list[RegionVariantValues], variant_counts: Ints) -> Ints:
    """Return for each variant of `rows` the index of its duplicate group among all their candidates, or -1."""
    offsets = compute_offsets(variant_counts)
    candidate_counts = np.array([len(row.candidate_indexes) for row in rows], np.int64)
    candidates = np.concatenate([EMPTY_INTS, *(row.candidate_indexes for row in rows)])
    first_duplicates = np.concatenate([EMPTY_INTS, *(row.first_duplicate for row in rows)])
    candidate_of_variant = np.full(offsets[-1], -1)
    candidate_of_variant[candidates + np.repeat(offsets[:-1], candidate_counts)] = np.arange(len(candidates))
    return candidate_of_variant[first_duplicates + np.repeat(offsets[:-1], variant_counts)]


def _list_carriers(variants: Variants, members: Ints, is_selected: Bools, sample_ids: pa.Array) -> dict[str, pa.Array]:
    carriers = take_carriers(variants.carriers, members[is_selected])
    is_carrier = carriers.dose > CARRIER_DOSE_THRESHOLD
    carrier_counts = np.zeros(len(members), np.int64)
    carrier_counts[is_selected] = sum_rows(is_carrier, carriers.start)
    offsets = pa.array(compute_offsets(carrier_counts).astype(np.int32))
    return {
        "samples": pa.ListArray.from_arrays(offsets, sample_ids.take(carriers.sample[is_carrier])),
        "doses": pa.ListArray.from_arrays(offsets, pa.array(carriers.dose[is_carrier].astype(np.float64))),
    }
