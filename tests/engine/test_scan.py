"""Whole scans of the small study: their tables, permutation thresholds and handling of numerical failures."""

import gzip

import numpy as np
import pytest

from rvsel import Ccrs, Forward, Model, Regions, RegionTests
from rvsel.methods.forward import ForwardMethod
from tests.support.edge_cases import get_float_column
from tests.support.study import (
    HIGH_MISSINGNESS_VARIANT,
    METHODS,
    PROTECTIVE_VARIANTS,
    RISK_VARIANTS,
    SAMPLE_COUNT,
    parse_rows,
    read_tables,
    write_traits,
)


@pytest.mark.parametrize("method", [Forward(), Ccrs()], ids=["forward", "ccrs"])
def test_causal_variants_are_selected_with_their_directions(study, method):
    roles = {(row["id"], row["role"]) for row in study.run_scan(method).variants.to_pylist()}
    assert roles >= {(f"v{j}", "risk") for j in RISK_VARIANTS}
    assert roles >= {(f"v{j}", "protective") for j in PROTECTIVE_VARIANTS}


def test_every_gene_has_a_row_in_genomic_order(study):
    rows = study.run_scan(Forward(), regions=Regions(regions=study.genes)).regions.to_pylist()
    assert [row["region"] for row in rows] == [f"G{contig}_{index}" for contig in "123" for index in (0, 1, 4, 2, 3)]
    assert [rows[0][name] for name in ("chrom", "start", "end", "n_variants")] == ["1", 1, 12_000, 12]
    assert [rows[2][name] for name in ("status", "n_variants", "p_skat", "q_value")] == ["no_variants", 0, None, None]


def test_excluded_rare_variants_are_listed_and_common_variants_are_counted(study):
    results = study.run_scan(RegionTests())
    excluded_rows = results.excluded.select(["id", "reason"]).to_pylist()
    assert excluded_rows == [{"id": f"v{HIGH_MISSINGNESS_VARIANT}", "reason": "missing_calls"}]
    assert results.run["counts"]["sample set 0: common"] == 1


def test_carriers_table_lists_the_carriers_of_each_selected_variant(study):
    results = study.run_scan(Forward(), "gaps", carriers=True)
    panel = study.panel
    has_trait = ~np.isnan(study.traits["gaps"])
    expected = []
    for row in results.variants.to_pylist():
        if row["role"] == "none":
            continue
        alt_doses = panel.doses[:, panel.id.index(row["id"])]
        minor_doses = alt_doses if row["effect_allele"] == "G" else 2 - alt_doses
        for i in np.flatnonzero(has_trait & (minor_doses > 0)):
            expected.append((row["region"], row["variant"], row["role"], panel.samples[i], minor_doses[i]))
    carrier_rows = results.carriers.select(["region", "variant", "role", "sample", "dose"]).to_pylist()
    assert expected != []
    assert [tuple(row.values()) for row in carrier_rows] == expected


def test_sample_ids_are_written_only_with_the_carriers_option(study, tmp_path):
    # The second run has the same prefix, so it must also remove the carriers table of the first.
    for has_carriers, expected in ((True, {"run.carriers.tsv", "run.store"}), (False, set())):
        study.run_scan(METHODS["forward"], ("y", "gaps"), out=tmp_path / "run", carriers=has_carriers)
        contents = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        contents["run.excluded.tsv"] = gzip.decompress(contents["run.excluded.tsv.gz"])
        files_with_sample_ids = {name for name, content in contents.items() if b"person" in content}
        assert files_with_sample_ids == expected


def test_paths_table_gives_the_selection_for_any_lambda(study, tmp_path):
    lambda_ = 0.02
    study.run_scan(Forward(paths=True, max_resamples=0), out=tmp_path / "run")
    steps = parse_rows(read_tables(tmp_path / "run")["paths"].decode())
    region_rows = study.run_scan(Forward(lambdas=lambda_)).regions.to_pylist()
    rows_with_selection = [row for row in region_rows if row["selected"]]
    assert rows_with_selection != []
    assert {step["region"] for step in steps} == {row["region"] for row in rows_with_selection}
    for row in rows_with_selection:
        path = [step for step in steps if step["region"] == row["region"]]
        step_count = 1
        while step_count < len(path) and float(path[step_count]["gain"]) >= lambda_:
            step_count += 1
        expected = [group.split("|")[0] for group in row["selected"].split(",")]
        assert [step["variant"] for step in path[:step_count]] == expected


def test_permutation_threshold_controls_the_family_wise_error_rate(study, tmp_path):
    null_trait_count = 1500
    permutation_count = 3999
    rng = np.random.default_rng(0)
    null_traits = {f"t{index}": rng.normal(size=SAMPLE_COUNT) for index in range(null_trait_count)}
    pheno = write_traits(tmp_path / "null.tsv", study.panel.samples, null_traits | {"age": study.traits["age"]})
    null_regions = study.run_scan(RegionTests(), tuple(null_traits), pheno=pheno).regions
    null_min_p = get_float_column(null_regions, "p_skat").reshape(-1, null_trait_count).min(axis=0)
    results = study.run_scan(RegionTests(), "t0", pheno=pheno, model=Model(permutations=permutation_count))

    # The null traits and the permutations are independent samples of one distribution of the minimum p-value, so at
    # a true rate r their empirical rates differ with the variance r * (1 - r) * variance_factor.
    variance_factor = 1 / null_trait_count + 1 / permutation_count
    standard_error = np.sqrt(0.05 * 0.95 * variance_factor)
    threshold = results.run["traits"][0]["family_wise_threshold"]
    family_wise_error_rate = np.mean(null_min_p <= threshold)
    # Three standard errors allow a rate from 0.030 to 0.070.
    assert family_wise_error_rate == pytest.approx(0.05, abs=3 * standard_error)

    # The two-sample Kolmogorov-Smirnov bound at the level 0.001 holds for all regions at once. It is 0.059.
    max_difference = 1.95 * np.sqrt(variance_factor)
    p_skat = get_float_column(results.regions, "p_skat")
    expected_p_family = np.mean(null_min_p <= p_skat[:, None], axis=1)
    np.testing.assert_allclose(get_float_column(results.regions, "p_family"), expected_p_family, atol=max_difference)


@pytest.mark.parametrize(("method_name", "trait"), [("forward", "b"), ("ccrs", "y")])
def test_permutations_change_no_other_column_and_agree_with_their_threshold(study, method_name, trait):
    method = METHODS[method_name]
    results = study.run_scan(method, trait, model=Model(permutations=19))
    assert results.regions.drop_columns("p_family") == study.run_scan(method, trait).regions
    primary_p = 10 ** -get_float_column(results.regions, "neg_log10_p")
    is_below_threshold = primary_p < results.run["traits"][0]["family_wise_threshold"]
    assert is_below_threshold.any()
    np.testing.assert_array_equal(get_float_column(results.regions, "p_family") < 0.0501, is_below_threshold)


@pytest.mark.parametrize("error_type", [FloatingPointError, np.linalg.LinAlgError])
def test_numerical_failure_marks_only_its_row(study, monkeypatch, caplog, error_type):
    method = Forward(lambdas=0.01)
    columns = ["region", "status", "p_skat", "selected"]
    expected = study.run_scan(method).regions.select(columns).to_pylist()
    pending_errors = [error_type("no convergence")]
    analyse_region = ForwardMethod.analyse_region

    def raise_on_first_call(*args, **kwargs):
        if pending_errors:
            raise pending_errors.pop()
        return analyse_region(*args, **kwargs)

    monkeypatch.setattr(ForwardMethod, "analyse_region", raise_on_first_call)
    results = study.run_scan(method)
    failed_index = results.regions["status"].to_pylist().index("failed")
    failed_region = expected[failed_index]["region"]
    expected[failed_index] |= {"status": "failed", "selected": None}
    assert results.regions.select(columns).to_pylist() == expected
    assert failed_region not in results.variants["region"].to_pylist()
    assert f"Region {failed_region} failed for y: no convergence" in caplog.text
    assert "1 region failed numerically" in caplog.text
