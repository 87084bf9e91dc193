"""The result types of the validation.

Each part of the validation is a module with `run_validation(is_small: bool, data_directory: Path) -> Section`.
"""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Z_95 = 1.96  # the half-width of a 95% interval, in standard errors


class CheckStatus(enum.Enum):
    PASSED = "passed"
    KNOWN_FAILURE = "known failure"
    FAILED = "new failure"
    REGRESSED = "known failure beyond its recorded bound"
    UNEXPECTED_PASS = "known failure that passes, so its record must be deleted"

    @property
    def is_error(self) -> bool:
        """Whether the validation exits with status 1."""
        return self not in (CheckStatus.PASSED, CheckStatus.KNOWN_FAILURE)


@dataclass(frozen=True)
class KnownFailure:
    """A strict expected failure: the record of a check that misses its limits in the full run.

    Parameters
    ----------
    cause
        Why the check fails, in Markdown sentences.
    bound
        The worst accepted value: the measured one, rounded away from the limit that it misses.
    """

    cause: str
    bound: float


@dataclass(frozen=True)
class Check:
    """A measured `value` and its inclusive limits."""

    name: str
    value: float
    low: float = -math.inf
    high: float = math.inf
    known_failure: KnownFailure | None = None

    @property
    def is_within_limits(self) -> bool:
        return self.low <= self.value <= self.high

    def get_status(self, is_small: bool) -> CheckStatus:
        """Classify the value. NaN is outside all limits and bounds.

        The small run is too noisy to show that a known failure is fixed. There, a known failure whose value is
        within the limits remains a known failure.
        """
        if self.known_failure is None:
            return CheckStatus.PASSED if self.is_within_limits else CheckStatus.FAILED
        if self.is_within_limits:
            return CheckStatus.KNOWN_FAILURE if is_small else CheckStatus.UNEXPECTED_PASS
        bound = self.known_failure.bound
        is_within_bound = min(self.low, bound) <= self.value <= max(self.high, bound)
        return CheckStatus.KNOWN_FAILURE if is_within_bound else CheckStatus.REGRESSED


def attach_known_failures(checks: list[Check], records: Mapping[str, KnownFailure]) -> list[Check]:
    """`records` are keyed by the name of a check."""
    return [replace(check, known_failure=records.get(check.name)) for check in checks]


@dataclass(frozen=True)
class Section:
    """The results of one part, and its section of docs/validation.md."""

    title: str
    text: str  # Markdown: the method, the tables and the links to the figures
    checks: list[Check]
    figures: dict[str, bytes] = field(default_factory=dict)  # by file name; `text` links to figures/NAME
