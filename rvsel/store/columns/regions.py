"""The columns of the regions table, in the order of the reference page."""

import pyarrow as pa

from rvsel.store.columns.column import Column, Disclosure, OutputTable, Scale

_REGIONS = (OutputTable.REGIONS,)
_TABLES_BY_RULE = (OutputTable.REGIONS, OutputTable.VARIANTS, OutputTable.CARRIERS)
_TABLES_BY_REGION = (*_TABLES_BY_RULE, OutputTable.PATHS)
_BURDEN_RUNS = "`forward`, `ccrs`, `pset`, `test --tests burden`"


def _make_test_column(test: str, *, label: str, description: str, availability: str = "`test`") -> Column:
    """Declare the p-value of `test`, a value of `--tests`."""
    return Column(
        name=f"p_{test}",
        tables=_REGIONS,
        stored_name=f"log_p_{test}",
        scale=Scale.LOG_PROBABILITY,
        description=f"P-value of [{description}](choosing.md#region-tests)",
        availability=availability,
        disclosure=Disclosure.ALWAYS,
        test_label=label,
    )


REGION_COLUMNS = (
    Column(
        name="trait",
        tables=(*_TABLES_BY_REGION, OutputTable.FINEMAP, OutputTable.SIGNALS, OutputTable.PRIORS, OutputTable.COHORTS),
        type=pa.string(),
        description="Name of the trait",
        disclosure=Disclosure.ALWAYS,
        is_categorical=True,
    ),
    Column(
        name="region",
        tables=_TABLES_BY_REGION,
        stored_name="region",
        type=pa.string(),
        description="Name of the gene, set or window",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="mask",
        tables=_TABLES_BY_REGION,
        type=pa.string(),
        description="Name of the mask",
        disclosure=Disclosure.ALWAYS,
        is_categorical=True,
    ),
    Column(
        name="chrom",
        tables=_REGIONS,
        type=pa.string(),
        description="Contig of the region",
        disclosure=Disclosure.ALWAYS,
        is_categorical=True,
    ),
    Column(
        name="start",
        tables=_REGIONS,
        stored_name="start",
        type=pa.int64(),
        description="First position of the region, 1-based",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="end",
        tables=_REGIONS,
        stored_name="end",
        type=pa.int64(),
        description="Last position of the region, inclusive",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="n_variants",
        tables=_REGIONS,
        stored_name="n_variants",
        type=pa.int32(),
        description="Number of variants that passed the filters, twins included",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="status",
        tables=_REGIONS,
        type=pa.string(),
        description="[Outcome of the region's analysis](results.md#status)",
        disclosure=Disclosure.ALWAYS,
        is_categorical=True,
    ),
    Column(
        name="p_skat",
        tables=_REGIONS,
        stored_name="log_p_skat",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of SKAT",
        disclosure=Disclosure.ALWAYS,
        test_label="SKAT",
    ),
    _make_test_column("skato", label="SKAT-O", description="SKAT-O"),
    _make_test_column("burden", label="burden", description="the burden test", availability=_BURDEN_RUNS),
    # With its standard error, the effect reveals the carriers' mean trait or number of cases, however few they are.
    Column(
        name="beta_burden",
        tables=_REGIONS,
        stored_name="beta_burden",
        description=(
            "[Effect of the burden](methods.md#the-screen), per minor allele of the variant with the largest weight "
            "(by default the rarest): in the trait's units, or Firth's log odds or hazard ratio"
        ),
        availability=_BURDEN_RUNS,
        disclosure=Disclosure.NEVER,
    ),
    Column(
        name="se_burden",
        tables=_REGIONS,
        stored_name="se_burden",
        description="Standard error of `beta_burden`",
        availability=_BURDEN_RUNS,
        disclosure=Disclosure.NEVER,
    ),
    _make_test_column("cast", label="CAST", description="CAST"),
    _make_test_column("collapse", label="collapsing", description="the collapsing test"),
    _make_test_column("spc", label="SPC", description="the sparse principal components test"),
    _make_test_column("acatv", label="ACAT-V", description="ACAT-V"),
    _make_test_column("acato", label="ACAT-O", description="ACAT-O"),
    Column(
        name="p_ccrs",
        tables=_REGIONS,
        stored_name="log_p_ccrs",
        scale=Scale.LOG_PROBABILITY,
        description="P-value of CCRS, adjusted for its choice of components",
        availability="`ccrs`",
        disclosure=Disclosure.ALWAYS,
        test_label="CCRS",
    ),
    Column(
        name="p_region",
        tables=_REGIONS,
        stored_name="log_p_region",
        scale=Scale.LOG_PROBABILITY,
        description=(
            "The primary p-value: [the combination](methods.md#the-screen) of SKAT and two burden tests, `p_skat` with "
            "`--screen-test skat`, or `p_ccrs` in `ccrs`"
        ),
        availability="not `test`",
        disclosure=Disclosure.ALWAYS,
        test_label="region test",
    ),
    Column(
        name="explained_by",
        tables=_REGIONS,
        stored_name="explained_by",
        type=pa.string(),
        description="The lead variants of the signals outside the region that change `p_region`, the strongest first",
        availability="`--finemap locus`",
    ),
    Column(
        name="neg_log10_p",
        tables=_REGIONS,
        description="-log10 of the primary p-value",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="q_value",
        tables=_REGIONS,
        scale=Scale.LOG_PROBABILITY,
        description="Benjamini-Hochberg q-value, from the primary p-values of all the trait's regions and masks",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="significant",
        tables=_REGIONS,
        type=pa.string(),
        description="`yes` where `q_value` < 0.05, else `no`",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="p_gene",
        tables=_REGIONS,
        scale=Scale.LOG_PROBABILITY,
        description="Cauchy combination of the primary p-values of the region's masks",
        availability="several masks",
        disclosure=Disclosure.NO_WITHHELD_MASK,
    ),
    Column(
        name="p_family",
        tables=_REGIONS,
        scale=Scale.LOG_PROBABILITY,
        description="Family-wise p-value: the fraction of null scans whose smallest p-value is at least as small",
        availability="`--permutations`",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="n_selected",
        tables=_REGIONS,
        type=pa.int64(),
        description="Number of selected variants; twins count once",
        availability="not `test`",
        disclosure=Disclosure.NO_WITHHELD_VARIANT,
    ),
    Column(
        name="selected",
        tables=_REGIONS,
        type=pa.string(),
        description="The selected variants in order of entry, joined by commas, and twins by a vertical bar",
        availability="not `test`",
    ),
    Column(
        name="risk",
        tables=_REGIONS,
        type=pa.string(),
        description="The risk variants in `selected`, in the same format",
        availability="not `test`",
    ),
    Column(
        name="protective",
        tables=_REGIONS,
        type=pa.string(),
        description="The protective variants in `selected`, in the same format",
        availability="not `test`",
    ),
    Column(
        name="expected_false",
        tables=_REGIONS,
        description="Expected number of false selections: the sum of `1 - pip` over the selection",
        availability="not `test`",
    ),
    Column(
        name="prob_associated",
        tables=_REGIONS,
        stored_name="prob_associated",
        description="Probability that the region has any causal variant, given the whole run",
        availability="not `test`",
    ),
    Column(
        name="p_left_after_selection",
        tables=_REGIONS,
        scale=Scale.LOG_PROBABILITY,
        description="P-value of SKAT with the selected variants as covariates",
        availability="not `test`",
    ),
    Column(
        name="lambda",
        tables=_TABLES_BY_RULE,
        stored_name="lambda",
        description="The value of `--lambda`; with `auto`, the fixed value whose selection is nearest",
        availability="`forward`, `pset`",
        disclosure=Disclosure.FIXED_RULE,
    ),
    Column(
        name="rule",
        tables=_TABLES_BY_RULE,
        type=pa.string(),
        description="The selection rule: `auto`, `fixed` or `fdr`",
        availability="`forward`",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="score",
        tables=_REGIONS,
        stored_name="score",
        significant_digits=9,
        description="Correlation of the selected variants' combination with the trait's residuals. `NA` with `--fdr`",
        availability="`forward`, `pset`",
    ),
    # It exists only where the screen's p-value is small, so it is not uniform under the null hypothesis.
    Column(
        name="p_selection",
        tables=_REGIONS,
        stored_name="log_p_selection",
        scale=Scale.LOG_PROBABILITY,
        description=(
            "Fraction of null traits on which forward selection scores at least as high. The same for every lambda"
        ),
        availability="`forward`",
        disclosure=Disclosure.ALWAYS,
        test_label="forward selection",
        is_uniform_under_null=False,
    ),
    Column(
        name="n_resamples",
        tables=_REGIONS,
        stored_name="n_resamples",
        type=pa.int32(),
        description="Number of null draws made for `p_selection`",
        availability="`forward`",
    ),
    Column(
        name="n_components",
        tables=_REGIONS,
        stored_name="n_components",
        type=pa.int32(),
        description="Number of sparse components that the bridge regression retained",
        availability="`ccrs`",
    ),
    Column(
        name="nu",
        tables=_REGIONS,
        stored_name="nu",
        description="Penalty of the bridge regression",
        availability="`ccrs`",
    ),
)
