"""Grouping small contigs changes no table, whatever the regions, the format, the chunks or a resume."""

import gzip
import os
import sys
import threading
from pathlib import Path

import pytest

import rvsel
from rvsel.store.file import StoreWriter, open_store
from rvsel.streaming import contig_joiner
from tests.support.assembly import CONTIG_PERIOD, write_assembly
from tests.support.study import parse_rows, read_tables


@pytest.fixture(scope="module")
def assembly(tmp_path_factory):
    return write_assembly(tmp_path_factory.mktemp("assembly"), CONTIG_PERIOD)


@pytest.fixture
def compare_scans(assembly, tmp_path, monkeypatch):
    """A function that asserts equal results without and with groups, and returns the latter. Groups stay enabled."""

    def compare_scans(genotypes, regions, **options):
        monkeypatch.setattr(contig_joiner, "UNGROUPED_CONTIG_COUNT", sys.maxsize)
        expected = assembly.run_scan(genotypes, regions, out=tmp_path / "separate", **options)
        monkeypatch.setattr(contig_joiner, "UNGROUPED_CONTIG_COUNT", 1)
        results = assembly.run_scan(genotypes, regions, out=tmp_path / "grouped", **options)
        assert len(list_records(tmp_path / "grouped")) < len(list_records(tmp_path / "separate"))
        assert read_tables(tmp_path / "grouped") == read_tables(tmp_path / "separate")
        assert results.statistics.counts == expected.statistics.counts
        assert results.run == expected.run
        return results

    return compare_scans


def list_records(prefix):
    return list(open_store(prefix).read_records())


@pytest.mark.parametrize(
    ("genotype_format", "region_kind"),
    [
        ("vcf", "genes"),
        ("vcf", "windows"),
        ("bed", "ids"),
        ("vcf.gz", "coordinates"),
        ("vcf", "undeclared"),
        ("annotated", "consequences"),
    ],
)
def test_groups_give_the_same_results(assembly, compare_scans, tmp_path, genotype_format, region_kind):
    results = compare_scans(assembly.genotypes[genotype_format], assembly.regions[region_kind])
    signals = parse_rows(read_tables(tmp_path / "grouped")["signals"].decode())
    assert len({signal["lead_variant"].partition(":")[0] for signal in signals}) > 1
    assert results.statistics.outlier_sample_count == 1


def test_filters_see_the_coordinates_on_each_contig(assembly, compare_scans, tmp_path):
    (tmp_path / "exclude.txt").write_text("SCAF4:2001:A:G\n")
    (tmp_path / "af.txt").write_text("Scaf12:1:A:G 0.3\n")
    ranges = ("Scaf2", "Scaf4:1-3000", "Scaf5:20000-30000", "Scaf12")
    filters = {"exclude": tmp_path / "exclude.txt", "af_file": tmp_path / "af.txt"}
    results = compare_scans(assembly.genotypes["bed"], assembly.regions["genes"] | {"range": ranges}, filters=filters)
    assert results.statistics.counts.get_filter_counts(0)["common"] == 1
    assert b"Scaf4:2001:A:G" in gzip.decompress(read_tables(tmp_path / "grouped")["excluded"])


def test_genes_on_two_contigs_of_a_group_are_two_loci(assembly, compare_scans):
    results = compare_scans(assembly.genotypes["bed"], assembly.regions["genes"] | {"gene": ("G2", "G5")})
    assert not results.statistics.is_single_locus


def test_pipe_resolves_the_ids_of_a_group(assembly, compare_scans, tmp_path):
    compare_scans(assembly.genotypes["vcf"], assembly.regions["ids"], method=rvsel.RegionTests())
    pipe_path = tmp_path / "pipe.vcf"
    os.mkfifo(pipe_path)
    text = Path(assembly.genotypes["vcf"]["vcf"]).read_text()
    threading.Thread(target=pipe_path.write_text, args=(text,), daemon=True).start()
    assembly.run_scan({"vcf": pipe_path}, assembly.regions["ids"], method=rvsel.RegionTests(), out=tmp_path / "pipe")
    assert read_tables(tmp_path / "pipe") == read_tables(tmp_path / "separate")


@pytest.mark.parametrize(("genotype_format", "region_kind"), [("vcf.gz", "genes"), ("vcf", "windows")])
def test_chunks_and_resume_give_the_same_results(
    assembly, compare_scans, tmp_path, monkeypatch, genotype_format, region_kind
):
    monkeypatch.setattr(contig_joiner, "MAX_GROUPED_CONTIGS", 5)
    inputs = (assembly.genotypes[genotype_format], assembly.regions[region_kind])
    options = {"method": rvsel.RegionTests(), "model": rvsel.Model(permutations=20)}
    results = compare_scans(*inputs, **options)
    expected_tables = read_tables(tmp_path / "separate")

    with (tmp_path / "resumed.store.partial").open("wb") as file:
        writer = StoreWriter(file)
        writer.write_metadata(results.metadata)
        for record in list_records(tmp_path / "grouped")[:2]:
            writer.write_record(record)
    assembly.run_scan(*inputs, out=tmp_path / "resumed", resume=True, threads=2, **options)
    assert read_tables(tmp_path / "resumed") == expected_tables

    for part in (1, 2):
        assembly.run_scan(*inputs, out=tmp_path / f"chunk{part}", chunk=f"{part}/2", **options)
    rvsel.merge([tmp_path / "chunk1", tmp_path / "chunk2"], out=tmp_path / "merged")
    assert read_tables(tmp_path / "merged") == expected_tables
