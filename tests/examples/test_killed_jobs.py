import signal
import subprocess
import time

import numpy as np
import pytest

from rvsel.errors import DataError
from rvsel.store.file import StoreReader
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.processes import make_environment, read_table_bytes, run_command

pytestmark = pytest.mark.slow

SCAN_COMMAND = ("rvsel", "forward", "--bfile=panel", "--pheno=traits.tsv", "--max-maf=0.5", "--threads=2")
POLL_INTERVAL_SECONDS = 0.002


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory):
    """A cohort whose scan has several checkpoints, and an uninterrupted scan of it with the prefix `baseline`."""
    directory = tmp_path_factory.mktemp("killed")
    rng = np.random.default_rng(0)
    panel = Panel(rng.binomial(2, 0.2, (1000, 20_000)).astype(float))
    write_genotypes("bed", directory, panel)
    trait_rows = [f"{sample_id}\t{rng.normal()}\n" for sample_id in panel.samples]
    (directory / "traits.tsv").write_text("IID\ty\n" + "".join(trait_rows))
    run_command(*SCAN_COMMAND, "--out", "baseline", cwd=directory)
    return directory


def has_complete_record(partial_store):
    try:
        last_segment, _ = StoreReader(partial_store, "partial").find_last_complete_record()
    except (OSError, DataError):  # the file or its header has not been written yet
        return False
    return last_segment is not None


def kill_scan_after_first_record(cohort_directory, prefix, signal_number):
    """Start a scan, send it `signal_number` once its store has a record, and return its exit status."""
    command = [*SCAN_COMMAND, "--out", prefix]
    partial_store = prefix.with_suffix(".store.partial")
    with subprocess.Popen(command, cwd=cohort_directory, env=make_environment(), stderr=subprocess.PIPE) as process:
        while process.poll() is None and not has_complete_record(partial_store):
            time.sleep(POLL_INTERVAL_SECONDS)
        process.send_signal(signal_number)
        _, stderr = process.communicate()
    assert b"Traceback" not in stderr
    return process.returncode


def read_finished_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.suffix != ".partial"}


@pytest.mark.parametrize("has_earlier_result", [False, True])
@pytest.mark.parametrize(("signal_number", "expected_status"), [(signal.SIGTERM, 128 + 15), (signal.SIGKILL, -9)])
def test_killed_job_changes_no_result_and_resumes(cohort_directory, signal_number, expected_status, has_earlier_result):
    output_directory = cohort_directory / f"{signal_number.name}-{has_earlier_result}"
    output_directory.mkdir()
    prefix = output_directory / "run"
    if has_earlier_result:
        run_command(*SCAN_COMMAND, "--out", prefix, "--range", "1:1-50000", cwd=cohort_directory)
    earlier_files = read_finished_files(output_directory)
    assert bool(earlier_files) == has_earlier_result

    assert kill_scan_after_first_record(cohort_directory, prefix, signal_number) == expected_status
    assert read_finished_files(output_directory) == earlier_files

    assert "Resuming after" in run_command(*SCAN_COMMAND, "--out", prefix, "--resume", cwd=cohort_directory)
    assert read_table_bytes(prefix) == read_table_bytes(cohort_directory / "baseline")
    assert not list(output_directory.glob("*.partial"))
