from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from rvsel.api.merge import merge
from rvsel.reporting.build import report
from rvsel.reporting.summary_text import describe_cohort
from rvsel.results.results import open_results
from rvsel.settings.methods import Ccrs, Forward, RegionTests
from rvsel.settings.report import Report
from tests.support.report_runs import (
    MARKUP_GENE,
    MARKUP_TRAIT,
    decode_rows,
    make_small_cell_run,
    read_page_data,
    read_page_without_scripts,
    read_tsv,
)

EFFECT_COLUMNS = (
    "case_carriers",
    "control_carriers",
    "beta",
    "se",
    "p_single",
    "neg_log10_p",
    "pip",
    "prob_protective",
)


@dataclass(frozen=True)
class SuppressedReport:
    page_path: Path
    regions: list
    variants: list | None = None  # None if the method selects no variants

    def index_variants_by_position(self, trait):
        return {int(row["variant"].split(":")[1]): row for row in self.variants if row["trait"] == trait}


def write_suppressed_report(prefix, min_cell=5):
    settings = Report(out=prefix.parent / f"suppressed{min_cell}_{prefix.name}", min_cell=min_cell)
    page_path, *table_paths = report(prefix, settings)
    return SuppressedReport(page_path, *map(read_tsv, table_paths))


def read_mixed_gene_details(page_path):
    """Return the embedded details of the gene MIXED, by trait index."""
    details = read_page_data(page_path)["top"]
    return {detail["trait"]: detail for detail in details if detail["region"]["region"] == ["MIXED"]}


@pytest.fixture(scope="module", params=["forward", "ccrs"])
def prefix(request, small_cells, small_cell_directory):
    if request.param == "forward":
        return small_cells
    return make_small_cell_run(small_cell_directory, "ccrs", Ccrs(screen=1, sparsity=1.5, flank=0))


def test_small_variants_and_their_regions_appear_nowhere(prefix):
    complete_text = read_page_without_scripts(report(prefix)[0])
    suppressed = write_suppressed_report(prefix)
    shown_text = read_page_without_scripts(suppressed.page_path) + str(suppressed.regions) + str(suppressed.variants)
    for secret in ("1:120:A:C", "1:130:A:C", "id120", "1:1000:A:C", "1:3000:A:C", "LONE", "ONE_PERSON", "cohort.vcf"):
        assert secret in complete_text
        assert secret not in shown_text
    assert "secret_directory" not in shown_text
    assert "PERSON" not in shown_text
    binary_regions = {row["region"] for row in suppressed.regions if row["trait"] == "disease"}
    quantitative_regions = {row["region"] for row in suppressed.regions if row["trait"] == MARKUP_TRAIT}
    assert binary_regions == {"MIXED", MARKUP_GENE}
    assert quantitative_regions == binary_regions | {"FEW_CONTROLS", "SINGLETONS"}
    assert "significant or not: 6 regions" in shown_text


def test_small_case_or_control_count_withholds_the_effect(prefix):
    suppressed = write_suppressed_report(prefix)
    binary = suppressed.index_variants_by_position("disease")
    quantitative = suppressed.index_variants_by_position(MARKUP_TRAIT)
    assert binary[110]["carriers"] == "12"
    assert {binary[110][name] for name in EFFECT_COLUMNS} == {"NA"}
    assert binary[110].get("ccrs_effect", "NA") == binary[110].get("ccrs_loading", "NA") == "NA"
    assert binary[100]["case_carriers"] == "20"
    assert binary[100]["control_carriers"] == "10"
    assert quantitative[110]["beta"] != "NA"

    embedded_variants = decode_rows(read_mixed_gene_details(suppressed.page_path)[1]["variants"])
    [row] = [row for row in embedded_variants if row["variant"] == "1:110:A:C"]
    shown_columns = {name for name, value in row.items() if value is not None}
    assert shown_columns == {"variant", "id", "effect_allele", "maf", "carriers"}


def test_homozygote_count_cannot_be_derived_by_subtraction(small_cells):
    variants = write_suppressed_report(small_cells).index_variants_by_position(MARKUP_TRAIT)
    assert [variants[140][name] for name in ("carriers", "mac", "maf")] == ["10", "NA", "NA"]
    assert [variants[100][name] for name in ("carriers", "mac", "maf")] == ["30", "30", "0.0375"]


def test_shown_values_are_unchanged_and_sums_over_withheld_variants_are_dropped(prefix):
    def get_key(row):
        return row["trait"], row["region"], row.get("variant")

    recomputed = ("q_value", "significant")
    suppressed = write_suppressed_report(prefix)
    for table, rows in {"regions": suppressed.regions, "variants": suppressed.variants}.items():
        complete_rows = {get_key(row): row for row in read_tsv(f"{prefix}.{table}.tsv")}
        for row in rows:
            complete_row = complete_rows[get_key(row)]
            assert all(
                value in ("NA", complete_row[column]) for column, value in row.items() if column not in recomputed
            )
            assert row.get("lambda", "NA") == "NA"
        assert not rows[0].keys() & {"selected", "score", "expected_false", "p_without", "p_left_after_selection"}


def test_path_ends_before_its_first_withheld_variant(small_cells):
    def read_paths(page_path):
        return {trait: detail["path"]["variant"] for trait, detail in read_mixed_gene_details(page_path).items()}

    complete_paths = read_paths(report(small_cells)[0])
    shown_paths = read_paths(write_suppressed_report(small_cells).page_path)
    for trait, shown in enumerate([{"1:100:A:C", "1:110:A:C"}, {"1:100:A:C"}]):
        first_withheld = min(index for index, variant in enumerate(complete_paths[trait]) if variant not in shown)
        assert shown_paths[trait] == complete_paths[trait][:first_withheld]
    assert any(shown_paths.values())


def test_min_cell_is_inclusive(small_cells):
    assert 110 in write_suppressed_report(small_cells, 12).index_variants_by_position(MARKUP_TRAIT)
    assert 110 not in write_suppressed_report(small_cells, 13).index_variants_by_position(MARKUP_TRAIT)


def test_min_cell_above_the_sample_count_withholds_everything(small_cells):
    suppressed = write_suppressed_report(small_cells, 401)
    assert suppressed.regions == suppressed.variants == read_page_data(suppressed.page_path)["top"] == []
    assert "400" not in read_page_without_scripts(suppressed.page_path).partition("</style>")[2]


def test_withheld_mask_withholds_the_combined_p_value(small_cell_directory):
    method = Forward(screen=1, max_resamples=0, flank=0)
    prefix = make_small_cell_run(small_cell_directory, "masks", method, max_maf=(0.003, 0.05))
    regions = [row for row in write_suppressed_report(prefix, 20).regions if row["trait"] == MARKUP_TRAIT]
    assert [(row["mask"], row["p_gene"]) for row in regions if row["region"] == "MIXED"] == [("all_maf0.05", "NA")]
    regions = [row for row in write_suppressed_report(prefix).regions if row["trait"] == MARKUP_TRAIT]
    assert [row["p_gene"] != "NA" for row in regions if row["region"] == "SINGLETONS"] == [True, True]


def test_small_ultra_rare_cell_leaves_only_the_primary_test(small_cells):
    regions = {(row["trait"], row["region"]): row for row in write_suppressed_report(small_cells, 11).regions}
    mixed = regions["disease", "MIXED"]
    assert mixed["p_region"] != "NA"
    assert (mixed["p_skat"], mixed["p_selection"]) == ("NA", "NA")
    assert regions[MARKUP_TRAIT, MARKUP_GENE]["p_skat"] != "NA"


def test_region_without_variant_rows_is_judged_by_its_carriers(small_cell_directory):
    prefix = make_small_cell_run(small_cell_directory, "test", RegionTests(tests=("burden", "skat")))
    suppressed = write_suppressed_report(prefix)
    assert suppressed.variants is None
    assert {row["region"] for row in suppressed.regions} == {"MIXED", "SINGLETONS", "FEW_CONTROLS", MARKUP_GENE}
    assert all(row["p_burden"] != "NA" for row in suppressed.regions)


def test_small_case_count_cannot_be_derived_by_subtraction(small_cells):
    _, binary_trait = open_results(small_cells).metadata.traits
    trait = replace(binary_trait, sample_count=400, case_count=3)
    assert describe_cohort(trait, 5) == "400 samples, with cases and controls withheld"
    assert describe_cohort(trait, None) == "3 cases and 397 controls"


def test_store_without_cell_sizes_shows_no_region(tmp_path, caplog):
    stores = (Path(__file__).parents[1] / "store" / "version_1").glob("*.store")
    merge(list(stores), tmp_path / "merged")
    suppressed = write_suppressed_report(tmp_path / "merged", 2)
    assert suppressed.variants == []
    assert {row["status"] for row in suppressed.regions} <= {"no_variants"}
    assert "Run the analysis again" in caplog.text
