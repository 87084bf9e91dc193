"""The one syntax of variant names that spell their coordinates."""

import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Ints

# The spellings of other tools, such as 7:100_A/C and 7-100-A-C. Their separators also occur in IDs, so the alleles
# must look like alleles.
_ANY_SEPARATOR_PATTERN = (
    r"^(?P<contig>.+?)[:_-](?P<position>\d{1,15})[:_-](?P<ref>(?i:[ACGTNDI]+))[:_/-]"
    r"(?P<alt>(?i:[ACGTNDI]+)|\d+|\*|<[^>]+>)(?:_.*)?$"
)
# What `format_variant_names` writes, with any alleles: breakends, IUPAC codes or PLINK's numbers.
_CANONICAL_PATTERN = r"^(?P<contig>.+?):(?P<position>\d{1,18}):(?P<ref>[^:]+):(?P<alt>.+)$"
_POSITION_PATTERN = r"^(?P<contig>.+?):(?P<position>\d{1,18})(?P<ref>)(?P<alt>)$"


def format_variant_names(contig: str | pa.Array, position: Ints | pa.Array, ref: pa.Array, alt: pa.Array) -> pa.Array:
    """Return `contig:pos:ref:alt` for each variant."""
    return pc.binary_join_element_wise(contig, pa.array(position).cast(pa.string()), ref, alt, ":")


def parse_coordinates(names: pa.Array) -> pa.Table:
    """Parse `names` in any known spelling.

    Returns
    -------
    pa.Table
        The columns `contig`, `position`, `ref` and `alt`, which are null for any other ID, and `has_standard_alleles`.
        Where that is false, the name may as well be an ID that contains colons, such as 1:100:A:C:rs5.
    """
    fields = pc.extract_regex(names, _ANY_SEPARATOR_PATTERN)
    has_standard_alleles = fields.is_valid()
    if fields.null_count:
        fields = pc.coalesce(fields, pc.extract_regex(names, _CANONICAL_PATTERN))
    return _make_coordinate_table(fields).append_column("has_standard_alleles", has_standard_alleles)


def parse_canonical_names(names: pa.Array) -> pa.Table:
    """Parse only `contig:pos:ref:alt`, and `contig:pos`, whose alleles are empty. Other names give null.

    No suffix is removed: the ALT allele of 1:100:A:I_5 is I_5 here, and I in `parse_coordinates`.
    """
    fields = pc.coalesce(pc.extract_regex(names, _CANONICAL_PATTERN), pc.extract_regex(names, _POSITION_PATTERN))
    return _make_coordinate_table(fields)


def _make_coordinate_table(fields: pa.StructArray) -> pa.Table:
    contig, position, ref, alt = fields.flatten()
    return pa.table({"contig": contig, "position": position.cast(pa.int64()), "ref": ref, "alt": alt})
