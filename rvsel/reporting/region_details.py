"""The data of each top region's section: its masks, neighbours, variants, selections, path and caveats."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, to_bools, to_floats
from rvsel.postprocessing.flags import CONTRADICTED, DIFFERENTIAL_MISSINGNESS, OUTLIER_SAMPLE, SINGLE_COHORT
from rvsel.postprocessing.multiple_testing import SIGNIFICANCE_LEVEL
from rvsel.reporting.forests import ForestEncoder
from rvsel.reporting.json_columns import JsonObject, encode_columns
from rvsel.reporting.overview import SizeBudget
from rvsel.reporting.scan_summary import SEGMENT_INDEX, ScanSummary, TraitRegions
from rvsel.reporting.segments import REGION_ROW, ReportSegment
from rvsel.reporting.top_regions import TopRegion
from rvsel.store.columns.column import OutputTable
from rvsel.store.schema import ResultSchema

# The columns that the page's scripts read.
_VARIANT_COLUMNS = (
    "variant",
    "id",
    "effect_allele",
    "maf",
    "carriers",
    "case_carriers",
    "control_carriers",
    "twin_group",
    "beta",
    "se",
    "p_single",
    "pip",
    "ccrs_loading",
    "p_heterogeneity",
    "p_replication",
    "flag",
)
_RULE_COLUMNS = ("lambda", "rule", "n_selected", "expected_false", "prob_associated")
_SELECTION_COLUMNS = ("role", "step", "p_without")
_PATH_COLUMNS = ("step", "variant", "role", "score", "gain")
_NEIGHBOUR_COLUMNS = ("region", "start", "end")

_VARIANT_BUDGET = SizeBudget(total=10_000, max_count=1_000)
_NEIGHBOUR_BUDGET = SizeBudget(total=60_000, max_count=40, min_count=3)  # the counts are for each side
_NEIGHBOUR_COLUMN_COST = 4  # the size of _NEIGHBOUR_COLUMNS, in numbers: a name counts as two
_STEPS_AFTER_SELECTION = 15
_MIN_RELIABLE_CARRIERS = 5
_CAVEAT_BY_FLAG = {
    DIFFERENTIAL_MISSINGNESS: "a selected variant is missing more often in cases than in controls, or the reverse.",
    OUTLIER_SAMPLE: "a selected variant rests on samples with far more private variants than their peers.",
    CONTRADICTED: "the model of the variants' probabilities contradicts a selected variant's role.",
    SINGLE_COHORT: "a selected variant rests on one cohort. The others lack it, or do not confirm it.",
}


def build_region_details(
    tops: Sequence[TopRegion],
    scan: ScanSummary,
    segments: Iterable[ReportSegment],
    schema: ResultSchema,
    forest_encoder: ForestEncoder,
) -> list[JsonObject]:
    """Return the data of each of `tops`. `segments` are read only as far as the last one that holds any of them."""
    if not tops:
        return []
    neighbour_count = _NEIGHBOUR_BUDGET.allocate_count(2 * len(tops) * (_NEIGHBOUR_COLUMN_COST + len(scan.tests)))
    details = [_describe_region(top, scan, neighbour_count) for top in tops]
    if not schema.selects_variants:
        return details

    pending_by_segment: dict[int, list[tuple[int, JsonObject]]] = {}
    for top, detail in zip(tops, details, strict=True):
        rows = scan.traits[top.trait_index].rows
        pending = pending_by_segment.setdefault(rows[SEGMENT_INDEX][top.row].as_py(), [])
        pending.append((rows[REGION_ROW][top.row].as_py(), detail))
    max_variants = _VARIANT_BUDGET.allocate_count(len(tops))
    for segment_index, segment in enumerate(islice(segments, max(pending_by_segment) + 1)):
        for region_row, detail in pending_by_segment.get(segment_index, ()):
            rule_rows = range(region_row, region_row + len(schema.rules))
            detail |= _describe_selections(segment, rule_rows, schema, max_variants)
            detail |= forest_encoder.encode_variants(_take_selected_variants(segment, rule_rows), len(tops))
    return details


def group_regions_by_caveat(details: Sequence[JsonObject], trait_names: Sequence[str]) -> dict[str, list[str]]:
    """Return, for each caveat in `details`, the names of the significant regions to which it applies."""
    names_by_caveat: dict[str, list[str]] = {}
    for detail in details:
        [is_significant] = detail["region"]["significant"]
        if not is_significant:
            continue
        [name] = detail["region"]["region"]
        if len(trait_names) > 1:
            name += f" ({trait_names[detail['trait']]})"
        for caveat in detail.get("faults", ()):
            names_by_caveat.setdefault(caveat, []).append(name)
    return names_by_caveat


def _describe_region(top: TopRegion, scan: ScanSummary, neighbour_count: int) -> JsonObject:
    trait = scan.traits[top.trait_index]
    region = trait.rows.slice(top.row, 1)
    has_same_start = (trait.start == trait.start[top.row]) & (trait.contig == trait.contig[top.row])
    masks = trait.rows.filter(has_same_start).filter(pc.field("region") == region["region"][0])
    neighbours = _take_neighbours(trait, top.row, neighbour_count)
    return {
        "trait": top.trait_index,
        "region": encode_columns(OutputTable.REGIONS, region, scan.region_columns),
        "masks": encode_columns(OutputTable.REGIONS, masks, scan.region_columns),
        "neighbours": encode_columns(OutputTable.REGIONS, neighbours, (*_NEIGHBOUR_COLUMNS, *scan.test_names)),
    }


def _take_neighbours(trait: TraitRegions, row: int, neighbour_count: int) -> pa.Table:
    """Return `row` and up to `neighbour_count` rows on either side of it that have its contig and mask."""
    has_same_mask = pc.equal(trait.rows["mask"].combine_chunks().indices, trait.rows["mask"][row].index)
    candidates = np.flatnonzero(has_same_mask.to_numpy(zero_copy_only=False) & (trait.contig == trait.contig[row]))
    index = int(np.searchsorted(candidates, row))
    return trait.rows.take(candidates[max(0, index - neighbour_count) : index + neighbour_count + 1])


def _describe_selections(
    segment: ReportSegment, rule_rows: range, schema: ResultSchema, max_variants: int
) -> JsonObject:
    """Describe the region whose rows in `segment`, one for each rule, are `rule_rows`."""
    regions = segment.regions.filter(pc.field(REGION_ROW).isin(rule_rows))
    variants_by_rule = [segment.variants.filter(pc.field(REGION_ROW) == row) for row in rule_rows]
    shown = _choose_shown_variants(variants_by_rule, max_variants)
    description = {
        "faults": _collect_caveats(regions, variants_by_rule[0]),
        "n_listed": len(variants_by_rule[0]),
        "variants": encode_columns(OutputTable.VARIANTS, variants_by_rule[0].take(shown), _VARIANT_COLUMNS),
        "rules": encode_columns(OutputTable.REGIONS, regions, _RULE_COLUMNS),
        "choices": [_encode_selection(variants.take(shown)) for variants in variants_by_rule],
    }
    if schema.has_paths:
        path = segment.paths
        for key in ("trait", "region", "mask"):
            path = path.filter(pc.field(key) == regions[key][0])
        selected_count = max(np.count_nonzero(_mark_selected(variants)) for variants in variants_by_rule)
        selected_count = pc.max(regions["n_selected"]).as_py() or selected_count  # --min-cell may withhold the column
        step_count = min(max_variants, selected_count + _STEPS_AFTER_SELECTION)
        description["path"] = encode_columns(OutputTable.PATHS, path[:step_count], _PATH_COLUMNS)
    return description


def _take_selected_variants(segment: ReportSegment, rule_rows: range) -> pa.Table:
    """Return one row for each variant that is selected in any of `rule_rows`, by descending `pip`."""
    variants = segment.variants.filter(pc.field(REGION_ROW).isin(rule_rows))
    selected = variants.filter(_mark_selected(variants))
    _, first_indexes = np.unique(selected["variant"].to_numpy(), return_index=True)
    return selected.take(np.sort(first_indexes)).sort_by([("pip", "descending")])


def _mark_selected(variants: pa.Table) -> Bools:
    return to_bools(pc.not_equal(variants["role"], "none").combine_chunks())


def _choose_shown_variants(variants_by_rule: list[pa.Table], max_variants: int) -> Ints:
    """Return the ascending indexes of up to `max_variants`: those that any rule selects, then by descending `pip`."""
    is_selected = np.any([_mark_selected(variants) for variants in variants_by_rule], axis=0)
    pip = np.nan_to_num(to_floats(variants_by_rule[0]["pip"]))
    return np.sort(np.lexsort((-pip, ~is_selected))[:max_variants])


def _encode_selection(variants: pa.Table) -> JsonObject:
    selected = np.flatnonzero(_mark_selected(variants))
    columns = encode_columns(OutputTable.VARIANTS, variants.take(selected), _SELECTION_COLUMNS)
    return columns | {"variant": selected.tolist()}


def _collect_caveats(regions: pa.Table, variants: pa.Table) -> list[str]:
    """Return the reasons to doubt the selection of the first row of `regions`, whose variants are `variants`."""
    region = regions.to_pylist()[0]
    selected = variants.filter(_mark_selected(variants))
    caveats = []
    association_probability = region.get("prob_associated")  # --min-cell drops the column
    if region["significant"] == "yes" and association_probability is not None and association_probability < 0.5:
        caveats.append("more likely null than associated, despite q < 0.05.")
    if "flag" in selected.column_names:
        flags = {flag for text in selected["flag"].drop_null().to_pylist() for flag in text.split(",")}
        caveats += [caveat for flag, caveat in _CAVEAT_BY_FLAG.items() if flag in flags]
    if "p_without" in selected.column_names:
        is_essential = to_floats(selected["p_without"]) > math.log(SIGNIFICANCE_LEVEL)
        if np.any(is_essential & (to_floats(selected["carriers"]) < _MIN_RELIABLE_CARRIERS)):
            caveats.append(
                f"the signal rests on one variant with under {_MIN_RELIABLE_CARRIERS} carriers. Check its calls."
            )
    return caveats
