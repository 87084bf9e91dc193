"""Region definitions and their indexes do not change when they are used."""

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.variants import Sites
from rvsel.regions.load import load_regions
from rvsel.settings.regions import Regions
from rvsel.streaming.region_trackers import create_tracker
from tests.support.stream_runner import write_file

SITES = Sites(
    contig="1",
    position=np.array([5, 7]),
    id=pa.array(["rs5", "rs7"]),
    ref=pa.array(["A", "A"]),
    alt=pa.array(["G", "G"]),
)


@pytest.fixture
def load_sets(tmp_path):
    def load_content(content):
        return load_regions(Regions(regions=write_file(tmp_path, "sets", content)), (0.01,), {}).definitions

    return load_content


def test_resolving_ids_returns_new_definitions(load_sets):
    unresolved = load_sets("S rs5\nS rs7\n")
    partly_resolved = unresolved.resolve_variant_ids([SITES.slice(0, 1)])
    resolved = partly_resolved.resolve_variant_ids([SITES.slice(1, 2)])
    assert unresolved.get_listed_positions("1").tolist() == []
    assert partly_resolved.get_listed_positions("1").tolist() == [5]
    assert resolved.get_listed_positions("1").tolist() == [5, 7]


def test_a_tracker_does_not_change_its_index(load_sets):
    index = load_sets("S 1:1:A:G\nS 1:5:A:G\nS 1:9:A:G\n").resolve_ids_as_coordinates(SITES).build_index("1")
    tracker = create_tracker(index)
    tracker.record_memberships(SITES, index.match_sites(SITES))
    assert (tracker.start.tolist(), tracker.end.tolist(), tracker.is_start_final.tolist()) == ([5], [5], [True])
    extents = index.extents
    assert (extents.start.tolist(), extents.end.tolist(), extents.is_start_final.tolist()) == ([1], [9], [False])
