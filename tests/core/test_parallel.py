import itertools
import os
import threading

import pytest

from rvsel.core.parallel import Workers, get_default_thread_count


@pytest.mark.parametrize(
    ("cpu_count", "variables", "expected"),
    [
        (3, {}, 3),
        (64, {}, 8),
        (64, {"SLURM_CPUS_PER_TASK": "2"}, 2),
        (64, {"NSLOTS": "4", "NCPUS": "6"}, 4),
        (2, {"LSB_DJOB_NUMPROC": "16"}, 2),
        (4, {"PBS_NUM_PPN": "0"}, 1),
        (4, {"SLURM_CPUS_PER_TASK": "", "NSLOTS": "many"}, 4),
    ],
)
def test_the_default_is_what_the_job_was_allocated(monkeypatch, cpu_count, variables, expected):
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(cpu_count)), raising=False)
    monkeypatch.setattr("rvsel.core.parallel.list_cpu_quotas", list)
    assert get_default_thread_count() == expected


def make_version_1_files(directory, quota):
    return {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "mount_root", "file_system", "files", "expected"),
    [
        ("0::/", "/", "cgroup2", {"cpu.max": "200000 100000"}, 2),
        ("0::/", "/", "cgroup2", {"cpu.max": "5000 100000"}, 1),
        ("0::/", "/", "cgroup2", {"cpu.max": "max 100000"}, 8),
        ("0::/pod/job", "/", "cgroup2", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("0::/pod/job", "/", "cgroup2", {"other/cpu.max": "100000 100000"}, 8),
        ("4:cpu,cpuacct:/job\n3:cpuset:/", "/", "cgroup", make_version_1_files("job", 400_000), 4),
        ("4:cpu,cpuacct:/docker/a", "/docker/a", "cgroup", make_version_1_files(".", 150_000), 2),
        ("4:cpu:/", "/", "cgroup", make_version_1_files(".", -1), 8),
    ],
)
def test_default_respects_the_cgroup_quota(monkeypatch, tmp_path, membership, mount_root, file_system, files, expected):
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    (tmp_path / "mountinfo").write_text(f"37 36 0:33 {mount_root} {tmp_path} rw shared:4 - {file_system} none rw\n")
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{contents}\n")
    monkeypatch.setattr("rvsel.core.cgroups.PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)), raising=False)
    assert get_default_thread_count() == expected


def test_results_keep_their_order_when_a_later_task_finishes_first():
    second_is_done = threading.Event()

    def run_task(number):
        assert number or second_is_done.wait(30)
        second_is_done.set()
        return number

    with Workers(2) as workers:
        assert list(workers.map(run_task, range(20))) == list(range(20))


def test_a_slow_task_lets_the_others_fill_the_backlog_and_no_more():
    items = itertools.count()
    backlog_is_full = threading.Event()

    def run_task(number):
        assert number or backlog_is_full.wait(30)
        if number == 20:
            backlog_is_full.set()
        return number

    with Workers(2) as workers:
        assert next(workers.map(run_task, items, backlog=10)) == 0
    assert next(items) == 21


@pytest.mark.parametrize("thread_count", [1, 3])
def test_it_reads_only_a_few_items_ahead(thread_count):
    items = itertools.count()
    with Workers(thread_count) as workers:
        assert next(workers.map(str, items)) == "0"
    assert next(items) <= 4 * thread_count


@pytest.mark.parametrize("thread_count", [1, 3])
def test_an_error_is_raised_in_order_and_no_thread_is_left(thread_count):
    initial_threads = set(threading.enumerate())
    results = []
    with pytest.raises(ZeroDivisionError), Workers(thread_count) as workers:
        results.extend(workers.map(lambda number: 6 // number, [3, 2, 0, 1]))
    assert results == [2, 3]
    assert set(threading.enumerate()) <= initial_threads
