"""What a worker thread needs to analyse a batch."""

import math
from dataclasses import dataclass

import pyarrow as pa

from rvsel.engine.null_models import FittedTrait
from rvsel.engine.screen import ScreenRule
from rvsel.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class BatchConfig:
    """The run's method and masks, and the models of the batch's contig and sample set."""

    method: Method
    mask_names: pa.Array
    seed: int
    traits: list[FittedTrait]
    sparsity: float | None
    sample_ids: pa.Array | None  # only if the user asked for the carriers

    @property
    def screen_rule(self) -> ScreenRule:
        method = self.method
        return ScreenRule(
            log_threshold=math.log(method.screen_threshold) if method.screen_threshold < 1 else math.inf,
            is_combined=method.screen_test == "combined",
            reports_burden="log_p_burden" in method.region_columns,
        )
