"""Assign the entries of one consequence annotation to the sites that share it.

A site gets an entry only if that holds for every allele that the site may be.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rvsel.regions.allele_edits import Edit, is_base_sequence, trim_alleles
from rvsel.regions.allele_spellings import AnnotatedAllele, SiteAllele, match_alleles

_DNA_CHANGE_PATTERN = re.compile(r"(\d+)([A-Z]+)>(.+)")
# bcftools reports these only if no allele of the record has another consequence.
_RECORD_WIDE_TERMS = ("intron", "non_coding")
_SPLICE_SITE_TERMS = ("splice_donor", "splice_acceptor")
_SUBSTITUTION_TERMS = ("synonymous_variant", "missense_variant")


class Entry(NamedTuple):
    """The subfields of an entry. One that the header does not declare is None."""

    consequence: str
    gene: str | None
    feature: str | None
    allele: str | None
    allele_number: str | None
    dna_change: str | None


def assign_by_spelling(sites: Sequence[SiteAllele], entries: Sequence[Entry], is_vep: bool) -> list[list[int]]:
    """Return the indexes of each site's `entries`, which VEP or SnpEff wrote."""
    indexes_by_allele = defaultdict(list)
    for index, entry in enumerate(entries):
        number = int(entry.allele_number) if entry.allele_number and entry.allele_number.isdecimal() else 0
        spelling = None if entry.allele is None else entry.allele.upper().removeprefix("-")
        indexes_by_allele[number, spelling].append(index)
    alleles = []
    certain_entries = []  # of each allele: the index of an entry, by gene and consequence
    for (number, spelling), indexes in sorted(indexes_by_allele.items()):
        allele_entries = {index: entries[index] for index in indexes}
        # Only VEP's minimal spelling can be the same for several alleles, and each then has an entry for a transcript.
        transcript_counts = Counter(entry.feature for entry in allele_entries.values() if entry.gene and entry.feature)
        max_count = max(transcript_counts.values(), default=1) if is_vep and not number else 1
        entry_counts = Counter(allele_entries.values())
        alleles.append(AnnotatedAllele(spelling, number, max_count))
        certain_entries.append(
            {(e.gene, e.consequence): index for index, e in allele_entries.items() if entry_counts[e] >= max_count}
        )

    assigned = []
    for site, candidates in zip(sites, match_alleles(tuple(sites), tuple(alleles), is_vep), strict=True):
        entry_maps = [certain_entries[index] for index in candidates]
        verbatim = [certain_entries[index] for index in candidates if alleles[index].spelling == site.alt]
        if len(verbatim) == 1 and _is_only_frameshift(site, verbatim[0], entry_maps):
            entry_maps = verbatim
        first, *others = entry_maps or [{}]
        assigned.append([index for key, index in first.items() if all(key in other for other in others)])
    return assigned


def _is_only_frameshift(
    site: SiteAllele,
    allele: dict[tuple[str | None, str], int],
    candidates: Sequence[dict[tuple[str | None, str], int]],
) -> bool:
    """Return whether `site` and `allele` shift the frame, and all other `candidates` only substitute bases."""
    if (len(site.alt) - len(site.ref)) % 3 == 0 or not any("frameshift" in consequence for _, consequence in allele):
        return False
    others = (candidate for candidate in candidates if candidate is not allele)
    return all(any(consequence in _SUBSTITUTION_TERMS for _, consequence in other) for other in others)


def assign_by_dna_change(position: int, sites: Sequence[SiteAllele], entries: Sequence[Entry]) -> list[list[int]]:
    """Return the indexes of each site's `entries`, which bcftools wrote for sites at `position`.

    A coding consequence has a `dna_change`, such as 100A>C or 100A>C+102G>T. Any other names no allele, and has the
    terms of all alleles together.
    """
    edits = [trim_alleles(position, site.ref, site.alt) for site in sites]
    assigned: list[list[int]] = [[] for _ in sites]
    absent_edits = []  # of the annotated alleles that are no longer at `position`
    for index, entry in enumerate(entries):
        changes = [_DNA_CHANGE_PATTERN.fullmatch(text) for text in (entry.dna_change or "").upper().split("+")]
        alleles = [(int(change[1]), change[2], change[3]) for change in changes if change]
        matches = [
            k for k, site in enumerate(sites) if any(_is_same_allele(position, site, *allele) for allele in alleles)
        ]
        for site_index in matches:
            assigned[site_index].append(index)
        if len(alleles) == 1 and not matches:
            absent_edits.append(trim_alleles(*alleles[0]))

    for index, entry in enumerate(entries):
        # Whether a start or stop codon is retained depends on an allele's bases, not only on their positions.
        if entry.dna_change or ("retained" in entry.consequence and len(edits) + len(absent_edits) > 1):
            continue
        is_only_splice_site = entry.consequence in _SPLICE_SITE_TERMS and all(
            other.feature != entry.feature for other in entries if other is not entry
        )
        for site_index, edit in enumerate(edits):
            is_comparable = all(is_base_sequence(site.alt) for site in sites) or len(sites) == 1
            covers_others = is_comparable and all(
                _covers_edit(edit, other, includes_anchor=is_only_splice_site) for other in (*edits, *absent_edits)
            )
            if covers_others or entry.consequence in _RECORD_WIDE_TERMS:
                assigned[site_index].append(index)
    return assigned


def _is_same_allele(site_position: int, site: SiteAllele, position: int, ref: str, alt: str) -> bool:
    """Return whether trimming and left-aligning can turn the allele `position`, `ref`, `alt` into `site`."""
    prefix = ref[: site_position - position] if position < site_position < position + len(ref) else ""
    edit = trim_alleles(site_position - len(prefix), prefix + site.ref, prefix + site.alt)
    annotated = trim_alleles(position, ref, alt)
    # An indel moves beyond the start of its record only if nothing within the record stops it.
    if annotated.is_indel and annotated.position == position and edit.position < position:
        annotated = annotated.shift_left(position - edit.position)
    return annotated == edit


def _covers_edit(edit: Edit, other: Edit, includes_anchor: bool) -> bool:
    """Return whether `edit` overlaps every feature that `other` does.

    With `includes_anchor`, a deletion also covers the base before it. That suits a transcript whose only term is a
    splice site: a deletion that merely adjoined the site would have added a term for the splice region or the exon.
    """
    if (edit.position, len(edit.ref)) == (other.position, len(other.ref)):
        return True
    if len(edit.ref) <= len(edit.alt):
        return False
    # In half bases, so that an insertion lies between two bases.
    start = 2 * (edit.position - includes_anchor)
    end = 2 * (edit.position + len(edit.ref) - 1)
    other_start = 2 * other.position - (not other.ref)
    other_end = max(2 * (other.position + len(other.ref) - 1), other_start)
    return start <= other_start and other_end <= end
