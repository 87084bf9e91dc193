"""Write to standard error: log lines, and a progress bar if it is a terminal."""

import logging
import os
import sys
from typing import TextIO

_BAR_WIDTH = 30
_CLEAR_LINE = "\r\033[K"


class Console(logging.Handler):
    """A log handler that erases the progress bar before it prints a line."""

    def __init__(self) -> None:
        super().__init__()
        self._is_bar_visible = False

    def attach_to_logger(self, is_quiet: bool) -> None:
        """Become the only handler of the `rvsel` logger. If `is_quiet`, print only warnings and errors."""
        logger = logging.getLogger("rvsel")
        logger.handlers = [self]
        logger.propagate = False
        logger.setLevel(logging.WARNING if is_quiet else logging.INFO)
        self.setLevel(logger.level)

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        self.print_line(prefix + record.getMessage())

    def print_line(self, text: str) -> None:
        if self._is_bar_visible:
            _write_to_stderr(_CLEAR_LINE)
            self._is_bar_visible = False
        _write_to_stderr(_escape_unprintable(text) + "\n")

    def draw_progress(self, location: str, fraction_done: float | None) -> None:
        """Show the genomic `location` that the scan has reached, after a bar if `fraction_done` is known."""
        if not sys.stderr.isatty() or self.level > logging.INFO:
            return
        line = _escape_unprintable(location)
        if fraction_done is not None:
            bar = ("#" * round(fraction_done * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            line = f"[{bar}] {fraction_done:4.0%}  {line}"
        _write_to_stderr(_CLEAR_LINE + line)
        self._is_bar_visible = True


def redirect_to_devnull(stream: TextIO) -> None:
    """Discard further output to `stream`, after a write to it has failed.

    Otherwise Python's flush at exit fails again on the closed pipe or the full disk, and sets the exit status to 120.
    """
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _write_to_stderr(text: str) -> None:
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:  # a log that cannot be written must not abort the run
        redirect_to_devnull(sys.stderr)


def _escape_unprintable(text: str) -> str:
    """Escape control characters other than newline, so that a name from a file cannot send terminal commands."""
    return "".join(
        character if character.isprintable() or character == "\n" else repr(character)[1:-1] for character in text
    )


console = Console()
