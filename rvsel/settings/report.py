"""What a report shows, and what it suppresses."""

from dataclasses import dataclass

from rvsel.settings.option import Settings, define_option, require_valid_usage

_MAX_TOP_REGION_COUNT = 200


@dataclass(frozen=True, kw_only=True)
class Report(Settings):
    """Report"""

    out: str | None = define_option(
        None, "Write the report to PREFIX.html. Default: the prefix of the run.", metavar="PREFIX"
    )
    top: int = define_option(
        20, "Number of genes or loci to show in detail. Above 0, each trait's best is shown as well.", metavar="N"
    )
    min_cell: int | None = define_option(
        None,
        "Suppress results that are based on fewer than N samples, and write PREFIX.export.*.tsv by the same rules.",
        metavar="N",
    )

    def validate_fields(self) -> None:
        if self.out is not None:
            require_valid_usage(
                self.out and not self.out.endswith("/"),
                "--out must be a prefix such as results/run, not a directory.",
            )
        require_valid_usage(
            0 <= self.top <= _MAX_TOP_REGION_COUNT, f"--top must lie between 0 and {_MAX_TOP_REGION_COUNT}."
        )
        require_valid_usage(self.min_cell is None or self.min_cell >= 2, "--min-cell must be 2 or more.")
