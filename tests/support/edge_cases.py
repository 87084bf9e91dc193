"""Edge-case regions on which each statistic is compared with its naive reference implementation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

import rvsel

# The analysis of the original papers, in which every p-value has a closed form.
ASYMPTOTIC_MODEL = rvsel.Model(transform="none", calibration="asymptotic")


@dataclass(frozen=True, eq=False)
class RegionCase:
    """The input of one region's analysis, and the dense quantities that the reference implementations derive from it.

    Attributes
    ----------
    doses : (sample_count, variant_count) array
        ALT allele doses, with NaN for a missing call.
    trait : (sample_count,) array
        Binary if its values are exactly 0 and 1.
    covariates : (sample_count, covariate_count) array
        Without an intercept.
    """

    doses: np.ndarray
    trait: np.ndarray
    covariates: np.ndarray

    def run_analysis(self, method, model=ASYMPTOTIC_MODEL, *settings, **options):
        """Return the results of `rvsel.analyse_region`. Each variant's ID is its column index."""
        names = [str(j) for j in range(self.variant_count)]
        all_settings = (rvsel.Filters(max_maf=0.5), model, *settings)
        return rvsel.analyse_region(
            method, self.doses, self.trait, *all_settings, covariates=self.covariates, names=names, **options
        )

    def compute_row(self, method, model=ASYMPTOTIC_MODEL, **options):
        """Run the analysis, and return the only row of its regions table as a dictionary."""
        [row] = self.run_analysis(method, model, **options).regions.to_pylist()
        return row

    def take_variants(self, variant_indexes):
        return replace(self, doses=self.doses[:, variant_indexes])

    def make_null(self):
        """Return the same genotypes with a trait that is independent of them."""
        return replace(self, trait=np.random.default_rng(99).normal(size=self.sample_count))

    def make_binary(self, case_fraction):
        """Dichotomize the trait: the `case_fraction` of the samples with the largest values become cases."""
        is_case = self.trait > np.quantile(self.trait, 1 - case_fraction)
        return replace(self, trait=is_case.astype(float))

    @property
    def sample_count(self):
        return len(self.trait)

    @property
    def variant_count(self):
        return self.doses.shape[1]

    @property
    def is_binary(self):
        return set(self.trait) == {0, 1}

    @cached_property
    def minor_doses(self):
        is_ref_minor = np.nanmean(self.doses, axis=0) > 1
        return np.where(is_ref_minor, 2 - self.doses, self.doses)

    @cached_property
    def maf(self):
        return np.nanmean(self.minor_doses, axis=0) / 2

    @cached_property
    def counts(self):
        """Minor allele counts as the association tests use them: a missing call is imputed by the variant's mean."""
        return np.where(np.isnan(self.minor_doses), 2 * self.maf, self.minor_doses)

    @cached_property
    def indicators(self):
        """Carrier indicators as the selection methods use them: a missing call is imputed by their mean."""
        capped_doses = np.minimum(self.minor_doses, 1)
        return np.where(np.isnan(capped_doses), np.nanmean(capped_doses, axis=0), capped_doses)

    @cached_property
    def called_indicators(self):
        """`indicators`, with 0 for a missing call."""
        return np.where(np.isnan(self.doses), 0, self.indicators)

    def compute_union_scores(self, patterns):
        """Return the indicators of carrying any variant of each of the 0/1 columns `patterns`, and their scores.

        Of the missing calls' scores, a union gains the fraction that hard calls would lose without imputation.
        """
        totals = self.called_indicators @ patterns
        unions = np.minimum(totals, 1)
        is_missing = np.isnan(self.doses).astype(float)
        pair_counts = is_missing.T @ is_missing
        missing_count = np.trace(pair_counts)
        joint_probability = (pair_counts.sum() - missing_count) / max(1, (self.variant_count - 1) * missing_count)
        lost_counts = np.sum(totals == 1, axis=0) + joint_probability * np.sum(totals > 1, axis=0)
        missing_scores = self.residual @ (self.indicators - self.called_indicators) @ patterns
        return unions, self.residual @ unions + missing_scores * lost_counts / np.maximum(totals.sum(axis=0), 1)

    @cached_property
    def first_duplicate(self):
        """For each variant, the index of the first variant with identical minor allele doses."""
        columns = [column.tobytes() for column in np.nan_to_num(self.minor_doses).T]
        return np.array([columns.index(column) for column in columns])

    @cached_property
    def candidates(self):
        """The index of the first variant of each duplicate group."""
        return np.unique(self.first_duplicate)

    @cached_property
    def design(self):
        """The null model's design matrix: an intercept and the covariates."""
        return np.column_stack([np.ones(self.sample_count), self.covariates])

    @cached_property
    def case_probability(self):
        """Each sample's fitted probability of being a case, under the logistic null model."""
        from statsmodels.discrete.discrete_model import Logit

        return Logit(self.trait, self.design).fit(disp=False, tol=1e-12).predict()

    @cached_property
    def variance(self):
        """The variance of each sample's `residual` under the null model."""
        if self.is_binary:
            return self.case_probability * (1 - self.case_probability)
        return np.ones(self.sample_count)

    @cached_property
    def residual(self):
        """The null model's residuals, which are standardized if the trait is quantitative."""
        if self.is_binary:
            return self.trait - self.case_probability
        residual = self.project_out_covariates(self.trait)
        degrees_of_freedom = self.sample_count - self.design.shape[1]
        return residual / np.sqrt(residual @ residual / degrees_of_freedom)

    def project_out_covariates(self, columns):
        """Return the residuals of `columns` from a regression on `design`, weighted by `variance`."""
        weighted_design = self.design.T * self.variance
        coefficients = np.linalg.solve(weighted_design @ self.design, weighted_design @ columns)
        return columns - self.design @ coefficients

    def compute_covariance(self, columns):
        """Return the null covariance of the scores `residual @ columns`."""
        adjusted_columns = self.project_out_covariates(columns)
        return (adjusted_columns.T * self.variance) @ adjusted_columns


def draw_rare_doses(rng, sample_count, variant_count, max_maf=0.03):
    """Draw independent variants with MAFs from `max_maf` / 10 to `max_maf`. Each has at least one carrier."""
    maf = rng.uniform(0.1, 1, variant_count) * max_maf
    doses = rng.binomial(2, maf, (sample_count, variant_count)).astype(float)
    forced_carriers = rng.integers(sample_count, size=variant_count)
    doses[forced_carriers, np.arange(variant_count)] = 1
    return doses


def simulate_case(doses, seed=0, effect=0.9):
    """Simulate two covariates and a quantitative trait that depends on them and on the first four variants.

    The second variant's minor allele lowers the trait by `effect`, and those of the other three raise it.
    """
    rng = np.random.default_rng(seed)
    sample_count = len(doses)
    age = rng.normal(50, 10, sample_count)
    sex = rng.integers(2, size=sample_count)
    covariates = np.column_stack([age, sex])
    causal_counts = RegionCase(doses, np.zeros(sample_count), covariates).counts[:, :4]
    signs = np.array([1, -1, 1, 1])[: causal_counts.shape[1]]
    genetic_effect = effect * causal_counts @ signs
    trait = genetic_effect + covariates @ [0.03, 0.5] + rng.normal(size=sample_count)
    return RegionCase(doses, trait, covariates)


def _simulate_edge_cases():
    rng = np.random.default_rng(20)
    missing_call_doses = draw_rare_doses(rng, 400, 10)
    minor_ref_doses = draw_rare_doses(rng, 400, 8)
    is_missing = (rng.random(missing_call_doses.shape) < 0.05) & (missing_call_doses == 0)
    missing_call_doses[is_missing] = np.nan
    minor_ref_doses[:, [0, 5]] = 2 - minor_ref_doses[:, [0, 5]]
    minor_ref_doses[:3, 5] = np.nan
    return {
        "ordinary": simulate_case(draw_rare_doses(rng, 600, 14)),
        "one variant": simulate_case(draw_rare_doses(rng, 300, 1)),
        "duplicates": simulate_case(draw_rare_doses(rng, 400, 6)[:, [0, 1, 2, 0, 3, 4, 1, 5, 0]]),
        "only singletons": simulate_case(np.eye(200)[:, rng.permutation(200)[:10]], effect=2.5),
        "missing calls": simulate_case(missing_call_doses),
        "a minor REF": simulate_case(minor_ref_doses),
        "more variants than samples": simulate_case(draw_rare_doses(rng, 30, 45, max_maf=0.1), effect=1.5),
        "over 100 variants": simulate_case(draw_rare_doses(rng, 500, 130, max_maf=0.02), effect=1.2),
    }


EDGE_CASES = _simulate_edge_cases()
ORDINARY_CASE = EDGE_CASES["ordinary"]
parametrize_by_case = pytest.mark.parametrize("case", EDGE_CASES.values(), ids=EDGE_CASES)


def get_log_p(row):
    """Return the natural logarithm of a row's primary p-value, from the column that cannot underflow."""
    return -np.log(10) * row["neg_log10_p"]


def get_selection(results, rule_index=0):
    """Return (column index, sign) for the first variant of each selected duplicate group, in order of entry."""
    row = results.regions.to_pylist()[rule_index]
    selected_groups = row["selected"].split(",") if row["selected"] else []
    risk_groups = (row["risk"] or "").split(",")
    selection = []
    for group in selected_groups:
        # `analyse_region` gives the variant in column j the position j + 1.
        position = int(group.split(":")[1])
        sign = 1 if group in risk_groups else -1
        selection.append((position - 1, sign))
    return selection


def get_float_column(table, column_name):
    """Return a column of an Arrow table as a float array, with NaN for null."""
    return np.array(table[column_name].to_pylist(), float)
