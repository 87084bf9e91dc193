"""The export of generated cohorts, checked against the genotypes."""

from collections import defaultdict

import numpy as np
import pytest

import rvsel
from rvsel import Filters, Forward, Genotypes, Regions, Report, Run, Traits
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.report_runs import read_page_data, read_tsv
from tests.support.study import write_traits

SAMPLE_COUNT = 600
SET_SIZES = [1, 2, 3, 7, 12, 25] * 6
SET_OFFSETS = np.cumsum([0, *SET_SIZES])
IS_CASE = np.arange(SAMPLE_COUNT) % 5 < 2


def draw_doses():
    rng = np.random.default_rng(3)
    doses = np.zeros((SAMPLE_COUNT, SET_OFFSETS[-1]))
    for index, size in enumerate(SET_SIZES):
        carrier_counts = rng.choice([1, 1, 2, 4, 9, 30, 90] if index % 4 else [1, *[30] * 12], size)
        for j, carrier_count in enumerate(carrier_counts, SET_OFFSETS[index]):
            samples = rng.choice(SAMPLE_COUNT, carrier_count, replace=False)
            doses[samples, j] = 1 + (rng.random(carrier_count) < 0.01)
    doses[:, SET_OFFSETS[3] : SET_OFFSETS[4]] = np.arange(SAMPLE_COUNT)[:, None] == 0  # singletons of one person
    doses[(rng.random(doses.shape) < 0.001) & (doses == 0)] = np.nan
    return doses


PANEL = Panel(draw_doses(), position=35 + 100 * np.arange(SET_OFFSETS[-1]))
LEVELS = np.random.default_rng(4).normal(size=SAMPLE_COUNT)


def scan_cohort(directory, method, regions=None, doses=PANEL.doses):
    sets = [
        f"S{index} 1 1 {','.join(PANEL.id[SET_OFFSETS[index] : SET_OFFSETS[index + 1]])}\n"
        for index in range(len(SET_SIZES))
    ]
    (directory / "sets.txt").write_text("".join(sets))
    rvsel.scan(
        method,
        Genotypes(**write_genotypes("bed", directory, Panel(doses, position=PANEL.position))),
        Traits(
            pheno=write_traits(directory / "t.tsv", PANEL.samples, {"q": LEVELS, "b": 1 * IS_CASE}), all_traits=True
        ),
        regions or Regions(regions=directory / "sets.txt"),
        Filters(max_maf=0.2),
        Run(out=directory / "run", threads=1),
    )
    return directory / "run"


def export_tables(prefix, min_cell):
    return [read_tsv(path) for path in rvsel.report(prefix, Report(min_cell=min_cell))[1:]]


def count_smallest_cell(variants, trait):
    is_carrier = (PANEL.doses[:, sorted(variants)] > 0).any(axis=1)
    return is_carrier.sum() if trait == "q" else min(is_carrier[IS_CASE].sum(), is_carrier[~IS_CASE].sum())


@pytest.fixture(scope="module", params=[0.3, 1])
def prefix(request, tmp_path_factory):
    return scan_cohort(tmp_path_factory.mktemp("cells"), Forward(screen=request.param, max_resamples=20))


@pytest.mark.parametrize("min_cell", [2, 5, 11, 70])
def test_every_exported_value_and_remainder_rests_on_enough_people(prefix, min_cell):
    regions, variants = export_tables(prefix, min_cell)
    assert len(regions) >= 5
    variants_by_region = defaultdict(list)
    for row in variants:
        variants_by_region[row["trait"], row["region"]].append(row)
    for region in regions:
        trait = region["trait"]
        index = int(region["region"][1:])
        members = set(range(SET_OFFSETS[index], SET_OFFSETS[index + 1]))
        assert count_smallest_cell(members, trait) >= min_cell
        assert not {int(region["start"]), int(region["end"])} & set(PANEL.position)
        rows = variants_by_region.pop((trait, region["region"]), [])
        for row in rows:
            j = int(row["id"][1:])
            doses = PANEL.doses[:, j]
            if row["maf"] != "NA":
                assert not 0 < np.isnan(doses).sum() < min_cell
            if {row[name] for name in ("beta", "se", "p_single", "pip", "role")} != {"NA"}:
                assert count_smallest_cell([j], trait) >= min_cell
                assert not 0 < (doses == 2).sum() < min_cell
                members.remove(j)
        if rows and members:
            assert count_smallest_cell(members, trait) >= min_cell
            assert len(members) >= 5
            assert {region["n_selected"], *(row["step"] for row in rows)} == {"NA"}
    assert not variants_by_region


def test_region_without_a_small_variant_is_exported_whole(prefix):
    regions, variants = export_tables(prefix, 5)
    carrier_counts = (PANEL.doses > 0).sum(axis=0)
    is_large = (carrier_counts >= 5) & ~(PANEL.doses == 2).any(axis=0)
    expected = {f"S{index}" for index, flags in enumerate(np.split(is_large, SET_OFFSETS[1:-1])) if flags.all()}
    assert len(expected) >= 3
    assert expected <= {row["region"] for row in regions if row["trait"] == "q" and row["n_selected"] != "NA"}
    assert all(row["beta"] != "NA" for row in variants if row["trait"] == "q" and row["region"] in expected)


def test_exported_regions_do_not_depend_on_a_withheld_region(tmp_path):
    def export_with_carrier(sample):
        doses = PANEL.doses.copy()
        doses[:, SET_OFFSETS[3] : SET_OFFSETS[4]] = np.arange(SAMPLE_COUNT)[:, None] == sample
        return export_tables(scan_cohort(tmp_path, rvsel.RegionTests(), doses=doses), 5)

    assert export_with_carrier(LEVELS.argmax()) == export_with_carrier(np.abs(LEVELS).argmin())


def test_windows_are_not_named_after_variants(tmp_path):
    prefix = scan_cohort(tmp_path, Forward(screen=1, max_resamples=0), Regions(window=14, step=4))
    regions, variants = export_tables(prefix, 5)
    names = [row["region"] for row in regions if row["trait"] == "q"]
    assert len(set(names)) == len(names) > 20
    assert all(row["region"].partition(".")[0] == f"1:{row['start']}-{row['end']}" for row in regions)
    assert all(int(row["start"]) % 1024 == 1 and int(row["end"]) % 1024 == 0 for row in regions)
    all_names = {row["region"] for row in regions}
    assert {row["region"] for row in variants} <= all_names
    details = read_page_data(f"{prefix}.html")["top"]
    assert {detail["region"]["region"][0] for detail in details} <= all_names
    assert any(detail["path"]["variant"] for detail in details)
