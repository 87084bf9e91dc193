import json
import shutil
import subprocess
import sys

import pytest

from tests.support.processes import ROOT, make_environment, read_table_bytes, run_command

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
SNAKEMAKE_COMMAND = (
    "snakemake",
    "--snakefile",
    EXAMPLES / "snakemake/Snakefile",
    "--configfile",
    EXAMPLES / "snakemake/config.yaml",
)
# Both names contain shell metacharacters, so that an unquoted path fails.
DATA_DIRECTORY = "Ann's $data; 1"
OUTPUT_DIRECTORY = "Ann's $results; 1"
INPUT_SUFFIXES = {"vcf": "vcf.gz", "pheno": "pheno.tsv", "covar": "covar.tsv", "regions": "genes.bed"}
INPUT_FILES = {option: f"{DATA_DIRECTORY}/cohort.{suffix}" for option, suffix in INPUT_SUFFIXES.items()}
SCAN_ARGUMENTS = ("forward", *(f"--{option}={path}" for option, path in INPUT_FILES.items()))


def copy_test_data(directory):
    shutil.copytree(ROOT / "test_data", directory / DATA_DIRECTORY)


@pytest.fixture
def working_directory(tmp_path):
    copy_test_data(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def baseline_prefix(tmp_path_factory):
    """The prefix of an unchunked scan of the test data."""
    directory = tmp_path_factory.mktemp("baseline")
    copy_test_data(directory)
    run_command("rvsel", *SCAN_ARGUMENTS, "--out", "run", cwd=directory)
    return directory / "run"


def run_array_task(working_directory, task_id, task_count, **variables):
    """Run scan.sbatch with the environment of one task of a Slurm array."""
    environment = make_environment(
        SLURM_ARRAY_TASK_ID=task_id, SLURM_ARRAY_TASK_COUNT=task_count, SLURM_CPUS_PER_TASK=1, **variables
    )
    script = EXAMPLES / "slurm/scan.sbatch"
    run_command("bash", script, OUTPUT_DIRECTORY, *SCAN_ARGUMENTS, cwd=working_directory, env=environment)


def assert_results_equal_baseline(working_directory, baseline_prefix):
    output_directory = working_directory / OUTPUT_DIRECTORY
    assert read_table_bytes(output_directory / "run") == read_table_bytes(baseline_prefix)
    assert "GENE10" in (output_directory / "run.html").read_text()


def test_demo_script_prints_the_causal_genes(baseline_prefix):
    regions_table = f"{baseline_prefix}.regions.tsv"
    output = run_command(sys.executable, EXAMPLES / "significant.py", regions_table, cwd=baseline_prefix.parent)
    _header, *rows, _summary = output.splitlines()
    assert [row.split()[0] for row in rows] == ["GENE1", "GENE10", "GENE15"]


def test_snakemake_workflow_equals_an_unchunked_run(working_directory, baseline_prefix):
    (working_directory / "overrides.json").write_text(json.dumps({"files": INPUT_FILES, "out": OUTPUT_DIRECTORY}))
    # The JSON file is a second value of --configfile.
    run_command(*SNAKEMAKE_COMMAND, "overrides.json", "--cores", 2, cwd=working_directory)
    assert_results_equal_baseline(working_directory, baseline_prefix)


def test_slurm_profile_plans_every_job_of_the_example_config(tmp_path):
    shutil.copytree(ROOT / "test_data", tmp_path / "test_data")
    plan = run_command(*SNAKEMAKE_COMMAND, "--profile", EXAMPLES / "snakemake/slurm", "--dry-run", cwd=tmp_path)
    expected_job_counts = {"check": 1, "chunk": 3, "merge": 1, "html_report": 1}
    assert {rule: plan.count(f"rule {rule}:") for rule in expected_job_counts} == expected_job_counts
    assert plan.count("runtime=60") >= 6


def test_slurm_array_equals_an_unchunked_run_after_all_tasks(working_directory, baseline_prefix):
    merge_command = ("bash", EXAMPLES / "slurm/merge.sbatch", OUTPUT_DIRECTORY, "3")
    run_array_task(working_directory, task_id=3, task_count=3)
    run_array_task(working_directory, task_id=1, task_count=3)
    incomplete_merge = subprocess.run(
        merge_command, cwd=working_directory, env=make_environment(), capture_output=True, text=True
    )
    assert incomplete_merge.returncode == 1
    assert "lacks chunk 2/3" in incomplete_merge.stderr

    run_array_task(working_directory, task_id=2, task_count=1, CHUNKS=3)
    run_command(*merge_command, cwd=working_directory)
    assert_results_equal_baseline(working_directory, baseline_prefix)


@pytest.mark.parametrize("site_table", ["a.pvar", "a.pvar.zst", "a.pvar.gz"])
def test_snakemake_plans_filesets_with_compressed_tables(tmp_path, site_table):
    input_names = ["a.pgen", site_table, "a.psam", "b.pgen", "b.pvar", "b.psam", "traits.tsv"]
    for name in input_names:
        (tmp_path / name).touch()
    files = {"pfile": ["a", "b.pgen"], "pheno": "traits.tsv"}
    config = {"command": "test", "out": "results", "chunks": 1, "threads": 1, "files": files}
    (tmp_path / "config.json").write_text(json.dumps(config))
    plan = run_command(*SNAKEMAKE_COMMAND[:-1], "config.json", "--dry-run", "--printshellcmds", cwd=tmp_path)
    assert f"input: {', '.join(input_names)}" in plan
    assert "--pfile=a --pfile=b.pgen" in plan
