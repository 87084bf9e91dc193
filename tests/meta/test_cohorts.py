"""Cohorts as they differ, and those that must not be pooled."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel import DataError, Filters, Regions, UsageError
from tests.support.locus_study import (
    PROTECTIVE_CAUSE,
    RISK_CAUSE,
    assert_consistent_tables,
    index_rows,
    list_selected_ids,
)
from tests.support.meta_study import SITE_SAMPLES, get_log_p, list_confident_ids

TESTS = rvsel.RegionTests(tests=("skat", "burden"))


def take_columns(panel, columns):
    fields = {name: np.asarray(getattr(panel, name))[columns] for name in ("contig", "position", "id", "ref", "alt")}
    return replace(panel, doses=panel.doses[:, columns], **fields)


@pytest.fixture
def run_with_edited_site(meta_study, tmp_path):
    def run_meta(*export_settings, settings=(), trait="both", method=TESTS, trait_map=(), **export_options):
        path = meta_study.export_site(tmp_path / "b", "b", *export_settings, **export_options)
        prefixes = [meta_study.prefixes[0], path]
        return meta_study.run_meta(trait, *settings, prefixes=prefixes, method=method, trait_map=trait_map)

    return run_meta


@pytest.mark.parametrize("trait", ["both", "binary"])
def test_two_sites_select_what_the_pooled_genotypes_do(meta_study, trait):
    study = meta_study.locus
    results = meta_study.run_meta(trait)
    expected = study.run_scan(trait, Regions(regions=study.genes, anno=study.anno))
    assert_consistent_tables(results)
    assert list_confident_ids(results) == list_confident_ids(expected)
    assert results.regions["n_variants"] == expected.regions["n_variants"]
    finemap = index_rows(results.finemap, "id")
    expected_row = index_rows(expected.finemap, "id")[f"v{RISK_CAUSE}"]
    assert finemap[f"v{RISK_CAUSE}"]["maf"] == pytest.approx(expected_row["maf"])
    rows = [row for row in results.cohorts.to_pylist() if row["variant"] == study.names[RISK_CAUSE]]
    carrier_counts = [(study.panel.doses[samples, RISK_CAUSE] > 0).sum() for samples in SITE_SAMPLES.values()]
    assert [(row["cohort"], row["carriers"]) for row in rows] == list(zip(SITE_SAMPLES, carrier_counts, strict=True))
    assert all(row["beta"] > 0 for row in rows)
    assert finemap[f"v{RISK_CAUSE}"]["p_heterogeneity"] > 0.01
    assert finemap[f"v{RISK_CAUSE}"]["flag"] is None


@pytest.mark.parametrize("trait", ["both", "binary"])
def test_swapped_alleles_prefixes_and_names_change_nothing(meta_study, run_with_edited_site, trait):
    def respell(panel):
        contig = [f"chr{name}" for name in panel.contig]
        return replace(panel, doses=2 - panel.doses, ref=panel.alt, alt=panel.ref, contig=contig)

    results = run_with_edited_site(
        edit_panel=respell,
        traits={"other": trait},
        trait=trait,
        method=rvsel.Forward(max_resamples=0),
        trait_map=f"b:other={trait}",
    )
    expected = meta_study.run_meta(trait)
    assert get_log_p(results.regions, "p_burden") == pytest.approx(get_log_p(expected.regions, "p_burden"), 1e-4)
    assert list_selected_ids(results.finemap) == list_selected_ids(expected.finemap)


def test_a_minor_allele_that_differs_is_pooled_by_allele(meta_study, run_with_edited_site):
    """In site b the rare protective allele is the major one, and its opposite effect cancels or is heterogeneous."""

    def invert(panel):
        panel.doses[:, PROTECTIVE_CAUSE] = 2 - panel.doses[:, PROTECTIVE_CAUSE]
        return panel

    settings = (Filters(max_maf=0.5), Regions(regions=meta_study.locus.genes, gene="G3"))
    method = rvsel.Forward(max_resamples=0)
    results = run_with_edited_site(edit_panel=invert, settings=settings, method=method)
    row = index_rows(results.variants, "id")[f"v{PROTECTIVE_CAUSE}"]
    doses = meta_study.locus.panel.doses[:, PROTECTIVE_CAUSE]
    assert row["mac"] == doses[SITE_SAMPLES["a"]].sum() + (2 - doses[SITE_SAMPLES["b"]]).sum()
    assert row["p_heterogeneity"] < 1e-6


def test_a_gene_that_one_site_lacks_rests_on_the_other(meta_study, run_with_edited_site):
    columns = np.r_[:40, 100:320]
    regions = Regions(regions=meta_study.locus.genes)
    method = rvsel.Forward(max_resamples=0)
    results = run_with_edited_site(regions, edit_panel=lambda panel: take_columns(panel, columns), method=method)
    alone = meta_study.run_meta("both", prefixes=meta_study.prefixes[:1])
    assert index_rows(results.regions, "region")["G3"]["p_skat"] == pytest.approx(
        index_rows(alone.regions, "region")["G3"]["p_skat"], 1e-4
    )
    row = index_rows(results.finemap, "variant")[meta_study.locus.names[RISK_CAUSE]]
    assert row["maf"] == pytest.approx(meta_study.locus.panel.doses[SITE_SAMPLES["a"], RISK_CAUSE].mean() / 2)
    assert (row["role"], row["flag"]) == ("risk", "single_cohort")


@pytest.mark.parametrize(
    ("edit_panel", "message"),
    [
        (
            lambda panel: replace(panel, position=np.add(panel.position, 77)),
            r"share almost no variant.*1:15000:.*1:15077:",
        ),
        (lambda panel: replace(panel, ref=["N"] * len(panel.ref)), r"other REF alleles.*1:15000:.*against 1:15000:N:"),
        (lambda panel: replace(panel, contig=[f"1{name}" for name in panel.contig]), r"overlap no other.*11:15000-"),
    ],
)
def test_another_build_is_refused(run_with_edited_site, edit_panel, message):
    with pytest.raises(DataError, match=message):
        run_with_edited_site(Regions(), edit_panel=edit_panel)


def test_different_declared_builds_are_refused(meta_study, tmp_path):
    prefixes = []
    for site, build in (("a", "hg19"), ("b", "GRCh38")):
        genotypes = rvsel.Genotypes(vcf=tmp_path / f"{site}-input" / "panel.vcf.gz", build=build)
        prefixes.append(meta_study.export_site(tmp_path / site, site, genotypes))
    with pytest.raises(DataError, match="a is on GRCh37 and b is on GRCh38"):
        meta_study.run_meta("both", prefixes=prefixes)


def test_a_cohort_given_twice_is_refused(meta_study, tmp_path):
    first = meta_study.prefixes[0]
    copy = shutil.copy(f"{first}.scores.zip", tmp_path / "copy.scores.zip")
    other_trait = meta_study.export_site(tmp_path / "again", "a", traits={"both": "null"})
    for second, message in ((first, "twice"), (copy, "same samples"), (other_trait, r"same allele count.*such as 1:")):
        with pytest.raises(DataError, match=message):
            meta_study.run_meta("both", prefixes=[first, second])


def test_traits_that_cannot_be_pooled_are_refused(run_with_edited_site):
    with pytest.raises(DataError, match="'both' is quantitative in a and binary in b"):
        run_with_edited_site(traits={"both": "binary"})
    with pytest.raises(DataError, match="--transform rank-normal in a and none in b"):
        run_with_edited_site(rvsel.Model(transform="none"))
    with pytest.raises(DataError, match=r"shares none of the requested traits.*b has other.*--trait-map"):
        run_with_edited_site(traits={"other": "both"})
    with pytest.raises(DataError, match="renames 'typo', which no cohort has"):
        run_with_edited_site(trait_map="typo=both")


@pytest.mark.parametrize("member", ["manifest.json", "variants.parquet", "trait0.parquet", "pairs.parquet", None])
def test_a_damaged_file_is_refused(meta_study, tmp_path, member):
    path = shutil.copy(f"{meta_study.prefixes[1]}.scores.zip", tmp_path / "b.scores.zip")
    data = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if member and entry.filename.endswith(member):
                data[entry.header_offset + 30 + len(entry.filename) + entry.compress_size // 2] ^= 1
    path.write_bytes(data if member else data[:-100])
    with pytest.raises(DataError, match=r"b\.scores\.zip is damaged.*export it again"):
        meta_study.run_meta("both", prefixes=[meta_study.prefixes[0], path], out=tmp_path / "run")
    assert not list(tmp_path.glob("run*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pset --combine cmc", "which samples carry any"),
        ("test --tests collapse", "Use 'cast'"),
        ("forward --permutations 19", "each sample's trait"),
        ("forward --covar covariates.tsv", "Give --covar to 'rvsel export'"),
        ("check --vcf cohort.vcf", "--scores replaces the genotypes"),
        ("forward --flank 2000000", "Give --flank 1000000"),
    ],
)
def test_what_needs_genotypes_is_refused(meta_study, run_rvsel, arguments, message):
    result = run_rvsel(*arguments.split(), "--scores", meta_study.prefixes[0], "--trait", "both")
    assert result.exit_status == 2
    assert message in result.stderr


def test_check_describes_the_pooled_traits(meta_study, run_rvsel):
    scores = [argument for prefix in meta_study.prefixes for argument in ("--scores", prefix)]
    result = run_rvsel("check", *scores, "--all-traits", "--regions", meta_study.locus.genes)
    case_count = meta_study.locus.traits["binary"].sum()
    assert f"binary: 1,500 samples, {case_count} cases" in result.stdout
    assert "16 of 16 regions hold variants" in result.stdout


def test_regions_beyond_a_short_flank_are_refused(meta_study, tmp_path):
    path = meta_study.export_site(tmp_path / "short", "a", export=rvsel.Export(min_cell=1, flank=50_000))
    assert len(meta_study.run_meta("both", prefixes=[path], method=TESTS).regions) == 16
    with pytest.raises(DataError, match="lacks the LD of 1:"):
        meta_study.run_meta("both", Regions(), prefixes=[path], method=TESTS)
    with pytest.raises(UsageError, match="Give --flank 50000"):
        meta_study.run_meta("both", prefixes=[path])
