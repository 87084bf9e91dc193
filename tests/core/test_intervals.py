import numpy as np

from rvsel.core.intervals import IntervalSet
from rvsel.core.spans import Span


def test_overlap_agrees_with_a_set_of_positions():
    rng = np.random.default_rng(0)
    starts = rng.integers(1, 300, 20).tolist()
    spans = [Span(rng.choice(["chr1", "1"]), start, start + int(rng.integers(-2, 12))) for start in starts]
    positions = {position for span in spans for position in range(span.start, span.end + 1)}
    start = rng.integers(1, 320, 500)
    end = start + rng.integers(0, 4, 500)
    expected = [not positions.isdisjoint(range(first, last + 1)) for first, last in zip(start, end, strict=True)]
    assert IntervalSet(spans).has_overlap("NC_000001.11", start, end).tolist() == expected
    assert not IntervalSet(spans).has_overlap("2", start, end).any()
    assert IntervalSet(None).has_overlap("2", start, end).all()
