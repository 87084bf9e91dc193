"""What a store records about the related pairs that its run adjusted for. It names no sample."""

import enum
from dataclasses import dataclass
from typing import Any

from rvsel.core.formatting import format_count

FILE_SOURCE = "file"
PEDIGREE_SOURCE = "pedigree"
SEARCH_SOURCE = "search"

_SOURCE_TEXTS = {FILE_SOURCE: "--kinship", PEDIGREE_SOURCE: "the pedigree", SEARCH_SOURCE: "a search of the genotypes"}
_REMEDY = "run 'rvsel kinship' on all chromosomes, and give its table to --kinship"


class SearchStatus(enum.Enum):
    """The outcome of the search for relatives in the genotypes."""

    DISABLED = "disabled"  # by --kinship
    DEFERRED = "deferred"  # `rvsel check` does not search
    PIPE = "pipe"
    TOO_SHORT = "too_short"
    NO_INDEX = "no_index"
    TOO_FEW_VARIANTS = "too_few_variants"
    INCOMPLETE = "incomplete"  # the variants suffice for some pairs, but not for most of the second degree
    COMPLETE = "complete"

    @property
    def has_searched(self) -> bool:
        return self in (SearchStatus.INCOMPLETE, SearchStatus.COMPLETE)


_LIMITATION_TEXTS = {
    SearchStatus.PIPE: "A pipe cannot be searched for relatives",
    SearchStatus.TOO_SHORT: "The genotypes span too little of the genome to search for relatives",
    SearchStatus.NO_INDEX: "The genotypes are too large to search for relatives without an index",
    SearchStatus.TOO_FEW_VARIANTS: "A sample of the genotypes has too few rare variants to search for relatives",
    SearchStatus.INCOMPLETE: "The search had too few rare variants to find every close pair",
}


@dataclass(frozen=True, kw_only=True)
class RelatednessSummary:
    sources: tuple[str, ...] = ()  # those that were consulted, whether or not they gave a pair
    search_status: SearchStatus = SearchStatus.DISABLED
    pair_count: int = 0  # among the analysed samples
    related_sample_count: int = 0
    digest: str | None = None  # of the pairs and their values; None if there are none

    @property
    def is_complete(self) -> bool:
        """Whether the run knew the close pairs, so that `rvsel kinship` would add little."""
        return FILE_SOURCE in self.sources or self.search_status is SearchStatus.COMPLETE

    def format_text(self) -> str:
        """Return the sentences that follow "Relatives:" in the summary."""
        source_text = " and ".join(_SOURCE_TEXTS[source] for source in self.sources)
        if self.pair_count:
            pairs_text = f"{format_count(self.pair_count, 'pair')} among {self.related_sample_count:,} samples"
            text = f"{pairs_text}, from {source_text}, in a mixed model."
        elif self.sources:
            text = f"no pairs, from {source_text}."
        elif self.search_status is SearchStatus.DISABLED:
            text = "not adjusted for (--kinship none)."
        else:
            text = "none known."
        if self.search_status is SearchStatus.DEFERRED:
            return f"{text} A run will search the genotypes for relatives."
        if limitation := _LIMITATION_TEXTS.get(self.search_status):
            return f"{text} {limitation}. If there may be {'more' if self.pair_count else 'any'}, {_REMEDY}."
        return text

    def to_stored_dict(self) -> dict[str, Any]:
        return {
            "sources": list(self.sources),
            "search": self.search_status.value,
            "pairs": self.pair_count,
            "related_samples": self.related_sample_count,
            "digest": self.digest,
        }

    @classmethod
    def from_stored_dict(cls, stored: dict[str, Any]) -> "RelatednessSummary":
        return cls(
            sources=tuple(stored["sources"]),
            search_status=SearchStatus(stored["search"]),
            pair_count=stored["pairs"],
            related_sample_count=stored["related_samples"],
            digest=stored["digest"],
        )
