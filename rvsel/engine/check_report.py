"""What `rvsel check` found, and its text."""

from dataclasses import dataclass

from rvsel.core.formatting import format_truncated_list
from rvsel.core.trait_type import TraitType


@dataclass(frozen=True, kw_only=True)
class TraitReport:
    name: str
    samples: int
    type: TraitType
    cases: int | None  # or events; None for a quantitative trait
    covariates: tuple[str, ...]

    def __str__(self) -> str:
        kind = self.type.value
        if self.cases is not None:
            case_label, control_label = self.type.outcome_labels
            kind = f"{self.cases:,} {case_label}, {self.samples - self.cases:,} {control_label}"
        covariates = format_truncated_list(self.covariates, 12)
        return f"{self.name}: {self.samples:,} samples, {kind}; covariates: {covariates}"


@dataclass(frozen=True, kw_only=True)
class MatchCounts:
    regions: int  # on contigs with genotypes
    regions_with_variants: int
    variants: int  # inside regions
    absent: int  # listed, but not in the genotypes
    masks: dict[str, int]  # a variant counts once for each region that holds it

    def __str__(self) -> str:
        absent = f"; {self.absent:,} listed variants not found" if self.absent else ""
        return (
            f"{self.regions_with_variants:,} of {self.regions:,} regions hold variants; "
            f"{self.variants:,} variants matched{absent}; in masks: {_format_counts(self.masks)}"
        )


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """`str` gives what `rvsel check` prints."""

    genotypes: str
    samples: dict[str, int]
    traits: tuple[TraitReport, ...]
    skipped_traits: dict[str, str]  # by name, why a requested trait cannot be fitted
    relatives: str | None  # which pairs a run would adjust for; None with --scores
    contigs: tuple[str, ...]  # without an index, only those that were read
    contigs_without_regions: tuple[str, ...]
    regions_on_other_contigs: int | None  # None if unknown
    sites: MatchCounts | None  # of the whole input before any filter, if the sites have a file of their own
    trial: MatchCounts  # of the genotypes that were read, after the filters, in the first trait's samples
    filter_counts: dict[str, int]  # of the trial's variants, by filter status
    timeout_position: tuple[str, int] | None  # where the trial stopped; None if it read all that a run would

    def __str__(self) -> str:
        trial_title = "After filters"
        if self.timeout_position is not None:
            contig, position = self.timeout_position
            trial_title += f", up to {contig}:{position:,}"
        lines: list[tuple[str, object]] = [
            ("Genotypes", self.genotypes),
            ("Samples", _format_counts({name: count for name, count in self.samples.items() if count})),
            *(("Trait", trait) for trait in self.traits),
            *(("Skipped trait", f"{name}: {reason}") for name, reason in self.skipped_traits.items()),
            *([("Relatives", self.relatives)] if self.relatives else []),
            ("Contigs", format_truncated_list(self.contigs, 30)),
        ]
        if self.contigs_without_regions:
            lines.append(("Contigs without regions", format_truncated_list(self.contigs_without_regions, 30)))
        if self.regions_on_other_contigs:
            lines.append(("Regions on other contigs", f"{self.regions_on_other_contigs:,}"))
        if self.sites is not None:
            lines.append(("Before filters", self.sites))
        lines.append((trial_title, self.trial))
        if self.filter_counts:
            lines.append(("Filters", _format_counts(self.filter_counts)))
        width = max(len(title) for title, _ in lines)
        return "\n".join(f"{title:<{width}}  {value}" for title, value in lines)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
