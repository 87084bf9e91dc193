"""Errors in the input or the settings. Any other exception is a bug in rvsel, and keeps its traceback."""

import importlib
from types import ModuleType


class RvselError(Exception):
    """A problem with the input or the settings. The message names the remedy."""


class DataError(RvselError):
    """A file is damaged, ambiguous or inconsistent with another input. The message names the file and location."""


class UsageError(RvselError):
    """The settings are invalid, whatever the files contain."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import the optional dependency `module`, or raise `UsageError` with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{purpose} needs the '{extra}' extra. In rvsel's source directory, run: pip install '.[{extra}]'"
        ) from error
