"""The export of a cohort's score statistics, and their use in place of genotypes."""

from dataclasses import dataclass

from rvsel.settings.methods import MethodSettings, validate_flank
from rvsel.settings.option import Settings, define_option, require_valid_usage


@dataclass(frozen=True, kw_only=True)
class Scores(Settings):
    """Meta-analysis"""

    scores: tuple[str, ...] = define_option(
        (),
        "Prefix of one cohort's scores, from 'rvsel export', RAREMETALWORKER or rvtests. Repeat it for each cohort. "
        "It replaces the genotypes and the trait tables.",
        metavar="PREFIX",
    )
    trait_map: tuple[str, ...] = define_option(
        (),
        "Rename traits before the cohorts are matched: OLD=NEW, or COHORT:OLD=NEW for one cohort, "
        "or a file with one of these on each line.",
        metavar="A=B",
    )

    def validate_fields(self) -> None:
        require_valid_usage(self.scores, "--trait-map needs --scores." if self.trait_map else "Give --scores.")


@dataclass(frozen=True, kw_only=True)
class Export(MethodSettings):
    """Export"""

    command = "export"
    default_max_maf = 0.5
    min_cell: int | None = define_option(
        None, "Leave out the variants with fewer carriers than N. It has no default. 1 keeps every variant."
    )
    flank: int = define_option(
        1_000_000,
        "Distance from the regions within which variants and their LD are exported, in bases. "
        "It limits the --flank of the meta-analysis.",
        metavar="BASES",
    )

    def validate_fields(self) -> None:
        require_valid_usage(
            self.min_cell is not None,
            "Give --min-cell, which decides what the export reveals. --min-cell 1 keeps every variant: a singleton's "
            "score is then its carrier's residual, and its LD is that person's genotypes, so give the file only to "
            "an analyst who may see individual data. --min-cell 5, for example, leaves out the variants with fewer "
            "than 5 carriers, and loses their signal. See docs/meta-analysis.md#what-an-export-reveals.",
        )
        require_valid_usage((self.min_cell or 0) >= 1, "--min-cell must be at least 1.")
        validate_flank(self.flank)
