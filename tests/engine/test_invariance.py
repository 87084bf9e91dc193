"""The same data give the same tables, byte for byte, however they are stored, split or scheduled."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import rvsel
from rvsel import Filters, Forward, Model, Regions
from tests.support.edge_cases import get_float_column
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.study import METHODS, SAMPLE_COUNT, parametrize_by_method, read_tables, write_traits

TRAITS = ("y", "b", "gaps")


@pytest.fixture(scope="module")
def get_baseline_prefix(study, tmp_path_factory):
    """A function that returns the output prefix of a method's unchunked, single-threaded scan, which it runs once."""

    @functools.cache
    def run_baseline(method):
        prefix = tmp_path_factory.mktemp("baseline") / "run"
        results = study.run_scan(method, TRAITS, out=prefix, carriers=True)
        assert "failed" not in results.regions["status"].to_pylist()
        return prefix

    return run_baseline


@pytest.fixture
def rerun_scan(study, tmp_path):
    """A function that repeats the baseline scan with `overrides`, and returns the output prefix."""

    def run_scan(method, output_name="run", **overrides):
        prefix = tmp_path / output_name
        study.run_scan(method, TRAITS, out=prefix, carriers=True, **overrides)
        return prefix

    return run_scan


def assert_same_tables(actual_prefix, expected_prefix):
    assert read_tables(actual_prefix) == read_tables(expected_prefix)


@pytest.mark.parametrize(
    ("method_name", "file_format"),
    [("forward", "vcf"), ("forward", "bcf"), ("forward", "pgen"), ("ccrs", "vcf.gz"), ("test", "pgen")],
)
def test_genotype_format_changes_nothing(study, get_baseline_prefix, rerun_scan, tmp_path, method_name, file_format):
    method = METHODS[method_name]
    genotypes = write_genotypes(file_format, tmp_path, study.panel)
    assert_same_tables(rerun_scan(method, genotypes=genotypes), get_baseline_prefix(method))


@parametrize_by_method
def test_thread_count_and_phenotype_row_order_change_nothing(study, get_baseline_prefix, rerun_scan, tmp_path, method):
    row_order = np.random.default_rng(0).permutation(SAMPLE_COUNT)
    pheno = write_traits(tmp_path / "traits.tsv", study.panel.samples, study.traits, row_order)
    assert_same_tables(rerun_scan(method, pheno=pheno, threads=3), get_baseline_prefix(method))


@parametrize_by_method
def test_swapping_alleles_changes_only_the_variant_names(study, get_baseline_prefix, rerun_scan, tmp_path, method):
    genotypes = write_genotypes("bed", tmp_path, study.panel.swap_alleles())
    swapped = read_tables(rerun_scan(method, genotypes=genotypes))
    expected = read_tables(get_baseline_prefix(method))
    # This table is compressed, so the names in it cannot be replaced as bytes.
    del swapped["excluded"]
    del expected["excluded"]
    assert {name: content.replace(b":G:A", b":A:G") for name, content in swapped.items()} == expected


@parametrize_by_method
def test_genotype_sample_order_changes_only_rounding(study, get_baseline_prefix, rerun_scan, tmp_path, method):
    order = np.random.default_rng(0).permutation(SAMPLE_COUNT)
    panel = replace(study.panel, doses=study.panel.doses[order], samples=np.array(study.panel.samples)[order])
    genotypes = write_genotypes("bed", tmp_path, panel)
    actual = rvsel.open_results(rerun_scan(method, genotypes=genotypes)).regions
    expected = rvsel.open_results(get_baseline_prefix(method)).regions
    for column in actual.column_names:
        if actual[column].type == "double":
            np.testing.assert_allclose(
                get_float_column(actual, column),
                get_float_column(expected, column),
                rtol=1e-4,
                atol=1e-12,
                err_msg=column,
            )
        else:
            assert actual[column].to_pylist() == expected[column].to_pylist(), column


@pytest.mark.parametrize(("method_name", "chunk_count"), [("forward", 2), ("forward", 9), ("ccrs", 4), ("test", 3)])
def test_chunks_merged_in_reverse_order_match_a_single_run(
    get_baseline_prefix, rerun_scan, tmp_path, method_name, chunk_count
):
    method = METHODS[method_name]
    chunk_prefixes = [
        rerun_scan(method, f"chunk{number}", chunk=f"{number}/{chunk_count}") for number in range(chunk_count, 0, -1)
    ]
    merged = rvsel.merge(chunk_prefixes, tmp_path / "merged")
    baseline_prefix = get_baseline_prefix(method)
    assert_same_tables(tmp_path / "merged", baseline_prefix)
    assert merged.run == rvsel.open_results(baseline_prefix).run


def test_chunks_of_genes_with_masks_fdr_and_permutations_match_a_single_run(study, tmp_path):
    run_scan = functools.partial(
        study.run_scan,
        Forward(fdr=0.1, max_resamples=0),
        ("y", "gaps"),
        genotypes=write_genotypes("vcf.gz", tmp_path, study.panel),
        regions=Regions(regions=study.genes),
        max_maf=(0.01, 0.05),
        model=Model(permutations=19),
    )
    expected = run_scan(out=tmp_path / "single")
    for number in (1, 2, 3):
        run_scan(out=tmp_path / f"chunk{number}", chunk=f"{number}/3")
    merged = rvsel.merge(sorted(tmp_path.glob("chunk*.store")), tmp_path / "merged")
    assert merged.run == expected.run
    assert_same_tables(tmp_path / "merged", tmp_path / "single")


@parametrize_by_method
def test_resuming_from_a_truncated_store_matches_a_single_run(
    get_baseline_prefix, rerun_scan, tmp_path, method, caplog
):
    caplog.set_level("INFO", "rvsel")
    baseline_prefix = get_baseline_prefix(method)
    store_bytes = baseline_prefix.with_suffix(".store").read_bytes()
    (tmp_path / "run.store.partial").write_bytes(store_bytes[: 2 * len(store_bytes) // 3])
    assert_same_tables(rerun_scan(method, resume=True), baseline_prefix)
    assert "Resuming after" in caplog.text


@parametrize_by_method
@pytest.mark.parametrize("trait", TRAITS)
def test_multi_trait_scan_matches_single_trait_scans(study, get_baseline_prefix, method, trait):
    single_trait_results = study.run_scan(method, trait)
    multi_trait_results = rvsel.open_results(get_baseline_prefix(method))
    for table_name in ("regions", "variants"):
        expected = getattr(single_trait_results, table_name)
        rows = getattr(multi_trait_results, table_name).select(expected.column_names).to_pylist()
        assert [row for row in rows if row["trait"] == trait] == expected.to_pylist()


def test_merged_scans_of_per_contig_files_match_a_single_run(study, get_baseline_prefix, rerun_scan, tmp_path):
    method = METHODS["forward"]
    panel = study.panel
    contig_prefixes = []
    for contig in "312":
        is_on_contig = np.array(panel.contig) == contig
        contig_panel = Panel(
            panel.doses[:, is_on_contig],
            contig=contig,
            position=np.array(panel.position)[is_on_contig],
            id=np.array(panel.id)[is_on_contig],
            samples=panel.samples,
        )
        genotypes = write_genotypes("bed", tmp_path, contig_panel, f"chr{contig}")
        contig_prefixes.append(rerun_scan(method, f"chr{contig}", genotypes=genotypes))
    rvsel.merge(contig_prefixes, tmp_path / "merged")
    assert_same_tables(tmp_path / "merged", get_baseline_prefix(method))


def test_gene_has_the_same_result_in_a_scan_alone_and_from_arrays(study):
    method = METHODS["forward"]
    numeric_columns = ["p_skat", "n_selected", "score", "lambda"]
    all_genes = study.run_scan(method, regions=Regions(regions=study.genes)).regions
    single_gene = study.run_scan(method, regions=Regions(regions=study.genes, gene="G1_0")).regions
    compared_columns = [*numeric_columns, "selected", "p_selection"]
    # G1_0 is the first gene, and has one row for each of the two lambdas.
    assert single_gene.select(compared_columns) == all_genes.select(compared_columns)[:2]

    from_arrays = rvsel.analyse_region(
        method, study.panel.doses[:, :12], study.traits["y"], Filters(max_maf=0.05), covariates=study.traits["age"]
    ).regions
    for column in numeric_columns:
        np.testing.assert_allclose(from_arrays[column], single_gene[column], rtol=1e-6)
