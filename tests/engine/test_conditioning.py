"""Scans that condition on named variants."""

from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel import DataError, Filters, Forward, Model, Regions
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.study import COMMON_VARIANT, SAMPLE_COUNT, write_traits

METHOD = Forward(screen=1, lambdas=0.0, max_resamples=0)


def scan_first_gene(study, condition=(), trait="y", calibration="auto", genotypes=None):
    """Scan the gene that holds the variants v0 to v11, conditional on the variants named in `condition`."""
    regions = Regions(regions=study.genes, gene="G1_0")
    model = Model(condition=condition, calibration=calibration)
    return study.run_scan(METHOD, trait, regions=regions, model=model, genotypes=genotypes)


@pytest.mark.parametrize("trait", ["y", "b"])
def test_conditioning_variant_outside_the_region_acts_as_a_covariate(study, trait):
    common_doses = study.panel.doses[:, COMMON_VARIANT]
    imputed_doses = np.nan_to_num(common_doses, nan=np.nanmean(common_doses))
    expected = rvsel.analyse_region(
        METHOD,
        study.panel.doses[:, :12],
        study.traits[trait],
        Filters(max_maf=0.05),
        Model(calibration="asymptotic"),
        covariates=np.column_stack([study.traits["age"], imputed_doses]),
    )
    actual = scan_first_gene(study, f"v{COMMON_VARIANT}", trait=trait, calibration="asymptotic")
    for column in ("p_skat", "score"):
        np.testing.assert_allclose(actual.regions[column], expected.regions[column], rtol=1e-5)


@pytest.mark.parametrize("names", [("1:9000",), ("1:9000:A:G",), ("chr1:9000:G:A",), ("v8", "1:9000")], ids=",".join)
def test_coordinates_and_id_name_the_same_variant(study, names):
    expected = scan_first_gene(study, "v8").regions
    assert scan_first_gene(study, names).regions == expected
    assert scan_first_gene(study).regions != expected


def test_conditioning_variant_is_never_a_candidate(study):
    unconditional = scan_first_gene(study)
    conditional = scan_first_gene(study, "v8")
    assert "1:9000:A:G" in unconditional.regions["protective"][0].as_py()
    assert set(unconditional.variants["id"].to_pylist()) - set(conditional.variants["id"].to_pylist()) == {"v8"}
    assert conditional.excluded.select(["id", "reason"]).to_pylist() == [{"id": "v8", "reason": "conditioned"}]


def test_duplicate_of_a_conditioning_variant_is_not_selected(study, tmp_path):
    doses = study.panel.doses.copy()
    doses[:, 4] = doses[:, 3]
    exact_copy_genotypes = write_genotypes("bed", tmp_path, replace(study.panel, doses=doses))
    duplicate_row = scan_first_gene(study, "v3").variants.to_pylist()[3]
    exact_copy_row = scan_first_gene(study, "v3", genotypes=exact_copy_genotypes).variants.to_pylist()[3]
    for row in (duplicate_row, exact_copy_row):
        assert row["id"] == "v4"
        assert row["role"] == "none"
    # In the study, v4 differs from v3 in its missing calls, so it is still tested, and the null hypothesis holds.
    assert duplicate_row["pip"] < 0.5
    assert duplicate_row["p_single"] > 0.05
    # An exact copy has no variance after conditioning.
    assert exact_copy_row["p_single"] == 1
    assert exact_copy_row["beta"] is None
    assert exact_copy_row["pip"] is None


@pytest.mark.parametrize("name", ["rs404", "1:9001", "1:9000:A:T"])
def test_error_for_an_unknown_variant_shows_a_name_from_the_file(study, name):
    with pytest.raises(DataError, match=rf"no variant '{name}'.* like 1:\d+:A:G \(ID v\d\)"):
        scan_first_gene(study, name)


def test_conditioning_removes_the_signal_of_rare_variants_that_tag_a_common_one(study, tmp_path):
    rng = np.random.default_rng(0)
    common_doses = rng.binomial(2, 0.2, SAMPLE_COUNT)
    rare_doses = (common_doses[:, None] > 0) & (rng.random((SAMPLE_COUNT, 8)) < 0.06)
    panel = Panel(np.column_stack([rare_doses, common_doses]), position=[*range(100, 900, 100), 2_000_000])
    traits = {"y": 2 * common_doses + rng.normal(size=SAMPLE_COUNT), "age": rng.normal(size=SAMPLE_COUNT)}
    inputs = {
        "genotypes": write_genotypes("bed", tmp_path, panel),
        "pheno": write_traits(tmp_path / "traits.tsv", panel.samples, traits),
    }
    [unconditional_row] = study.run_scan(Forward(), **inputs).regions.to_pylist()
    [conditional_row] = study.run_scan(Forward(), model=Model(condition="v8"), **inputs).regions.to_pylist()
    assert unconditional_row["p_skat"] < 1e-6
    assert unconditional_row["n_selected"] >= 4
    assert conditional_row["status"] == "screened_out"
    assert conditional_row["n_selected"] == 0


def test_a_file_of_names_equals_the_names_and_its_content_identifies_the_run(study, tmp_path):
    path = tmp_path / "known.txt"
    path.write_text("v8\nv3\n")
    assert scan_first_gene(study, path).regions == scan_first_gene(study, ("v8", "v3")).regions

    def scan_chunk(number):
        model = Model(condition=path)
        study.run_scan(rvsel.RegionTests(), model=model, out=tmp_path / f"chunk{number}", chunk=f"{number}/2")

    scan_chunk(1)
    path.write_text("v8\n")
    scan_chunk(2)
    with pytest.raises(DataError, match="differ in the setting 'condition'"):
        rvsel.merge(sorted(tmp_path.glob("chunk*.store")), tmp_path / "merged")
