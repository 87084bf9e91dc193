"""What a pass over the genotypes counted, in a form that adds up over segments and chunks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

# Filter statuses and exclusion reasons besides those of `genotypes.calls.FILTER_REASONS`.
PASSED_STATUS = "passed"
NO_MASK_STATUS = "in_no_mask"
ABSENT_REASON = "not_in_genotypes"

# The keys of the totals in the store and in PREFIX.run.json, by field of `RunCounts`. Summaries print them too.
TOTAL_LABELS = {
    "contigs": "contigs",
    "variants": "variants",
    "regions": "regions",
    "absent_variants": "listed variants not in the genotypes",
    "filtered_extract_variants": "variants of --extract that a filter removed",
    "regions_on_other_contigs": "regions on contigs without genotypes",
    "unmatched_sets": "sets with no variant in the genotypes",
    "unresolved_variants": "variants with annotations of other alleles only",
}
# The other stored keys have the form "PREFIX: NAME".
_COUNTER_PREFIXES = {
    "members_by_mask": "members of mask",
    "variants_by_label": "variants with label",
    "variants_by_gene": "variants in gene",
}
_SAMPLE_SET_PREFIX = "sample set "
_DIAGNOSTIC_PREFIX = "note on "


class Diagnostic(StrEnum):
    """The kinds of text that a message about unmatched inputs quotes. The values are stored keys."""

    GENOTYPE_CONTIG = "genotype contig"
    GENOTYPE_EXAMPLE = "example"
    REGION_SOURCE = "regions from"  # recorded unless the regions are windows
    REGION_CONTIG = "region contig"
    LISTED_EXAMPLE = "listed example"  # recorded if the regions are lists of variants
    SPLIT_SET = "split set"
    REQUESTED_RANGE = "range"
    REQUESTED_GENE = "asked gene"
    REQUESTED_LABEL = "asked label"
    KNOWN_LABEL = "known label"
    MASK = "mask"
    # The path of --af-file, at the end of a pass that looked up variants in it.
    MATCHED_REFERENCE = "matched reference"
    UNMATCHED_REFERENCE = "unmatched reference"


@dataclass
class RunCounts:
    """The counts of one segment, or their sum over a run."""

    contigs: int = 0
    variants: int = 0  # inside a region: variants outside every region may never be read
    regions: int = 0
    absent_variants: int = 0  # listed in a set, but not in the genotypes
    filtered_extract_variants: int = 0  # named in --extract, and removed by a filter in any sample set
    regions_on_other_contigs: int = 0
    unmatched_sets: int = 0
    unresolved_variants: int = 0  # whose annotation belongs to other alleles
    members_by_mask: Counter[str] = field(default_factory=Counter)
    variants_by_label: Counter[str] = field(default_factory=Counter)
    variants_by_gene: Counter[str] = field(default_factory=Counter)
    # By sample set, the number of variants with each filter status: PASSED_STATUS, or why they were excluded.
    filter_counts: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    diagnostics: dict[Diagnostic, list[str]] = field(default_factory=dict)  # distinct, in order of arrival

    def add_counts(self, other: "RunCounts") -> None:
        """Add `other` in place."""
        for name in TOTAL_LABELS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in _COUNTER_PREFIXES:
            getattr(self, name).update(+getattr(other, name))
        for sample_set, counts in other.filter_counts.items():
            self.filter_counts[sample_set].update(+counts)
        for kind, texts in other.diagnostics.items():
            self.add_diagnostics(kind, texts)

    def add_diagnostics(self, kind: Diagnostic, texts: Iterable[str]) -> None:
        self.diagnostics[kind] = list(dict.fromkeys([*self.get_diagnostics(kind), *texts]))

    def get_diagnostics(self, kind: Diagnostic) -> list[str]:
        return self.diagnostics.get(kind, [])

    def get_filter_counts(self, sample_set: int) -> Counter[str]:
        """Return the positive counts of `sample_set`, by filter status."""
        return +self.filter_counts.get(sample_set, Counter())

    def to_public_dict(self) -> dict[str, int]:
        """Return `counts` of PREFIX.run.json: the positive counts by key, without the diagnostics."""
        return dict(sorted(self._flatten_counts().items()))

    def to_stored_dict(self) -> dict[str, int]:
        """Return the flat form in which the store keeps the counts. A diagnostic is a key with the count 1."""
        diagnostics = {
            f"{_DIAGNOSTIC_PREFIX}{kind}: {text}": 1 for kind, texts in self.diagnostics.items() for text in texts
        }
        return self._flatten_counts() | diagnostics

    def _flatten_counts(self) -> dict[str, int]:
        counts = {label: getattr(self, name) for name, label in TOTAL_LABELS.items()}
        counters = {prefix: getattr(self, name) for name, prefix in _COUNTER_PREFIXES.items()}
        counters |= {f"{_SAMPLE_SET_PREFIX}{index}": counter for index, counter in self.filter_counts.items()}
        for prefix, counter in counters.items():
            counts |= {f"{prefix}: {name}": count for name, count in counter.items()}
        return {key: count for key, count in counts.items() if count}

    @classmethod
    def from_stored_dict(cls, stored: Mapping[str, int]) -> "RunCounts":
        """The inverse of `to_stored_dict`."""
        counts = cls()
        for name, label in TOTAL_LABELS.items():
            setattr(counts, name, stored.get(label, 0))
        counters = {prefix: getattr(counts, name) for name, prefix in _COUNTER_PREFIXES.items()}
        for key, count in stored.items():
            prefix, _, name = key.partition(": ")
            if prefix in counters:
                counters[prefix][name] = count
            elif prefix.startswith(_SAMPLE_SET_PREFIX):
                counts.filter_counts[int(prefix.removeprefix(_SAMPLE_SET_PREFIX))][name] = count
            elif prefix.startswith(_DIAGNOSTIC_PREFIX):
                counts.diagnostics.setdefault(Diagnostic(prefix.removeprefix(_DIAGNOSTIC_PREFIX)), []).append(name)
        return counts
