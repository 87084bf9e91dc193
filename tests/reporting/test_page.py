"""The report in a browser. `open_page` also fails a test on any console message or external request."""

from xml.etree import ElementTree

import numpy as np
import pytest

from rvsel import scan
from rvsel.reporting.build import report
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import Ccrs, Forward, Pset, RegionTests
from rvsel.settings.regions import Regions
from rvsel.settings.report import Report
from rvsel.settings.run import Run
from rvsel.settings.traits import Traits
from tests.support.browser import launch_chromium, open_page, wait_for_figures
from tests.support.report_runs import DEMO, MARKUP_GENE, MARKUP_TRAIT, make_demo_run, make_tiled_run, read_tsv

pytestmark = pytest.mark.browser

SCAN_FIGURES = {"manhattan", "qq"}
REGION_FIGURES = {"variant-plot", "method-plot", "neighbour-plot"}
DEFAULT_FIGURES = SCAN_FIGURES | REGION_FIGURES


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


def open_report(browser, prefix, **report_options):
    """Write the report of the run at `prefix`, and return a context manager that opens its page."""
    page_path = report(prefix, Report(**report_options))[0]
    return open_page(browser, page_path)


def get_drawn_figures(page):
    """Return the container IDs of the figures that have at least one point."""
    wait_for_figures(page)
    script = "figures => figures.map(figure => figure.parentElement.id)"
    return set(page.eval_on_selector_all("figure:has(.scatterlayer .point)", script))


def read_column(page, table_id, title):
    titles = page.locator(f"#{table_id} th").all_text_contents()
    column_number = titles.index(title) + 1
    return page.locator(f"#{table_id} td:nth-child({column_number})").all_text_contents()


def select_each_option(page, select_id):
    for index in range(page.locator(f"#{select_id} option").count()):
        page.select_option(f"#{select_id}", index=index, force=True)
        wait_for_figures(page)


def test_scan_with_significant_regions_is_drawn_and_navigable(browser, demo):
    gene_rows = {row["rule"]: row for row in read_tsv(f"{demo}.regions.tsv") if row["region"] == "GENE1"}
    with open_report(browser, demo) as page:
        assert get_drawn_figures(page) == DEFAULT_FIGURES
        assert page.locator("#manhattan .scatterlayer .point").count() == 20
        assert read_column(page, "locus-table", "Best region") == ["GENE15", "GENE10", "GENE1"]

        page.locator("#locus-table").get_by_text("GENE1", exact=True).click()
        for rule_index, rule in enumerate(("auto", "fixed")):
            page.select_option("#rule-choice", index=rule_index)
            selected = page.locator("#variant-table tr.marked td:first-child").all_text_contents()
            assert selected == gene_rows[rule]["selected"].split(",")

        page.check("#even")
        assert get_drawn_figures(page) == DEFAULT_FIGURES
        assert "in order of position" in page.text_content("#variant-plot")

        page.locator("#manhattan .scatterlayer .trace:last-child .point").first.click(force=True)
        page.locator("#top-summary", has_text="1:19,200").wait_for()


def test_signals_and_explained_regions_are_listed(browser, explained):
    leads = {row["lead_variant"] for row in read_tsv(f"{explained}.signals.tsv")}
    expected = {row["region"]: row["explained_by"].replace("NA", "") for row in read_tsv(f"{explained}.regions.tsv")}
    with open_report(browser, explained) as page:
        assert set(read_column(page, "signal-table", "Lead variant")) == leads
        names = read_column(page, "region-table", "Region")
        assert dict(zip(names, read_column(page, "region-table", "Explained by"), strict=True)) == expected
        assert read_column(page, "region-table", "Status").count("explained") == 2


def test_region_table_sorts_and_searches(browser, demo):
    rows = [row for row in read_tsv(f"{demo}.regions.tsv") if row["rule"] == "auto"]
    rows.sort(key=lambda row: float(row["p_region"]))
    names_by_p_value = [row["region"] for row in rows]
    expected_p_values = [float(row["p_region"]) for row in rows]
    sort_cases = [
        ("Region", [f"GENE{number}" for number in range(1, 21)]),
        ("p region test", names_by_p_value),
        ("p region test", names_by_p_value[::-1]),
    ]
    search_cases = [("gene2", {"GENE2", "GENE20"}), ("chr1:2,400", {"GENE2"}), ("none such", set())]

    with open_report(browser, demo) as page:
        table = page.locator("#region-table")
        assert read_column(page, "region-table", "Region") == names_by_p_value
        actual_p_values = [float(text) for text in read_column(page, "region-table", "p region test")]
        assert actual_p_values == pytest.approx(expected_p_values, rel=0.05, abs=0)
        for title, expected in sort_cases:
            table.get_by_role("button", name=title, exact=True).click()
            assert read_column(page, "region-table", "Region") == expected
        for query, expected in search_cases:
            table.get_by_role("searchbox").fill(query)
            assert set(read_column(page, "region-table", "Region")) == expected


def test_figures_download_as_svg_and_png(browser, demo):
    images = {}
    with open_report(browser, demo) as page:
        for image_format in ("SVG", "PNG"):
            with page.expect_download() as download:
                page.locator("#variant-plot").get_by_role("button", name=image_format).click()
            assert download.value.suggested_filename.startswith("GENE15")
            images[image_format] = download.value.path().read_bytes()
    assert "Protective" in "".join(ElementTree.fromstring(images["SVG"]).itertext())
    assert images["PNG"].startswith(b"\x89PNG")
    png_width = int.from_bytes(images["PNG"][16:20])
    assert png_width > 3000


@pytest.mark.parametrize(
    ("method", "region_options", "expected_figures", "expected_text"),
    [
        (Forward(), {"regions": f"{DEMO}.genes.bed", "gene": "GENE1"}, {"variant-plot", "method-plot"}, "3 risk"),
        (
            Forward(screen=0.001),
            {"range": "1:2000-12000", "window": 15, "step": 15},
            SCAN_FIGURES | {"neighbour-plot"},
            "Nothing is",
        ),
        (Forward(fdr=0.1), {}, DEFAULT_FIGURES, "10% false calls"),
        (Ccrs(), {"window": 10, "step": 5}, DEFAULT_FIGURES, "CCRS loadings"),
        (Pset(), {}, DEFAULT_FIGURES - {"method-plot"}, "power set"),
        (RegionTests(tests=("burden", "acato")), {}, SCAN_FIGURES | {"neighbour-plot"}, "Every test of this region"),
    ],
)
def test_each_command_draws_its_figures(browser, tmp_path, method, region_options, expected_figures, expected_text):
    filters = Filters(max_maf=(0.003, 0.01) if method.command == "test" else 0.01)
    prefix = make_demo_run(tmp_path / "run", method, filters, **region_options)
    with open_report(browser, prefix) as page:
        assert get_drawn_figures(page) == expected_figures
        page_text = page.inner_text("main")
        assert expected_text in page_text
        assert not any(word in page_text for word in ("undefined", "NaN", "Infinity"))


def write_twenty_traits(path):
    """Write the traits t0 to t19 for the demo cohort. Only t3 and t4 are associated with any gene."""
    demo_rows = read_tsv(f"{DEMO}.pheno.tsv")
    demo_trait = np.array([float(row["trait"]) for row in demo_rows])
    values = np.random.default_rng(1).normal(size=(len(demo_rows), 20))
    values[:, 3:5] = 0.3 * values[:, 3:5] + demo_trait[:, None]
    rows = [["IID", *(f"t{index}" for index in range(20))]]
    for demo_row, sample_values in zip(demo_rows, values, strict=True):
        rows.append([demo_row["IID"], *map(str, sample_values)])
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def test_twenty_traits_get_a_locus_map_and_paginated_tables(browser, tmp_path):
    scan(
        Forward(max_resamples=0),
        Genotypes(vcf=f"{DEMO}.vcf.gz"),
        Traits(pheno=write_twenty_traits(tmp_path / "traits.tsv"), all_traits=True),
        Regions(regions=f"{DEMO}.genes.bed"),
        Run(out=tmp_path / "run"),
    )
    with open_report(browser, tmp_path / "run") as page:
        assert get_drawn_figures(page) == DEFAULT_FIGURES | {"locus-map"}
        assert set(read_column(page, "trait-table", "Trait")[:2]) == {"t3", "t4"}
        page.locator("#trait-table").get_by_text("t19", exact=True).click()
        wait_for_figures(page)
        assert "t19: region test" in page.text_content("#manhattan")
        page.locator("#region-table").get_by_role("button", name="More").click()
        assert "16\u201330 of 400 rows" in page.text_content("#region-table")


@pytest.mark.parametrize("min_cell", [None, 5])
def test_markup_in_names_is_displayed_as_text(browser, small_cells, tmp_path, min_cell):
    with open_report(browser, small_cells, out=tmp_path / "<u>a", min_cell=min_cell) as page:
        select_each_option(page, "top-choice")
        page.select_option("#trait-choice", index=0)
        wait_for_figures(page)
        assert MARKUP_TRAIT in page.text_content("#manhattan .gtitle")
        assert MARKUP_GENE in read_column(page, "region-table", "Region")
        assert page.locator("body img, body b, body i, body u").count() == 0


def test_page_has_no_figure_if_every_region_is_suppressed(browser, small_cells, tmp_path):
    with open_report(browser, small_cells, out=tmp_path / "a", min_cell=401) as page:
        assert get_drawn_figures(page) == set()
        assert "Nothing that can be shown" in page.inner_text("#summary")


def test_a_million_regions_fit_in_10_mb(browser, separate_windows, tmp_path):
    prefix = make_tiled_run(separate_windows, tmp_path / "million", 1_000_000, 10_000)
    [page_path] = report(prefix, Report(top=200))
    assert page_path.stat().st_size < 10_000_000
    with open_page(browser, page_path) as page:
        assert get_drawn_figures(page) == DEFAULT_FIGURES
        assert "the best of 1,000,000" in page.text_content("#region-table")
