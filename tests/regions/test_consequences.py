"""Genes and labels from the annotations of VEP (CSQ), SnpEff (ANN) and bcftools (BCSQ)."""

import pytest

from rvsel.errors import DataError
from tests.support.genotype_writers import add_header_field, format_vcf_header, write_vcf
from tests.support.stream_runner import SAMPLE_COUNT, run_stream, write_file

FIELD_DESCRIPTIONS = {
    "CSQ": "Consequence annotations from Ensembl VEP. Format: Allele|Consequence|IMPACT|SYMBOL|Gene|ALLELE_NUM",
    "ANN": "Functional annotations: 'Allele | Annotation | Annotation_Impact | Gene_Name | Gene_ID' ",
    "BCSQ": "Local annotation. Format: Consequence|gene|transcript|biotype|strand|amino_acid_change|dna_change",
}
# The same records as each annotator writes them: position, REF, ALT and the field's value.
RECORDS = {
    "CSQ": [
        (
            14,
            "C",
            "T,G",
            "T|stop_gained|HIGH|ABC|E1|,G|missense_variant|MODERATE|ABC|E1|,G|upstream_gene_variant||UP|E2|",
        ),
        (
            38,
            "C",
            "CC,CCC,CCCC",
            "C|frameshift_variant||ABC|E1|,CC|frameshift_variant||ABC||,CCC|inframe_insertion||ABC||",
        ),
        (74, "GT", "G", "-|splice_donor_variant&intron_variant|HIGH|ABC|E1|,-|intron_variant|||E3|"),
        (90, "A", "G", None),
    ],
    "ANN": [
        (14, "C", "T,G", "T|stop_gained|HIGH|ABC|E1,G|missense_variant|MODERATE|ABC|E1,G|intergenic_region||A-B|E2"),
        (
            38,
            "C",
            "CC,CCC,CCCC",
            "CC|frameshift_variant||ABC|,CCC|frameshift_variant||ABC|,CCCC|inframe_insertion||ABC|",
        ),
        (74, "GT", "G", "G|splice_donor_variant&intron_variant|HIGH|ABC|E1,G|intron_variant|||E3"),
    ],
    "BCSQ": [
        (14, "C", "T,G", "stop_gained|ABC|T1|c|+|2Q>2*|14C>T,*missense|ABC|T1|c|+|2Q>2E|14C>G+15A>T"),
        (
            38,
            "C",
            "CC,CCC,CCCC",
            "frameshift|ABC|T1|c|+||38C>CC,frameshift|ABC|T1|c|+||38C>CCC,inframe_insertion|ABC|T1|c|+||38C>CCCC",
        ),
        (74, "GT", "G", "splice_donor|ABC|T1|c,intron|E3||c"),
    ],
}
LOF_VARIANTS = ("1:14:C:T", "1:38:C:CC", "1:38:C:CCC", "1:74:GT:G")


@pytest.fixture
def write_annotated_vcf(tmp_path):
    """A function that writes `records` with one carrier of each ALT allele, and returns the `Genotypes` keywords."""

    def write_records(field, records=None, other_declared_fields=()):
        text = format_vcf_header([f"s{k}" for k in range(SAMPLE_COUNT)])
        for name in (field, *other_declared_fields):
            text = add_header_field(text, "INFO", name, ".", "String", FIELD_DESCRIPTIONS[name])
        for position, ref, alt, annotation in records or RECORDS[field]:
            carrier_calls = [f"0/{k + 1}" for k in range(alt.count(",") + 1)]
            reference_calls = ["0/0"] * (SAMPLE_COUNT - len(carrier_calls))
            info = f"{field}={annotation}" if annotation else "."
            columns = ["1", str(position), ".", ref, alt, ".", ".", info, "GT", *carrier_calls, *reference_calls]
            text += "\t".join(columns) + "\n"
        return {"vcf": write_vcf("vcf.gz", tmp_path / "annotated", text)}

    return write_records


def get_members(output):
    return {(row.name, row.mask): row.variants for row in output.rows}


@pytest.mark.parametrize("field", FIELD_DESCRIPTIONS)
def test_the_default_masks_need_no_region_file(write_annotated_vcf, field, caplog):
    output = run_stream(write_annotated_vcf(field), consequences=field).check_counts()
    assert get_members(output) == {
        ("ABC", "lof"): LOF_VARIANTS,
        ("ABC", "lof+missense"): (LOF_VARIANTS[0], "1:14:C:G", *LOF_VARIANTS[1:]),
        ("E3", "lof"): (),
        ("E3", "lof+missense"): (),
    }
    assert (output.rows[0].start, output.rows[0].end) == (14, 74)
    assert output.get_exclusion_reasons() == {"1:38:C:CCCC": "in_no_mask"}
    assert not caplog.text


def test_an_annotated_vcf_gives_windows_unless_genes_or_masks_are_requested(write_annotated_vcf):
    genotypes = write_annotated_vcf("CSQ")
    assert [row.name for row in run_stream(genotypes).rows] == ["1:14-90"]
    assert get_members(run_stream(genotypes, gene="E3")) == {("E3", "all"): ("1:74:GT:G",)}
    missense_output = run_stream(genotypes, mask="Missense_Variant", gene="ABC")
    assert get_members(missense_output) == {("ABC", "Missense_Variant"): ("1:14:C:G",)}
    assert get_members(run_stream(genotypes, mask="lof", range="1:20-30")) == {("ABC", "lof"): LOF_VARIANTS}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        # Split after annotating: each record has the entries of both alleles.
        ([(5, "A", alt, "T|stop_gained||G||1,C|intron_variant||G||2") for alt in "TC"], ("1:5:A:T",)),
        # No base is trimmed if the alleles start with different bases.
        ([(5, "A", "AT,T", "AT|frameshift_variant||G||,T|intron_variant||G||")], ("1:5:A:AT",)),
        # With VEP's --minimal, only ALLELE_NUM distinguishes the alleles.
        ([(5, "ATTT", "A,ATT", "-|inframe_deletion||G||1,-|frameshift_variant||G||2")], ("1:5:ATTT:ATT",)),
        ([(5, "A", "<DEL>", "deletion|transcript_ablation||G||")], ("1:5:A:<DEL>",)),
    ],
)
def test_consequences_are_assigned_by_allele(write_annotated_vcf, records, expected):
    assert get_members(run_stream(write_annotated_vcf("CSQ", records), mask="lof")) == {("G", "lof"): expected}


def test_a_consequence_of_no_known_allele_gives_a_warning(write_annotated_vcf, caplog):
    records = [(26, "C", "A", "missense|ABC|T1|c|+|6Q>6R|26C>A+27A>G"), (27, "A", "G", "@26")]
    run_stream(write_annotated_vcf("BCSQ", records), mask="missense").check_counts()
    assert "1 variants have no consequence" in caplog.text


def test_a_gene_name_that_recurs_after_a_long_gap_is_another_region(write_annotated_vcf):
    records = [(position, "A", "G", "G|stop_gained||Y|") for position in (5, 2_000_000, 6_000_000)]
    output = run_stream(write_annotated_vcf("ANN", records), mask="lof")
    assert [(row.start, row.end) for row in output.rows] == [(5, 2_000_000), (6_000_000, 6_000_000)]


def test_consequences_label_the_regions_of_a_file(tmp_path, write_annotated_vcf):
    path = write_file(tmp_path, "a.bed", "1 20 99 ABC\n1 70 99 E3\n1 0 20 custom\n")
    expected = {("ABC", "lof"): LOF_VARIANTS[1:], ("E3", "lof"): (), ("custom", "lof"): LOF_VARIANTS[:1]}
    assert get_members(run_stream(write_annotated_vcf("CSQ"), regions=path, mask="lof")) == expected


def test_a_set_list_matches_an_annotated_pipe(tmp_path, write_annotated_vcf, redirect_stdin):
    path = write_file(tmp_path, "sets.txt", "S 1 14 1:14:C:T,1:90:A:G\n")
    genotypes = redirect_stdin(write_annotated_vcf("CSQ")["vcf"])
    assert get_members(run_stream(genotypes, regions=path)) == {("S", "all"): ("1:14:C:T", "1:90:A:G")}


def test_an_unknown_label_gives_a_warning_or_an_error_if_no_other_matches(write_annotated_vcf, caplog):
    genotypes = write_annotated_vcf("CSQ")
    run_stream(genotypes, mask="lof+misense").check_counts()
    assert "mask label misense. The known labels are: frameshift, inframe_insertion, intron, missense" in caplog.text
    with pytest.raises(DataError, match=r"Every mask is empty.*labels frameshift"):
        run_stream(genotypes, mask="misense").check_counts()


def test_an_unknown_gene_is_an_error(write_annotated_vcf):
    with pytest.raises(DataError, match="No variant is annotated to NOPE"):
        run_stream(write_annotated_vcf("CSQ"), gene=("ABC", "NOPE")).check_counts()


def test_one_of_several_fields_must_be_chosen(write_annotated_vcf):
    with pytest.raises(DataError, match="Choose one with --consequences"):
        run_stream(write_annotated_vcf("CSQ", other_declared_fields=["ANN"]), mask="lof")
