"""The fixtures of the tests that run a `RegionStream`. A conftest.py imports them."""

import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rvsel.genotypes import source
from rvsel.genotypes.calls import split_calls
from rvsel.io import delimited
from rvsel.streaming import batching, id_buffer, region_grouper, window_grouper
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import make_singleton_panel


@pytest.fixture
def tiny_batches(monkeypatch):
    """Make every batch and buffer so small that a small cohort crosses all their boundaries."""
    original_batch_calls = source.group_into_batches

    def split_into_nine_variants(parts):
        for calls in original_batch_calls(parts):
            yield from split_calls(calls, 9)

    monkeypatch.setattr(source, "group_into_batches", split_into_nine_variants)
    for module in (batching, region_grouper, window_grouper):
        monkeypatch.setattr(module, "BATCH_ENTRY_COUNT", 30)
    monkeypatch.setattr(id_buffer, "_MIN_LOOKUP_SIZE", 100)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 400)


@pytest.fixture
def redirect_stdin(monkeypatch):
    """A function that puts a VCF file on standard input, and returns the `Genotypes` keywords that read it."""
    with ExitStack() as open_files:

        def redirect_from(path):
            monkeypatch.setattr(sys, "stdin", open_files.enter_context(Path(path).open()))
            return {"vcf": "-"}

        yield redirect_from


@pytest.fixture
def per_base_genotypes(tmp_path):
    """The `Genotypes` keywords of a .bed file with a variant at each of the first 130 bases of contig 1."""
    return write_genotypes("bed", tmp_path, make_singleton_panel(range(1, 131)))
