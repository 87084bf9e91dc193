"""A column of contig names, encoded so that all spellings of a contig compare equal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rvsel.core.arrays import Bools, Ints, encode_dictionary
from rvsel.core.contig_groups import ContigGroup, list_contigs
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, PSEUDOAUTOSOMAL_KEYS, ContigNaming


@dataclass(frozen=True)
class ContigColumn:
    code: Ints  # of each row: an index into `keys`, or -1 for null
    keys: tuple[str, ...]  # the distinct results of `naming.normalize_name`, in order of first appearance
    short_names: tuple[str, ...]  # for each key, as it appears in a region's name
    code_by_key: Mapping[str, int]
    naming: ContigNaming

    def get_code(self, contig: str) -> int | None:
        """Return the code of `contig`, in any spelling, or None if it is not among `keys`."""
        return self.code_by_key.get(self.naming.normalize_name(contig))

    def mark_rows(self, contigs: Iterable[str]) -> Bools:
        """Return whether each row is one of `contigs`, or in one of them that is a group."""
        names = (name for contig in contigs for name in list_contigs(contig))
        codes = [code for code in map(self.get_code, names) if code is not None]
        return np.isin(self.code, np.array(codes, np.int64))

    def find_contig_indexes(self, contig: str, rows: Ints) -> Ints:
        """Return the index in `list_contigs(contig)` of each of `rows`: -1 if a group lacks it, and 0 if no group."""
        if not isinstance(contig, ContigGroup):
            return np.zeros(len(rows), np.int64)
        index_by_code = np.full(len(self.keys) + 1, -1)  # a null has the code -1, and so takes the last
        for index, code in enumerate(map(self.get_code, contig.names)):
            if code is not None:
                index_by_code[code] = index
        return index_by_code[self.code[rows]]

    def mark_chromosome_rows(self, contigs: Iterable[str]) -> Bools:
        """Return whether each row lies on the chromosome of one of `contigs`, where X includes its PAR contigs."""
        contigs = list(contigs)
        if "X" in map(self.naming.get_chromosome_key, contigs):
            contigs += ["X", *PSEUDOAUTOSOMAL_KEYS]
        return self.mark_rows(contigs)

    def list_chromosome_keys(self) -> list[str]:
        return list(dict.fromkeys(map(self.naming.get_chromosome_key, self.keys)))

    def merge_pseudoautosomal_contigs(self) -> "ContigColumn":
        """Return this column with X in place of each pseudoautosomal contig."""
        names = [
            "X" if key in PSEUDOAUTOSOMAL_KEYS else name for key, name in zip(self.keys, self.short_names, strict=True)
        ]
        return _encode_spellings(self.code, names, self.naming)

    def take_rows(self, rows: Ints) -> "ContigColumn":
        return replace(self, code=self.code[rows])


def encode_contigs(contigs: pa.Array, naming: ContigNaming = HUMAN_CONTIG_NAMING) -> ContigColumn:
    spelling_index, spellings = encode_dictionary(contigs)
    return _encode_spellings(spelling_index, spellings.to_pylist(), naming)


def _encode_spellings(spelling_index: Ints, spellings: list[str], naming: ContigNaming) -> ContigColumn:
    code_by_key: dict[str, int] = {}
    spelling_codes = []
    short_names = []
    for spelling in spellings:
        key = naming.normalize_name(spelling)
        if key not in code_by_key:
            code_by_key[key] = len(code_by_key)
            short_names.append(naming.abbreviate_name(spelling))
        spelling_codes.append(code_by_key[key])
    # A null has the index -1, and so takes the appended code.
    code = np.array([*spelling_codes, -1])[spelling_index]
    return ContigColumn(
        code=code, keys=tuple(code_by_key), short_names=tuple(short_names), code_by_key=code_by_key, naming=naming
    )
