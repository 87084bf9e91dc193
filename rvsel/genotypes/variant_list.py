"""The list of variants of `--extract` or `--exclude`, given by ID or by coordinates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rvsel.core.arrays import Bools, Bytes, Ints, Ints32
from rvsel.core.contig_groups import to_coordinates
from rvsel.core.contigs import HUMAN_CONTIG_NAMING, ContigNaming
from rvsel.core.variant_names import format_variant_names, parse_canonical_names, parse_coordinates
from rvsel.core.variants import Sites
from rvsel.errors import DataError
from rvsel.io.text import read_text
from rvsel.jit import kernel

# The first cell of a line, without the quotes, non-breaking spaces and trailing delimiters that spreadsheets add.
_FIRST_CELL_PATTERN = r'^[\s\xa0"]*(?P<id>[^\s\xa0"]*[^\s\xa0",;])'


class VariantList:
    """A set of variant names, sorted by hash, so that the cost of a lookup is logarithmic in its size."""

    def __init__(self, path: str, contig_naming: ContigNaming = HUMAN_CONTIG_NAMING) -> None:
        names = read_variant_names(path)
        self.path = path
        self._contig_naming = contig_naming
        self.first_name = names[0].as_py()
        self.match_count = 0
        # Only with an underscore can the two parsers read different alleles.
        names_with_underscore = names.filter(pc.match_substring(names, "_"))
        self._keys = pa.concat_arrays(
            [
                names,
                _format_coordinate_keys(parse_coordinates(names), contig_naming),
                _format_coordinate_keys(parse_canonical_names(names_with_underscore), contig_naming),
            ]
        )
        hashes = _hash_strings(self._keys)
        self._hash_order = np.argsort(hashes)
        self._sorted_hashes = hashes[self._hash_order]

    def match_sites(self, sites: Sites) -> Bools:
        """Return whether each site is listed, by its coordinates or by any of its IDs, and update `match_count`."""
        chromosome_key, position = to_coordinates(sites.contig, sites.position, self._contig_naming.get_chromosome_key)
        coordinate_keys = pc.ascii_upper(format_variant_names(chromosome_key, position, sites.ref, sites.alt))
        is_listed = self._contains_keys(coordinate_keys) | self._contains_keys(sites.id)
        id_lists = pc.split_pattern(sites.id, ";")
        if len(id_lists.values) > len(sites):
            site_of_id = id_lists.value_parent_indices().to_numpy()
            is_listed[site_of_id[self._contains_keys(id_lists.flatten())]] = True
        self.match_count += int(is_listed.sum())
        return is_listed

    def _contains_keys(self, keys: pa.Array) -> Bools:
        rank = np.searchsorted(self._sorted_hashes, _hash_strings(keys)).clip(max=len(self._sorted_hashes) - 1)
        return pc.equal(self._keys.take(self._hash_order[rank]), keys).to_numpy(zero_copy_only=False)


def read_variant_names(path: str) -> pa.Array:
    """Return the first cell of each line that is not a comment."""
    lines = pc.split_pattern(pa.array([read_text(path)], pa.large_string()), "\n").flatten()
    names = pc.extract_regex(lines, _FIRST_CELL_PATTERN).drop_null().field(0).cast(pa.string())
    names = names.filter(pc.and_not(pc.not_equal(names, "."), pc.starts_with(names, "#")))
    if not len(names):
        raise DataError(f"{path} lists no variants. Give one ID or contig:pos:ref:alt on each line.")
    return names


def _format_coordinate_keys(coordinates: pa.Table, contig_naming: ContigNaming) -> pa.Array:
    """Return the names of the non-null `coordinates`, in upper case and with chromosome keys.

    A substitution also gets a name with its alleles swapped. An indel does not: swapped, it is a different variant.
    """
    coordinates = coordinates.drop_null()
    contig, position, ref, alt = (coordinates[name].combine_chunks() for name in ("contig", "position", "ref", "alt"))
    encoded = contig.dictionary_encode()
    distinct_keys = map(contig_naming.get_chromosome_key, encoded.dictionary.to_pylist())
    contig_key = pa.array(distinct_keys, pa.string()).take(encoded.indices)
    names = format_variant_names(contig_key, position, ref, alt)
    swapped_names = format_variant_names(contig_key, position, ref=alt, alt=ref)
    is_substitution = pc.equal(pc.binary_length(ref), pc.binary_length(alt))
    return pc.ascii_upper(pa.concat_arrays([names, swapped_names.filter(is_substitution)]))


def _hash_strings(strings: pa.Array) -> Ints:
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return _hash_rows(offsets.copy(), np.frombuffer(data_buffer, np.uint8).copy())


@kernel
def _hash_rows(offsets: Ints32, data: Bytes) -> Ints:
    hashes = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        state = 0
        for k in range(offsets[row], offsets[row + 1]):
            state = (state + data[k]) * 0x2545F4914F6CDD1D
            state ^= (state >> 32) & 0xFFFFFFFF
        hashes[row] = state
    return hashes
