"""Write files under temporary names, so that a reader never sees an incomplete one."""

import contextlib
import errno
import fcntl
import os
import uuid
from pathlib import Path
from typing import IO

from rvsel.errors import DataError

PARTIAL_SUFFIX = ".partial"


def open_locked_file(path: Path, prefix: str) -> IO[bytes]:
    """Open or create `path` without truncating it, and lock it. `prefix` is the run's --out."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b")
    except OSError as error:
        raise DataError(f"Cannot write {error.filename}: {error.strerror}. Choose another --out.") from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno == errno.EWOULDBLOCK:  # any other error means that the file system has no locks
            file.close()
            raise DataError(f"Another job is writing {prefix}. Give each job a different --out.") from None
    return file


class AtomicFiles:
    """A group of files that take their final names in `commit`. Use it in a `with` block.

    Leaving the block deletes every temporary file that was not committed.

    Parameters
    ----------
    is_exclusive
        Whether the caller holds a lock on the paths. The temporary name is then `PATH.partial`, which replaces the
        file that a killed process left. Otherwise the name is unique, so that concurrent writers do not collide.
    """

    def __init__(self, is_exclusive: bool = False) -> None:
        self._suffix = PARTIAL_SUFFIX if is_exclusive else f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}"
        self._temporary_paths: dict[Path, Path] = {}
        self._open_files = contextlib.ExitStack()

    def open_file(self, path: Path) -> IO[bytes]:
        """Open the temporary file that becomes `path`, creating its directory if necessary."""
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = Path(f"{path}{self._suffix}")
        file = self._open_files.enter_context(temporary_path.open("wb"))
        self._temporary_paths[path] = temporary_path
        return file

    def close_files(self) -> None:
        """Flush and close the files, so that a full disk is reported before anything is replaced."""
        self._open_files.close()

    def commit(self) -> None:
        """Close the files, and rename them in the order in which they were opened."""
        self.close_files()
        for path, temporary_path in self._temporary_paths.items():
            temporary_path.replace(path)
        self._temporary_paths.clear()

    def __enter__(self) -> "AtomicFiles":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # the contents are discarded, so a failed flush is irrelevant
            self.close_files()
        for temporary_path in self._temporary_paths.values():
            temporary_path.unlink(missing_ok=True)
