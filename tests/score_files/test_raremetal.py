"""The conversion of RAREMETALWORKER's and rvtests' files, against the dense matrices from which they were written."""

import gzip
import io
import itertools
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.trait_type import TraitType
from rvsel.errors import DataError
from rvsel.io import delimited
from rvsel.score_files import raremetal_covariances
from rvsel.score_files.archive import ArchiveReader
from rvsel.score_files.manifest import BlockKind
from rvsel.score_files.raremetal import convert_study, find_study_files
from rvsel.score_files.tables import PAIRS_TABLE, ROWS_TABLE, VARIANT_FIELDS, VARIANTS_TABLE, name_trait_table
from tests.support.raremetal_writers import FILE_SUFFIXES, DenseStudy, write_study

SAMPLE_COUNT = 400
WINDOW = 1000
DIALECTS = list(FILE_SUFFIXES)
MONOMORPHIC_SITES = (3, 11)
DUPLICATE_SITES = (5, 9, 14)


def make_study(is_binary=False):
    """Sites 10 to 13 share a position. The ALT allele of sites 7 and 14 is the major one."""
    generator = np.random.default_rng(1)
    positions = [100 * (j + 1) for j in range(30)]
    positions[10:14] = [1100] * 4
    alleles = ["G"] * 30
    alleles[10:14] = ["T", "AT", "C", "G"]
    sites = [("1", position, "A", alt) for position, alt in zip(positions, alleles, strict=True)]
    sites += [("2", 100 * j, "C", "T") for j in range(1, 7)]
    doses = generator.binomial(2, generator.uniform(0.01, 0.2, len(sites)), (SAMPLE_COUNT, len(sites))).astype(float)
    doses[:, MONOMORPHIC_SITES] = 0
    doses[:, 7] = 2 - doses[:, 7]
    doses[:, 9] = doses[:, 5]
    doses[:, 14] = 2 - doses[:, 5]
    doses[:, 20] = np.roll(doses[:, 19], 1)  # equal counts, in other samples
    doses[:12, 8] = np.nan
    covariate = generator.normal(size=SAMPLE_COUNT)
    trait = 10 + covariate + 3 * generator.normal(size=SAMPLE_COUNT)
    return DenseStudy(sites, doses, covariate, 1.0 + (trait > 13) if is_binary else trait)


def read_converted(prefix, sample_set=0):
    """Return the manifest, the variants with their trait's columns, and the dense matrix of the stored products."""
    file = io.BytesIO()
    convert_study(str(prefix), file)
    reader = ArchiveReader(file, "converted")
    blocks = [block for block in reader.manifest.blocks if block.sample_set == sample_set]
    rows = []
    for block in (block for block in blocks if block.kind == BlockKind.VARIANTS):
        variants = reader.read_table(block, VARIANTS_TABLE)
        assert all(variants[name].type == pa.from_numpy_dtype(VARIANT_FIELDS[name]) for name in VARIANT_FIELDS.names)
        trait_rows = reader.read_table(block, name_trait_table(0)).to_pylist()
        for row, trait_row in zip(variants.to_pylist(), trait_rows, strict=True):
            assert block.start <= row["position"] <= block.end
            rows.append({**row, "contig": block.contig, **{f"trait_{name}": trait_row[name] for name in trait_row}})
    indexes = {(row["contig"], row["key"]): index for index, row in enumerate(rows)}
    products = np.diag([row["variance"] for row in rows])
    for block in (block for block in blocks if block.kind == BlockKind.FLANKS):
        block_rows = reader.read_table(block, ROWS_TABLE)
        pairs = reader.read_table(block, PAIRS_TABLE)
        index = np.array([indexes[block.contig, key] for key in block_rows["key"].to_pylist()])
        first = np.repeat(index, block_rows["pair_count"])
        second = index[pairs["partner"].to_numpy()]
        assert (np.diff(first * len(rows) + second) > 0).all()
        assert all(block.tile_start <= rows[row]["position"] <= block.tile_end for row in first)
        assert all(rows[row]["position"] <= block.end for row in second)
        products[first, second] += pairs["value"].to_numpy()
        products[second, first] += pairs["value"].to_numpy()
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    sites = [(row["contig"], row["position"], row["ref"], row["alt"]) for row in rows]
    trait = reader.manifest.sample_sets[sample_set].traits[0]
    return SimpleNamespace(manifest=reader.manifest, trait=trait, sites=sites, products=products, **columns)


def compute_expected(study, dialect, sites):
    """Return the minor doses, and U, V and the residual variance of `compute_scores`, for `sites`."""
    study = study.take_sites([study.sites.index(site) for site in sites])
    doses = np.where(np.nanmean(study.alt_doses, axis=0) <= 1, study.alt_doses, 2 - study.alt_doses)
    scores, covariance, residual_variance = replace(study, alt_doses=doses).compute_scores(dialect)
    is_near = np.array([[a[0] == b[0] and abs(a[1] - b[1]) <= WINDOW for a in sites] for b in sites])
    return doses, scores, covariance * is_near, residual_variance


def edit_lines(path, edit):
    """Replace the file's list of lines by `edit(lines)`."""
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rt") as file:
        lines = file.read().splitlines()
    with open_file(path, "wt") as file:
        file.writelines(f"{line}\n" for line in edit(lines))


def replace_pattern(pattern, replacement):
    return lambda lines: [re.sub(pattern, replacement, line) for line in lines]


def remove_lines(pattern):
    return lambda lines: [line for line in lines if not re.match(pattern, line)]


def swap_lines(first, second):
    def apply_swap(lines):
        lines[first], lines[second] = lines[second], lines[first]
        return lines

    return apply_swap


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=3e-5, atol=1e-6)


@pytest.fixture(params=["one tile", "small tiles"])
def tiling(request, monkeypatch):
    if request.param == "small tiles":
        monkeypatch.setattr(raremetal_covariances, "MAX_TILE_ENTRIES", 25)
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 150)


@pytest.mark.usefixtures("tiling")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_quantitative_trait_is_coded_by_the_minor_allele_with_unit_variance(tmp_path, dialect):
    study = make_study()
    write_study(tmp_path / "a", study, dialect)
    actual = read_converted(tmp_path / "a")
    assert set(actual.sites) == {site for j, site in enumerate(study.sites) if j not in MONOMORPHIC_SITES}
    doses, scores, covariance, residual_variance = compute_expected(study, dialect, actual.sites)
    assert_close(actual.trait_score, scores / residual_variance**0.5)
    assert_close(actual.products, covariance)
    assert_close(actual.trait.get_fit(None).effect_scale, residual_variance**0.5)
    assert actual.trait.name == ("trait" if dialect == "rvtests" else "LDL")
    assert (actual.trait.type, actual.trait.transform) == (TraitType.QUANTITATIVE, "none")
    assert actual.manifest.sample_sets[0].covariates == ["age"]

    assert list(actual.position[~actual.alt_is_minor]) == [800, 1500]
    assert_close(actual.mac, np.nansum(doses, axis=0))
    assert_close(actual.squared_dose_sum, np.nansum(doses**2, axis=0))
    assert_close(actual.carrier_count, (doses > 0).sum(axis=0))
    assert_close(actual.missing_count, np.isnan(doses).sum(axis=0))
    assert_close(actual.allele_count, 2 * (~np.isnan(doses)).sum(axis=0))

    is_duplicate = np.array([study.sites.index(site) in DUPLICATE_SITES for site in actual.sites])
    assert len(set(actual.duplicate_key[is_duplicate])) == 1
    assert len(set(actual.duplicate_key)) == len(actual.sites) - len(DUPLICATE_SITES) + 1


@pytest.mark.parametrize("dialect", DIALECTS)
def test_binary_trait_has_scores_of_case_status(tmp_path, dialect):
    study = make_study(is_binary=True)
    write_study(tmp_path / "a", study, dialect)
    actual = read_converted(tmp_path / "a")
    doses, scores, covariance, residual_variance = compute_expected(study, dialect, actual.sites)
    covariance *= residual_variance or 1
    is_case = study.trait == 2
    assert (actual.trait.type, actual.trait.case_count) == (TraitType.BINARY, is_case.sum())
    assert_close(actual.trait.get_fit(None).mean_variance, is_case.var())
    assert_close(actual.trait_score, scores)
    assert_close(actual.trait_variance, np.diag(covariance))
    assert_close(actual.products, covariance / is_case.var())
    if dialect == "rvtests":
        assert_close(actual.trait_case_carrier_count, (doses[is_case] > 0).sum(axis=0))
        assert_close(actual.trait_expected_case_dose, np.nansum(doses[is_case], axis=0) - scores)


def test_trait_with_three_values_is_quantitative(tmp_path):
    study = make_study(is_binary=True)
    study.trait[0] = 1.5
    write_study(tmp_path / "a", study, "raremetalworker")
    assert read_converted(tmp_path / "a").trait.type == TraitType.QUANTITATIVE


@pytest.mark.parametrize("is_binary", [False, True])
def test_null_model_is_estimated_without_header_lines(tmp_path, is_binary):
    paths = write_study(tmp_path / "a", make_study(is_binary), "rvtests")
    expected = read_converted(tmp_path / "a")
    for path in paths:
        edit_lines(path, remove_lines("##"))
    actual = read_converted(tmp_path / "a")
    assert (actual.trait.name, actual.trait.case_count) == ("trait", expected.trait.case_count)
    np.testing.assert_allclose(actual.products, expected.products, rtol=0.01)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dosages_keep_their_allele_counts(tmp_path, dialect):
    study = make_study()
    study = replace(study, alt_doses=0.3 * study.alt_doses)
    write_study(tmp_path / "a", study, dialect)
    actual = read_converted(tmp_path / "a")
    doses, _, covariance, _ = compute_expected(study, dialect, actual.sites)
    assert_close(actual.mac, np.nansum(doses, axis=0))
    assert_close(actual.dose_sum, actual.mac)
    assert_close(actual.products, covariance)
    assert (actual.carrier_count >= actual.mac / 2).all()


def test_male_on_x_has_one_allele_and_a_dose_of_two(tmp_path):
    doses = np.zeros((SAMPLE_COUNT, 1))
    doses[0] = 2
    study = replace(make_study(), sites=[("X", 5_000_000, "A", "G")], alt_doses=doses)
    score_path, _ = write_study(tmp_path / "a", study, "raremetalworker")
    edit_lines(score_path, replace_pattern("\t0.0025\t0.0025\t2\t", f"\t{1 / 600:g}\t{1 / 600:g}\t1\t"))
    actual = read_converted(tmp_path / "a")
    assert (actual.mac, actual.allele_count, actual.carrier_count, actual.dose_sum) == (1, 600, 1, 2)


def test_blocks_are_limited_and_split_between_positions(tmp_path, monkeypatch):
    monkeypatch.setattr(raremetal_covariances, "MAX_BLOCK_VARIANTS", 5)
    write_study(tmp_path / "a", make_study(), "rvtests")
    blocks = read_converted(tmp_path / "a").manifest.blocks
    blocks = [block for block in blocks if block.kind == BlockKind.VARIANTS and block.contig == "1"]
    assert [block.row_count for block in blocks] == [5, 4, 5, 5, 5, 4]
    assert all(block.end < next_block.start for block, next_block in itertools.pairwise(blocks))


@pytest.mark.usefixtures("tiling")
@pytest.mark.parametrize("removed_pattern", [r"1\t(100|600|1100|3000)\t", r"1\t", r"2\t"])
def test_rows_removed_from_the_score_file_are_left_out(tmp_path, removed_pattern):
    study = make_study()
    score_path, _ = write_study(tmp_path / "a", study, "raremetalworker")
    all_sites = read_converted(tmp_path / "a").sites
    edit_lines(score_path, remove_lines(removed_pattern))
    actual = read_converted(tmp_path / "a")
    assert actual.sites == [site for site in all_sites if not re.match(removed_pattern, f"{site[0]}\t{site[1]}\t")]
    assert_close(actual.products, compute_expected(study, "raremetalworker", actual.sites)[2])


def test_irregular_columns_of_raremetalworker_are_read(tmp_path):
    """ALT is empty at a monomorphic site, and --calculateOR names a column that it does not write."""
    score_path, _ = write_study(tmp_path / "a", make_study(), "raremetalworker")
    expected = read_converted(tmp_path / "a")
    edit_lines(score_path, replace_pattern("^1\t400\tA\tG", "1\t400\tA\t"))
    edit_lines(score_path, replace_pattern("\tPVALUE$", "\tPVALUE\tOddsRatio"))
    assert read_converted(tmp_path / "a").trait == expected.trait


def test_two_files_may_spell_contigs_differently(tmp_path):
    _, covariance_path = write_study(tmp_path / "a", make_study(), "rvtests")
    expected = read_converted(tmp_path / "a")
    edit_lines(covariance_path, replace_pattern(r"^(\d)", r"chr\1"))
    assert read_converted(tmp_path / "a").trait == expected.trait


def test_prefix_stands_for_every_trait_and_contig(tmp_path):
    study = make_study()
    paths = write_study(tmp_path / "a.HDL", replace(study, trait=-study.trait), "raremetalworker", trait_name="HDL")
    for contig, indexes in (("chr1", range(30)), ("chr2", range(30, 36))):
        part = study.take_sites(list(indexes))
        paths += write_study(tmp_path / f"a.{contig}.LDL", part, "raremetalworker", inverse_normal="ON")
    write_study(tmp_path / "a.HDL.recessive", study, "raremetalworker", trait_name="HDL")
    write_study(tmp_path / "ab.LDL", study, "raremetalworker")

    assert find_study_files(str(tmp_path / "a")) == find_study_files(str(tmp_path / "a.")) == paths
    assert find_study_files(str(tmp_path / "a.HDL")) == find_study_files(str(paths[0])) == paths[:2]
    assert find_study_files(str(tmp_path / "b")) == find_study_files(str(tmp_path / "absent" / "a")) == []
    first = read_converted(tmp_path / "a", sample_set=0)
    second = read_converted(tmp_path / "a", sample_set=1)
    assert (first.trait.name, second.trait.name, second.trait.transform) == ("HDL", "LDL", "rank-normal")
    assert_close(first.trait_score, -second.trait_score)
    assert_close(first.products, second.products)


def test_two_analyses_with_one_trait_name_are_ambiguous(tmp_path):
    write_study(tmp_path / "a.first", make_study(), "rvtests")
    write_study(tmp_path / "a.second", make_study(is_binary=True), "rvtests")
    with pytest.raises(DataError, match=r"ambiguous: .*a\.first.*a\.second.*different analyses"):
        find_study_files(str(tmp_path / "a"))
    write_study(tmp_path / "a.second", make_study(), "rvtests")
    with pytest.raises(DataError, match=r"ambiguous: .*both have contig 1"):
        read_converted(tmp_path / "a")


def test_missing_covariance_file_and_recessive_model_are_refused(tmp_path):
    write_study(tmp_path / "a", make_study(), "rvtests")[1].unlink()
    with pytest.raises(DataError, match=r"a\.MetaCov\.assoc\.gz does not exist"):
        find_study_files(str(tmp_path / "a"))
    score_path, _ = write_study(tmp_path / "b.recessive", make_study(), "raremetalworker")
    with pytest.raises(DataError, match="not of the additive model"):
        find_study_files(str(score_path))


@pytest.mark.parametrize(
    ("dialect", "message"),
    [("raremetalworker", r"cov\.txt, line 3: .* contradicts SQRT_V_STAT in line 9"), ("rvtests", "different traits")],
)
def test_covariances_of_another_trait_are_refused(tmp_path, dialect, message):
    study = make_study()
    _, covariance_path = write_study(tmp_path / "a", study, dialect)
    _, other_path = write_study(tmp_path / "b", replace(study, trait=1.1 * study.trait), dialect)
    other_path.replace(covariance_path)
    with pytest.raises(DataError, match=message):
        read_converted(tmp_path / "a")


# Site j is at line j + 9 of the score file.
@pytest.mark.usefixtures("tiling")
@pytest.mark.parametrize(
    ("file_index", "edit", "message"),
    [
        (0, swap_lines(18, 20), "contradicts SQRT_V_STAT .* Do not reorder"),
        (0, remove_lines("1\t1100\tA\tC"), "line 19: 1:1100:A:T cannot be matched .* 2 scores, but 3 variants"),
        (0, replace_pattern("^1\t1100\tA\tC", "1\t1100\tA\tT"), "line 21: 1:1100:A:T occurs twice"),
        (0, swap_lines(8, 9), "line 10: POS is less"),
        (0, swap_lines(8, 43), "no row in|starts a second time"),
        (0, replace_pattern("^(1\t200\t.*)\t.*\t0\t1$", r"\1\t1,5\t0\t1"), "line 10: SQRT_V_STAT is '1,5'"),
        (0, replace_pattern("^(1\t200\tA\tG)\t.*", r"\1"), "line 10: it has the wrong number of columns"),
        (0, replace_pattern(r"^(1\t200(\t[^\t]*){9})\t\d+", r"\1\t900"), "line 10: the counts are impossible"),
        (0, replace_pattern("U_STAT", "U"), "has no column U_STAT"),
        (0, remove_lines("#CHROM"), "line 8: expected the column names"),
        (0, remove_lines(r"\d"), "has no data"),
        (0, remove_lines(""), "ends before its column names"),
        (1, remove_lines("2\t"), "line 39: 2:100:C:T has no row in .* truncated"),
        (1, remove_lines("2\t600"), "line 44: 2:600:C:T has no row"),
        (1, remove_lines("1\t300\t"), "line 11: 1:300:A:G has no row"),
        (1, remove_lines("1\t1100\t1100,1500"), "3 scores, but 2 variants"),
        (1, replace_pattern("^(1\t100\t.*),[^,]*,$", r"\1,"), "line 3: the numbers of positions and of covariances"),
        (1, replace_pattern("^(1\t100\t.*),[^,]*,$", r"\1,nan,"), "line 3: the covariance nan contradicts"),
        (1, replace_pattern("^(1\t100\t.*),[^,]*,$", r"\1,5,"), "line 3: the covariance 5 contradicts"),
        (1, replace_pattern("^1\t100\t100,200,300", "1\t100\t100,300,200"), "line 3: the listed positions must ascend"),
        (1, swap_lines(2, 3), "line 4: the position is less|has no row"),
        (1, replace_pattern("MARKERS_IN_WINDOW", "EXP"), "--newFormat"),
    ],
)
def test_damaged_file_is_refused_with_its_location(tmp_path, file_index, edit, message):
    paths = write_study(tmp_path / "a", make_study(), "raremetalworker")
    edit_lines(paths[file_index], edit)
    with pytest.raises(DataError, match=message) as error:
        read_converted(tmp_path / "a")
    assert str(paths[file_index]) in str(error.value)
