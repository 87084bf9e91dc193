"""Read a list of samples: a .fam, a .psam or an Oxford .sample file."""

import codecs
import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bytes
from rvsel.core.samples import SEX_BY_LABEL, UNKNOWN_SEX, Samples
from rvsel.errors import DataError
from rvsel.genotypes.plink.fileset import extract_header
from rvsel.io.chunked_input import read_bytes
from rvsel.io.tokenizer import TokenizedLines, make_string_array, tokenize_lines
from rvsel.jit.simd_bytes import make_padded_buffer

log = logging.getLogger(__name__)

_FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX")  # followed by any number of phenotypes
_PARENT_COLUMNS = ("PAT", "MAT")
_ID_COLUMNS = ("FID", "IID", "SID", *_PARENT_COLUMNS)  # recognised in any letter case
_QUOTED_CELL_PATTERN = re.compile(rb'(?<!\S)"([^\s"]+)"(?!\S)')
_MISSING_SEX_LABELS = ("na", "nan", "none", "-9", ".")


def read_plink_samples(path: str) -> Samples:
    """Read a .fam or a .psam. A .fam has no header, so its first FID may start with "#"."""
    text = _read_normalized_text(path)
    header = b"" if ".fam" in Path(path).suffixes else extract_header(text)
    body = text[len(header) :].lstrip()
    first_line, _, other_lines = body.partition(b"\n")
    column_names = _parse_sample_columns(header.strip().rpartition(b"\n")[2])
    if not column_names and (column_names := _parse_sample_columns(first_line)):  # a header without "#"
        body = other_lines
    if not column_names:
        phenotype_count = len(first_line.split()) - len(_FAM_COLUMNS)
        column_names = [*_FAM_COLUMNS, *(f"PHENO{k + 1}" for k in range(phenotype_count))]
    return _parse_samples(path, body, column_names)


def read_oxford_samples(path: str) -> Samples:
    """Read the .sample file of a BGEN. Its second line gives the type of each column, which is 0 for an ID."""
    header, _, rest = _read_normalized_text(path).partition(b"\n")
    type_line, _, body = rest.partition(b"\n")
    column_types = type_line.split()
    if column_types[:1] != [b"0"]:
        raise DataError(f"{path} is not a .sample file: its second line must give the columns' types, as in '0 0 0'.")
    column_names = header.decode(errors="replace").split()
    has_two_ids = column_types[1:2] == [b"0"] and column_names[1:2] != ["missing"]
    id_names = ["FID", "IID"] if has_two_ids else ["IID"]
    samples = _parse_samples(path, body, id_names + column_names[len(id_names) :])
    return replace(samples, traits=None)


def _read_normalized_text(path: str) -> bytes:
    """Return the file without a byte-order mark, carriage returns, or the quotes that R writes around cells."""
    text = read_bytes(path).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _QUOTED_CELL_PATTERN.sub(rb"\1", text) if b'"' in text else text


def _parse_sample_columns(line: bytes) -> list[str]:
    """Return the names in `line`, or [] if it is a "##" comment or has no IID."""
    names = [name.removeprefix("#") for name in line.decode(errors="replace").removeprefix("#").split()]
    names = [name.upper() if name.upper() in _ID_COLUMNS else name for name in names]
    return names if "IID" in names and not line.startswith(b"##") else []


def _parse_samples(path: str, body: bytes, column_names: list[str]) -> Samples:
    lines = tokenize_lines(make_padded_buffer(body, b"\n"), len(body) + 1, len(column_names), tabs_only=False)
    if not len(lines.end) or "IID" not in column_names:
        raise DataError(f"{path} lists no samples. Make the fileset again.")
    invalid_lines = np.flatnonzero(lines.field_count != len(column_names))
    if len(invalid_lines):
        raise DataError(
            f"{path}: sample {invalid_lines[0] + 1} does not have {len(column_names)} columns. "
            "Separate them by tabs or spaces, and write NA in an empty cell."
        )
    index_by_name = {name: index for index, name in enumerate(column_names)}
    sex = None
    columns = {}
    for name, index in index_by_name.items():
        if name.upper() == "SEX":
            sex = _parse_sex(path, make_string_array(path, lines.text, lines.start[index], lines.stop[index]))
        elif name not in _PARENT_COLUMNS or _has_nonzero_cell(lines, index):
            columns[name] = make_string_array(path, lines.text, lines.start[index], lines.stop[index])
    iid = columns.pop("IID")
    fid = columns.pop("FID", None)
    sid = columns.pop("SID", None)
    parents = None
    if not columns.keys().isdisjoint(_PARENT_COLUMNS):
        unknown_parents = pa.repeat("0", len(iid))
        parents = (columns.pop("PAT", unknown_parents), columns.pop("MAT", unknown_parents))
    traits = pa.Table.from_arrays(list(columns.values()), list(columns)) if columns else None
    return Samples(path=path, iid=iid, fid=fid, sex=sex, traits=traits, sid=sid, parents=parents)


def _has_nonzero_cell(lines: TokenizedLines, column_index: int) -> bool:
    start = lines.start[column_index]
    return bool((lines.stop[column_index] != start + 1).any() or (lines.text[start] != ord("0")).any())


def _parse_sex(path: str, cells: pa.Array) -> Bytes:
    encoded = pc.utf8_lower(cells).dictionary_encode()
    labels = encoded.dictionary.to_pylist()
    if not set(labels) <= {*SEX_BY_LABEL, *_MISSING_SEX_LABELS}:
        log.warning("%s has sex codes other than 1, M or male and 2, F or female. They are read as unknown.", path)
    sex_by_index = np.array([SEX_BY_LABEL.get(label, UNKNOWN_SEX) for label in labels], np.uint8)
    return sex_by_index[encoded.indices.to_numpy()]
