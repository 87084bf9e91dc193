"""No option drops a value when it is repeated."""

import json

import click
import pytest

import rvsel
from rvsel.cli.commands import cli


def make_two_values(option):
    if isinstance(option.type, click.Choice):
        return list(option.type.choices)[:2]
    return list(getattr(getattr(option.type, "_item_type", None), "choices", ("1", "2")))[:2]


@pytest.mark.parametrize("command", cli.commands.values(), ids=cli.commands)
def test_each_option_keeps_both_values_or_is_rejected(command):
    for option in command.params:
        if not isinstance(option, click.Option) or option.is_flag:
            continue
        flag = option.opts[0]
        parser = click.Command(command.name, params=[option])
        try:
            context = parser.make_context("rvsel", [f"{flag}={value}" for value in make_two_values(option)])
        except rvsel.UsageError as error:
            assert f"{flag} takes one value" in str(error)
        else:
            assert len(context.params[option.name]) == 2, flag


def test_second_value_is_a_usage_error_unless_it_is_the_same(run_rvsel, input_options):
    assert run_rvsel("test", *input_options, "--window=12").exit_status == 0
    for command in ("forward", "check"):
        result = run_rvsel(command, *input_options, "--screen=0.1", "--screen=0.2")
        assert result.exit_status == 2
        assert result.stderr == "Error: --screen takes one value, and was given 0.1 and 0.2. Give it once.\n"


def test_setting_with_one_value_rejects_a_list():
    with pytest.raises(rvsel.UsageError, match="--covar takes one value, not 2"):
        rvsel.Traits(covar=["a.tsv", "b.tsv"])


@pytest.mark.parametrize(("flag", "expected_count"), [("--keep", 150), ("--remove", 250)])
def test_sample_lists_accumulate(run_rvsel, study, input_options, tmp_path, flag, expected_count):
    (tmp_path / "a").write_text("\n".join(study.panel.samples[:100]))
    (tmp_path / "b").write_text("\n".join([*study.panel.samples[50:150], "absent"]))
    result = run_rvsel("test", *input_options, flag, tmp_path / "a", flag, tmp_path / "b", "--out", tmp_path / "run")
    run = json.loads((tmp_path / "run.run.json").read_text())
    assert run["samples"]["analysed"] == expected_count
    assert {str(tmp_path / "a"), str(tmp_path / "b")} <= {file["path"] for file in run["inputs"]}
    assert f"1 of the 101 entries of {tmp_path / 'b'} match no genotyped sample" in result.stderr


@pytest.mark.parametrize(
    ("line", "expected_count"),
    [("person1,person2,person3", 3), ("person1 person2 person3 person4\n", 4), ("person1 person2 withdrawn\n", 1)],
)
def test_sample_list_on_one_line_loses_no_entry(run_rvsel, input_options, tmp_path, line, expected_count):
    (tmp_path / "list").write_text(line)
    assert f"{expected_count} in --remove" in run_rvsel("test", *input_options, "--remove", tmp_path / "list").stderr
