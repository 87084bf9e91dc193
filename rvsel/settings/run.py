"""The settings of the null model and of a run's execution, and the container of all of a run's settings."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from rvsel.errors import UsageError
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import MethodSettings
from rvsel.settings.option import Settings, define_option, require_valid_usage
from rvsel.settings.regions import Regions
from rvsel.settings.scores import Scores
from rvsel.settings.traits import Traits

THREADS_HELP = "Number of threads. Default: the number of CPUs allocated to the job, at most 8."
NO_KINSHIP = "none"
_MAX_THREAD_COUNT = 1024
_MIN_PERMUTATION_COUNT = 19  # with fewer, the smallest possible p-value, 1 / (count + 1), exceeds 0.05


@dataclass(frozen=True, kw_only=True)
class Model(Settings):
    """Null model"""

    transform: str = define_option(
        "rank-normal", "Transformation of a quantitative trait's residuals.", choices=("rank-normal", "none")
    )
    calibration: str = define_option(
        "auto",
        "Null distribution of the scores. 'auto' calibrates the p-values of non-normal traits, such as binary or "
        "tied ones; 'asymptotic' assumes normal scores for every trait.",
        choices=("auto", "asymptotic"),
    )
    condition: tuple[str, ...] = define_option(
        (),
        "Variants to adjust for as covariates, by ID or contig:pos[:ref:alt], or a file that lists them.",
        metavar="A,B",
    )
    kinship: tuple[str, ...] = define_option(
        (),
        "Related pairs for a mixed model: a table from 'rvsel kinship', plink2, KING or UK Biobank, GCTA's .grm.sp, "
        f"or SAIGE's .mtx. '{NO_KINSHIP}' treats all samples as unrelated. Default: the pedigree of the .fam or .psam, "
        "and a search for relatives if the genotypes span most of the genome.",
        metavar="FILE",
    )
    permutations: int = define_option(
        0,
        "Number of null traits to scan for a family-wise significance threshold: "
        f"{_MIN_PERMUTATION_COUNT} or more, or 0 for no threshold.",
    )
    seed: int = define_option(0, "Random seed of all resampling and permutations.")

    def validate_fields(self) -> None:
        require_valid_usage(
            self.permutations == 0 or self.permutations >= _MIN_PERMUTATION_COUNT,
            f"--permutations must be {_MIN_PERMUTATION_COUNT} or more.",
        )
        require_valid_usage(
            NO_KINSHIP not in self.kinship or len(self.kinship) == 1,
            f"--kinship {NO_KINSHIP} cannot be combined with a kinship file.",
        )

    @property
    def kinship_paths(self) -> tuple[str, ...]:
        return tuple(path for path in self.kinship if path != NO_KINSHIP)


@dataclass(frozen=True, kw_only=True)
class Run(Settings):
    """Output and jobs"""

    out: str | None = define_option(
        None,
        "Prefix of the output files, such as PREFIX.regions.tsv. Default: print the regions table to standard output.",
        metavar="PREFIX",
    )
    carriers: bool = define_option(
        False, "Write PREFIX.carriers.tsv, which lists the samples that carry each selected variant."
    )
    threads: int | None = define_option(None, THREADS_HELP)
    chunk: str | None = define_option(
        None, "Analyse only chunk I of N, counted from 1. 'rvsel merge' joins the chunks.", metavar="I/N"
    )
    resume: bool = define_option(False, "Continue an interrupted run with the same --out from its last checkpoint.")

    def validate_fields(self) -> None:
        if self.out is not None:
            base_name = self.out.rpartition("/")[2]
            require_valid_usage(
                base_name not in ("", ".", ".."), "--out must be a prefix such as results/run, not a directory."
            )
        require_valid_usage(
            self.threads is None or 1 <= self.threads <= _MAX_THREAD_COUNT,
            f"--threads must lie between 1 and {_MAX_THREAD_COUNT}.",
        )
        require_valid_usage(self.out or not self.resume, "--resume needs --out.")
        self.parse_chunk()

    def parse_chunk(self) -> tuple[int, int] | None:
        """Return (I, N) of `chunk`, or None for a whole run. Raise `UsageError` if `chunk` is malformed."""
        if self.chunk is None:
            return None
        if match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", self.chunk):
            chunk_number, chunk_count = map(int, match.groups())
            if 1 <= chunk_number <= chunk_count:
                return chunk_number, chunk_count
        raise UsageError(f"--chunk cannot be '{self.chunk}'. Write I/N, with I from 1 to N, such as 3/20.")


@dataclass(frozen=True)
class AnalysisSettings:
    """All the settings of one run. Without a frequency limit, `filters.max_maf` is the method's default."""

    method: MethodSettings
    genotypes: Genotypes | None  # None for arrays in memory, and with `scores`
    traits: Traits
    regions: Regions = field(default_factory=Regions)
    filters: Filters = field(default_factory=Filters)
    model: Model = field(default_factory=Model)
    run: Run = field(default_factory=Run)
    scores: Scores | None = None

    def __post_init__(self) -> None:
        if not (self.filters.max_maf or self.filters.max_mac):
            object.__setattr__(self, "filters", replace(self.filters, max_maf=(self.method.default_max_maf,)))

    def list_input_groups(self) -> list[Settings]:
        """Return the groups whose path options name input files, other than the genotypes or the scores."""
        groups = (getattr(self, group.name) for group in fields(self))
        return [group for group in groups if group is not None and not isinstance(group, Genotypes | Scores | Run)]

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Return the field values of each group of settings, by the group's name. An absent group is empty."""
        return {name: group or {} for name, group in asdict(self).items()}
