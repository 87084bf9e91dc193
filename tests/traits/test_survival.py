"""Reading the times, statuses and entry times of a time-to-event trait."""

import numpy as np
import pytest

from rvsel import DataError, Traits, UsageError
from rvsel.core.trait_type import TraitType
from tests.traits.cohorts import VALUES, format_table, get_single_trait, load_test_cohort

TIMES = [52, 61, 47, 70, 66, 58, 49, 73, 55, 64, 60, 68]
ENTRIES = [time - 3 - index % 4 for index, time in enumerate(TIMES)]
STATUSES = [1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0]


def load_survival_cohort(directory, columns=None, **settings):
    table = format_table(**({"time": TIMES, "status": STATUSES, "entry": ENTRIES} | (columns or {})))
    return load_test_cohort(
        directory, pheno=table, **({"trait": "time", "event": "status", "entry": "entry"} | settings)
    )


@pytest.mark.parametrize(
    ("codes", "settings"),
    [((0, 1), {}), ((1, 2), {}), (("alive", "dead"), {"case": "dead"}), ((7, 3), {"case": "3"})],
)
def test_status_has_the_codes_of_a_binary_trait(tmp_path, codes, settings):
    cohort = load_survival_cohort(tmp_path, {"status": [codes[status] for status in STATUSES]}, **settings)
    trait = get_single_trait(cohort)
    assert (trait.name, trait.type, trait.case_count) == ("time", TraitType.SURVIVAL, 4)
    assert [column.tolist() for column in trait.columns] == [STATUSES, ENTRIES, TIMES]


def test_sample_needs_all_three_values_and_some_time_at_risk(tmp_path, caplog):
    columns = {
        "time": ["NA", *TIMES[1:]],
        "status": [1, "NA", *STATUSES[2:]],
        "entry": [*ENTRIES[:2], "NA", TIMES[3], *ENTRIES[4:]],
    }
    cohort = load_survival_cohort(tmp_path, columns)
    assert cohort.samples.tolist() == [*range(4, 12)]
    assert get_single_trait(cohort).follow_up.time.tolist() == TIMES[4:]
    assert "left out 1 sample whose time equals the entry time" in caplog.text


def test_lists_are_paired_and_may_share_the_entry_with_a_covariate(tmp_path):
    columns = {"later": [time + 1 for time in TIMES], "all": [1] * 12, "none": [0] * 12, "other": TIMES}
    cohort = load_survival_cohort(
        tmp_path, columns, trait=("later", "time", "other"), event=("all", "status", "none"), covar_cols="entry"
    )
    (sample_set,) = cohort.sample_sets
    assert [(trait.name, trait.case_count) for trait in sample_set.traits] == [("later", 12), ("time", 4)]
    assert sample_set.covariate_names[1:] == ("entry",)
    assert "has no event" in cohort.skipped_traits["other"]


def test_without_entry_a_time_of_zero_is_at_risk(tmp_path):
    trait = get_single_trait(load_survival_cohort(tmp_path, {"time": [0, *TIMES[1:]]}, entry=()))
    assert len(trait.values) == 12
    assert np.all(trait.follow_up.entry < 0)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"time": [*TIMES[:5], 30, *TIMES[6:]]}, {}, "line 7, column 'time': the time is before the entry time"),
        ({"time": [-1, *TIMES[1:]]}, {"entry": ()}, "line 2, column 'time': the time is negative"),
        ({"time": ["2020-01-05"] * 12}, {}, "a time must be a number"),
        ({"status": [*STATUSES[:11], 2]}, {}, "line 13, column 'status': this is not a status"),
        ({"status": VALUES}, {}, "line 2, column 'status': this is not a status"),
        ({"status": ["yes", "no"] * 6}, {}, "with --case"),
        ({}, {"event": "died"}, "no column 'died', which --event names"),
    ],
)
def test_invalid_values_are_data_errors(tmp_path, columns, settings, message):
    with pytest.raises(DataError, match=message):
        load_survival_cohort(tmp_path, columns, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"event": "time"}, "must name different columns"),
        ({"covar_cols": "status"}, "both a trait and a covariate"),
        ({"covar": format_table(status=STATUSES)}, "also contains the trait 'status'"),
    ],
)
def test_column_in_two_roles_is_a_usage_error(tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        load_survival_cohort(tmp_path, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"event": "e"},
        {"trait": ("a", "b"), "event": "e"},
        {"trait": ("a", "a"), "event": ("e", "f")},
        {"trait": "a", "entry": "s"},
        {"trait": "a", "event": "e", "entry": ("s", "t")},
    ],
)
def test_unpaired_lists_are_usage_errors(settings):
    with pytest.raises(UsageError, match="--e"):
        Traits(**settings)
