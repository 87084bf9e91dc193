"""The traits, covariates and samples to analyse."""

from dataclasses import dataclass

from rvsel.settings.option import Settings, define_option, require_valid_usage


@dataclass(frozen=True, kw_only=True)
class Traits(Settings):
    """Traits and samples"""

    pheno: str | None = define_option(
        None, "Table of the samples' traits. Default: the traits in the .fam or .psam file.", metavar="FILE"
    )
    trait: tuple[str, ...] = define_option((), "Columns of --pheno to analyse. Default: its only trait.", metavar="A,B")
    all_traits: bool = define_option(False, "Analyse every trait in --pheno.")
    event: tuple[str, ...] = define_option(
        (),
        "Columns of --pheno that say whether each --trait is the time of an event (1) or of censoring (0).",
        metavar="A,B",
    )
    entry: tuple[str, ...] = define_option(
        (), "Columns of --pheno with the time of entry: one for each --trait, or one for all.", metavar="A,B"
    )
    case: tuple[str, ...] = define_option(
        (), "The value that marks a case, in a trait with two distinct values.", metavar="LABEL"
    )
    zero_one_two: str | None = define_option(
        None,
        "How to read a trait with the values 0, 1 and 2. 'plink' reads them as missing, control and case.",
        choices=("plink", "quantitative"),
    )
    minus_nine: str | None = define_option(
        None,
        "Whether -9 is a missing code or a value. Default: missing, but it must be given if other values lie "
        "between -10 and -8.",
        choices=("missing", "value"),
    )
    missing_codes: tuple[str, ...] = define_option(
        (), "Additional words or numbers that denote a missing value.", metavar="A,B"
    )
    covar: str | None = define_option(None, "Table of the samples' covariates.", metavar="FILE")
    covar_cols: tuple[str, ...] = define_option(
        (), "Columns to use as covariates, from --covar or, if that is not given, from --pheno.", metavar="A,B"
    )
    categorical: tuple[str, ...] = define_option((), "Numeric covariates to treat as categorical.", metavar="A,B")
    keep: tuple[str, ...] = define_option(
        (), "Analyse only the samples listed in this file, or in any of several.", metavar="FILE"
    )
    remove: tuple[str, ...] = define_option(
        (), "Exclude the samples listed in this file, or in any of several.", metavar="FILE"
    )
    sex: str | None = define_option(
        None, "Table of the samples' sexes. Default: the sexes in the .fam or .psam file.", metavar="FILE"
    )
    pred: str | None = define_option(
        None, "The _pred.list file of regenie's step 1, whose predictions remove polygenic noise.", metavar="FILE"
    )
    allow_unmatched: bool = define_option(
        False, "Continue even if under 90% of the samples, or of the listed variants, match the genotypes."
    )

    def validate_fields(self) -> None:
        require_valid_usage(not (self.trait and self.all_traits), "Give --trait or --all-traits, not both.")
        require_valid_usage(
            not self.event or len(self.event) == len(self.trait) == len(set(map(str.casefold, self.trait))),
            "--event needs a different --trait column of times for each of its columns: --trait T1,T2 --event E1,E2.",
        )
        require_valid_usage(self.event or not self.entry, "--entry needs --event.")
        require_valid_usage(
            len(self.entry) in (0, 1, len(self.event)), "Give --entry one column, or one for each column of --event."
        )
        require_valid_usage(
            self.covar or self.covar_cols or not self.categorical, "--categorical needs --covar or --covar-cols."
        )
