"""A contig that is named by its RefSeq accession behaves like the chromosome, through the public API."""

import numpy as np
import pytest

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes

SAMPLE_COUNT = 200
MALE_COUNT = 100  # the first samples
VARIANT_COUNT = 6


@pytest.fixture
def traits(tmp_path):
    values = np.random.default_rng(0).normal(size=SAMPLE_COUNT)
    values[0] = 8  # so that the variants of sample 0 appear in the table of variants
    (tmp_path / "traits.tsv").write_text("IID\ty\n" + "".join(f"s{i}\t{value}\n" for i, value in enumerate(values)))
    sex_lines = [f"s{i}\t{'M' if i < MALE_COUNT else 'F'}\n" for i in range(SAMPLE_COUNT)]
    (tmp_path / "sex.tsv").write_text("IID\tSEX\n" + "".join(sex_lines))
    return rvsel.Traits(pheno=tmp_path / "traits.tsv", trait="y", sex=tmp_path / "sex.tsv")


def scan_windows(settings, traits, **region_settings):
    genotypes = rvsel.Genotypes(**settings, build="GRCh38")
    return rvsel.scan(rvsel.Forward(), genotypes, traits, rvsel.Regions(**region_settings), rvsel.Run(threads=1))


@pytest.mark.parametrize("contig", ["X", "NC_000023.11"])
def test_a_homozygous_male_has_one_copy_of_x(tmp_path, traits, contig):
    doses = np.eye(SAMPLE_COUNT)[:, -VARIANT_COUNT:]  # heterozygous females
    doses[:, 0] = 0
    doses[0, 0] = 2
    panel = Panel(doses, contig=contig, position=5_000_000 + np.arange(VARIANT_COUNT))
    variants = scan_windows(write_genotypes("vcf", tmp_path, panel), traits).variants.to_pylist()
    (variant,) = (row for row in variants if row["variant"] == panel.format_names()[0])
    assert variant["mac"] == 1
    assert variant["maf"] == pytest.approx(1 / (2 * SAMPLE_COUNT - MALE_COUNT))


@pytest.mark.parametrize("kind", ["vcf.gz", "vcf", "bed"], ids=["indexed VCF", "unindexed VCF", "bed"])
def test_a_range_selects_the_windows_of_an_accession(tmp_path, traits, kind):
    contigs = np.repeat(["NC_000001.11", "NC_000002.12"], VARIANT_COUNT)
    panel = Panel(np.eye(SAMPLE_COUNT)[:, : 2 * VARIANT_COUNT], contig=contigs)
    regions = scan_windows(write_genotypes(kind, tmp_path, panel), traits, range="1").regions
    assert regions["chrom"].to_pylist() == ["NC_000001.11"]
    assert regions["n_variants"].to_pylist() == [VARIANT_COUNT]
