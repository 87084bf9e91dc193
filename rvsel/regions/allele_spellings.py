"""Match the ALT alleles of sites with the alleles that VEP's CSQ or SnpEff's ANN spells.

The annotation describes the record as the annotator saw it. Splitting the record, removing ALTs, trimming and
left-aligning all copy it unchanged, ALLELE_NUM included. The spellings are:

- SnpEff: the ALT allele.
- VEP: the ALT allele, without its first base if the record has an indel and all its alleles start with that base.
- VEP with --minimal, and for indels in recent releases: the ALT allele without the bases that it shares with REF.

The annotated record is unknown, so every record that could have given the sites and the spellings is considered.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from rvsel.regions.allele_edits import Edit, is_base_sequence, trim_alleles

# The lengths of an edit and of a spelling whose product exceeds this are compared only as written.
_MAX_SEARCH_SIZE = 50_000

# For each site, the indexes of the annotated alleles that it may be.
Candidates = tuple[frozenset[int], ...]


class SiteAllele(NamedTuple):
    ref: str  # uppercase, as is `alt`
    alt: str
    number: int  # its 1-based index among the ALT alleles of its record
    alt_count: int  # of its record

    @property
    def edit(self) -> Edit:
        return trim_alleles(0, self.ref, self.alt)


class AnnotatedAllele(NamedTuple):
    spelling: str | None  # uppercase, and empty for VEP's "-". None without the subfield Allele
    number: int  # ALLELE_NUM, or 0 without it
    max_count: int  # how many ALT alleles may share this spelling and number


@lru_cache(maxsize=1 << 14)
def match_alleles(sites: tuple[SiteAllele, ...], alleles: tuple[AnnotatedAllele, ...], is_vep: bool) -> Candidates:
    """Return for each of `sites`, which share a position and an annotation, the `alleles` that it may be."""
    if _has_numbered_alleles(sites, alleles, is_vep):
        return tuple(
            frozenset(index for index, allele in enumerate(alleles) if allele.number == site.number) for site in sites
        )
    if alleles[0].spelling is None:
        is_complete = len(alleles) >= max(site.alt_count for site in sites) and alleles[-1].number <= len(alleles)
        return (frozenset(range(len(alleles) if is_complete else 0)),) * len(sites)
    if len(alleles) == 1 and alleles[0].number <= 1 and all(site.alt_count == 1 for site in sites):
        # Records that were annotated one by one may have equal annotations.
        return tuple(frozenset([0] if _is_only_allele(site, alleles[0], is_vep) else []) for site in sites)

    as_written = [_find_spellings(spellings, alleles) for spellings in _list_written_spellings(sites, is_vep)]
    hypotheses = []
    if len(sites) == sum(allele.max_count for allele in alleles) and len({site.ref for site in sites}) == 1:
        hypotheses = _eliminate_hypotheses(as_written, alleles)
    if not hypotheses and (len(alleles) > 1 or not is_vep):
        hypotheses = _eliminate_hypotheses(list(_iterate_hypotheses(sites, alleles, is_vep)), alleles)
    if hypotheses:
        return _unite_hypotheses(hypotheses)
    # Some sites are not annotated, as after VEP's --pick. An allele goes to the only site that has its spelling.
    candidates = _unite_hypotheses(as_written)
    site_counts = Counter(index for indexes in candidates for index in indexes)
    return tuple(
        indexes if all(site_counts[index] <= alleles[index].max_count for index in indexes) else frozenset()
        for indexes in candidates
    )


def _has_numbered_alleles(sites: Sequence[SiteAllele], alleles: Sequence[AnnotatedAllele], is_vep: bool) -> bool:
    """Return whether `sites` are one record that has exactly the numbered `alleles`, in their order."""
    site_by_number = {site.number: index for index, site in enumerate(sites)}
    if len(site_by_number) < len(sites) or {allele.number for allele in alleles} != set(site_by_number):
        return False
    written_spellings = _list_written_spellings(sites, is_vep)
    return any(
        all(
            allele.spelling in (None, spellings[site_by_number[allele.number]])
            or not is_base_sequence(sites[site_by_number[allele.number]].alt)
            for allele in alleles
        )
        for spellings in written_spellings
    )


def _is_only_allele(site: SiteAllele, allele: AnnotatedAllele, is_vep: bool) -> bool:
    """Return whether `site` is the only annotated `allele`. VEP's --pick may have left just another allele."""
    spelling = allele.spelling or ""
    if not is_base_sequence(site.alt):
        return spelling == site.alt or not is_base_sequence(spelling)
    if not is_vep:
        return spelling == site.alt or bool(_list_references(site, spelling))
    written_spellings = [spellings[0] for spellings in _list_written_spellings([site], is_vep)]
    return spelling in (site.alt, *written_spellings) or _is_minimal_spelling(site.edit, spelling)


def _list_written_spellings(sites: Sequence[SiteAllele], is_vep: bool) -> list[list[str]]:
    """Return the spellings of `sites` under each of the annotator's conventions, if it saw them as they are."""
    alts = [site.alt for site in sites]
    if not is_vep:
        return [alts]
    has_indel = any(len(site.ref) != len(site.alt) for site in sites)
    has_same_first_base = all(site.ref[:1] == site.alt[:1] for site in sites)
    default_spellings = [alt[1:] for alt in alts] if has_indel and has_same_first_base else alts
    # VEP removes the shared prefix first, which is `trim_alleles` on the reversed alleles.
    minimal_spellings = [trim_alleles(0, site.ref[::-1], site.alt[::-1]).alt[::-1] for site in sites]
    return [default_spellings, minimal_spellings]


def _find_spellings(spellings: Sequence[str], alleles: Sequence[AnnotatedAllele]) -> Candidates:
    return tuple(
        frozenset(index for index, allele in enumerate(alleles) if allele.spelling == spelling)
        for spelling in spellings
    )


def _iterate_hypotheses(
    sites: Sequence[SiteAllele], alleles: Sequence[AnnotatedAllele], is_vep: bool
) -> Iterator[Candidates]:
    """Yield the candidates under each possible REF of the annotated record, and under VEP's minimal spelling."""
    edits = [site.edit for site in sites]
    spellings = [allele.spelling or "" for allele in alleles]
    if max(len(edit.ref + edit.alt) for edit in edits) * max(map(len, spellings)) > _MAX_SEARCH_SIZE:
        return
    references = [[_list_references(site, spelling) for spelling in spellings] for site in sites]
    for reference in set().union(*references[0]) - set(spellings):
        yield tuple(
            frozenset(
                index for index, allele_references in enumerate(site_references) if reference in allele_references
            )
            for site_references in references
        )
    if is_vep:
        yield tuple(
            frozenset(index for index, spelling in enumerate(spellings) if _is_minimal_spelling(edit, spelling))
            for edit in edits
        )


def _list_references(site: SiteAllele, spelling: str) -> set[str]:
    """Return every sequence that the edit of `site`, at any shift, turns into `spelling`."""
    if not is_base_sequence(spelling):
        return set()
    edit = site.edit
    references = {
        spelling[:offset] + shifted.ref + spelling[offset + len(shifted.alt) :]
        for shifted in edit.list_shifts()
        for offset in range(len(spelling) + 1)
        if spelling.startswith(shifted.alt, offset)
    }
    return {reference for reference in references if _has_same_context(site, reference, spelling)}


def _has_same_context(site: SiteAllele, reference: str, spelling: str) -> bool:
    """Return whether left-aligning stops at the same base in `site` and in `reference`, if it stops within both."""
    edit = site.edit
    annotated = trim_alleles(0, reference, spelling)
    if not (edit.position and annotated.position):
        return True
    has_same_anchor = site.ref[edit.position - 1] == reference[annotated.position - 1]
    return has_same_anchor and (edit.ref, edit.alt) == (annotated.ref, annotated.alt)


def _is_minimal_spelling(edit: Edit, spelling: str) -> bool:
    return len(spelling) == len(edit.alt) and spelling in edit.alt * (2 if edit.is_indel else 1)


def _eliminate_hypotheses(hypotheses: Sequence[Candidates], alleles: Sequence[AnnotatedAllele]) -> list[Candidates]:
    """Return the `hypotheses` in which each site can have an allele to itself, less the alleles that others need."""
    results = (_eliminate_candidates(hypothesis, alleles) for hypothesis in hypotheses)
    return [candidates for candidates in results if all(candidates)]


def _eliminate_candidates(candidates: Candidates, alleles: Sequence[AnnotatedAllele]) -> Candidates:
    """Where as many sites have the same candidates as these can serve, remove them from the other sites."""
    for shared, site_count in Counter(candidates).items():
        capacity = sum(alleles[index].max_count for index in shared)
        if site_count > capacity:
            return (frozenset(),) * len(candidates)
        reduced = tuple(indexes if indexes == shared else indexes - shared for indexes in candidates)
        if site_count == capacity and reduced != candidates:
            return _eliminate_candidates(reduced, alleles)
    return candidates


def _unite_hypotheses(hypotheses: Sequence[Candidates]) -> Candidates:
    return tuple(frozenset().union(*site_candidates) for site_candidates in zip(*hypotheses, strict=True))
