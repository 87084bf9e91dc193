"""The CPU quota that Linux's control groups impose on this process, as in a container with `--cpus`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

PROCESS_DIRECTORY = Path("/proc/self")

# By the type of the file system: the controller's name in /proc/self/cgroup, and the files with the quota and period.
_CONTROLLERS = {"cgroup": "cpu", "cgroup2": ""}
_QUOTA_FILES = {"cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us"), "cgroup2": ("cpu.max",)}


def list_cpu_quotas() -> list[int]:
    """Return the quota of each cgroup of this process and of each ancestor that has one, rounded up to whole CPUs."""
    cpu_counts = []
    with suppress(OSError):  # a system without /proc has no cgroups
        for directory, file_system_type in _iterate_cgroup_directories():
            with suppress(OSError):  # the files are absent where the CPU controller is not enabled
                text = " ".join((directory / name).read_text() for name in _QUOTA_FILES[file_system_type])
                quota, period = text.split()
                if quota.isdecimal():  # -1 and "max" mean no limit
                    cpu_counts.append(math.ceil(int(quota) / int(period)))
    return cpu_counts


def _iterate_cgroup_directories() -> Iterator[tuple[Path, str]]:
    """Yield the directory and the file system type of each of the process's cgroups, and of its visible ancestors."""
    path_by_controller: dict[str, PurePosixPath] = {}
    for line in _read_process_lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        path_by_controller |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _read_process_lines("mountinfo"):
        mount_fields, _, file_system_fields = line.partition(" - ")
        file_system_type = file_system_fields.partition(" ")[0]
        if file_system_type not in _CONTROLLERS:
            continue
        mount_root, mount_point = mount_fields.split(" ")[3:5]
        cgroup_path = path_by_controller.get(_CONTROLLERS[file_system_type])
        if cgroup_path is not None and cgroup_path.is_relative_to(mount_root):
            relative_path = cgroup_path.relative_to(mount_root)
            for ancestor in (relative_path, *relative_path.parents):
                yield Path(mount_point, ancestor), file_system_type


def _read_process_lines(name: str) -> list[str]:
    return (PROCESS_DIRECTORY / name).read_text(errors="surrogateescape").splitlines()
