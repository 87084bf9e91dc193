"""The stage of post-processing that `--finemap locus` adds."""

from dataclasses import dataclass

from rvsel.core.arrays import Floats
from rvsel.core.parallel import Workers
from rvsel.finemapping.joint import JointFit
from rvsel.postprocessing.calls import TraitCalls, make_calls
from rvsel.postprocessing.joint_model import fit_traits
from rvsel.postprocessing.patches import Patches
from rvsel.postprocessing.reconcile import RowFacts, reconcile_rows
from rvsel.store.file import StoreReader


@dataclass(frozen=True)
class TraitFineMapping:
    fit: JointFit
    calls: TraitCalls
    facts: RowFacts


@dataclass(frozen=True, kw_only=True)
class FineMapping:
    traits: list[TraitFineMapping]
    row_patches: Patches
    variant_patches: Patches


def run_fine_mapping(
    store: StoreReader, *, association_probability: Floats, prior_odds: Floats, variant_count: int, workers: Workers
) -> FineMapping:
    """Fit every trait's joint model, select by it, and work out what that changes in the stored rows.

    Parameters
    ----------
    store
        Of a run with `--finemap locus`.
    association_probability, prior_odds
        For each stored row, the posterior probability and the prior odds that it is associated, from the regions'
        Bayes factors alone. They are NaN for a row that did not reach selection.
    variant_count
        The number of variants that the run read.
    workers
        The threads, which fit a trait each.
    """
    metadata = store.metadata
    fits = fit_traits(store, association_probability, prior_odds, variant_count, workers)
    calls = [make_calls(fit.joint, metadata.schema.fdr, metadata.max_maf) for fit in fits]
    reconciled = reconcile_rows(store, fits, calls, association_probability)
    return FineMapping(
        traits=[
            TraitFineMapping(fit.joint, trait_calls, facts)
            for fit, trait_calls, facts in zip(fits, calls, reconciled.facts, strict=True)
        ],
        row_patches=reconciled.row_patches,
        variant_patches=reconciled.variant_patches,
    )
