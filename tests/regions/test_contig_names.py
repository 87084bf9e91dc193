"""Every input names the genotypes' contigs by the same rule."""

import numpy as np
import pytest

from rvsel.core.parallel import Workers
from rvsel.errors import DataError
from rvsel.genotypes.lookup import fetch_doses
from rvsel.genotypes.source import ReadRequest, open_genotypes
from rvsel.genotypes.variant_list import VariantList
from rvsel.settings.genotypes import Genotypes
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import SAMPLE_COUNT, make_singleton_panel, run_stream, write_file

PAR_POSITION = 300_000
X_POSITION = 5_000_000


def list_region_variants(genotypes, **settings):
    """Return the variants of all regions, and assert that no listed variant is reported as absent."""
    output = run_stream(genotypes, **settings)
    assert output.excluded == []
    return [name for row in output.rows for name in row.variants]


def find_variants_by_every_input(directory, genotypes, contig, position, variant_id, alleles="A:G"):
    """Return, for each input that can name a variant, the variants that it selects."""
    name = f"{contig}:{position}:{alleles}"
    region_files = {
        "a.bed": f"{contig} {position - 1} {position} G\n",
        "ids.txt": f"G {contig} {position} {variant_id}\n",
        "coordinates.txt": f"G {contig} {position} {name}\n",
        "saige.txt": f"G var {name}\n",
    }
    variants_by_input = {
        file_name: list_region_variants(genotypes, regions=write_file(directory, file_name, content))
        for file_name, content in region_files.items()
    }
    variants_by_input["range"] = list_region_variants(genotypes, range=f"{contig}:{position}")
    with open_genotypes(Genotypes(**genotypes)) as source:
        variant_list = VariantList(write_file(directory, "list.txt", name), source.contig_naming)
        variants_by_input["list"] = [
            listed_name
            for sites in source.read_sites(Workers())
            for listed_name in sites.format_names().filter(variant_list.match_sites(sites)).to_pylist()
        ]
        conditioned_names, _ = fetch_doses(source, ReadRequest(np.arange(SAMPLE_COUNT)), [name], Workers())
        variants_by_input["condition"] = conditioned_names.to_pylist()
    return variants_by_input


def assert_every_input_selects(variants_by_input, expected_name):
    assert variants_by_input == {key: [expected_name] for key in variants_by_input}


@pytest.mark.parametrize("listed_contig", ["chrX", "23", "xy", "25", "par1"])
@pytest.mark.parametrize(
    ("file_format", "par_contig", "expected_contig"),
    [("bed", "PAR1", "X"), ("bed", "25", "25"), ("vcf", "XY", "XY"), ("vcf.gz", "PAR1", "PAR1")],
)
def test_a_pseudoautosomal_variant_has_every_name_of_x(
    tmp_path, file_format, par_contig, expected_contig, listed_contig
):
    if par_contig == "PAR1":
        panel = make_singleton_panel([PAR_POSITION, X_POSITION], contig=[par_contig, "X"], id=["par", "x"])
    else:
        panel = make_singleton_panel([X_POSITION, PAR_POSITION], contig=["X", par_contig], id=["x", "par"])
    genotypes = write_genotypes(file_format, tmp_path, panel)
    variants_by_input = find_variants_by_every_input(tmp_path, genotypes, listed_contig, PAR_POSITION, "par")
    assert_every_input_selects(variants_by_input, f"{expected_contig}:{PAR_POSITION}:A:G")


@pytest.mark.parametrize(
    ("contig", "expected"),
    [("PAR1", [PAR_POSITION]), ("PAR2", [155_800_000]), ("XY", [PAR_POSITION, 155_800_000])],
)
def test_a_pseudoautosomal_range_is_that_part_of_x(tmp_path, contig, expected):
    panel = make_singleton_panel([PAR_POSITION, X_POSITION, 155_800_000], contig="X")
    variants = list_region_variants(write_genotypes("bed", tmp_path, panel), range=contig)
    assert set(variants) == {f"X:{position}:A:G" for position in expected}


@pytest.mark.parametrize("file_format", ["bed", "vcf.gz"])
@pytest.mark.parametrize(("contigs", "build"), [(["23", "24", "X", "Y"], "none"), (["23", "26", "29", "X"], None)])
def test_autosomes_above_22_are_not_sex_chromosomes(tmp_path, file_format, contigs, build):
    panel = make_singleton_panel([X_POSITION] * len(contigs), contig=contigs)
    genotypes = write_genotypes(file_format, tmp_path, panel) | {"build": build}
    for contig, variant_id in zip(contigs, panel.id, strict=True):
        variants_by_input = find_variants_by_every_input(tmp_path, genotypes, contig, X_POSITION, variant_id)
        assert_every_input_selects(variants_by_input, f"{contig}:{X_POSITION}:A:G")


def test_autosomes_above_22_are_diploid_in_both_sexes(tmp_path):
    panel = make_singleton_panel([X_POSITION] * 3, contig=["23", "24", "29"], sex=[1, 2] * (SAMPLE_COUNT // 2))
    with open_genotypes(Genotypes(**write_genotypes("bed", tmp_path, panel))) as source:
        request = ReadRequest(np.arange(SAMPLE_COUNT), sex=np.array(panel.sex, np.uint8))
        doses = [calls.expand_alt_doses(0) for calls in source.read(request, Workers())]
    np.testing.assert_array_equal(np.column_stack(doses), panel.doses)


def test_both_23_and_x_without_a_build_are_rejected(tmp_path):
    with pytest.raises(DataError, match=r"23 and X are one chromosome in humans.*--build none"):
        run_stream(write_genotypes("bed", tmp_path, make_singleton_panel([5, 5], contig=["23", "X"])))


@pytest.mark.parametrize(("ref", "alt", "alleles"), [("a", "g", "A:G"), ("A", "G", "a:g"), ("at", "a", "AT:A")])
def test_coordinates_match_in_any_letter_case(tmp_path, ref, alt, alleles):
    genotypes = write_genotypes("vcf", tmp_path, make_singleton_panel([5, 9], contig="chr2L", ref=ref, alt=alt))
    variants_by_input = find_variants_by_every_input(tmp_path, genotypes, "CHR2l", 5, "v0", alleles)
    assert_every_input_selects(variants_by_input, f"chr2L:5:{ref}:{alt}")


@pytest.mark.parametrize("file_format", ["bed", "vcf.gz"])
@pytest.mark.parametrize("members", ["v0,v1,v2", "1:5:A:G,2:5:A:G,Scaffold_3:5:A:G"])
def test_a_set_has_members_beyond_its_declared_contig(tmp_path, file_format, members):
    genotypes = write_genotypes(file_format, tmp_path, make_singleton_panel([5] * 3, contig=["1", "2", "Scaffold_3"]))
    output = run_stream(genotypes, regions=write_file(tmp_path, "sets", f"PATHWAY 2 5 {members}\n"))
    assert output.get_positions() == {"PATHWAY@1": [5], "PATHWAY": [5], "PATHWAY@Scaffold_3": [5]}
    assert output.excluded == []


def test_a_member_on_a_contig_that_is_not_read_is_not_absent(tmp_path):
    genotypes = write_genotypes("bed", tmp_path, make_singleton_panel([5], contig="2"))
    output = run_stream(genotypes, regions=write_file(tmp_path, "sets", "P 1 5 1:5:A:G,2:5:A:G\nQ 2 5 v0,3:5:A:G\n"))
    assert output.get_positions() == {"P@2": [5], "Q": [5]}
    assert output.excluded == []
