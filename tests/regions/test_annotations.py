"""Labels, domains and weights from regenie's, SAIGE's and SKAT's files."""

import pytest

from rvsel.errors import DataError, UsageError
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import make_singleton_panel, run_stream, write_file

SETS = "S1 1 1 v0,v1,v2,v3\nS2 1 3 v2,v4\n"
ANNOTATIONS = "v0 S1 LoF\nv1 S1 missense(5/5)\nv2 S1 synonymous\nv2 S2 LoF\nv4 S2 synonymous\n"
MASKS = "M1 LoF\nM2 LoF,missense(5/5)\nM3 NULL\n"


@pytest.fixture
def write_files(tmp_path):
    """A function that takes the content of each file option, and returns the paths by option."""

    def write_contents(**contents):
        return {option: write_file(tmp_path, f"{option}.txt", content) for option, content in contents.items()}

    return write_contents


def get_weights(output):
    return [row.weights for row in output.rows]


def test_regenie_masks_select_variants_by_label(per_base_genotypes, write_files):
    output = run_stream(per_base_genotypes, **write_files(regions=SETS, anno=ANNOTATIONS, masks=MASKS))
    assert [row.mask for row in output.rows] == ["M1", "M2", "M3"] * 2
    assert output.get_positions("M1") == {"S1": [1], "S2": [3]}
    assert output.get_positions("M2") == {"S1": [1, 2], "S2": [3]}
    assert output.get_positions("M3") == {"S1": [4], "S2": []}
    assert output.get_exclusion_reasons() == {"1:5:A:G": "in_no_mask"}


def test_annotations_alone_define_the_sets(per_base_genotypes, write_files):
    assert run_stream(per_base_genotypes, **write_files(anno=ANNOTATIONS)).get_positions() == {
        "S1": [1, 2, 3],
        "S2": [3, 5],
    }


@pytest.mark.parametrize("input_kind", ["bed", "vcf.gz", "pipe"])
def test_annotations_label_the_variants_of_intervals(tmp_path, write_files, redirect_stdin, input_kind):
    panel = make_singleton_panel(range(1, 131))
    if input_kind == "pipe":
        genotypes = redirect_stdin(write_genotypes("vcf", tmp_path, panel)["vcf"])
    else:
        genotypes = write_genotypes(input_kind, tmp_path, panel)
    regions_path = write_file(tmp_path, "a.bed", "1 1 4 S1\n1 0 9 S2\n")
    output = run_stream(genotypes, regions=regions_path, **write_files(anno=ANNOTATIONS, masks=MASKS))
    assert output.get_positions("M2") == {"S1": [2], "S2": [3]}
    assert output.get_positions("M3")["S1"] == [4]


def test_each_mask_is_repeated_at_each_maf_limit(per_base_genotypes, write_files):
    masks = ("LoF", "LoF;synonymous")
    output = run_stream(per_base_genotypes, max_maf=(0.1, 0.001), mask=masks, **write_files(anno=ANNOTATIONS))
    assert [(row.mask, len(row.variants)) for row in output.rows[:4]] == [
        ("LoF_maf0.001", 0),
        ("LoF_maf0.1", 1),
        ("LoF;synonymous_maf0.001", 0),
        ("LoF;synonymous_maf0.1", 2),
    ]


def test_each_domain_is_an_additional_set(per_base_genotypes, write_files):
    annotations = "v0 S1 head LoF\nv1 S1 tail LoF\nv2 S1 tail other\n"
    output = run_stream(per_base_genotypes, mask="LoF", **write_files(regions=SETS, anno=annotations))
    assert output.get_positions("LoF") == {"S1": [1, 2], "S1.head": [1], "S1.tail": [2], "S2": []}


@pytest.mark.parametrize(
    ("contents", "settings"),
    [
        ({"anno": "v1 S LoF 9 0.5\nv0 S LoF 9 2\n"}, {"weights_col": 5}),
        ({"regions": "S var 1:2:A:G 1:1:A:G\nS anno a b\nS weight 0.5 2\n"}, {}),
        ({"regions": "S v1\nS v0\n", "weights_file": "SNP weight\nv0 2\nv1 5e-1\nv7 1\n"}, {}),
    ],
    ids=["regenie", "saige", "skat"],
)
def test_weights_are_read_from_each_source(per_base_genotypes, write_files, contents, settings):
    assert get_weights(run_stream(per_base_genotypes, **write_files(**contents), **settings)) == [(2.0, 0.5)]


def test_weight_columns_without_weights_col_give_a_warning(per_base_genotypes, write_files, caplog):
    assert get_weights(run_stream(per_base_genotypes, **write_files(anno="v1 S LoF 9 0.5\nv0 S LoF 9 2\n"))) == [None]
    assert "--weights-col" in caplog.text


def test_weights_stay_aligned_with_the_members_of_each_mask(per_base_genotypes, write_files):
    saige_groups = "S var 1:1:A:G 1:2:A:G 1:3:A:G\nS anno a b a\nS weight 1 2 3\n"
    output = run_stream(per_base_genotypes, mask=("b", "a+b"), **write_files(regions=saige_groups))
    assert get_weights(output) == [(2,), (1, 2, 3)]


def test_a_mask_label_that_no_variant_has_gives_a_warning(per_base_genotypes, write_files, caplog):
    run_stream(per_base_genotypes, mask="LoF+Missense", **write_files(anno=ANNOTATIONS))
    assert "mask label Missense. The known labels are: LoF, missense(5/5), synonymous." in caplog.text


@pytest.mark.parametrize(
    ("annotations", "masks"),
    [
        ("v0 S LoF\nv1 S mis_x\n", "M1 LoF\nM2 LoF,misx\n"),
        ("v0 S LoF\nv1 S missense\n", "M1 LoF\nM2 lof,missense\n"),
        ("v0 S LoF\nv1 S lof\n", "M1 LoF\n"),
    ],
)
def test_a_label_in_two_spellings_is_rejected(per_base_genotypes, write_files, annotations, masks):
    with pytest.raises(DataError, match=r"only in punctuation or letter case.*known labels are: LoF, "):
        run_stream(per_base_genotypes, **write_files(anno=annotations, masks=masks))


@pytest.mark.parametrize(
    ("annotations", "masks", "expected"),
    [
        ("v0 S LoF\nv1 S lof\n", "M LoF,lof\n", [1, 2]),
        ("v0 S CADD>20\nv1 S CADD<20\n", "M CADD>20\n", [1]),
        ("v0 S a\nv1 S b\nv2 S c\n", "M a b\n", [1, 2]),
        ("v0 S a\nv1 S b\nv2 S c\n", "M,a,b\n", [1, 2]),
        ("v0 S a\nv1 S,b\nv2,S c\n", "M\ta b\n", [1, 2]),
        ("v0\tS\ta b\nv1\tS\tb\n", "M\ta b\n", [1]),
        ("v0 S 1 2\nv1 S 2 1\n", "M 1\n", [2]),
        ("v0 S a 2\nv1 S b 1\n", "M a\n", [1]),
    ],
)
def test_labels_are_split_and_located_as_in_regenie(per_base_genotypes, write_files, annotations, masks, expected):
    assert (
        run_stream(per_base_genotypes, **write_files(anno=annotations, masks=masks)).get_positions("M")["S"] == expected
    )


@pytest.mark.parametrize(
    ("first_line", "expected"),
    [
        ("Mask definitions", ["M1"]),
        ("Burden masks of 2024", ["M1"]),
        ("name\tlabels", ["M1"]),
        ("M0 absent", ["M0", "M1"]),
        ("strict pLoF", ["strict", "M1"]),
    ],
)
def test_a_title_is_not_a_mask(per_base_genotypes, write_files, first_line, expected):
    output = run_stream(per_base_genotypes, **write_files(anno="v0 S a\n", masks=f"{first_line}\nM1 a\n"))
    assert [row.mask for row in output.rows] == expected


def test_an_unannotated_variant_is_in_every_domain(per_base_genotypes, write_files):
    files = write_files(regions=SETS, anno="v0 S1 head LoF\nv1 S1 tail LoF\nv2 S1 tail other\n")
    output = run_stream(per_base_genotypes, mask="LoF+NULL", **files)
    assert output.get_positions("LoF+NULL") == {"S1": [1, 2, 4], "S1.head": [1, 4], "S1.tail": [2, 4], "S2": [3, 5]}


def test_annotations_with_other_variant_ids_give_a_warning(per_base_genotypes, write_files, caplog):
    run_stream(per_base_genotypes, **write_files(regions=SETS, anno=ANNOTATIONS.replace("v2", "rs2")))
    assert "3 listed variants have no label" in caplog.text


@pytest.mark.parametrize(
    ("contents", "settings", "message"),
    [
        ({"anno": ANNOTATIONS}, {"mask": "lof"}, "Every mask is empty.*LoF"),
        ({"regions": SETS, "anno": "v0 OTHER LoF\n"}, {}, r"No set of .*\(OTHER\)"),
        ({"regions": SETS, "anno": "rs0 S1 LoF\n"}, {}, "rs0 in S1; the sets have v0 in S1"),
        ({"anno": ANNOTATIONS + "v5 S2 a b\n"}, {}, "line 6: .* 3 columns"),
        ({"anno": ANNOTATIONS, "masks": "M LoF\nM other\n"}, {}, "line 2: a second mask"),
        ({"anno": ANNOTATIONS}, {"weights_col": 4}, "Check --weights-col"),
        ({"anno": "v0 S a 1\nv1 S a NA\n"}, {"weights_col": 4}, "line 2: the weight is 'NA'"),
        ({"anno": "v0 S a 1\nv0 S b 2\n"}, {"weights_col": 4}, "v0 two different weights"),
        ({"regions": SETS, "weights_file": "v0 1\n"}, {}, "no weight for 5 listed variants: v1"),
        ({"regions": SETS}, {"mask": "lof"}, "no INFO field CSQ, ANN or BCSQ"),
    ],
)
def test_inconsistent_labels_and_weights_are_rejected(per_base_genotypes, write_files, contents, settings, message):
    with pytest.raises(DataError, match=message):
        run_stream(per_base_genotypes, **write_files(**contents), **settings)


def test_more_than_63_masks_are_rejected(per_base_genotypes):
    with pytest.raises(UsageError, match="at most 63 masks"):
        run_stream(per_base_genotypes, mask=tuple(map(str, range(64))))
