"""A merged run counts the absent variants and the contigs that a whole run counts."""

import pytest

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes


def run_scan(study, prefix, genotypes, regions, **run_options):
    return rvsel.scan(
        rvsel.RegionTests(),
        rvsel.Genotypes(**genotypes),
        rvsel.Traits(pheno=study.pheno, trait="y", allow_unmatched=True),
        regions,
        rvsel.Filters(max_maf=0.05),
        rvsel.Model(),
        rvsel.Run(threads=1, out=prefix, **run_options),
    )


@pytest.mark.parametrize(
    "text",
    ["S v0\nS v1\nS v2\nS absent\n", "S\t1\t100\tv0,v1,v2,absent\n", "S\t1\t100\tv2,v3\nT\t1\t100\tv0,absent\n"],
    ids=["setid", "regenie", "declared_on_another_contig"],
)
def test_a_variant_that_another_part_has_is_not_absent(study, tmp_path, text):
    sets = tmp_path / "sets.txt"
    sets.write_text(text)
    prefixes = []
    for contig, columns in (("1", [0, 1]), ("2", [2, 3])):
        directory = tmp_path / contig
        directory.mkdir()
        panel = Panel(study.panel.doses[:, columns], contig, id=[f"v{j}" for j in columns], samples=study.panel.samples)
        prefixes.append(directory / "run")
        run_scan(study, prefixes[-1], write_genotypes("bed", directory, panel), rvsel.Regions(regions=sets))
    results = rvsel.merge(prefixes, out=tmp_path / "merged")
    assert results.statistics.counts.absent_variants == 1
    assert [row["variant"] for row in results.excluded.to_pylist() if row["reason"] == "not_in_genotypes"] == ["absent"]


def test_a_contig_without_a_variant_in_range_is_not_counted(study, tmp_path):
    regions = rvsel.Regions(window=12, step=6, range=("1:1-20000", "2:100000-200000"))
    whole = run_scan(study, tmp_path / "whole", study.genotypes, regions)
    for part in (1, 2):
        run_scan(study, tmp_path / f"chunk{part}", study.genotypes, regions, chunk=f"{part}/2")
    merged = rvsel.merge([tmp_path / "chunk1", tmp_path / "chunk2"], out=tmp_path / "merged")
    assert merged.run["counts"] == whole.run["counts"]
    assert merged.run["counts"]["contigs"] == 1
