import json

import pytest

from rvsel import Forward, __version__
from rvsel.cli.commands import cli
from tests.support.study import WINDOW_COUNT, parse_rows, read_tables

REGION_COLUMNS = "trait region mask chrom start end n_variants status p_skat neg_log10_p q_value significant"
SELECTION_COLUMNS = "p_region p_burden beta_burden se_burden n_selected selected risk protective"
VARIANT_COLUMNS = (
    "trait region mask lambda variant id effect_allele maf mac carriers twin_group role step beta se p_single pip "
    "neg_log10_p case_carriers"
)


@pytest.mark.parametrize(
    ("command", "method_columns"),
    [
        ("forward", f"{SELECTION_COLUMNS} lambda score p_selection n_resamples"),
        ("ccrs", f"{SELECTION_COLUMNS} p_ccrs n_components"),
        ("pset", f"{SELECTION_COLUMNS} lambda score"),
        ("test --tests skato,burden,cast,collapse,spc,acatv", "p_skato p_burden p_cast p_collapse p_spc p_acatv"),
    ],
)
def test_tables_have_the_documented_columns(run_rvsel, input_options, tmp_path, command, method_columns):
    result = run_rvsel(*command.split(), *input_options, "--trait=b", "--out", tmp_path / "run")
    assert (result.exit_status, result.stdout) == (0, "")
    tables = read_tables(tmp_path / "run")
    expected_columns = {"regions": f"{REGION_COLUMNS} {method_columns}", "variants": VARIANT_COLUMNS}
    for table_name, columns in expected_columns.items():
        header, *rows = (line.split("\t") for line in tables[table_name].decode().splitlines())
        assert set(columns.split()) <= set(header)
        assert len(set(header)) == len(header)
        for row in rows:
            assert len(row) == len(header)
            assert set(row).isdisjoint({"", "nan", "inf", "null"})


def test_stdout_equals_the_regions_table_of_the_api(run_rvsel, study, input_options, tmp_path):
    result = run_rvsel("forward", *input_options, "--lambda", "0.005, auto", "--lambda=0.01")
    study.run_scan(Forward(lambdas=(0.005, "auto", 0.01)), out=tmp_path / "run")
    assert result.exit_status == 0
    assert result.stdout == read_tables(tmp_path / "run")["regions"].decode()
    assert f"{WINDOW_COUNT} regions tested" in result.stderr
    assert "\r" not in result.stderr


def test_quiet_run_without_warnings_logs_nothing(run_rvsel, input_options):
    result = run_rvsel("test", *input_options, "--quiet")
    assert (result.exit_status, result.stderr) == (0, "")
    assert len(parse_rows(result.stdout)) == WINDOW_COUNT


def test_merge_prints_the_table_of_an_unchunked_run(run_rvsel, input_options, tmp_path):
    for chunk_number in (1, 2):
        chunk_options = (f"--chunk={chunk_number}/2", "--out", tmp_path / f"chunk{chunk_number}")
        assert run_rvsel("forward", *input_options, *chunk_options).exit_status == 0
    merged = run_rvsel("merge", *tmp_path.glob("*.store"))
    unchunked = run_rvsel("forward", *input_options)
    assert (merged.exit_status, merged.stdout) == (unchunked.exit_status, unchunked.stdout)


@pytest.mark.parametrize(("command", "max_maf"), [("forward", 0.01), ("ccrs", 0.05)])
def test_defaults_have_the_documented_values(run_rvsel, study, tmp_path, command, max_maf):
    required_options = ("--bfile", study.genotypes["bfile"], "--pheno", study.pheno, "--trait=y")
    run_rvsel(command, *required_options, "--out", tmp_path / "run")
    settings_groups = json.loads((tmp_path / "run.run.json").read_text())["settings"].values()
    expected = {
        "window": 50,
        "step": 25,
        "max_maf": [max_maf],
        "min_mac": 1,
        "max_missing": 0.15,
        "screen": 0.05,
        "transform": "rank-normal",
        "calibration": "auto",
    }
    actual = {name: value for group in settings_groups for name, value in group.items() if name in expected}
    assert actual == expected


@pytest.mark.parametrize(
    ("options", "expected_status", "expected_message"),
    [
        ("--no-such-option", 2, "No such option"),
        ("--screen=0", 2, "--screen must be above 0"),
        ("--screen=nan", 2, "--screen must be above 0"),
        ("--lambda=big", 2, "--lambda cannot be 'big'"),
        ("--lambda=,", 2, "the list is empty"),
        ("--lambda=0.01 --fdr=0.1", 2, "not both"),
        ("--max-maf=0.01,x", 2, "--max-maf"),
        ("--weights=heavy", 2, "madsen-browning"),
        ("--weights=own", 2, "needs weights"),
        ("--chunk=0/3", 2, "I from 1 to N"),
        ("--threads=0", 2, "--threads must"),
        ("--resume", 2, "--resume needs --out"),
        ("--carriers", 2, "need --out"),
        ("--paths", 2, "need --out"),
        ("--out=.", 2, "not a directory"),
        ("--vcf=too.vcf", 2, "Give one of"),
        ("--pheno=absent.tsv", 1, "absent.tsv"),
        ("--regions=absent.bed", 1, "absent.bed"),
        ("--pheno=.", 1, "directory"),
        ("--condition=rs404", 1, "no variant 'rs404'"),
        ("--min-mac=1000", 1, "nothing to analyse"),
    ],
)
def test_invalid_input_gives_one_error_and_its_exit_status(
    run_rvsel, input_options, options, expected_status, expected_message
):
    flag = options.partition("=")[0]
    other_options = [text for text in input_options if not text.startswith(f"{flag}=")]
    result = run_rvsel("forward", *other_options, *options.split())
    assert (result.exit_status, result.stdout) == (expected_status, "")
    assert result.stderr.count("Error:") == 1
    assert expected_message in result.stderr.partition("Error:")[2]


def test_carriers_option_requires_a_selection_method(run_rvsel, input_options, tmp_path):
    result = run_rvsel("test", *input_options, "--carriers", "--out", tmp_path / "run")
    assert result.exit_status == 2
    assert result.stderr == "Error: --carriers needs a selection. Use 'rvsel forward'.\n"


def test_chunk_without_output_prefix_gives_a_warning(run_rvsel, input_options):
    assert "cannot be merged" in run_rvsel("test", *input_options, "--chunk=1/2", "--quiet").stderr


def test_table_path_is_rejected_as_a_run_prefix(run_rvsel, input_options, tmp_path):
    run_rvsel("test", *input_options, "--out", tmp_path / "run")
    for command in ("merge", "report"):
        result = run_rvsel(command, tmp_path / "run.regions.tsv")
        assert result.exit_status == 1
        assert "run.regions.tsv is not a run's prefix" in result.stderr


def test_check_looks_up_the_conditioning_variants(run_rvsel, input_options):
    assert "conditioned 1" in run_rvsel("check", *input_options, "--condition=v8").stdout
    result = run_rvsel("check", *input_options, "--condition=rs404")
    assert result.exit_status == 1
    assert "no variant 'rs404'" in result.stderr


@pytest.mark.parametrize(
    ("command", "options", "exit_status"),
    [
        ("forward", ["--weights=own"], 2),
        ("forward", ["--fdr=0.1", "--lambda=0.01"], 2),
        ("forward", ["--screen=high"], 2),
        ("pset", ["--combine=cmc", "--weights=beta"], 2),
        ("ccrs", ["--kappa=1"], 2),
        ("test", ["--tests=skat", "--tests=unknown"], 2),
        ("test", ["--tests=skat", "--tests=burden"], 0),
    ],
)
def test_check_validates_a_methods_options_as_its_command_does(run_rvsel, input_options, command, options, exit_status):
    expected = run_rvsel(command, *input_options, *options, "--quiet")
    actual = run_rvsel("check", *input_options, *options, "--quiet")
    assert actual.exit_status == expected.exit_status == exit_status
    assert actual.stderr.partition("Error:")[2] == expected.stderr.partition("Error:")[2]


def test_check_refuses_the_options_of_two_methods(run_rvsel, input_options):
    result = run_rvsel("check", *input_options, "--nu=bic", "--paths")
    assert result.exit_status == 2
    assert "No command takes all of --paths, --nu" in result.stderr


def test_control_characters_in_a_message_are_escaped(run_rvsel, input_options):
    assert "\\x1b[2J" in run_rvsel("test", *input_options, "--condition=\x1b[2J").stderr


@pytest.mark.parametrize("command", cli.commands)
def test_help_has_an_example_and_every_option(run_rvsel, command):
    result = run_rvsel(command, "--help")
    assert result.exit_status == 0
    assert f"rvsel {command}" in result.stdout.partition("Example:")[2]
    for param in cli.commands[command].params:
        if param.param_type_name == "option" and not param.hidden:
            assert param.opts[0] in result.stdout
            assert param.help


def test_version_option_prints_the_version(run_rvsel):
    result = run_rvsel("--version")
    assert (result.exit_status, result.stdout) == (0, f"rvsel, version {__version__}\n")


@pytest.mark.parametrize("command_line", ["", "forward", "no-such-command"])
def test_incomplete_or_unknown_command_prints_the_usage(run_rvsel, command_line):
    result = run_rvsel(*command_line.split())
    assert (result.exit_status, result.stdout) == (2, "")
    assert result.stderr.startswith("Usage:")
