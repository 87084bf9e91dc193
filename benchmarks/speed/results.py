"""Cache each case's result as a JSON file under the current directory."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.speed.measure import Measurement

_RESULTS_DIRECTORY = Path("measurements")


@dataclass(frozen=True)
class CaseResult:
    """The measurements of the jobs of a `BenchmarkCase`. A baseline is None if it was not run."""

    cohort_shape: tuple[int, int] | None  # samples and variants
    measurement: Measurement
    baseline: Measurement | None
    read_baseline: Measurement | None


def save_result(case_name: str, result: CaseResult) -> None:
    _RESULTS_DIRECTORY.mkdir(exist_ok=True)
    _get_result_path(case_name).write_text(json.dumps(asdict(result)))


def delete_result(case_name: str) -> None:
    _get_result_path(case_name).unlink(missing_ok=True)


def load_results() -> dict[str, CaseResult]:
    """Return the cached results, by case name."""
    return {path.stem: _load_result(path) for path in _RESULTS_DIRECTORY.glob("*.json")}


def _get_result_path(case_name: str) -> Path:
    return _RESULTS_DIRECTORY / f"{case_name}.json"


def _load_result(path: Path) -> CaseResult:
    fields = json.loads(path.read_text())
    cohort_shape = fields.pop("cohort_shape")
    measurements = {name: Measurement(**values) if values else None for name, values in fields.items()}
    return CaseResult(cohort_shape=tuple(cohort_shape) if cohort_shape else None, **measurements)
