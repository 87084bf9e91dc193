"""The engine's combined screen, for windows of genotypes."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rvsel.core.carriers import Carriers, join_carriers
from rvsel.core.grouping import compute_offsets
from rvsel.core.variants import Sites, Variants
from rvsel.engine.screen import BatchScreen, ScreenRule
from rvsel.streaming.events import RegionBatch


def make_window_screen(window: Carriers, sample_count: int) -> BatchScreen:
    """Return the screen of a batch whose only row is `window`."""
    return make_batch_screen([window], sample_count)


def make_batch_screen(windows: Sequence[Carriers], sample_count: int) -> BatchScreen:
    """Return the screen of a batch with a row for each window. The screen reads no site, so those are placeholders."""
    carriers = join_carriers(windows)
    offsets = compute_offsets(np.array([len(window.mean_dose) for window in windows]))
    members = np.arange(offsets[-1])
    labels = pa.repeat(".", len(members))
    variants = Variants(
        sites=Sites(contig="1", position=members, id=labels, ref=labels, alt=labels),
        carriers=carriers,
        alt_is_minor=np.ones(len(members), bool),
        maf=carriers.mean_dose / 2,
        mac=carriers.mean_dose * sample_count,
    )
    batch = RegionBatch(
        sample_set=0,
        variants=variants,
        name=labels[: len(windows)],
        mask=labels[: len(windows)],
        start=offsets[:-1],
        end=offsets[1:] - 1,
        offsets=offsets,
        members=members,
        weights=None,
    )
    return BatchScreen(batch, seed=0, rule=ScreenRule(log_threshold=math.inf, is_combined=True, reports_burden=True))
