"""The labels of the pairs of a site and a region, with and without masks."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.variants import Sites
from rvsel.regions.load import load_regions
from rvsel.settings.regions import Regions
from tests.support.stream_runner import write_file

CSQ = {"CSQ": "Format: Allele|Consequence|SYMBOL"}
ANNOTATIONS = [
    "G|splice_region_variant&missense_variant|A,G|missense_variant|A,G|intron_variant|B,G|upstream_gene_variant|C",
    "G|synonymous_variant|A",
    "G|upstream_gene_variant|A",
    None,
]
SITES = Sites(
    contig="1",
    position=np.arange(1, 5),
    id=pa.array(["v1", "v2", "v3", "v4"]),
    ref=pa.array(["A"] * 4),
    alt=pa.array(["G"] * 4),
    annotation=pa.array(ANNOTATIONS),
    alt_count=np.ones(4, np.int64),
)
BED = "1\t0\t9\tA\n"
LABELS = "v1 A splice_region\nv1 A missense\nv1 B intron\nv2 A synonymous\0\nv3 A NULL\n"


@pytest.fixture
def load_definitions(tmp_path):
    """A function that takes the content of `regions` and `anno`, and other settings."""

    def load_resolved(field_descriptions, **settings):
        for option in {"regions", "anno"} & set(settings):
            name = "genes.bed" if settings[option] == BED else f"{option}.txt"
            settings[option] = write_file(tmp_path, name, settings[option])
        return load_regions(Regions(**settings), (0.01,), field_descriptions).definitions.resolve_variant_ids([SITES])

    return load_resolved


def get_pairs(definitions, region="A"):
    """Return the label and the mask bits of each member of `region`."""
    pairs = definitions.build_index("1").match_sites(SITES)
    columns = (pairs.region_names.take(pairs.region).to_pylist(), pairs.label.to_pylist(), pairs.mask_bits & 1)
    return [(label, bits) for name, label, bits in zip(*columns, strict=True) if name == region]


@pytest.mark.parametrize("mask", ["all", "missense"])
@pytest.mark.parametrize(
    "files",
    [
        {"anno": LABELS + "v4 A NULL\n"},
        {"regions": BED, "anno": LABELS},
        {"regions": "A 1 1 v1,v2,v3,v4\n", "anno": LABELS},
        {"regions": "A var v1 v1 v2 v3 v4\nA anno splice_region missense synonymous NULL NULL\n"},
    ],
    ids=["anno", "bed", "set list", "saige"],
)
def test_files_label_the_pairs_inside_and_outside_the_masks(load_definitions, files, mask):
    other_bits = int(mask == "all")
    expected = [("missense,splice_region", 1), ("synonymous", other_bits), (None, other_bits), (None, other_bits)]
    assert get_pairs(load_definitions(CSQ, mask=(mask,), **files)) == expected


@pytest.mark.parametrize("regions", [BED, "A 1 1 v1,v2,v3,v4\n"])
@pytest.mark.parametrize(("mask", "bits"), [("all", [1, 1, 1, 1]), ("missense", [1, 0, 0, 0])])
def test_consequences_label_the_regions_of_a_file(load_definitions, regions, mask, bits):
    labels = ["missense,splice_region", "synonymous", "upstream_gene", None]
    assert get_pairs(load_definitions(CSQ, regions=regions, mask=(mask,))) == list(zip(labels, bits, strict=True))


def test_a_gene_of_the_vcf_has_its_own_terms(load_definitions):
    definitions = load_definitions(CSQ, consequences="CSQ")
    assert get_pairs(definitions) == [("missense,splice_region", 0), ("synonymous", 0)]
    assert get_pairs(definitions, "B") == [("intron", 0)]


def test_windows_have_the_terms_of_all_genes_from_the_first_usable_field(load_definitions):
    definitions = load_definitions({"BCSQ": "Format: Consequence|gene", **CSQ, "ANN": "unknown"})
    labels = [label for label, _ in get_pairs(definitions, "1")]
    assert labels == ["intron,missense,splice_region", "synonymous", "upstream_gene", None]


@pytest.mark.parametrize("settings", [{}, {"regions": BED}, {"regions": "A 1 1 v1\n"}])
def test_without_a_usable_field_nothing_is_read_or_labelled(load_definitions, settings):
    definitions = load_definitions({"ANN": "unknown"}, **settings)
    assert definitions.annotation_field is None
    assert definitions.build_index("1").match_sites(SITES).label is None


def test_sites_without_their_annotation_match_the_same_regions(load_definitions):
    index = load_definitions(CSQ, regions=BED).build_index("1")
    assert index.match_sites(replace(SITES, annotation=None)).row.tolist() == [0, 1, 2, 3]
