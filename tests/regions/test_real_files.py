"""Each public region file, against a naive parser or the output of the tool that it comes from."""

import gzip
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import make_singleton_panel, parse_position, run_stream

pytestmark = pytest.mark.shared


@pytest.fixture
def region_directory(shared):
    return shared / "real" / "region-files"


def run_bcftools(*arguments, stdin=None):
    return subprocess.run(["bcftools", *arguments], input=stdin, check=True, capture_output=True).stdout


def list_rare_variants(vcf_path):
    """Return the names of the polymorphic variants with a MAF of at most 0.01, according to bcftools."""
    biallelic_records = run_bcftools("norm", "-m-", "-Ou", vcf_path)
    counted_records = run_bcftools("+fill-tags", "-Ou", "--", "-t", "AC,AN", stdin=biallelic_records)
    names = run_bcftools("query", "-i", "MAF<=0.01 && MAC>0", "-f", "%CHROM:%POS:%REF:%ALT\n", stdin=counted_records)
    return names.decode().split()


def split_lines(text):
    return [line.split() for line in text.splitlines()]


def read_bim_ids(prefix):
    """Return the ID of each variant, by contig:pos:ref:alt."""
    rows = split_lines(Path(f"{prefix}.bim").read_text())
    return {f"{contig}:{position}:{ref}:{alt}": variant_id for contig, variant_id, _, position, alt, ref in rows}


@pytest.mark.parametrize("contig", ["1", "22"])
@pytest.mark.parametrize(("file_name", "gene_column"), [("genes.refFlat.txt", 0), ("genes.genePred.txt", 12)])
def test_gene_models_match_a_naive_parser(shared, region_directory, contig, file_name, gene_column):
    vcf_path = shared / "real" / f"chr{contig}.vcf.gz"
    positions_by_gene = defaultdict(set)
    for fields in split_lines((region_directory / file_name).read_text()):
        if fields[2] == f"chr{contig}":
            exon_starts = fields[9].split(",")[:-1]
            exon_ends = fields[10].split(",")[:-1]
            for start, end in zip(exon_starts, exon_ends, strict=True):
                positions_by_gene[fields[gene_column]].update(range(int(start) - 1, int(end) + 3))
    rare_variants = [(name, parse_position(name)) for name in list_rare_variants(vcf_path)]
    expected = {
        gene: [name for name, position in rare_variants if position in positions]
        for gene, positions in positions_by_gene.items()
    }

    actual = defaultdict(list)
    for row in run_stream({"vcf": vcf_path}, regions=region_directory / file_name, max_maf=0.01).check_counts().rows:
        actual[row.name.split("@")[0]] += row.variants
    assert actual == expected


def test_epacts_groups_match_a_naive_parser(shared, region_directory):
    vcf_path = shared / "real" / "chr22.vcf.gz"
    groups_path = region_directory / "chr22.groups.tab.gz"
    rare_variants = set(list_rare_variants(vcf_path))
    expected = {
        fields[0]: {name.replace("_", ":").replace("/", ":") for name in fields[4:]} & rare_variants
        for fields in split_lines(gzip.decompress(groups_path.read_bytes()).decode())
    }
    output = run_stream({"vcf": vcf_path}, regions=groups_path, max_maf=0.01).check_counts()
    assert len(output.rows) == 54
    assert {row.name: set(row.variants) for row in output.rows} == expected


def test_each_mask_has_the_variants_that_regenie_lists(region_directory):
    prefix = region_directory / "regenie" / "example_3chr"
    paths = {"regions": f"{prefix}.setlist", "anno": f"{prefix}.annotations", "masks": f"{prefix}.masks"}
    output = run_stream({"bfile": prefix}, max_maf=(0.1, 0.2), **paths).check_counts()
    id_by_name = read_bim_ids(prefix)
    actual = {
        f"{row.name}.{row.mask.replace('_maf', '.')}": [id_by_name[name] for name in row.variants]
        for row in output.rows
        if row.variants
    }
    regenie_rows = split_lines(Path(__file__).with_name("regenie_masks.tsv").read_text())[2:]
    assert actual == {fields[0]: fields[3].split(",") for fields in regenie_rows}


def test_skat_sets_match_a_naive_parser(region_directory):
    prefix = region_directory / "SKAT" / "Example1"
    listed_ids_by_set = defaultdict(set)
    for set_name, variant_id in split_lines(Path(f"{prefix}.SetID").read_text()):
        listed_ids_by_set[set_name].add(variant_id)
    output = run_stream({"bfile": prefix}, regions=f"{prefix}.SetID", max_maf=0.5).check_counts()
    id_by_name = read_bim_ids(prefix)
    excluded_ids = {row["id"] for row in output.excluded}
    assert len(excluded_ids) < 0.5 * len(id_by_name)
    actual = {row.name: {id_by_name[name] for name in row.variants} for row in output.rows}
    assert actual == {set_name: listed_ids - excluded_ids for set_name, listed_ids in listed_ids_by_set.items()}


@pytest.mark.parametrize("suffix", ["", "_withWeights", "_withchr"])
def test_saige_groups_match_a_naive_parser(tmp_path, region_directory, suffix):
    path = region_directory / "SAIGE" / f"group_new_chrposa1a2{suffix}.txt"
    values = {(fields[0], fields[1]): fields[2:] for fields in split_lines(path.read_text())}  # by set and line type
    genotypes = write_genotypes("vcf", tmp_path, make_singleton_panel(range(1, 201), alt="C"))
    rows = run_stream(genotypes, regions=path, mask=("lof", "lof;missense")).check_counts().rows
    assert {row.name for row in rows} == {set_name for set_name, _ in values}
    for row in rows:
        in_mask = [k for k, label in enumerate(values[row.name, "anno"]) if label in row.mask.split(";")]
        assert list(row.variants) == [values[row.name, "var"][k].removeprefix("chr") for k in in_mask]
        if suffix == "_withWeights":
            assert list(row.weights) == [float(values[row.name, "weight"][k]) for k in in_mask]
