"""The settings of `rvsel kinship`."""

from dataclasses import dataclass

from rvsel.settings.option import Settings, define_option, require_valid_usage
from rvsel.settings.run import THREADS_HELP, Run

# KING's lower bounds, 2^-(degree + 1.5). That of the third degree is also the cut-off of UK Biobank's table.
THIRD_DEGREE_KINSHIP = 0.0442
SECOND_DEGREE_KINSHIP = 0.0884
FIRST_DEGREE_KINSHIP = 0.177
DUPLICATE_KINSHIP = 0.354


@dataclass(frozen=True, kw_only=True)
class Kinship(Settings):
    """Search for relatives"""

    min_kinship: float = define_option(
        THIRD_DEGREE_KINSHIP,
        f"Minimum kinship coefficient of a listed pair: {THIRD_DEGREE_KINSHIP} for the third degree, "
        f"{SECOND_DEGREE_KINSHIP} for the second and {FIRST_DEGREE_KINSHIP} for the first.",
    )
    out: str | None = define_option(
        None, "Write the pairs to PREFIX.kin0. Default: print them to standard output.", metavar="PREFIX"
    )
    threads: int | None = define_option(None, THREADS_HELP)

    def validate_fields(self) -> None:
        require_valid_usage(
            THIRD_DEGREE_KINSHIP <= self.min_kinship <= 0.5,
            f"--min-kinship must lie between {THIRD_DEGREE_KINSHIP} and 0.5.",
        )
        Run(out=self.out, threads=self.threads)  # validates both
