"""The columns that only the finemap, signals or priors table has."""

import pyarrow as pa

from rvsel.store.columns.column import Column, Disclosure, OutputTable, Scale

_FINEMAP = (OutputTable.FINEMAP,)
_SIGNALS = (OutputTable.SIGNALS,)
_PRIORS = (OutputTable.PRIORS,)

LOCUS_COLUMNS = (
    Column(
        name="locus",
        tables=(*_FINEMAP, *_SIGNALS),
        type=pa.string(),
        description="`contig:start-end` of a run of the trait's reported variants, each within `--flank` of the next",
    ),
    Column(
        name="regions",
        tables=_FINEMAP,
        type=pa.string(),
        description="The genes or sets that contain the variant, or the windows that do and passed the screen",
    ),
    Column(
        name="labels",
        tables=_FINEMAP,
        stored_name="labels",
        type=pa.string(),
        description="The variant's annotation labels",
        disclosure=Disclosure.ALWAYS,
    ),
    Column(
        name="credible_set",
        tables=_FINEMAP,
        type=pa.string(),
        description="The `signal` whose 95% credible set holds the variant",
    ),
    Column(
        name="pip_variant",
        tables=_FINEMAP,
        description="The variant's own part of `pip`, which its twin group shares by prior odds",
    ),
    Column(
        name="beta_joint",
        tables=_FINEMAP,
        stored_name="beta_joint",
        description="Posterior mean effect of one allele if causal, given the other effects, in the units of `beta`",
    ),
    Column(
        name="se_joint",
        tables=_FINEMAP,
        stored_name="se_joint",
        description="Posterior standard deviation of that effect",
    ),
    Column(name="signal", tables=_SIGNALS, type=pa.string(), description="Number of the signal within its trait"),
    Column(
        name="lead_variant",
        tables=_SIGNALS,
        type=pa.string(),
        description="The signal's most probable variant, which `id`, `effect_allele`, `maf` and `pip` describe",
    ),
    Column(
        name="frequency_class",
        tables=_SIGNALS,
        type=pa.string(),
        description="`rare` if the lead's `maf` is within the highest `--max-maf`, and otherwise `common`",
    ),
    Column(
        name="direction",
        tables=_SIGNALS,
        type=pa.string(),
        description="`risk` if the lead's minor allele raises the trait, or `protective`",
    ),
    Column(
        name="p_value",
        tables=_SIGNALS,
        scale=Scale.LOG_PROBABILITY,
        description="P-value of the lead's single-variant score test, given no other variant",
    ),
    Column(
        name="set_size",
        tables=_SIGNALS,
        type=pa.int32(),
        description="Number of variants in the credible set, twins included",
    ),
    Column(
        name="credible_set",
        tables=_SIGNALS,
        type=pa.string(),
        description="The fewest variants that hold the causal one with probability 0.95, the most probable first",
    ),
    Column(
        name="regions",
        tables=_SIGNALS,
        type=pa.string(),
        description="The `regions` of the credible set's variants",
    ),
    Column(
        name="feature",
        tables=_PRIORS,
        type=pa.string(),
        description="`label`, `carriers`, a column of `--prior-features`, or `baseline` for a typical causal variant",
    ),
    Column(
        name="level",
        tables=_PRIORS,
        type=pa.string(),
        description="A label or a text feature's value, or `(missing)`. `NA` for one standard deviation of a number",
    ),
    Column(
        name="n_variants",
        tables=_PRIORS,
        type=pa.int64(),
        description="Number of such variants in the regions that the prior was learnt from",
    ),
    Column(
        name="parameter",
        tables=_PRIORS,
        type=pa.string(),
        description="`causal_odds` in an associated region, `effect_size`, or `risk_odds` against protective",
    ),
    Column(
        name="enrichment",
        tables=_PRIORS,
        description="Factor on `parameter`, against the average variant. For `baseline`, its usual value",
    ),
    Column(name="lower", tables=_PRIORS, description="Lower end of the 95% interval of `enrichment`"),
    Column(name="upper", tables=_PRIORS, description="Upper end of that interval"),
    Column(
        name="used",
        tables=_PRIORS,
        type=pa.string(),
        description="`yes` if the evidence was strong enough for the prior to use it, and otherwise `no`",
    ),
)
