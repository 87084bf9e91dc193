"""Parse the consequence annotations in a VCF's INFO field: VEP's CSQ, SnpEff's ANN or bcftools' BCSQ."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Final, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Ints, encode_dictionary, to_bools, to_ints
from rvsel.core.contig_groups import split_axis_positions
from rvsel.core.formatting import format_truncated_list
from rvsel.core.grouping import encode_pairs, expand_ranges, find_first_rows, mark_run_starts
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.genotypes.records import STAR_ALLELES
from rvsel.regions.allele_spellings import SiteAllele
from rvsel.regions.consequence_entries import Entry, assign_by_dna_change, assign_by_spelling
from rvsel.regions.formats.schemas import coalesce_text, format_integers

LOSS_OF_FUNCTION_TERMS = (
    "stop_gained",
    "frameshift",
    "splice_donor",
    "splice_acceptor",
    "start_lost",
    "stop_lost",
    "transcript_ablation",
    "exon_loss",
)

_BASES = pa.array(list("ACGT"))
_UNANNOTATED_ALLELES = pa.array([*STAR_ALLELES, "."])


def normalize_term(term: str) -> str:
    """Return one spelling of a consequence term for all three annotators."""
    return term.lower().lstrip("*").removesuffix("_variant")


@dataclass(frozen=True)
class Consequences:
    """`row`, `gene` and `term` have a value for each combination of a site, a transcript and a term."""

    row: Ints
    gene: pa.Array
    term: pa.Array
    unresolved_rows: Ints  # the sites whose annotation could not be assigned to their allele


class LabelField(Protocol):
    """A source of the genes and the labels of any sites."""

    @property
    def name(self) -> str: ...

    @property
    def known_labels(self) -> list[str] | None:
        """None if the labels are consequence terms, to which masks are normalised."""

    def parse_consequences(self, sites: Sites) -> Consequences: ...


class ConsequenceField:
    """An INFO field whose comma-separated entries each have the subfields that the header declares, separated by |.

    Parameters
    ----------
    descriptions
        The header's description of each consequence field, by name.
    requested_name
        The value of --consequences. If it is None, `descriptions` must have exactly one field.
    """

    known_labels = None

    def __init__(self, descriptions: Mapping[str, str], requested_name: str | None) -> None:
        self.name: Final = _choose_field(descriptions, requested_name)
        declaration = re.split(r"Format:|annotations:", descriptions[self.name])[-1]
        subfield_names = [name.strip(" '\"[]*").lower() for name in declaration.split("|")]
        term_index = _find_subfield(subfield_names, "consequence", "annotation")
        symbol_index = _find_subfield(subfield_names, "symbol", "gene_name")
        gene_id_index = _find_subfield(subfield_names, "gene", "gene_id")
        gene_indexes = [index for index in (symbol_index, gene_id_index) if index is not None]
        if term_index is None or not gene_indexes:
            raise DataError(
                f"The header does not declare both a consequence and a gene subfield for INFO/{self.name}. "
                "Annotate the VCF again, with both among the subfields."
            )
        self._term_index: Final = term_index
        self._gene_indexes: Final = gene_indexes
        self._feature_index: Final = _find_subfield(subfield_names, "feature", "feature_id", "transcript")
        self._allele_index: Final = _find_subfield(subfield_names, "allele")
        self._allele_number_index: Final = _find_subfield(subfield_names, "allele_num")
        self._dna_change_index: Final = _find_subfield(subfield_names, "dna_change")
        self._is_vep: Final = "consequence" in subfield_names and self._dna_change_index is None

    def parse_consequences(self, sites: Sites) -> Consequences:
        """Return the consequences of each site's own ALT allele. `sites` has all sites at each of its positions."""
        assert sites.annotation is not None
        is_annotated = pc.and_(
            pc.not_equal(sites.annotation, "."), pc.invert(pc.is_in(sites.alt, _UNANNOTATED_ALLELES))
        )
        entry_lists = pc.split_pattern(pc.if_else(is_annotated, sites.annotation, None), ",")
        row = to_ints(pc.list_parent_indices(entry_lists))
        entries = self._split_entries(entry_lists.flatten())
        is_site_allele = self._mark_site_alleles(sites, row, entries)
        selected_entries = np.flatnonzero(is_site_allele & to_bools(entries["gene"].is_valid()))

        term_lists = pc.split_pattern(entries["consequence"].take(selected_entries), "&")
        entry = selected_entries[to_ints(pc.list_parent_indices(term_lists))]
        term_code, spellings = encode_dictionary(term_lists.flatten())
        normalized_terms = pa.array(map(normalize_term, spellings.to_pylist()), pa.string())
        return Consequences(
            row=row[entry],
            gene=entries["gene"].take(entry),
            term=normalized_terms.take(term_code),
            unresolved_rows=_find_unresolved_rows(row, is_site_allele, entries),
        )

    def _split_entries(self, entries: pa.Array) -> pa.RecordBatch:
        """Return the columns of `Entry`. A subfield that an entry lacks is empty, but a missing gene is null."""
        index_by_name = {
            "consequence": self._term_index,
            "feature": self._feature_index,
            "allele": self._allele_index,
            "allele_number": self._allele_number_index,
            "dna_change": self._dna_change_index,
        }
        max_index = max(*self._gene_indexes, *(index or 0 for index in index_by_name.values()))
        value_lists = pc.split_pattern(entries, "|", max_splits=max_index + 1)
        offsets = to_ints(value_lists.offsets)
        value_count = np.diff(offsets)

        def get_subfield(index: int | None) -> pa.Array:
            if index is None:
                return pa.nulls(len(entries), pa.string())
            value_index = pa.array(offsets[:-1] + index, mask=value_count <= index)
            return pc.ascii_trim(value_lists.values.take(value_index).fill_null(""), " \0")

        columns = {name: get_subfield(index) for name, index in index_by_name.items()}
        columns["gene"] = coalesce_text(*map(get_subfield, self._gene_indexes))
        return pa.record_batch(columns).select(Entry._fields)

    def _mark_site_alleles(self, sites: Sites, row: Ints, entries: pa.RecordBatch) -> Bools:
        """Return whether each entry describes the ALT allele of its site, `row`."""
        group = _group_sites(sites)
        is_site_allele, is_plain_entry = self._match_plain_entries(sites, group, row, entries)
        other_rows = np.flatnonzero(np.isin(group, group[row[~is_plain_entry]]))
        other_rows = other_rows[np.isin(other_rows, row)]
        is_site_allele[np.isin(row, other_rows)] = False

        first_entry = np.searchsorted(row, np.arange(len(sites) + 1))
        rows_by_group = defaultdict(list)
        for site_row, site_allele in zip(
            other_rows.tolist(), _list_site_alleles(sites, group, other_rows), strict=True
        ):
            rows_by_group[group[site_row]].append((site_row, site_allele))
        # The sites of a group have the same entries, so only those of the first are converted.
        first_rows = [members[0][0] for members in rows_by_group.values()]
        _, entry_indexes = expand_ranges(first_entry[:-1][first_rows], first_entry[1:][first_rows])
        all_entries = map(Entry, *(column.to_pylist() for column in entries.take(entry_indexes).columns))
        _, position = split_axis_positions(sites.contig, sites.position)
        for members in rows_by_group.values():
            site_rows, site_alleles = zip(*members, strict=True)
            group_entries = list(islice(all_entries, first_entry[site_rows[0] + 1] - first_entry[site_rows[0]]))
            if self._dna_change_index is None:
                assigned = assign_by_spelling(site_alleles, group_entries, self._is_vep)
            else:
                assigned = assign_by_dna_change(int(position[site_rows[0]]), site_alleles, group_entries)
            for site_row, indexes in zip(site_rows, assigned, strict=True):
                is_site_allele[first_entry[site_row] : first_entry[site_row + 1]][indexes] = True
        return is_site_allele

    def _match_plain_entries(
        self, sites: Sites, group: Ints, row: Ints, entries: pa.RecordBatch
    ) -> tuple[Bools, Bools]:
        """Return whether each entry spells its site's allele, and whether it is plain.

        The spelling decides in a group whose entries are all plain, which is the usual case and needs no search.
        """
        is_alone = (np.bincount(group)[group] == 1)[row]
        if self._dna_change_index is not None:
            _, position = split_axis_positions(sites.contig, sites.position)
            changes = pc.binary_join_element_wise(format_integers(position), sites.ref, ">", sites.alt, "")
            is_match = to_bools(pc.equal(entries["dna_change"], changes.take(row)))
            is_match |= to_bools(pc.equal(entries["dna_change"], ""))
            return is_match, is_match & is_alone

        allele = entries["allele"]
        is_match = to_bools(pc.equal(allele, sites.alt.take(row)))
        is_snv = to_bools(pc.is_in(sites.ref, _BASES)) & to_bools(pc.is_in(sites.alt, _BASES))
        is_plain = (is_snv[row] & to_bools(pc.is_in(allele, _BASES))) | (is_match & is_alone)
        if self._is_vep:
            # Two entries of a transcript with one spelling, or two numbers for it, belong to different alleles.
            spelling = encode_pairs(row, encode_dictionary(allele)[0] + 1)
            number_code, _ = encode_dictionary(entries["allele_number"])
            feature = coalesce_text(entries["feature"])
            transcript = encode_pairs(spelling, encode_dictionary(feature)[0] + 1)
            is_plain &= (np.bincount(transcript)[transcript] == 1) | to_bools(feature.is_null())
            is_plain &= number_code == number_code[find_first_rows(spelling)][spelling]
        return is_match, is_plain


def find_default_field(descriptions: Mapping[str, str]) -> ConsequenceField | None:
    """Return the first of CSQ, ANN and BCSQ that `descriptions` declares with a consequence and a gene subfield."""
    for name in ("CSQ", "ANN", "BCSQ"):
        with contextlib.suppress(DataError):
            return ConsequenceField(descriptions, name)
    return None


def _choose_field(descriptions: Mapping[str, str], requested_name: str | None) -> str:
    names = [name for name in descriptions if requested_name in (None, name)]
    if len(names) > 1:
        raise DataError(
            f"The genotypes have the INFO fields {format_truncated_list(names)}. Choose one with --consequences."
        )
    if not names:
        raise DataError(
            "Genes or masks were requested, but the genotypes have no INFO field "
            f"{requested_name or 'CSQ, ANN or BCSQ'}. Give --regions for genes and --anno for labels, "
            "or annotate the VCF."
        )
    return names[0]


def _find_subfield(subfield_names: list[str], *synonyms: str) -> int | None:
    """Return the index of the first of `synonyms` that is among `subfield_names`."""
    return next((subfield_names.index(name) for name in synonyms if name in subfield_names), None)


def _group_sites(sites: Sites) -> Ints:
    """Return a code for the sites with the same position and annotation, which may stem from one record."""
    assert sites.annotation is not None
    _, position_code, site_count = np.unique(sites.position, return_inverse=True, return_counts=True)
    shared_rows = np.flatnonzero(site_count[position_code] > 1)
    annotation_code = np.zeros(len(sites), np.int64)
    annotation_code[shared_rows] = encode_dictionary(sites.annotation.take(shared_rows))[0] + 1
    return encode_pairs(position_code, annotation_code)


def _list_site_alleles(sites: Sites, group: Ints, rows: Ints) -> list[SiteAllele]:
    assert sites.alt_count is not None
    # Consecutive records with the same group and number of ALT alleles form one run.
    run = np.cumsum(mark_run_starts(group, sites.alt_count)) - 1
    number = (np.arange(len(sites)) - find_first_rows(run)[run]) % sites.alt_count + 1
    ref = pc.ascii_upper(sites.ref.take(rows)).to_pylist()
    alt = pc.ascii_upper(sites.alt.take(rows)).to_pylist()
    return list(map(SiteAllele, ref, alt, number[rows].tolist(), sites.alt_count[rows].tolist()))


def _find_unresolved_rows(row: Ints, is_site_allele: Bools, entries: pa.RecordBatch) -> Ints:
    """Return the sites that have entries, but none of their own, or whose coding consequence is in another record."""
    # With @, bcftools refers to another record, which has the joint consequence of a haplotype.
    is_reference = to_bools(pc.starts_with(entries["consequence"], "@"))
    is_coding = to_bools(pc.not_equal(entries["dna_change"], ""))
    unassigned_rows = np.setdiff1d(row, row[is_site_allele & ~is_reference])
    return np.union1d(unassigned_rows, np.setdiff1d(row[is_reference], row[is_site_allele & is_coding]))
