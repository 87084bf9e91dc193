"""No allele gets the consequence of another, whatever happened to its record after the annotation."""

import random
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest

from rvsel.core.variants import Sites
from rvsel.regions.consequences import ConsequenceField

VEP_FORMAT = "Format: Allele|Consequence|SYMBOL|Feature|ALLELE_NUM"
SNPEFF_FORMAT = "Functional annotations: 'Allele | Annotation | Gene_Name | Feature_ID'"
BCFTOOLS_FORMAT = "Format: Consequence|gene|transcript|biotype|strand|amino_acid_change|dna_change"
RECORD_COUNT = 120
RECORD_SPACING = 60


class Record(NamedTuple):
    position: int
    ref: str
    alts: tuple[str, ...]
    annotation: str = ""
    expected_terms: tuple[str, ...] = ()


def parse_records(description, records):
    """Return the set of terms of each ALT allele of `records`, and the indexes of the unresolved alleles."""
    alleles = [(record, alt) for record in records for alt in record.alts]
    sites = Sites(
        contig="1",
        position=np.array([record.position for record, _ in alleles]),
        id=pa.array(["."] * len(alleles)),
        ref=pa.array([record.ref for record, _ in alleles]),
        alt=pa.array([alt for _, alt in alleles]),
        annotation=pa.array([record.annotation for record, _ in alleles]),
        alt_count=np.array([len(record.alts) for record, _ in alleles]),
    )
    consequences = ConsequenceField({"CSQ": description}, None).parse_consequences(sites)
    terms = [set() for _ in alleles]
    for row, term in zip(consequences.row, consequences.term.to_pylist(), strict=True):
        terms[row].add(term)
    return terms, consequences.unresolved_rows.tolist()


def generate_record(rng, genome, position):
    """Return a record of up to four different substitutions, insertions and deletions."""
    ref = genome[position : position + rng.choice([1, 1, 2, 3, 4, 6])]
    alts = set()
    for _ in range(rng.randint(1, 4)):
        offset = rng.randrange(len(ref))
        bases = "".join(rng.choices("ACGT", k=rng.randint(1, 3)))
        substitution = ref[:offset] + bases[0] + ref[offset + 1 :]
        insertion = ref[: offset + 1] + rng.choice([bases, ref[offset] * len(bases)]) + ref[offset + 1 :]
        deletion = ref[: offset + 1] + ref[offset + 1 + len(bases) :]
        alts.add(rng.choice([substitution, insertion, deletion]))
    alts = sorted(alts - {ref}) or [ref + "T"]
    rng.shuffle(alts)
    return Record(position, ref, tuple(alts))


def spell_minimal(ref, alt):
    while ref and alt and ref[0] == alt[0]:
        ref = ref[1:]
        alt = alt[1:]
    while ref and alt and ref[-1] == alt[-1]:
        ref = ref[:-1]
        alt = alt[:-1]
    return alt or "-"


def annotate_record(record, annotator):
    """Give each allele a term of its own."""
    alleles = (record.ref, *record.alts)
    is_trimmed = len(set(map(len, alleles))) > 1 and len({allele[0] for allele in alleles}) == 1
    terms = [f"term{record.position}_{number}" for number in range(len(record.alts))]
    entries = []
    for number, (alt, term) in enumerate(zip(record.alts, terms, strict=True), 1):
        if annotator == "bcftools":
            entries.append(f"{term}|G|T1|coding|+||{record.position}{record.ref}>{alt}")
        elif annotator == "snpeff":
            entries.append(f"{alt}|{term}|G|T1")
        else:
            spelling = spell_minimal(record.ref, alt) if "minimal" in annotator else alt[is_trimmed:] or "-"
            entries.append(f"{spelling}|{term}|G|T1|{number if 'numbered' in annotator else ''}")
    return record._replace(annotation=",".join(entries), expected_terms=tuple(terms))


def select_alleles(record, indexes):
    return record._replace(
        alts=tuple(record.alts[index] for index in indexes),
        expected_terms=tuple(record.expected_terms[index] for index in indexes),
    )


def normalize_record(record, genome, left_aligns):
    position = record.position
    alleles = [record.ref, *record.alts]
    while len({allele[-1] for allele in alleles}) == 1 and (left_aligns or min(map(len, alleles)) > 1):
        alleles = [allele[:-1] for allele in alleles]
        if not all(alleles):
            position -= 1
            alleles = [genome[position] + allele for allele in alleles]
    while len({allele[0] for allele in alleles}) == 1 and min(map(len, alleles)) > 1:
        position += 1
        alleles = [allele[1:] for allele in alleles]
    return record._replace(position=position, ref=alleles[0], alts=tuple(alleles[1:]))


def apply_step(step, record, genome, rng):
    indexes = range(len(record.alts))
    if step == "split":
        return [select_alleles(record, [index]) for index in indexes]
    if step == "drop":
        return [select_alleles(record, sorted(rng.sample(indexes, rng.randint(1, len(indexes)))))]
    return [normalize_record(record, genome, left_aligns=step == "align")]


def simulate_records(annotator, steps, seed):
    """Return annotated records after `steps`, sorted by position, on a genome with many repeats."""
    rng = random.Random(seed)
    units = ("".join(rng.choices("ACGT", k=rng.randint(1, 2))) * rng.randint(1, 3) for _ in range(RECORD_COUNT * 30))
    genome = "".join(units)
    positions = range(RECORD_SPACING, RECORD_COUNT * RECORD_SPACING, RECORD_SPACING)
    records = [generate_record(rng, genome, position) for position in positions]
    for step in steps.split():
        if step == "annotate":
            records = [annotate_record(record, annotator) for record in records]
        else:
            records = [record._replace(expected_terms=record.expected_terms or record.alts) for record in records]
            records = [result for record in records for result in apply_step(step, record, genome, rng)]
    return sorted(records, key=lambda record: record.position)


ANNOTATOR_FORMATS = {
    "vep": VEP_FORMAT,
    "vep numbered": VEP_FORMAT,
    "vep minimal": VEP_FORMAT,
    "vep minimal numbered": VEP_FORMAT,
    "snpeff": SNPEFF_FORMAT,
    "bcftools": BCFTOOLS_FORMAT,
}
MIN_LABELLED_FRACTIONS = {
    "split align annotate": 1,
    "annotate": 0.8,
    "annotate split": 0.8,
    "annotate split trim": 0.5,
    "annotate split align": 0.5,
    "annotate align": 0.5,
    "annotate drop": 0.5,
    "annotate drop align": 0.5,
    "annotate drop split align": 0.5,
}


@pytest.mark.parametrize("steps", MIN_LABELLED_FRACTIONS)
@pytest.mark.parametrize("annotator", ANNOTATOR_FORMATS)
def test_an_allele_has_its_own_consequence_or_is_counted(annotator, steps):
    records = simulate_records(annotator, steps, seed=1)
    terms, unresolved_rows = parse_records(ANNOTATOR_FORMATS[annotator], records)
    expected_terms = [term for record in records for term in record.expected_terms]
    assert terms == [set() if row in unresolved_rows else {term} for row, term in enumerate(expected_terms)]
    min_fraction = 1 if annotator == "bcftools" else MIN_LABELLED_FRACTIONS[steps]
    assert 1 - len(unresolved_rows) / len(terms) >= min_fraction


@pytest.mark.parametrize("annotator", ["vep", "vep numbered", "vep minimal numbered", "snpeff"])
def test_every_allele_of_an_unchanged_record_has_its_consequence(annotator):
    _, unresolved_rows = parse_records(ANNOTATOR_FORMATS[annotator], simulate_records(annotator, "annotate", seed=2))
    assert unresolved_rows == []


@pytest.mark.parametrize(
    ("alleles", "annotation", "expected"),
    [
        ("CA>C CAAA>C", "AA|frameshift|G|T|1,-|inframe|G|T|2", ["frameshift", "inframe"]),
        ("C>CA", "A|synonymous_variant|G|T|1,CA|frameshift_variant|G|T|2", ["frameshift"]),
        ("C>CA", "A|stop_gained|G|T|1,CA|frameshift_variant|G|T|2", [None]),
        ("C>CA", "A|intron|G|T|1,CA|intron|G|T|2", ["intron"]),
        ("CAAA>CAA,C", "-|frameshift|G|T|,-|inframe|G|T|", [None, None]),
        ("CAAA>CAA,C", "-|intron|G|T|,-|intron|G|T|", ["intron", "intron"]),
        ("CAG>C,TAG", "-|frameshift|G|T|,T|stop_gained|G|T|", ["frameshift", "stop_gained"]),
        ("A>T A>AT", "T|splice_donor|G|T|1", ["splice_donor", "splice_donor"]),
        ("A>T A>C", "T|stop_gained|G|T|", ["stop_gained", None]),
        ("A>T,AT", "AT|frameshift|G|T|2", [None, "frameshift"]),
        ("at>a", "-|frameshift\0|G|T|", ["frameshift"]),
    ],
)
def test_vep_alleles_are_matched_only_with_certainty(alleles, annotation, expected):
    pairs = [text.split(">") for text in alleles.split()]
    records = [Record(100, ref, tuple(alts.split(",")), annotation) for ref, alts in pairs]
    terms, unresolved_rows = parse_records(VEP_FORMAT, records)
    assert terms == [{term} - {None} for term in expected]
    assert unresolved_rows == [row for row, term in enumerate(expected) if term is None]


@pytest.mark.parametrize(
    ("ref", "alts", "term", "expected"),
    [
        ("CTTCCAG", ("C", "ATTCCAG"), "splice_acceptor", [True, False]),
        ("CTTCCAG", ("C", "ATTCCAG"), "splice_region", [False, False]),
        ("CTTCCAG", ("C", "CTACCAG"), "splice_region", [True, False]),
        ("CTTCCAG", ("C", "ATTCCAG"), "intron", [True, True]),
        ("C", ("A", "T"), "splice_donor", [True, True]),
        ("C", ("A", "T"), "start_retained", [False, False]),
        ("C", ("A", "CT"), "splice_donor", [False, False]),
    ],
)
def test_a_bcftools_term_without_an_allele_goes_to_the_alleles_that_must_have_it(ref, alts, term, expected):
    terms, unresolved_rows = parse_records(BCFTOOLS_FORMAT, [Record(100, ref, alts, f"{term}|G|T|coding")])
    assert terms == [{term} if is_labelled else set() for is_labelled in expected]
    assert unresolved_rows == [row for row, is_labelled in enumerate(expected) if not is_labelled]


def test_a_star_allele_keeps_its_number_and_is_not_counted():
    record = Record(100, "CAAA", ("*", "CAA", "C"), "-|frameshift|G|T|2,-|inframe|G|T|3")
    assert parse_records(VEP_FORMAT, [record]) == ([set(), {"frameshift"}, {"inframe"}], [])
