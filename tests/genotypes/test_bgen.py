from pathlib import Path

import numpy as np
import pytest
from bgen import BgenWriter
from numpy import nan

from rvsel.core.spans import Span
from rvsel.errors import DataError
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Genotypes
from tests.support.genotype_cases import make_random_panel
from tests.support.genotype_readers import assert_equal_genotypes, read_dense
from tests.support.genotype_writers import Panel, write_bgen, write_genotypes


def write_one_variant(directory, alleles, probabilities, has_sample_ids=True, **variant_options):
    """Write a BGEN with the samples a and b, and return the settings that read it."""
    path = directory / "in.bgen"
    probabilities = np.array(probabilities, float)
    with BgenWriter(path, len(probabilities), ["a", "b"] if has_sample_ids else None) as writer:
        writer.add_variant("v", "rs1", "01", 5, alleles, probabilities, bit_depth=16, **variant_options)
    return {"bgen": path, "bgen_ref": "first"}


@pytest.mark.parametrize("bit_depth", [1, 8, 10, 16, 32])
def test_hard_calls_are_integers_in_either_allele_order(tmp_path, bit_depth):
    panel = make_random_panel(0, 70, 30)
    path = write_bgen(tmp_path / "in.bgen", panel, bit_depth)
    for bgen_ref, expected in (("first", panel), ("last", panel.swap_alleles())):
        actual = read_dense({"bgen": path, "bgen_ref": bgen_ref})
        assert actual.names == expected.format_names()
        np.testing.assert_array_equal(actual.doses, expected.doses)


@pytest.mark.parametrize(
    ("alleles", "probabilities", "options", "expected_doses", "expected_ploidy"),
    [
        ("AG", [[0.2, 0.8, nan], [0, 0.5, 0.5]], {"ploidy": [1, 2]}, [[1.6, 1.5]], [1, 2]),
        ("AG", [[0.2, 0.8], [1, 0]], {"ploidy": 1}, [[1.6, 0]], [1, 1]),
        ("AG", [[0.2, 0.8, 0.9, 0.1], [1, 0, 1, 0]], {"phased": True}, [[0.9, 0]], [2, 2]),
        ("AG", [[0.2, 0.8, nan, nan], [0, 1, 1, 0]], {"phased": True, "ploidy": [1, 2]}, [[1.6, 1]], [1, 2]),
        ("AGT", [[0, 0, 0, 0, 0.6, 0.4], [0.5, 0, 0.5, 0, 0, 0]], {}, [[0.6, 1], [1.4, 0]], [2, 2]),
    ],
)
def test_haploid_phased_and_multiallelic_variants(
    tmp_path, alleles, probabilities, options, expected_doses, expected_ploidy
):
    actual = read_dense(write_one_variant(tmp_path, list(alleles), probabilities, **options), spans=(Span("1"),))
    assert actual.names == [f"01:5:A:{alt}" for alt in alleles[1:]]
    np.testing.assert_allclose(actual.doses.T, expected_doses, atol=1e-4)
    assert actual.ploidy[:, 0].tolist() == expected_ploidy


def test_ploidy_above_two_is_rejected(tmp_path):
    with pytest.raises(DataError, match="01:5 has a call with ploidy above 2"):
        read_dense(write_one_variant(tmp_path, ["A", "G"], [[1, 0, 0, 0]] * 2, ploidy=3))


def test_sample_ids_must_be_given_and_consistent(tmp_path):
    settings = write_one_variant(tmp_path, ["A", "G"], [[1, 0, 0]] * 2, has_sample_ids=False)
    with pytest.raises(DataError, match=r"no sample IDs.*--bgen-sample"):
        read_dense(settings)

    sample_path = tmp_path / "in.sample"
    settings["bgen_sample"] = sample_path
    sample_path.write_text("ID_1 ID_2 missing sex\n0 0 0 D\nf b 0 2\nf a 0 1\n")
    with open_genotypes(Genotypes(**settings)) as source:
        assert source.samples.iid.to_pylist() == ["b", "a"]
        assert source.samples.sex.tolist() == [2, 1]

    write_one_variant(tmp_path, ["A", "G"], [[1, 0, 0]] * 2)
    for text, message in (("ID\n0\nb\na\n", "another order"), ("ID\n0\na\n", "lists 1 samples"), ("a\nb\n", "types")):
        sample_path.write_text(text)
        with pytest.raises(DataError, match=message):
            read_dense(settings)


def test_the_index_is_optional_and_must_match(tmp_path):
    settings = write_genotypes("bgen", tmp_path, make_random_panel(0, 9, 20))
    expected = read_dense(settings)
    index_path = tmp_path / "panel.bgen.bgi"
    index_path.unlink()
    assert_equal_genotypes(read_dense(settings), expected)
    for other_panel in (Panel(np.eye(9)), make_random_panel(0, 9, 20, position=np.arange(20))):
        other_index_path = Path(write_bgen(tmp_path / "other.bgen", other_panel) + ".bgi")
        for data in (other_index_path.read_bytes(), b"not an index" * 20):
            index_path.write_bytes(data)
            with pytest.raises(DataError, match=r"index .* does not match"):
                read_dense(settings)


def test_truncation_at_any_byte_is_an_error(tmp_path):
    settings = write_genotypes("bgen", tmp_path, Panel(np.eye(3)))
    (tmp_path / "panel.bgen.bgi").unlink()
    path = tmp_path / "panel.bgen"
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(DataError, match=r"panel\.bgen"):
            read_dense(settings)


def test_the_id_is_the_rsid_or_else_the_variant_id_with_or_without_the_index(tmp_path):
    path = tmp_path / "in.bgen"
    with BgenWriter(path, 1, ["a"]) as writer:
        for position, (varid, rsid) in enumerate([("v1", "rs1"), ("v2", ""), ("v3", "."), ("", "")], 1):
            writer.add_variant(varid, rsid, "1", position, ["A", "G"], np.array([[0.0, 1, 0]]))
    settings = {"bgen": path, "bgen_ref": "first"}
    assert read_dense(settings).ids == ["rs1", "v2", "v3", "."]
    (tmp_path / "in.bgen.bgi").unlink()
    assert read_dense(settings).ids == ["rs1", "v2", "v3", "."]
