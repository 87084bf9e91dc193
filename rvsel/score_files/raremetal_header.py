"""The headers of the score and covariance files of RAREMETALWORKER and rvtests, and the rows below them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Floats, to_floats
from rvsel.core.grouping import mark_run_starts
from rvsel.errors import DataError
from rvsel.io.delimited import TextCells, TextRows, make_rows, read_lines
from rvsel.io.text import open_text

ORIGINAL_FILES_REMEDY = "Give the score and covariance files of one run, as RAREMETALWORKER or rvtests wrote them."
DEFAULT_TRAIT_NAME = "trait"

_FIRST_COLUMN = "CHROM"
_NO_END_MARKER = "\r"  # never occurs, because `open_text` converts line endings
_RVTESTS_TRAIT_LABEL = "Trait"  # whatever the trait's name
_TRAIT_SUMMARY_TITLES = ("TraitSummaries", "TraitSummary")
_VARIANCE_COMPONENTS = ("Sigma_g2_Hat", "Sigma_e2_Hat", "- Sigma2", "- SigmaG2", "- SigmaE2")
_PRINTED_PRECISION = 1e-5  # relative, of six significant digits
_ENTRY_PATTERN = re.compile(r"(?P<key>(- )?[^\s=]+)[\s=]*(?P<value>.*)")  # "- " starts an estimate of the null model
_NUMBER_PATTERN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf))$"


class TraitSummary(NamedTuple):
    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float
    mean: float
    variance: float

    @property
    def span(self) -> float:
        return self.maximum - self.minimum

    def has_two_values(self, sample_count: int) -> bool:
        """The variance reaches (maximum - mean) (mean - minimum) only if every value is one of the extremes."""
        if not {self.lower_quartile, self.median, self.upper_quartile} <= {self.minimum, self.maximum}:
            return False
        bound = (self.maximum - self.mean) * (self.mean - self.minimum)
        tolerance = _PRINTED_PRECISION * max(abs(self.minimum), abs(self.maximum)) * self.span
        return bound > 0 and self.variance * (1 - 1 / sample_count) >= bound - tolerance


@dataclass(frozen=True)
class FileHeader:
    """The text up to the column names. `entries` has each `##KEY=VALUE` and `##KEY<tab>VALUES` line, in order."""

    path: Path
    entries: list[tuple[str, str]]
    columns: list[str]
    has_tabs: bool

    def get_value(self, key: str) -> str:
        return next((value for entry_key, value in self.entries if entry_key == key), "")

    @property
    def trait_name(self) -> str:
        label, _ = self._find_trait_entry()
        is_placeholder = label == _RVTESTS_TRAIT_LABEL and self.get_value("ProgramName") == "Rvtests"
        return DEFAULT_TRAIT_NAME if is_placeholder or not label else label

    @property
    def trait_summary(self) -> TraitSummary | None:
        """Of the trait before any adjustment or transformation."""
        return _parse_summary(self._find_trait_entry()[1])

    @property
    def analysed_summary(self) -> TraitSummary | None:
        return _parse_summary(self.get_value("AnalyzedTrait"))

    @property
    def is_rank_normal(self) -> bool:
        return self.get_value("InverseNormal") == "ON"

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.get_value("Covariates").split(",") if name]

    @property
    def residual_variance(self) -> float | None:
        """The sum of the null model's variance components."""
        total = sum(number for key in _VARIANCE_COMPONENTS for number in _parse_numbers(self.get_value(key))[:1])
        return total if total > 0 else None

    @property
    def analysis_description(self) -> tuple[object, ...]:
        """What the files of one trait and sample set have in common, whatever their contigs."""
        values = [self.get_value(key) for key in ("ProgramName", "AnalyzedSamples", "InverseNormal", "Covariates")]
        return (*values, self.trait_name, self.trait_summary)

    def find_column(self, *names: str) -> int:
        """Return the index of the column that has one of `names`."""
        for name in names:
            if name in self.columns:
                return self.columns.index(name)
        raise DataError(f"{self.path} has no column {' or '.join(names)}. {ORIGINAL_FILES_REMEDY}")

    def read_rows(self, min_column_count: int) -> Iterator[tuple[str, TextRows]]:
        """Yield the data rows in blocks of one contig, each after the contig's name."""
        previous_contigs: list[str] = []
        description = f"the {len(self.columns)} columns of the header. If the file is truncated, copy it again"
        for lines in read_lines(str(self.path), skip_pattern=rf"^{_FIRST_COLUMN}\s", end_marker=_NO_END_MARKER):
            # RAREMETALWORKER leaves ALT empty at a monomorphic site, so consecutive tabs enclose a cell.
            text = pc.utf8_trim(lines.text, "\t ")
            rows = make_rows(lines, pc.split_pattern(text, "\t") if self.has_tabs else pc.ascii_split_whitespace(text))
            rows.require_column_count(min_column_count, len(self.columns), description)
            contigs = rows.get_column(0).text.to_numpy(zero_copy_only=False)
            for indexes in np.split(np.arange(len(rows)), np.flatnonzero(mark_run_starts(contigs))[1:]):
                contig = contigs[indexes[0]]
                if contig not in previous_contigs[-1:]:
                    if contig in previous_contigs:
                        message = f"contig {contig} starts a second time. Keep each contig's rows together."
                        raise lines.make_error(indexes[0], message)
                    previous_contigs.append(contig)
                yield contig, rows.take_rows(indexes)

    def _find_trait_entry(self) -> tuple[str, str]:
        for (key, _), next_entry in zip(self.entries, self.entries[1:], strict=False):
            if key in _TRAIT_SUMMARY_TITLES:
                return next_entry
        return "", ""


def read_header(path: Path) -> FileHeader:
    entries: list[tuple[str, str]] = []
    with open_text(str(path)) as file:
        for line_number, line in enumerate(file, 1):
            text = line.lstrip("#").strip()
            cells = text.split()
            if cells[:1] == [_FIRST_COLUMN]:
                return FileHeader(path, entries, cells, has_tabs="\t" in text)
            if line.startswith("#"):
                if entry := _ENTRY_PATTERN.match(text):
                    entries.append((entry["key"], entry["value"]))
            elif text:
                raise DataError(
                    f"{path}, line {line_number}: expected the column names, which start with {_FIRST_COLUMN} and "
                    f"are separated by tabs. {ORIGINAL_FILES_REMEDY}"
                )
    raise DataError(f"{path} ends before its column names. Check that the job that wrote it finished.")


def parse_floats(cells: TextCells, field_name: str) -> Floats:
    """NA becomes NaN. `field_name` names the numbers in the error message."""
    is_missing = pc.equal(cells.text, "NA")
    cells = cells.replace_text(pc.if_else(is_missing, "nan", cells.text))
    try:
        return to_floats(cells.text)
    except pa.ArrowInvalid:
        message = f"{field_name} is {{}}, which is not a number. {ORIGINAL_FILES_REMEDY}"
        cells.require_valid(cells.match_pattern(_NUMBER_PATTERN), message)
        raise


def make_line_error(path: Path, line_number: int, message: str) -> DataError:
    return DataError(f"{path}, line {line_number}: {message}")


def _parse_numbers(text: str) -> list[float]:
    """Return the finite numbers with which `text` starts."""
    numbers = []
    for cell in text.split():
        try:
            number = float(cell)
        except ValueError:
            break
        if not math.isfinite(number):
            break
        numbers.append(number)
    return numbers


def _parse_summary(text: str) -> TraitSummary | None:
    numbers = _parse_numbers(text)
    return TraitSummary(*numbers) if len(numbers) == len(TraitSummary._fields) else None
