import gzip
import os

import numpy as np
import pytest

from rvsel.errors import DataError
from tests.traits.cohorts import IDS, VALUES, format_table, get_single_trait, load_test_cohort, make_samples

FIDS = [f"f{index}" for index in range(12)]


def format_loco(fids=FIDS, contigs=(1, 2, 23)):
    """Return a .loco file as regenie 4.1 writes it: names sorted as text, and a space after every cell."""
    names = [f"{fid}_{iid}" for fid, iid in zip(fids, IDS, strict=True)]
    order = sorted(range(len(names)), key=names.__getitem__)
    lines = [["FID_IID", *sorted(names)]]
    for contig in contigs:
        lines.append([contig, *("NA" if index == 3 else index + contig / 100 for index in order)])
    return "".join("".join(f"{cell} " for cell in line) + "\n" for line in lines)


def load_with_predictions(directory, content, samples=None, **columns):
    (directory / "fit_1.loco.gz").write_bytes(gzip.compress(content.encode()))
    prediction_list = "other missing.loco\ny /moved/away/fit_1.loco.gz\n"
    return load_test_cohort(
        directory, samples, pheno=format_table(**columns, y=["NA", *VALUES[1:]]), pred=prediction_list
    )


@pytest.mark.parametrize(
    ("fids", "samples", "columns"),
    [
        (FIDS, make_samples(IDS, FIDS), {}),
        (FIDS, make_samples(), {"FID": FIDS}),
        (IDS, make_samples(), {}),
        (["0"] * 12, make_samples(), {}),
    ],
)
def test_predictions_are_aligned_with_the_samples(tmp_path, fids, samples, columns):
    cohort = load_with_predictions(tmp_path, format_loco(fids), samples, **columns)
    predictions = get_single_trait(cohort).predictions
    assert cohort.samples.tolist() == [1, 2, *range(4, 12)]
    assert cohort.sample_counts["missing_trait"] == 1
    assert cohort.sample_counts["no_prediction"] == 1
    assert list(predictions) == ["1", "2", "X"]
    assert predictions["X"].dtype == np.float64
    np.testing.assert_allclose(predictions["X"], cohort.samples + 0.23, rtol=1e-7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "does not start with FID_IID"),
        (format_loco(IDS)[:-3], "line 4 is truncated"),
        (format_loco(IDS).replace("5.02 ", ""), "line 3 is truncated, or lacks a value"),
        (format_loco(IDS).replace("5.02", "x"), "line 3 contains a value that is neither"),
        (format_loco(IDS).replace("5.02", "inf"), "line 3 contains an infinite"),
        (format_loco(IDS).replace("\n2 ", "\n1 "), "repeats chromosome 1"),
        (format_loco(IDS).replace("\n1 ", "\n0 "), "no predictions by chromosome"),
        (format_loco(), "Only 0 of the 12 IDs"),
    ],
)
def test_damaged_predictions_are_rejected(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        load_with_predictions(tmp_path, content)


@pytest.mark.parametrize(
    ("prediction_list", "message"),
    [
        ("z z.loco\n", r"no predictions for 'y', only for other traits \(z\)"),
        (format_loco(), "line 1"),
        ("y", "line 1"),
        ("y a\0b", "line 1"),
    ],
)
def test_an_invalid_prediction_list_is_rejected(tmp_path, prediction_list, message):
    with pytest.raises(DataError, match=message):
        load_test_cohort(tmp_path, pheno=format_table(y=VALUES), pred=prediction_list)


@pytest.mark.parametrize(
    ("autosome_count", "line_by_contig"),
    [
        (22, {"chr22": 22, "23": 23, "chrX": 23, "24": 23, "XY": 23, "par1": 23}),
        (29, {"23": 23, "chr24": 24, "25": 25, "26": 26, "30": 30, "X": 30, "Y": 30}),
        (19, {"19": 19, "20": 20, "X": 20}),
    ],
)
def test_the_sex_chromosomes_follow_any_number_of_autosomes(tmp_path, autosome_count, line_by_contig):
    cohort = load_with_predictions(tmp_path, format_loco(IDS, range(1, autosome_count + 2)))
    predictions = get_single_trait(cohort).predictions
    for contig, line in line_by_contig.items():
        np.testing.assert_allclose(predictions[predictions.get_key(contig)], cohort.samples + line / 100, rtol=1e-6)


def test_the_last_human_autosome_does_not_predict_x(tmp_path):
    predictions = get_single_trait(load_with_predictions(tmp_path, format_loco(IDS, range(1, 23)))).predictions
    assert predictions.get_key("X") not in predictions


def test_the_last_newline_may_be_missing(tmp_path):
    cohort = load_with_predictions(tmp_path, format_loco(IDS).removesuffix("\n"))
    assert "X" in get_single_trait(cohort).predictions


def test_a_sample_must_be_predicted_on_every_contig(tmp_path):
    cohort = load_with_predictions(tmp_path, format_loco(IDS).replace("5.02", "NA").replace("\n2 ", "\n\n2 "))
    assert cohort.samples.tolist() == [1, 2, 4, *range(6, 12)]
    np.testing.assert_allclose(get_single_trait(cohort).predictions["2"], cohort.samples + 0.02, rtol=1e-7)


@pytest.mark.parametrize("content", [format_loco(IDS).replace("5.02", "5.12"), ""])
def test_predictions_that_change_during_the_run_are_rejected(tmp_path, content):
    predictions = get_single_trait(load_with_predictions(tmp_path, format_loco(IDS))).predictions
    (tmp_path / "fit_1.loco.gz").write_bytes(gzip.compress(content.encode()))
    with pytest.raises(DataError, match=r"fit_1\.loco\.gz changed during the run"):
        predictions["2"]


def test_a_pipe_of_predictions_is_rejected_without_blocking(tmp_path):
    os.mkfifo(tmp_path / "y.loco")
    with pytest.raises(DataError, match=r"y\.loco is a pipe"):
        load_test_cohort(tmp_path, pheno=format_table(y=VALUES), pred="y y.loco\n")
