"""Which pairs a scan uses, what it says about them, and what `merge` accepts."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rvsel
from rvsel.core.parallel import Workers
from rvsel.genotypes.source import open_genotypes
from rvsel.kinship import coverage
from rvsel.store.relatedness import SearchStatus
from tests.support.cli_runner import run_python_process
from tests.support.genotype_writers import Panel, format_vcf, write_genotypes, write_vcf
from tests.support.processes import read_table_bytes
from tests.support.related_cohort import (
    FAMILY_SIZE,
    draw_families,
    draw_frequencies,
    draw_unrelated,
    list_family_pairs,
    make_genome_panel,
)

FAMILY_COUNT = 10
SAMPLE_COUNT = 150
PAIR_COUNT = len(list_family_pairs(FAMILY_COUNT))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A directory with the filesets `genome`, `chr1` and `chr2`, a trait table, and a gene on each of two contigs."""
    directory = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    frequencies = draw_frequencies(rng, 11_000)
    unrelated = draw_unrelated(rng, frequencies, SAMPLE_COUNT - FAMILY_SIZE * FAMILY_COUNT)
    doses = np.vstack([draw_families(rng, frequencies, FAMILY_COUNT), unrelated])
    write_genotypes("bed", directory, make_genome_panel(doses), "genome")
    for contig, first in ((1, 0), (2, 500)):
        panel = Panel(
            doses[:, first : first + 50], contig=str(contig), position=100 * np.arange(first, first + 50) + 100
        )
        write_genotypes("bed", directory, panel, f"chr{contig}")
    trait = doses @ rng.normal(size=doses.shape[1])
    (directory / "traits.tsv").write_text("IID\ty\n" + "".join(f"s{i}\t{value}\n" for i, value in enumerate(trait)))
    (directory / "genes.bed").write_text("1\t0\t5000\tA\n2\t50000\t55000\tB\n")
    return directory


@pytest.fixture
def run_scan(study, tmp_path, run_rvsel, monkeypatch):
    """A function that scans a copy of the study in the current directory, and returns the summary."""
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run_test_command(prefix, fileset, *options, command="test"):
        inputs = ("--bfile", fileset, "--pheno", "traits.tsv", "--regions", "genes.bed", "--max-maf", "0.05")
        result = run_rvsel(command, *inputs, "--out", prefix, *options)
        assert result.exit_status == 0, result.stderr
        return result.stdout + result.stderr

    return run_test_command


def read_relatedness(prefix):
    return json.loads(Path(f"{prefix}.run.json").read_text())["relatedness"]


def set_parents(fileset, parents_by_sample):
    rows = [["0", f"s{index}", *parents_by_sample.get(index, ("0", "0")), "0", "-9"] for index in range(SAMPLE_COUNT)]
    Path(f"{fileset}.fam").write_text("".join(" ".join(row) + "\n" for row in rows))


def test_the_default_equals_the_table_of_the_command_and_names_no_sample(run_scan, run_rvsel):
    summary = run_scan("default", "genome")
    assert f"Relatives: {PAIR_COUNT} pairs among 40 samples, from a search of the genotypes" in summary
    assert f"{PAIR_COUNT} related pairs" in run_rvsel("kinship", "--bfile", "genome", "--out", "pairs").stderr
    table_text = Path("pairs.kin0").read_text()
    assert table_text.startswith("#FID1\tIID1\tFID2\tIID2\tNSNP\tSHARED\tKINSHIP\n")
    assert run_rvsel("kinship", "--bfile", "genome").stdout == table_text
    assert run_rvsel("kinship", "--bfile", "genome", "--min-kinship", 0.177).stdout.count("\n") == 1 + 4 * FAMILY_COUNT
    assert "from --kinship" in run_scan("file", "genome", "--kinship", "pairs.kin0")
    assert read_relatedness("file")["digest"] == read_relatedness("default")["digest"]
    assert read_table_bytes("file") == read_table_bytes("default")
    for path in Path().glob("default.*"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"s37" not in content


def test_chunks_find_the_same_pairs_and_merge_refuses_other_pairs(run_scan, run_rvsel):
    run_scan("whole", "genome")
    for part in (1, 2):
        run_scan(f"part{part}", "genome", "--chunk", f"{part}/2")
    assert f"{PAIR_COUNT} pairs" in run_rvsel("merge", "part1", "part2", "--out", "merged").stderr
    assert read_table_bytes("merged") == read_table_bytes("whole")
    assert "--kinship none" in run_scan("part2", "genome", "--chunk", "2/2", "--kinship", "none")
    result = run_rvsel("merge", "part1", "part2")
    assert result.exit_status == 1
    assert "different pairs of relatives" in result.stderr
    assert "'rvsel kinship'" in result.stderr


def test_chromosomes_merge_only_with_the_same_pairs(run_scan, run_rvsel):
    assert "too little of the genome" in run_scan("first", "chr1")
    run_scan("second", "chr2", "--kinship", "none")
    assert run_rvsel("merge", "first", "second").exit_status == 0
    Path("a.kin0").write_text("ID1 ID2 Kinship\ns0 s1 0.25\ns4 s5 0.25\n")
    Path("b.seg").write_text("ID1 ID2 PropIBD\ns5 s4 0.5\ns0 s1 0.5\n")
    Path("c.kin0").write_text("ID1 ID2 Kinship\ns0 s1 0.25\ns4 s5 0.125\n")
    Path("removed.txt").write_text("s5\n")
    run_scan("first", "chr1", "--kinship", "a.kin0")
    for options, exit_status in (
        (("b.seg",), 0),
        (("c.kin0",), 1),
        (("a.kin0", "--remove", "removed.txt"), 0),
        (("c.kin0", "--remove", "removed.txt", "--kinship", "b.seg"), 1),
    ):
        run_scan("second", "chr2", "--kinship", *options)
        assert run_rvsel("merge", "first", "second").exit_status == exit_status


def test_the_pedigree_is_used_alone_or_with_the_search(run_scan):
    for fileset in ("chr1", "genome"):
        set_parents(fileset, {1: ("absent", "s0"), 100: ("s101", "0")})
    assert "2 pairs among 4 samples, from the pedigree, in a mixed model. The genotypes span" in run_scan("a", "chr1")
    assert f"{PAIR_COUNT + 1} pairs among 42 samples, from the pedigree and a search" in run_scan("b", "genome")
    assert "2 pairs among 4 samples" in run_scan("c", "genome", command="check")
    run_scan("d", "genome", "--kinship", "none")
    assert read_relatedness("d")["pairs"] == 0


def test_without_relatives_the_results_are_those_without_the_search(run_scan):
    Path("removed.txt").write_text("".join(f"s{i}\n" for i in range(FAMILY_SIZE * FAMILY_COUNT) if i % FAMILY_SIZE))
    assert "no pairs, from a search" in run_scan("default", "genome", "--remove", "removed.txt")
    run_scan("none", "genome", "--remove", "removed.txt", "--kinship", "none")
    assert read_table_bytes("default") == read_table_bytes("none")


def test_a_pipe_is_not_searched_and_imports_no_search(study):
    code = (
        "import sys; from rvsel.cli.main import run_cli; run_cli(sys.argv[1:]); "
        "print(*sorted(name for name in sys.modules if name.startswith('rvsel.kinship.')))"
    )
    text = format_vcf(Panel(np.eye(SAMPLE_COUNT, 5)))
    arguments = ("check", "--vcf", "-", "--pheno", study / "traits.tsv")
    output = run_python_process("-c", code, *arguments, input=text).stdout
    assert "A pipe cannot be searched for relatives. If there may be any, run 'rvsel kinship'" in output
    assert output.endswith("\nrvsel.kinship.coverage rvsel.kinship.load\n")


@pytest.mark.parametrize("kind", ["vcf", "vcf.gz", "bcf"])
@pytest.mark.parametrize(
    ("contigs", "expected"),
    [(range(1, 23), None), ([1], SearchStatus.TOO_SHORT), ([7], SearchStatus.TOO_SHORT)],
)
def test_coverage_follows_the_records_and_not_the_header(tmp_path, kind, contigs, expected):
    doses = np.random.default_rng(0).binomial(2, 0.3, (20, 30 * len(contigs)))
    text = format_vcf(Panel(doses, contig=np.repeat(contigs, 30).astype(str)))
    declarations = "".join(f"##contig=<ID={contig}>\n" for contig in range(1, 23) if contig not in contigs)
    path = write_vcf(kind, tmp_path / "panel", text.replace("#CHROM", declarations + "#CHROM"))
    with open_genotypes(rvsel.Genotypes(vcf=path)) as source:
        assert coverage.find_search_obstacle(source, Workers()) is expected


def test_a_large_file_without_an_index_is_not_searched(tmp_path, monkeypatch):
    monkeypatch.setattr(coverage, "_MAX_UNINDEXED_BYTES", 100)
    with open_genotypes(rvsel.Genotypes(**write_genotypes("vcf", tmp_path, make_genome_panel(np.eye(22))))) as source:
        assert coverage.find_search_obstacle(source, Workers()) is SearchStatus.NO_INDEX


def test_invalid_settings_are_usage_errors():
    with pytest.raises(rvsel.UsageError, match="cannot be combined"):
        rvsel.Model(kinship=["none", "pairs.kin0"])
    with pytest.raises(rvsel.UsageError, match="--min-kinship"):
        rvsel.Kinship(min_kinship=0)
    with pytest.raises(rvsel.UsageError, match="kinship needs"):
        rvsel.analyse_region(rvsel.Forward(), np.eye(50), np.arange(50), rvsel.Model(kinship="pairs.kin0"))
