"""The samples of a genotype file."""

from dataclasses import dataclass

import pyarrow as pa

from rvsel.core.arrays import Bytes

UNKNOWN_SEX = 0
MALE = 1
FEMALE = 2
SEX_BY_LABEL = {  # in lower case
    **dict.fromkeys(("1", "1.0", "m", "male"), MALE),
    **dict.fromkeys(("2", "2.0", "f", "female"), FEMALE),
    **dict.fromkeys(("0", "0.0", "u", "unknown"), UNKNOWN_SEX),
}


@dataclass(frozen=True)
class Samples:
    """In the file's order. IDs are text."""

    path: str  # the file that lists them
    iid: pa.Array
    fid: pa.Array | None = None
    sex: Bytes | None = None
    traits: pa.Table | None = None  # the trait columns of a .fam or .psam, as text
    sid: pa.Array | None = None  # plink2's source ID, which distinguishes the samples of one individual
    parents: tuple[pa.Array, pa.Array] | None = None  # the PAT and MAT columns; None if every cell is "0"

    def __len__(self) -> int:
        return len(self.iid)
