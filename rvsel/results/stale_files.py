"""Delete the files that an earlier run or report left under a prefix, and no file of anyone else's."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from rvsel.errors import DataError
from rvsel.results.results import TABLE_SUFFIXES, Results
from rvsel.store.columns.column import OutputTable
from rvsel.store.columns.registry import list_columns
from rvsel.store.file import STORE_SUFFIX, StoreReader

PAGE_SUFFIX = ".html"

_PAGE_SIGNATURE = b": rvsel report</title>"
_HEAD_BYTES = 4096
_MIN_COLUMN_COUNT = 3


def get_export_path(prefix: str, table: OutputTable) -> Path:
    return Path(f"{prefix}.export.{table}.tsv")


def list_written_tables(prefix: str) -> list[Path]:
    """Return the uncompressed tables that the run in PREFIX.store wrote, unless other contents have replaced them."""
    store_path = Path(f"{prefix}{STORE_SUFFIX}")
    with suppress(OSError, DataError):  # without a readable store, no table is known to be rvsel's
        tables = Results(StoreReader(store_path, str(store_path))).list_requested_tables()
        paths = {table: Path(f"{prefix}{TABLE_SUFFIXES[table]}") for table in tables}
        return [path for table, path in paths.items() if _has_declared_header(path, table)]
    return []


def list_report_files(prefix: str) -> list[Path]:
    """Return the page and the export tables under `prefix` whose contents show that `rvsel report` wrote them."""
    page_path = Path(f"{prefix}{PAGE_SUFFIX}")
    export_paths = {table: get_export_path(prefix, table) for table in OutputTable}
    paths = [path for table, path in export_paths.items() if _has_declared_header(path, table)]
    return [page_path, *paths] if _PAGE_SIGNATURE in _read_head(page_path) else paths


def delete_files(paths: Iterable[Path], retained_paths: Collection[str | Path]) -> None:
    """Delete each of `paths` that is not one of `retained_paths`."""
    resolved_paths = {Path(path).resolve() for path in retained_paths}
    for path in paths:
        if path.resolve() not in resolved_paths:
            path.unlink(missing_ok=True)


def _has_declared_header(path: Path, table: OutputTable) -> bool:
    names = _read_head(path).partition(b"\n")[0].decode(errors="replace").split("\t")
    return len(names) >= _MIN_COLUMN_COUNT and set(names) <= {column.name for column in list_columns(table)}


def _read_head(path: Path) -> bytes:
    """Return the start of a regular file, and nothing for any other path."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    return b""
