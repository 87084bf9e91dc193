"""The fenced blocks of a manual page: `bash` and `python` are run, `text` shows their output, and `sh` is not run."""

import math
import re

from tests.support.processes import run_command

_FENCED_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FLOAT_PATTERN = re.compile(r"-?\d+(?:\.\d+(?:e-?\d+)?|e-?\d+)")
_INTERPRETERS = {"bash": ("bash", "-euo", "pipefail", "-c"), "python": ("python", "-c")}
_RELATIVE_TOLERANCE = 0.05  # the last digits of a float vary with the CPU and the libraries


def read_code_blocks(page, language):
    blocks = _FENCED_BLOCK_PATTERN.findall(page.read_text("utf-8"))
    return [code for block_language, code in blocks if block_language == language]


def read_prose(page):
    """Return the text of `page` without its fenced blocks."""
    return _FENCED_BLOCK_PATTERN.sub("", page.read_text("utf-8"))


def run_page_examples(page, working_directory, env=None):
    """Run the bash blocks of `page` as one script, then its Python blocks as another, and return their output."""
    scripts = {language: "\n".join(read_code_blocks(page, language)) for language in _INTERPRETERS}
    assert any(scripts.values()), f"{page} has no example to run"
    output = ""
    for language, script in scripts.items():
        if script:
            output += run_command(*_INTERPRETERS[language], script, cwd=working_directory, env=env)
    return output


def find_missing_output_lines(page, output):
    """Return the lines of the `text` blocks of `page` that match no line of `output`."""
    actual_lines = output.splitlines()
    expected_lines = [line for block in read_code_blocks(page, "text") for line in block.splitlines()]
    return [
        expected_line
        for expected_line in expected_lines
        if not any(_are_lines_equivalent(expected_line, actual_line) for actual_line in actual_lines)
    ]


def _are_lines_equivalent(expected_line, actual_line):
    """Return whether the lines are equal apart from whitespace, and from floats within the tolerance."""
    if _FLOAT_PATTERN.sub("#", expected_line).split() != _FLOAT_PATTERN.sub("#", actual_line).split():
        return False
    pairs = zip(_FLOAT_PATTERN.findall(expected_line), _FLOAT_PATTERN.findall(actual_line), strict=True)
    return all(math.isclose(float(expected), float(actual), rel_tol=_RELATIVE_TOLERANCE) for expected, actual in pairs)
