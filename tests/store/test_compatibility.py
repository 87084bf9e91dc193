"""Neither `--resume` nor `merge` joins results from different inputs."""

import os

import numpy as np
import pytest

import rvsel
from rvsel import DataError, Filters, Genotypes, Regions, RegionTests, Run, Traits
from tests.support.genotype_writers import Panel, format_vcf, write_genotypes
from tests.support.study import write_traits


@pytest.fixture
def make_pipe():
    """A function that returns the path of a pipe with some text. The path is always the same, as a shell's is."""
    descriptor = os.open(os.devnull, os.O_RDONLY)

    def fill_pipe(text):
        read_descriptor, write_descriptor = os.pipe()
        os.write(write_descriptor, text.encode())
        os.close(write_descriptor)
        os.dup2(read_descriptor, descriptor)
        os.close(read_descriptor)
        return f"/dev/fd/{descriptor}"

    yield fill_pipe
    os.close(descriptor)


@pytest.fixture
def scan_part(study, tmp_path):
    """A function that scans the study under a name, and returns the prefix. Keywords are fields of `Traits`."""

    def scan_study(name, *settings, chunk=None, **trait_options):
        traits = Traits(**({"pheno": study.pheno, "trait": "y", "covar_cols": "age"} | trait_options))
        run = Run(out=tmp_path / name, chunk=chunk, resume=True, threads=1)
        rvsel.scan(RegionTests(), Genotypes(**study.genotypes), traits, run, *settings)
        return tmp_path / name

    return scan_study


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def count_variants(prefix):
    return rvsel.open_results(prefix).run["counts"]["sample set 0: passed"]


def test_resume_restarts_with_piped_genotypes(tmp_path, make_pipe, caplog):
    rng = np.random.default_rng(0)
    panel = Panel(rng.binomial(2, 0.2, (50, 6)))
    traits = Traits(pheno=write_traits(tmp_path / "t.tsv", panel.samples, {"y": rng.normal(size=50)}))
    for variant_count in (6, 4):
        genotypes = Genotypes(vcf=make_pipe(format_vcf(Panel(panel.doses[:, :variant_count]))))
        rvsel.scan(RegionTests(), genotypes, traits, Filters(max_maf=0.5), Run(out=tmp_path / "run", resume=True))
        assert count_variants(tmp_path / "run") == variant_count
    assert "which cannot be compared" in caplog.text


def test_resume_restarts_with_a_piped_list(scan_part, make_pipe):
    for names in (["v3", "v8"], ["v3"]):
        prefix = scan_part("run", Filters(max_maf=0.05, extract=make_pipe("\n".join(names))))
        assert count_variants(prefix) == len(names)


def test_chunks_with_piped_lists_are_rejected(scan_part, make_pipe, caplog):
    parts = [scan_part(f"p{part}", Filters(exclude=make_pipe(f"v{part}\n")), chunk=f"{part}/2") for part in (1, 2)]
    assert "will refuse this chunk" in caplog.text
    with pytest.raises(DataError, match=r"p1\.store read its --exclude from a pipe"):
        rvsel.merge(parts)


def test_chunks_with_piped_traits_are_compared_by_their_values(study, scan_part, make_pipe):
    parts = [scan_part(f"p{part}", pheno=make_pipe(study.pheno.read_text()), chunk=f"{part}/2") for part in (1, 2)]
    assert rvsel.merge(parts).regions == rvsel.open_results(scan_part("whole")).regions


def test_change_in_the_middle_of_a_long_list_is_detected(scan_part, tmp_path):
    padding = [f"absent{index}" for index in range(10_000)]
    parts = []
    for part in (1, 2):
        path = write_lines(tmp_path / "list.txt", [*padding, f"v{part}", *padding])
        parts.append(scan_part(f"p{part}", Filters(exclude=path), chunk=f"{part}/2"))
    with pytest.raises(DataError, match="differ in the --exclude file"):
        rvsel.merge(parts)


@pytest.mark.parametrize("trait", ["y", "b"])
@pytest.mark.parametrize("omitted_count", [1, 8])
def test_values_are_compared_when_a_few_samples_differ(study, scan_part, tmp_path, trait, omitted_count):
    first = scan_part("first", Regions(range="1"), trait=trait)

    def merge_with(columns, **options):
        rows = range(399, omitted_count - 1, -1)
        pheno = write_traits(tmp_path / "t.tsv", study.panel.samples, study.traits | columns, rows)
        return rvsel.merge([first, scan_part("second", Regions(range="2"), pheno=pheno, trait=trait, **options)])

    assert set(merge_with({}).regions["chrom"].to_pylist()) == {"1", "2"}
    for column in (trait, "age"):
        values = study.traits[column].copy()
        values[100:110] = 1 - values[100:110]
        with pytest.raises(DataError, match=f"values or covariates of '{trait}'"):
            merge_with({column: values})
    with pytest.raises(DataError, match="covar"):
        merge_with({}, covar_cols=())


def test_same_tables_merge_unless_most_samples_differ(study, scan_part, tmp_path):
    def scan_without(contig, samples):
        return scan_part(contig, Regions(range=contig), remove=write_lines(tmp_path / f"{contig}.txt", samples))

    samples = study.panel.samples
    merged = rvsel.merge([scan_without("1", samples[:20]), scan_without("2", samples[20:40])])
    assert set(merged.regions["chrom"].to_pylist()) == {"1", "2"}
    with pytest.raises(DataError, match="the samples of 'y', of which they share about"):
        rvsel.merge([scan_without("1", samples[:200]), scan_without("2", samples[200:])])


def test_masks_are_compared_by_their_labels(study, scan_part, tmp_path):
    labels = ("LoF", "missense", "other")
    annotations = [f"v{j} G{contig} {labels[j % 3]}" for j, contig in enumerate(study.panel.contig)]
    anno = write_lines(tmp_path / "anno.txt", annotations)

    def scan_masks(contig, line):
        return scan_part(contig, Regions(anno=anno, masks=write_lines(tmp_path / "masks.txt", [line]), range=contig))

    first = scan_masks("1", "M1 LoF,missense")
    assert rvsel.merge([first, scan_masks("2", "M1\tmissense,LoF")]).regions["region"].to_pylist() == ["G1", "G2"]
    with pytest.raises(DataError, match="differ in the labels of the masks"):
        rvsel.merge([first, scan_masks("2", "M1 LoF")])


@pytest.mark.parametrize("definition", ["intervals", "sets", "unlocated sets"])
def test_merged_run_counts_only_the_regions_that_no_part_analysed(study, tmp_path, definition):
    panel = study.panel
    regions = Regions(regions=study.genes)
    if definition != "intervals":
        sets = [(f"S{j}", panel.contig[j], f"v{j},v{j + 1}") for j in range(0, 144, 12)]
        lines = [f"{name} {contig} 1 {ids}" for name, contig, ids in sets]
        format_name = "regenie"
        if definition == "unlocated sets":
            lines = [f"{name} {variant_id}" for name, _, ids in sets for variant_id in ids.split(",")]
            format_name = "setid"
        regions = Regions(regions=write_lines(tmp_path / "sets.txt", lines), regions_format=format_name)
    for index, contig in enumerate("123"):
        columns = slice(48 * index, 48 * (index + 1))
        part = Panel(panel.doses[:, columns], contig, panel.position[columns], panel.id[columns], samples=panel.samples)
        genotypes = write_genotypes("bed", tmp_path, part, name=f"panel{contig}")
        study.run_scan(RegionTests(), genotypes=genotypes, regions=regions, out=tmp_path / contig)

    def count_omitted(*names, out=None):
        counts = rvsel.merge([tmp_path / name for name in names], out).run["counts"]
        return counts.get("regions on contigs without genotypes", 0) + counts.get(
            "sets with no variant in the genotypes", 0
        )

    regions_per_contig = 5 if definition == "intervals" else 4
    assert count_omitted("1") == 2 * regions_per_contig
    assert count_omitted("1", "3", out=tmp_path / "two") == regions_per_contig
    assert count_omitted("1", "2", "3") == count_omitted("two", "2") == 0
