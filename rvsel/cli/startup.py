"""Reduce the start-up time of a command."""

import sys


class _PandasImportBlocker:
    """A `sys.meta_path` finder that makes `import pandas` fail."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)


def import_arrow_without_pandas() -> None:
    """Initialise pyarrow as if pandas were not installed.

    pyarrow tries to import pandas once, when it first builds an array, and caches the result. No command needs
    pandas, and importing it takes 0.3 s of a 0.8 s command.
    """
    if "pandas" in sys.modules:
        return
    blocker = _PandasImportBlocker()
    sys.meta_path.insert(0, blocker)
    try:
        import pyarrow

        pyarrow.array([0])
    finally:
        sys.meta_path.remove(blocker)
