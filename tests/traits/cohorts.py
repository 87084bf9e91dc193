"""Small sample tables, and a helper that loads a cohort from their text."""

from pathlib import Path

import pyarrow as pa

from rvsel.core.parallel import Workers
from rvsel.core.samples import Samples
from rvsel.settings.traits import Traits
from rvsel.traits.load import load_cohort

IDS = [f"s{index}" for index in range(12)]
VALUES = [0.5, -1.25, 2.0, 3.75, 0.125, -0.5, 1.5, 8.0, 2.25, -3.0, 4.5, 0.0]
_FILE_SETTINGS = ("pheno", "covar", "keep", "remove", "sex", "pred")


def format_table(ids=IDS, **columns):
    rows = [["IID", *columns], *zip(ids, *columns.values(), strict=True)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def make_samples(iid=IDS, fid=None, **fields):
    return Samples("cohort.fam", pa.array(iid), None if fid is None else pa.array(fid), **fields)


def load_test_cohort(directory, samples=None, **settings):
    """A file setting is a `Path`, or else the content of a file to write in `directory`."""
    for name, content in settings.items():
        if name in _FILE_SETTINGS and not isinstance(content, Path):
            settings[name] = directory / name
            settings[name].write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_cohort(Traits(**settings), make_samples() if samples is None else samples, Workers())


def get_single_trait(cohort):
    (sample_set,) = cohort.sample_sets
    (trait,) = sample_set.traits
    return trait
