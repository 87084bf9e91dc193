"""The cells that miss their limits, by scenario, test and level. A bound is the measured ratio, rounded outwards."""

from validation.checks import KnownFailure

Cell = tuple[str, str, float]  # the scenario's name, the test and the level

_HIGH_CAUSE = (
    "The estimate is above the upper limit, but its 95% interval includes 1. One run cannot determine whether the "
    "true rate is within the limit."
)
_HIGH_BOUNDS = {
    "Poisson": {
        "acato": {1e-3: 1.65},
    },
    "5% cases, 2% missing calls": {
        "ccrs": {1e-5: 1.52},
    },
    "5% cases, 300 samples": {
        "acatv": {1e-2: 1.84},
        "selection": {1e-2: 1.88},
    },
    "20% cases, missing calls mostly in cases": {
        "ccrs": {1e-3: 2.4},
    },
}

_LIGHT_TAIL_CAUSE = (
    "These tests are conservative. With few samples or a binary trait, the score of a variant with few carriers is "
    "bounded and discrete, so the smallest p-values are attained too rarely. Calibration does not correct this: a "
    "resampled p-value is never below the normal one."
)
_LIGHT_TAIL_BOUNDS = {
    "50% cases": {
        "skat": {1e-3: 0.68, 1e-4: 0.51, 1e-5: 0.04},
        "skato": {1e-4: 0.56},
        "spc": {1e-2: 0.53, 1e-3: 0.3, 1e-4: 0.19},
        "ccrs": {1e-3: 0.52, 1e-4: 0.3, 1e-5: 0.03},
        "region": {1e-4: 0.62},
    },
    "1% cases": {
        "cast": {1e-4: 0.65},
        "collapse": {1e-4: 0.6},
        "spc": {1e-3: 0.58},
    },
    "Log-normal, 300 samples": {
        "skat": {1e-2: 0.61, 1e-3: 0.37, 1e-4: 0.12, 1e-5: 0.0},
        "skato": {1e-3: 0.52, 1e-4: 0.41},
        "spc": {1e-2: 0.49, 1e-3: 0.22, 1e-4: 0.02},
        "acato": {1e-3: 0.64, 1e-4: 0.54},
        "ccrs": {1e-2: 0.26, 1e-3: 0.57, 1e-4: 0.36, 1e-5: 0.0},
        "selection": {1e-2: 0.42, 1e-3: 0.1},
        "region": {1e-3: 0.53, 1e-4: 0.41},
    },
    "5% cases, 300 samples": {
        "skat": {1e-2: 0.65, 1e-3: 0.5, 1e-4: 0.43, 1e-5: 0.0},
        "skato": {1e-4: 0.61},
        "burden": {1e-4: 0.64},
        "cast": {1e-4: 0.67},
        "collapse": {1e-4: 0.54},
        "spc": {1e-2: 0.53, 1e-3: 0.23, 1e-4: 0.21},
        "acatv": {1e-4: 0.64},
        "ccrs": {1e-3: 0.33, 1e-4: 0.49},
        "region": {1e-3: 0.66, 1e-4: 0.59},
    },
    "Strong skew, 50 covariates, 300 samples": {
        "skat": {1e-2: 0.59, 1e-3: 0.32, 1e-4: 0.08, 1e-5: 0.15},
        "skato": {1e-3: 0.56, 1e-4: 0.34},
        "cast": {1e-4: 0.64},
        "collapse": {1e-4: 0.51},
        "spc": {1e-2: 0.45, 1e-3: 0.23, 1e-4: 0.08},
        "acato": {1e-3: 0.64, 1e-4: 0.48},
        "ccrs": {1e-2: 0.21, 1e-3: 0.6, 1e-4: 0.39, 1e-5: 0.0},
        "selection": {1e-2: 0.3, 1e-3: 0.08},
        "region": {1e-3: 0.55, 1e-4: 0.41},
    },
}

_MISSING_CAUSE = (
    "These tests are conservative. Cases have the large residuals, so a score varies less than stated when their calls "
    "are missing. The correction for missing calls only scales scores down."
)
_MISSING_BOUNDS = {
    "20% cases, missing calls mostly in cases": {
        "skat": {1e-2: 0.38, 1e-3: 0.31, 1e-4: 0.19, 1e-5: 0.0},
        "skato": {1e-2: 0.44, 1e-3: 0.3, 1e-4: 0.24},
        "burden": {1e-2: 0.44, 1e-3: 0.32, 1e-4: 0.18},
        "cast": {1e-2: 0.58, 1e-3: 0.38, 1e-4: 0.23},
        "collapse": {1e-2: 0.63, 1e-3: 0.43, 1e-4: 0.3},
        "spc": {1e-2: 0.43, 1e-3: 0.28, 1e-4: 0.32},
        "acatv": {1e-2: 0.46, 1e-3: 0.37, 1e-4: 0.36},
        "acato": {1e-2: 0.4, 1e-3: 0.3, 1e-4: 0.27},
        "region": {1e-2: 0.41, 1e-3: 0.25, 1e-4: 0.22, 1e-5: 0.19},
    },
}

_BORDERLINE_CAUSE = (
    "The estimate is below the lower limit, but its 95% interval includes the limit. One run cannot determine whether "
    "the true rate is within it."
)
_BORDERLINE_BOUNDS = {
    "Log-normal noise": {
        "selection": {1e-3: 0.62},
        "region": {1e-4: 0.68},
    },
    "70% zeros": {
        "acatv": {1e-4: 0.64},
    },
    "Normal, 5 gross outliers": {
        "acatv": {1e-4: 0.65},
    },
}

_SMALL_RUN_CAUSE = "Sampling error of the small run, whose interval is too narrow. The cell passes in the full run."
_SMALL_RUN_BOUNDS = {"Log-normal": {"acato": {1e-3: 0.32}, "acatv": {1e-3: 0.32}}}


def find_known_failure(cell: Cell, is_small: bool) -> KnownFailure | None:
    scenario_name, test, level = cell
    bounds_by_cause = {
        _HIGH_CAUSE: _HIGH_BOUNDS,
        _LIGHT_TAIL_CAUSE: _LIGHT_TAIL_BOUNDS,
        _MISSING_CAUSE: _MISSING_BOUNDS,
        _BORDERLINE_CAUSE: _BORDERLINE_BOUNDS,
    }
    if is_small:
        bounds_by_cause[_SMALL_RUN_CAUSE] = _SMALL_RUN_BOUNDS
    for cause, bounds in bounds_by_cause.items():
        if (bound := bounds.get(scenario_name, {}).get(test, {}).get(level)) is not None:
            return KnownFailure(cause, bound)
    return None
