"""Format checks and tables, for the terminal and for docs/validation.md."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from validation.checks import Check, CheckStatus, Section


def format_markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    separator = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, separator, *rows))


def format_check_table(checks: Sequence[Check]) -> str:
    rows = [[check.name, f"{check.value:.3g}", _format_limits(check)] for check in checks]
    return format_markdown_table(["Check", "Measured", "Limit"], rows)


def format_conclusion(is_confirmed: bool) -> str:
    """Return the label of a paper's claim."""
    return "Confirmed" if is_confirmed else "Not confirmed"


def format_status_counts(checks: list[Check], is_small: bool) -> str:
    """Return a sentence such as "20 of 23 checks pass. Known failures: 3."."""
    counts = Counter(check.get_status(is_small) for check in checks)
    error_count = sum(count for status, count in counts.items() if status.is_error)
    sentences = [f"{counts[CheckStatus.PASSED]} of {len(checks)} checks pass."]
    if counts[CheckStatus.KNOWN_FAILURE]:
        sentences.append(f"Known failures: {counts[CheckStatus.KNOWN_FAILURE]}.")
    if error_count:
        sentences.append(f"Unexpected results: {error_count}.")
    return " ".join(sentences)


def format_failure_lines(checks: list[Check], is_small: bool) -> list[str]:
    """Return one line for each check that is not a pass, with the errors last."""
    failures = [check for check in checks if check.get_status(is_small) is not CheckStatus.PASSED]
    failures.sort(key=lambda check: check.get_status(is_small).is_error)
    return [_format_failure(check, is_small) for check in failures]


def format_section(section: Section) -> str:
    """Return the Markdown of a full run's `section`. Everything that does not pass precedes the text."""
    errors = [check for check in section.checks if check.get_status(is_small=False).is_error]
    blocks = [f"## {section.title}", format_status_counts(section.checks, is_small=False)]
    if errors:
        blocks.append("\n".join(f"- {line}" for line in format_failure_lines(errors, is_small=False)))
    blocks += _format_known_failures(section.checks)
    blocks.append(section.text.strip())
    return "\n\n".join(blocks)


def _format_limits(check: Check) -> str:
    if check.low == -math.inf:
        return f"at most {check.high:.3g}"
    if check.high == math.inf:
        return f"at least {check.low:.3g}"
    return f"{check.low:.3g} to {check.high:.3g}"


def _format_failure(check: Check, is_small: bool) -> str:
    status = check.get_status(is_small)
    label = f"ERROR, {status.value}" if status.is_error else status.value
    line = f"{label}: {check.name}: {check.value:.3g}; limit {_format_limits(check)}"
    if check.known_failure is not None:
        line += f"; recorded bound {check.known_failure.bound:.3g}"
    return line


def _format_known_failures(checks: list[Check]) -> list[str]:
    """Return a paragraph and a table for each cause."""
    rows_by_cause = defaultdict(list)
    for check in checks:
        if check.known_failure is not None and check.get_status(is_small=False) is CheckStatus.KNOWN_FAILURE:
            row = [check.name, f"{check.value:.3g}", _format_limits(check), f"{check.known_failure.bound:.3g}"]
            rows_by_cause[check.known_failure.cause].append(row)
    blocks = []
    for cause, rows in rows_by_cause.items():
        blocks.append(f"**Known failure.** {cause}")
        blocks.append(format_markdown_table(["Failed check", "Measured", "Limit", "Recorded bound"], rows))
    return blocks
