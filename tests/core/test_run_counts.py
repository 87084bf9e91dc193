from rvsel.core.run_counts import Diagnostic, RunCounts

# As release 0.1.1 stores them.
STORED_COUNTS = {
    "contigs": 1,
    "variants": 12,
    "listed variants not in the genotypes": 2,
    "members of mask: M1: rare": 7,
    "variants with label: missense_variant": 3,
    "sample set 0: passed": 10,
    "sample set 11: common": 2,
    "note on example: 1:5:A:G (ID rs1)": 1,
    "note on genotype contig: 2": 1,
    "note on genotype contig: 1": 1,
}


def test_stored_counts_round_trip():
    counts = RunCounts.from_stored_dict(STORED_COUNTS)
    assert counts.absent_variants == 2
    assert counts.members_by_mask == {"M1: rare": 7}
    assert counts.get_filter_counts(11) == {"common": 2}
    assert counts.get_diagnostics(Diagnostic.GENOTYPE_CONTIG) == ["2", "1"]
    assert counts.to_stored_dict() == STORED_COUNTS


def test_counts_add_and_diagnostics_do_not_repeat():
    total = RunCounts()
    for _ in range(3):
        total.add_counts(RunCounts.from_stored_dict(STORED_COUNTS))
    expected = {key: 3 * count for key, count in sorted(STORED_COUNTS.items()) if not key.startswith("note on")}
    assert list(total.to_public_dict().items()) == list(expected.items())
    assert total.get_diagnostics(Diagnostic.GENOTYPE_CONTIG) == ["2", "1"]
