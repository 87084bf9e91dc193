"""The settings of each method. Each class also names the command that runs its method."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rvsel.errors import UsageError
from rvsel.settings.option import Settings, define_option, require_valid_usage

REGION_TEST_NAMES = ("skat", "skato", "burden", "cast", "collapse", "spc", "acatv", "acato")
WEIGHT_SCHEMES = ("none", "beta", "madsen-browning", "lin-tang", "own")
NO_PRIOR_FEATURES = "none"

_MAX_FLANK = 100_000_000
_MAX_LAMBDA_COUNT = 100
_MAX_RESAMPLE_COUNT = 10**8
_WEIGHTS_HELP = "Weighting scheme of the carrier indicators. 'own' uses the variant weights of the region files."
_SPARSITY_HELP = (
    "Upper bound, 1 or more, on the L1 norm of a sparse component's loadings. Default: chosen by cross-validation."
)


def _parse_fraction_or_keyword(value: Any, keyword: str, flag: str) -> float | str:
    """Return `keyword` if `value` equals it, and otherwise `value` as a number from 0 to 1."""
    if value == keyword:
        return keyword
    message = f"{flag} cannot be '{value}'. Give '{keyword}', or a number from 0 to 1."
    try:
        fraction = float(value)
    except ValueError:
        raise UsageError(message) from None
    require_valid_usage(0 <= fraction <= 1, message)
    return fraction


def validate_flank(flank: int) -> None:
    require_valid_usage(0 <= flank <= _MAX_FLANK, f"--flank must lie between 0 and {_MAX_FLANK:,}.")


def _validate_sparsity(sparsity: float | None) -> None:
    require_valid_usage(sparsity is None or sparsity >= 1, "--sparsity must be at least 1.")


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Settings):
    command: ClassVar[str]
    default_max_maf: ClassVar[float] = 0.01

    @property
    def feature_path(self) -> str | None:
        """The argument of --prior-features, if it names a file."""
        return None


@dataclass(frozen=True, kw_only=True)
class ScreenedMethodSettings(MethodSettings):
    """The settings of a method that selects variants only in the regions that pass a screen."""

    screen: float = define_option(
        0.05,
        "Select variants only in regions whose p-value in the screen is below P. 1 selects in every region.",
        metavar="P",
    )
    screen_test: str = define_option(
        "combined",
        "With 'combined', a region passes if SKAT does, or the combination of SKAT, burden and the burden of its "
        "ultra-rare variants. 'skat' is the papers' screen, by SKAT alone.",
        choices=("combined", "skat"),
    )
    finemap: str = define_option(
        "locus",
        "'locus' fits all the variants within --flank jointly, and judges each region given the signals outside it. "
        "'region' analyses each region alone, as the papers do.",
        choices=("locus", "region"),
    )
    flank: int = define_option(
        1_000_000, "Distance within which variants are candidates for a region's signal, in bases.", metavar="BASES"
    )
    prior_features: str | None = define_option(
        None,
        "Table or VCF of the variants' features, such as CADD scores, from which priors are learnt together with the "
        f"annotation labels. '{NO_PRIOR_FEATURES}' uses no labels either.",
        metavar="FILE",
    )

    @property
    def locus_flank(self) -> int | None:
        """`flank`, or None if each region is analysed alone."""
        return self.flank if self.finemap == "locus" else None

    @property
    def feature_path(self) -> str | None:
        return None if self.prior_features == NO_PRIOR_FEATURES else self.prior_features

    def validate_fields(self) -> None:
        require_valid_usage(0 < self.screen <= 1, "--screen must be above 0 and at most 1.")
        validate_flank(self.flank)
        require_valid_usage(
            self.finemap == "locus" or not self.feature_path, "--prior-features needs --finemap locus, the default."
        )


@dataclass(frozen=True, kw_only=True)
class Forward(ScreenedMethodSettings):
    """Forward selection"""

    command = "forward"
    lambdas: tuple[float | str, ...] = define_option(
        ("auto",),
        "Minimum gain in the score (a correlation) at which a variant is added, or 'auto' to select by posterior "
        "probability. Each value gives one row for each region.",
        flag="--lambda",
        metavar="A,B",
    )
    fdr: float | None = define_option(
        None,
        "Instead of --lambda, select each trait's largest set of variants whose expected fraction of false "
        "selections is at most Q.",
        metavar="Q",
    )
    weights: str = define_option("none", _WEIGHTS_HELP, choices=WEIGHT_SCHEMES)
    max_resamples: int = define_option(
        10_000, "Maximum number of null resamples for a region's p_selection. 0 skips that test."
    )
    paths: bool = define_option(False, "Write every step of each forward path to PREFIX.paths.tsv.")

    def validate_fields(self) -> None:
        super().validate_fields()
        parsed_lambdas = (_parse_fraction_or_keyword(value, "auto", "--lambda") for value in self.lambdas)
        lambdas = tuple(dict.fromkeys(parsed_lambdas))
        object.__setattr__(self, "lambdas", lambdas)
        require_valid_usage(
            1 <= len(lambdas) <= _MAX_LAMBDA_COUNT, f"--lambda takes from 1 to {_MAX_LAMBDA_COUNT} values."
        )
        require_valid_usage(self.fdr is None or 0 < self.fdr < 1, "--fdr must lie between 0 and 1.")
        require_valid_usage(self.fdr is None or lambdas == ("auto",), "Give --fdr or --lambda, not both.")
        require_valid_usage(
            0 <= self.max_resamples <= _MAX_RESAMPLE_COUNT,
            f"--max-resamples must lie between 0 and {_MAX_RESAMPLE_COUNT:,}.",
        )


@dataclass(frozen=True, kw_only=True)
class Ccrs(ScreenedMethodSettings):
    """CCRS"""

    command = "ccrs"
    default_max_maf = 0.05
    sparsity: float | None = define_option(None, _SPARSITY_HELP)
    nu: float | str | None = define_option(
        None,
        "Penalty of the bridge regression, above 0 and at most 1, or 'bic' to choose it by BIC. "
        "Default: 14.56 divided by the number of samples.",
        metavar="NU",
    )
    kappa: float = define_option(0.5, "Exponent of the bridge penalty, between 0 and 1.")

    def validate_fields(self) -> None:
        super().validate_fields()
        if self.nu is not None:
            object.__setattr__(self, "nu", _parse_fraction_or_keyword(self.nu, "bic", "--nu"))
        require_valid_usage(self.nu != 0, "--nu must be above 0.")
        require_valid_usage(0 < self.kappa < 1, "--kappa must lie between 0 and 1.")
        _validate_sparsity(self.sparsity)


@dataclass(frozen=True, kw_only=True)
class Pset(ScreenedMethodSettings):
    """Power set"""

    command = "pset"
    combine: str = define_option(
        "asum", "How a subset's variants are combined into one predictor.", choices=("asum", "sum", "cmc", "signed")
    )
    search: str = define_option(
        "exhaustive", "Strategy of the search over subsets.", choices=("exhaustive", "forward", "backward")
    )
    lambda_: float = define_option(
        0.0, "Minimum gain in the score (a correlation) for a step of a forward or backward search.", flag="--lambda"
    )
    weights: str = define_option("none", _WEIGHTS_HELP, choices=WEIGHT_SCHEMES)

    def validate_fields(self) -> None:
        super().validate_fields()
        require_valid_usage(0 <= self.lambda_ <= 1, "--lambda must lie between 0 and 1.")
        require_valid_usage(
            self.search != "exhaustive" or not self.lambda_, "--lambda needs --search forward or backward."
        )
        require_valid_usage(
            self.combine != "cmc" or self.weights == "none", "--combine cmc does not support --weights."
        )


@dataclass(frozen=True, kw_only=True)
class RegionTests(MethodSettings):
    """Region tests"""

    command = "test"
    tests: tuple[str, ...] = define_option(
        ("skat",), "Region tests to run. q_value is computed from the last one listed.", choices=REGION_TEST_NAMES
    )
    sparsity: float | None = define_option(None, "For the spc test. " + _SPARSITY_HELP)

    def validate_fields(self) -> None:
        require_valid_usage(self.tests, f"Give --tests, from {', '.join(REGION_TEST_NAMES)}.")
        _validate_sparsity(self.sparsity)
