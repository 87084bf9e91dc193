import pytest

from rvsel.core.contigs import normalize_contig


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("1", ["1", "01", "1.0", "chr1", "Chr1", "NC_000001.11"]),
        ("X", ["X", "x", "chrX", "23", "NC_000023.11"]),
        ("Y", ["chrY", "24", "NC_000024.9"]),
        ("MT", ["M", "chrM", "MT", "26", "NC_012920.1"]),
        ("NC_000025.1", ["NC_000025.1"]),
        ("UN_KI270302V1", ["chrUn_KI270302v1", "un_ki270302v1"]),
        ("PAR1", ["par1", "chrPAR1"]),
    ],
)
def test_spellings_of_one_contig_have_one_key(expected, names):
    assert {normalize_contig(name) for name in names} == {expected}
