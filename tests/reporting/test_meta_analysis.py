"""The report of a meta-analysis, from a store with known cohort effects."""

import html

import pytest

import rvsel
from rvsel import Report
from tests.support.browser import launch_chromium, open_page, wait_for_figures
from tests.support.meta_stores import make_meta_run
from tests.support.report_runs import decode_rows, read_page_data, read_page_without_scripts, read_tsv


@pytest.fixture(scope="module")
def prefix(study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("meta_report")
    make_meta_run(study, directory)
    return directory / "meta"


@pytest.fixture(scope="module")
def page_path(prefix):
    return rvsel.report(prefix)[0]


def test_each_selected_variant_and_lead_has_its_cohort_effects(page_path):
    data = read_page_data(page_path)
    assert data["has_windows"]
    assert any(top["cohorts"]["variant"] for top in data["top"])
    for top in data["top"]:
        selected = {top["variants"]["variant"][index] for choice in top["choices"] for index in choice["variant"]}
        cohort_names = ["north", "<i>south", "island"][: 3 - top["trait"]]
        actual = [(row["variant"], row["cohort"]) for row in decode_rows(top["cohorts"])]
        assert sorted(actual) == sorted((variant, name) for variant in selected for name in cohort_names)
    for trait in data["traits"]:
        assert set(trait["cohorts"]["variant"]) == set(trait["signals"]["lead_variant"])


def test_text_describes_the_cohorts(page_path):
    text = html.unescape(read_page_without_scripts(page_path))
    for phrase in (
        "A meta-analysis of 3 cohorts: north (251 samples), <i>south (146 to 149 samples) and island (3 samples).",
        "island lacks b.",
        "a selected variant rests on one cohort",
        "400 samples from 3 cohorts",
        "With --transform none",
        "from regenie (Mbatchou et al. 2021) in 1 cohort",
        "windows of 12 variants",
        "In 1 cohort, the variants with fewer than 5 carriers were left out",
    ):
        assert phrase in text
    assert "rank-normalised" not in text


def test_min_cell_withholds_everything_and_says_why(prefix, tmp_path, caplog):
    page_path, *table_paths = rvsel.report(prefix, Report(min_cell=5, out=str(tmp_path / "public")))
    assert [read_tsv(path) for path in table_paths] == [[], []]
    text = read_page_without_scripts(page_path)
    for secret in ("north", "south", "island", "251", "146", ":A:G", "pooled_beta", "p_replication"):
        assert secret not in text
    for message in (text, caplog.text):
        assert "score files do not say who carries which variants" in message
        assert "earlier rvsel" not in message


@pytest.mark.browser
def test_forest_plots_are_drawn_a_page_at_a_time(prefix, page_path, tmp_path):
    with launch_chromium() as browser:
        with open_page(browser, page_path) as page:
            for container in ("#signal-forests", "#variant-forests"):
                plot = page.locator(f"{container} .plot").first
                assert plot.evaluate("plot => plot.data.map(trace => trace.x)") == [[1, 0.5], [0.8]]
                labels = plot.locator(".ytick").all_text_contents()
                assert labels == ["north (9)", "<i>south (8)", "island (0)", "Pooled (17)"]
            assert "It rests on one cohort." in page.text_content("#signal-forests")
            first_title = page.locator("#signal-forests .gtitle").first.text_content()
            page.select_option("#signal-forests select", index=1)
            wait_for_figures(page)
            assert page.locator("#signal-forests .gtitle").first.text_content() != first_title
        with open_page(browser, rvsel.report(prefix, Report(min_cell=5, out=str(tmp_path / "public")))[0]) as page:
            assert page.locator(".forests").count() == 0
