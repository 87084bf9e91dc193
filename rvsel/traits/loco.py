"""The leave-one-chromosome-out (LOCO) predictions of regenie's step 1.

A `_pred.list` has a line for each trait, with its name and its .loco file. A .loco file has a header of FID_IID names,
then a numbered line for each autosome and one more for the sex chromosomes (23 in humans), with NA for a sample that
lacked the trait.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Floats, Floats32, Ints
from rvsel.core.contigs import HUMAN_AUTOSOME_COUNT, PSEUDOAUTOSOMAL_KEYS, fold_contig, normalize_contig
from rvsel.core.formatting import format_truncated_list
from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.errors import DataError
from rvsel.io.text import open_text, read_text
from rvsel.traits.matching import NO_ROW, SampleMatcher
from rvsel.traits.table import MAX_LISTED_NAMES

_HEADER_MARKER = "FID_IID"
_KEYS_PREDICTED_AS_X = ("X", "Y", *PSEUDOAUTOSOMAL_KEYS)
_REMEDY = "Give --pred the _pred.list that regenie's step 1 wrote, with its .loco files unchanged."


@dataclass(frozen=True, eq=False)
class _LocoHeader:
    """The first line of a .loco file, matched with the genotyped samples."""

    text: str
    column_count: int
    value_indexes: Ints  # of each genotyped sample among the values of a line, or `NO_ROW`

    def parse_line(self, location: str, line: str) -> tuple[str, Floats32]:
        """Return the contig key of a data line, and its value for each genotyped sample, or NaN."""
        cells = _split_cells(line)
        if len(cells) != self.column_count or not line[-1].isspace():
            raise DataError(f"{location} is truncated, or lacks a value for each sample. {_REMEDY}")
        value_cells = pc.if_else(pc.equal(cells[1:], "NA"), None, cells[1:])
        try:
            values = np.asarray(value_cells.cast(pa.float32()))
        except pa.ArrowInvalid as error:
            raise DataError(f"{location} contains a value that is neither a number nor NA. {_REMEDY}") from error
        if np.isinf(values).any():
            raise DataError(f"{location} contains an infinite value. {_REMEDY}")
        sample_values = np.where(self.value_indexes == NO_ROW, np.float32("nan"), values[self.value_indexes])
        return fold_contig(cells[0].as_py()), sample_values


class _LineReference(NamedTuple):
    number: int  # 1-based
    checksum: int


@dataclass(frozen=True, eq=False)
class LocoPredictions(Mapping[str, Floats]):
    """Maps a result of `get_key` to the predictions for the samples that `is_predicted` marks.

    Each lookup reads its line again, because all 23 lines take 46 MB for one trait of 500,000 samples.
    """

    path: str
    header: _LocoHeader
    lines: dict[str, _LineReference]
    is_predicted: Bools  # for each genotyped sample
    sex_chromosome_number: str | None  # in the file, of the line whose key is X

    def get_key(self, contig: str) -> str:
        """Return the key of the line that regenie's step 2 uses for `contig`. The file may lack that line."""
        key = fold_contig(contig)
        if key in self.lines:
            return key
        if key == self.sex_chromosome_number or key in _KEYS_PREDICTED_AS_X:
            return "X"
        is_human = self.sex_chromosome_number == str(HUMAN_AUTOSOME_COUNT + 1)
        return "X" if is_human and normalize_contig(contig) in _KEYS_PREDICTED_AS_X else key

    def __getitem__(self, contig: str) -> Floats:
        line_number, checksum = self.lines[contig]
        with open_text(self.path) as file:
            line = next(islice(file, line_number - 1, None), "")
        if hash(line) != checksum:
            raise DataError(f"{self.path} changed during the run. Run again once regenie's step 1 has finished.")
        _, values = self.header.parse_line(self.path, line)
        return values[self.is_predicted].astype(np.float64)

    def __contains__(self, contig: object) -> bool:
        return contig in self.lines

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)


class PredictionList:
    """The `_pred.list` at `path`, from which each trait's predictions are read."""

    def __init__(self, path: str, matcher: SampleMatcher, workers: Workers) -> None:
        self._path = path
        self._matcher = matcher
        self._workers = workers
        self._loco_paths = _read_loco_paths(path)
        self._cached_header: _LocoHeader | None = None

    def read_predictions(self, trait_name: str, has_value: Bools) -> LocoPredictions:
        """Validate the trait's .loco file, and select the samples with `has_value` that every contig predicts."""
        path = self._find_loco_file(trait_name)
        if Path(path).is_fifo():
            raise DataError(f"{path} is a pipe, but predictions are read once for each contig. Save it as a file.")

        def validate_line(numbered_line: tuple[int, str]) -> tuple[str, _LineReference, Bools]:
            line_number, line = numbered_line
            contig, values = header.parse_line(f"{path}, line {line_number}", line)
            return contig, _LineReference(line_number, hash(line)), ~np.isnan(values)

        references: dict[str, _LineReference] = {}
        is_predicted = has_value.copy()
        with open_text(path) as file:
            header = self._match_header(path, file.readline())
            numbered_lines = ((number, line) for number, line in enumerate(file, 2) if not line.isspace())
            for contig, reference, has_prediction in self._workers.map(validate_line, numbered_lines):
                if contig in references:
                    raise DataError(f"{path}, line {reference.number} repeats chromosome {contig}. {_REMEDY}")
                references[contig] = reference
                is_predicted &= has_prediction
        if not references or "0" in references:  # chromosome 0 is the only line of a whole-genome .prs file
            raise DataError(f"{path} has no predictions by chromosome. {_REMEDY}")
        sex_chromosome_number = _find_sex_chromosome_number(references)
        if sex_chromosome_number is not None:
            references["X"] = references.pop(sex_chromosome_number)
        return LocoPredictions(
            path=path,
            header=header,
            lines=references,
            is_predicted=is_predicted,
            sex_chromosome_number=sex_chromosome_number,
        )

    def _find_loco_file(self, trait_name: str) -> str:
        if trait_name not in self._loco_paths:
            available = format_truncated_list(self._loco_paths, MAX_LISTED_NAMES)
            raise DataError(
                f"{self._path} has no predictions for '{trait_name}', only for other traits ({available}). "
                "Run regenie's step 1 for it, or select other traits with --trait."
            )
        # regenie writes absolute paths, which become invalid when its output directory moves.
        listed_path = Path(self._loco_paths[trait_name])
        sibling_path = Path(self._path).parent / listed_path.name
        return str(sibling_path if not listed_path.exists() and sibling_path.exists() else listed_path)

    def _match_header(self, path: str, text: str) -> _LocoHeader:
        """The files of one step 1 have the same header, so the last match is cached."""
        if self._cached_header is None or text != self._cached_header.text:
            cells = _split_cells(text)
            if cells[0].as_py() != _HEADER_MARKER:
                raise DataError(f"{path} does not start with {_HEADER_MARKER}. {_REMEDY}")
            self._cached_header = _LocoHeader(text, len(cells), self._matcher.find_rows(Samples(path, cells[1:])))
        return self._cached_header


def _find_sex_chromosome_number(keys: Collection[str]) -> str | None:
    """Return the number of the line that follows the autosomes, whose count regenie's --nauto sets.

    Returns None if a line is named X, or if `keys` may be a part of the human autosomes.
    """
    numbers = [int(key) for key in keys if key.isdecimal()]
    if "X" in keys or not numbers:
        return None
    last_number = max(numbers)
    is_complete = 1 < last_number == len(numbers)
    if last_number > HUMAN_AUTOSOME_COUNT or (is_complete and last_number < HUMAN_AUTOSOME_COUNT):
        return str(last_number)
    return None


def _read_loco_paths(path: str) -> dict[str, str]:
    """Return the .loco path of each trait in a `_pred.list`."""
    loco_paths: dict[str, str] = {}
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        cells = line.strip().split(maxsplit=1)
        if not cells:
            continue
        if len(cells) == 1 or "\0" in line or cells[0] in (*loco_paths, _HEADER_MARKER):
            raise DataError(f"{path}, line {line_number} is not a unique trait name followed by a path. {_REMEDY}")
        loco_paths[cells[0]] = cells[1]
    return loco_paths


def _split_cells(line: str) -> pa.Array:
    return pc.ascii_split_whitespace(pa.array([line.strip()])).values
