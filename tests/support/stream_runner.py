"""Run a `RegionStream` over small cohorts, and convert its events to Python values."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rvsel.core.parallel import Workers
from rvsel.core.run_counts import RunCounts
from rvsel.genotypes.source import open_genotypes
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.regions import Regions
from rvsel.streaming.block_filter import GenotypeBlockFilter
from rvsel.streaming.diagnostics import check_counts
from rvsel.streaming.events import Checkpoint
from rvsel.streaming.region_stream import RegionStream
from rvsel.streaming.variant_filter import create_variant_filter
from rvsel.traits.cohort import Cohort, SampleSet
from tests.support.genotype_writers import Panel

SAMPLE_COUNT = 40
MAX_MAF = 0.1


class RegionRow(NamedTuple):
    """One row of a `RegionBatch`."""

    contig: str
    start: int
    end: int
    name: str
    mask: str
    sample_set: int
    variants: tuple  # as contig:pos:ref:alt
    weights: tuple | None = None


@dataclass
class StreamOutput:
    """The events of one pass. The sum of several has only their rows, excluded rows and counts."""

    rows: list = field(default_factory=list)
    excluded: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)  # by the keys of the store
    checkpoints: list = field(default_factory=list)
    row_count_by_checkpoint: list = field(default_factory=list)  # how many rows precede each checkpoint
    carriers: dict = field(default_factory=dict)  # the sample indexes, by (sample set, variant name)

    def __add__(self, other):
        return StreamOutput(self.rows + other.rows, self.excluded + other.excluded, self.counts + other.counts)

    def get_tables(self):
        """Return what must not depend on the format, the threads, the chunks or a resume."""
        return sorted(self.rows), self.excluded, self.counts

    def truncate_after(self, checkpoint_index):
        """Return what a job has stored if it is killed after that checkpoint."""
        output = StreamOutput(self.rows[: self.row_count_by_checkpoint[checkpoint_index]])
        for checkpoint in self.checkpoints[: checkpoint_index + 1]:
            output.add_checkpoint(checkpoint)
        return output

    def add_checkpoint(self, checkpoint):
        self.excluded += checkpoint.excluded.to_pylist()
        self.counts += Counter(checkpoint.counts.to_stored_dict())
        self.checkpoints.append(checkpoint)
        self.row_count_by_checkpoint.append(len(self.rows))

    def get_positions(self, mask="all"):
        """Return the positions of each region's variants in `mask`."""
        return {row.name: list(map(parse_position, row.variants)) for row in self.rows if row.mask == mask}

    def get_exclusion_reasons(self):
        return {row["variant"]: row["reason"] for row in self.excluded}

    def check_counts(self, allow_unmatched=False):
        """Apply the checks that end a run, and return this output."""
        excluded_tables = (checkpoint.excluded for checkpoint in self.checkpoints)
        check_counts(RunCounts.from_stored_dict(self.counts), allow_unmatched, excluded_tables)
        return self


@contextmanager
def open_region_stream(
    genotypes,
    max_maf=MAX_MAF,
    sample_sets=None,
    thread_count=1,
    filters=None,
    flank=None,
    cohort=None,
    **region_settings,
):
    """`genotypes` holds the keywords of `Genotypes`, and `sample_sets` the members of each set (default: all)."""
    with open_genotypes(Genotypes(**genotypes)) as source, Workers(thread_count) as workers:
        all_samples = np.arange(len(source.samples))
        cohort = cohort or make_cohort(all_samples, None, sample_sets or [all_samples])
        variant_filter = create_variant_filter(filters or Filters(max_maf=max_maf), source.contig_naming)
        yield RegionStream(
            source=source,
            block_filter=GenotypeBlockFilter(cohort, variant_filter),
            regions=Regions(**region_settings),
            workers=workers,
            flank=flank,
        )


def make_cohort(samples, sex, member_lists):
    """Return a cohort with a sample set for each of `member_lists`, whose only covariate is the intercept."""
    sample_sets = tuple(SampleSet(members, np.ones((len(members), 1)), ("1",), ()) for members in member_lists)
    return Cohort(samples, samples.astype(str), sex, sample_sets, (), {})


def run_stream(genotypes, chunk=None, after=None, **settings):
    with open_region_stream(genotypes, **settings) as stream:
        return collect_events(stream.iterate_events(chunk, after))


def collect_events(events):
    """Return the `StreamOutput`, asserting that each checkpoint covers exactly the rows that precede it."""
    output = StreamOutput()
    checkpoint_position_by_contig = {}
    pending_rows = []
    for event in events:
        if isinstance(event, Checkpoint):
            assert all(row.contig == event.contig and row.start <= event.position for row in pending_rows)
            assert event.position > checkpoint_position_by_contig.get(event.contig, -1)
            checkpoint_position_by_contig[event.contig] = event.position
            pending_rows = []
            output.add_checkpoint(event)
        else:
            rows = _convert_batch(event)
            assert all(row.start > checkpoint_position_by_contig.get(row.contig, -1) for row in rows)
            output.rows += rows
            output.carriers |= _extract_carriers(event)
            pending_rows += rows
    assert not pending_rows
    return output


def _convert_batch(batch):
    variant_names = batch.variants.sites.format_names().to_pylist()
    assert sorted(set(batch.members.tolist())) == list(range(len(variant_names)))
    rows = []
    for row_index, (name, mask) in enumerate(zip(batch.name.to_pylist(), batch.mask.to_pylist(), strict=True)):
        entries = slice(batch.offsets[row_index], batch.offsets[row_index + 1])
        assert (np.diff(batch.members[entries]) > 0).all()
        row = RegionRow(
            contig=batch.variants.sites.contig,
            start=int(batch.start[row_index]),
            end=int(batch.end[row_index]),
            name=name,
            mask=mask,
            sample_set=batch.sample_set,
            variants=tuple(variant_names[j] for j in batch.members[entries]),
            weights=None if batch.weights is None else tuple(batch.weights[entries].tolist()),
        )
        rows.append(row)
    return rows


def _extract_carriers(batch):
    carriers = batch.variants.carriers
    return {
        (batch.sample_set, name): carriers.sample[carriers.start[j] : carriers.start[j + 1]].tolist()
        for j, name in enumerate(batch.variants.sites.format_names().to_pylist())
    }


def parse_position(variant_name):
    return int(variant_name.split(":")[1])


def make_singleton_panel(position, **sites):
    """Return a panel with a variant that passes the filters at each position."""
    variant_index = np.arange(len(position))
    doses = np.zeros((SAMPLE_COUNT, len(position)))
    doses[variant_index % SAMPLE_COUNT, variant_index] = 1
    return Panel(doses, position=list(position), **sites)


def simulate_genome_panel(seed=0):
    """Return three contigs of several window segments, with common and monomorphic variants and repeated positions."""
    rng = np.random.default_rng(seed)
    segment_edges = [4_999_999, 5_000_000, 5_000_001]
    scattered_positions = rng.integers(1, 12_000_000, 150)
    distant_positions = rng.integers(26_000_000, 26_001_000, 30)
    positions_by_contig = {
        "1": np.sort([*scattered_positions, *segment_edges, *segment_edges, *distant_positions]),
        "2": np.sort(rng.integers(1, 1000, 3)),
        "10": np.sort([*rng.integers(6_000_000, 9_000_000, 90), 10_000_002]),
    }
    position = np.concatenate(list(positions_by_contig.values()))
    contig = np.repeat(list(positions_by_contig), list(map(len, positions_by_contig.values())))
    frequency = rng.choice([0.01, 0.03, 0.06, 0.3], len(position))
    doses = rng.binomial(2, frequency, (SAMPLE_COUNT, len(position)))
    is_repeated_position = np.append(False, position[1:] == position[:-1])
    return Panel(doses, contig=contig, position=position, alt=np.where(is_repeated_position, "T", "G"))


def compute_maf(panel, members=slice(None)):
    doses = panel.doses[members]
    alt_frequency = doses.sum(axis=0) / (2 * len(doses))
    return np.minimum(alt_frequency, 1 - alt_frequency)


def write_file(directory, name, content):
    """Write `content`, which is text or bytes, and return the path as a string."""
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)
