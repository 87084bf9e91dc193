"""`rvsel.analyse_region`."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from rvsel.api.alignment import align_samples, align_variants
from rvsel.api.common import make_analysis, start_workers
from rvsel.engine.in_memory import analyse_calls, make_array_cohort
from rvsel.genotypes.in_memory import convert_array_to_calls, to_numeric_array
from rvsel.results.output import Output
from rvsel.results.results import Results
from rvsel.settings.genotypes import Filters
from rvsel.settings.methods import MethodSettings
from rvsel.settings.run import Model, Run
from rvsel.settings.traits import Traits


def analyse_region(
    method: MethodSettings,
    genotypes: Any,
    trait: ArrayLike,
    *settings: Filters | Model | Run,
    covariates: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
) -> Results:
    """Analyse one region that is in memory.

    Parameters
    ----------
    method
        `Forward`, `Ccrs`, `Pset` or `RegionTests`.
    genotypes
        Samples by variants, with doses from 0 to 2 and NaN for a missing call: a numpy array, a data frame, a scipy
        sparse matrix, or the result of pandas-plink's `read_plink1_bin`.
    trait, covariates
        A number, and a row of numbers, for each sample, in the order of `genotypes`. A pandas object is aligned by
        its index if `genotypes` has labels, as are `names` and `weights`.
    settings
        Any of `Filters`, `Model` and `Run`, in any order.
    names
        For each variant, the value of the `id` column.
    weights
        For each variant, a weight in place of the Beta(1, 25) density.
    """
    analysis = make_analysis(method, None, (Traits(), *settings))
    trait, covariates = align_samples(genotypes, {"trait": trait, "covariates": covariates})
    names = align_variants(genotypes, names, "names")
    weights = align_variants(genotypes, weights, "weights", names)
    calls = convert_array_to_calls(genotypes, names)
    cohort = make_array_cohort(trait, covariates, calls.sample_count)
    custom_weights = None if weights is None else to_numeric_array(weights, "weights").astype(float)
    with Output(analysis.run.out) as output, start_workers(1) as workers:
        metadata, record = analyse_calls(analysis, calls, cohort, custom_weights)
        return output.write(metadata, lambda _: [record], workers)
