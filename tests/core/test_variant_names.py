import pyarrow as pa
import pytest

from rvsel.core.variant_names import parse_coordinates


def parse_name(name, **options):
    """The name is parsed between two others, because each row may match a different pattern."""
    row = parse_coordinates(pa.array(["rs1", name, "2:5:A:C"]), **options).to_pylist()[1]
    return tuple(row.values())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("7:100:A:C", ("7", 100, "A", "C")),
        ("7:100_A/C", ("7", 100, "A", "C")),
        ("chr7-100-a-ct", ("chr7", 100, "a", "ct")),
        ("7_100_A_C_b38", ("7", 100, "A", "C")),
        ("scaffold_12:100:A:<DEL>", ("scaffold_12", 100, "A", "<DEL>")),
        ("HLA-A*01:01:100:A:*", ("HLA-A*01:01", 100, "A", "*")),
        ("2:321681:G:G]17:198982]", ("2", 321681, "G", "G]17:198982]")),
        ("7:100:R:B", ("7", 100, "R", "B")),
        ("rs123", (None,) * 4),
        ("7:100", (None,) * 4),
        (f"7:{'9' * 19}:A:C", (None,) * 4),
    ],
)
def test_names_with_coordinates(name, expected):
    assert parse_name(name) == expected


def test_a_position_without_alleles_on_request():
    assert parse_name("7:100", allow_missing_alleles=True) == ("7", 100, "", "")
    assert parse_name("7:100:A:C", allow_missing_alleles=True) == ("7", 100, "A", "C")
