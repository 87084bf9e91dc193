"""Encode BGZF, BCF and their indexes, independently of rvsel and of htslib."""

import struct
import zlib
from itertools import pairwise

import numpy as np

BGZF_END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
DEFAULT_BLOCK_SIZE = 0xFF00

_INDEX_MIN_SHIFT = 14
_INDEX_DEPTH = 5

_INT8_TYPE = 1
_INT16_TYPE = 2
_FLOAT_TYPE = 5
_CHARACTER_TYPE = 7
_MISSING_INT16 = 0x8000
_MISSING_FLOAT = 0x7F800001
# For each type, its dtype and its end-of-vector value.
_VECTOR_FORMATS = {_INT8_TYPE: ("u1", 0x81), _INT16_TYPE: ("<u2", 0x8001), _FLOAT_TYPE: ("<u4", 0x7F800002)}


def compress_bgzf_blocks(data, block_size=DEFAULT_BLOCK_SIZE):
    """Return the blocks for `block_size` bytes of `data` each, followed by the end marker."""
    blocks = []
    for first in range(0, len(data), block_size):
        content = data[first : first + block_size]
        compressed = zlib.compress(content, 1, wbits=-15)
        header = BGZF_END_MARKER[:16] + struct.pack("<H", len(compressed) + 25)
        footer = struct.pack("<II", zlib.crc32(content), len(content))
        blocks.append(header + compressed + footer)
    return [*blocks, BGZF_END_MARKER]


def encode_tbi(records, virtual_offsets):
    """Index the VCF lines `records`. `virtual_offsets` has the start of each, and the end of the last."""
    bins_by_contig = _assign_bins(records, virtual_offsets)
    names = "".join(f"{contig}\0" for contig in bins_by_contig).encode()
    data = b"TBI\1" + struct.pack("<8i", len(bins_by_contig), 2, 1, 2, 0, ord("#"), 0, len(names)) + names
    for bins in bins_by_contig.values():
        data += struct.pack("<i", len(bins))
        for bin_number, chunks in bins.items():
            data += struct.pack("<Ii", bin_number, len(chunks)) + np.array(chunks, "<u8").tobytes()
        data += struct.pack("<i", 0)  # an empty linear index
    return b"".join(compress_bgzf_blocks(data))


def encode_csi(header, records, virtual_offsets):
    """Like `encode_tbi`, for BCF: contigs are numbered as in `header`."""
    bins_by_contig = _assign_bins(records, virtual_offsets)
    contigs = _list_declared_ids(header, "contig")
    data = b"CSI\1" + struct.pack("<4i", _INDEX_MIN_SHIFT, _INDEX_DEPTH, 0, len(contigs))
    for contig in contigs:
        bins = bins_by_contig.get(contig, {})
        data += struct.pack("<i", len(bins))
        for bin_number, chunks in bins.items():
            data += struct.pack("<IQi", bin_number, 0, len(chunks)) + np.array(chunks, "<u8").tobytes()
    return b"".join(compress_bgzf_blocks(data))


def _assign_bins(records, virtual_offsets):
    """Return the chunks by contig and bin. Adjacent records of one bin form one chunk."""
    bins_by_contig = {}
    for line, (begin, end) in zip(records, pairwise(virtual_offsets), strict=True):
        contig, position, _, ref = line.split("\t", 4)[:4]
        first_base = max(0, int(position) - 1)
        bin_number = _find_smallest_bin(first_base, first_base + len(ref) - 1)
        chunks = bins_by_contig.setdefault(contig, {}).setdefault(bin_number, [])
        if chunks and chunks[-1][1] == begin:
            begin = chunks.pop()[0]
        chunks.append((begin, end))
    return bins_by_contig


def _find_smallest_bin(first_base, last_base):
    for level in range(_INDEX_DEPTH, 0, -1):
        shift = _INDEX_MIN_SHIFT + 3 * (_INDEX_DEPTH - level)
        if first_base >> shift == last_base >> shift:
            return (8**level - 1) // 7 + (first_base >> shift)
    return 0


def encode_bcf(header, records):
    """Return the uncompressed header and each record. INFO values are strings, and FORMAT types follow the key."""
    keys = list(dict.fromkeys(["PASS", *_list_declared_ids(header, "FILTER", "INFO", "FORMAT")]))
    contigs = _list_declared_ids(header, "contig")
    header_text = header.encode() + b"\0"
    encoded_header = b"BCF\2\2" + struct.pack("<I", len(header_text)) + header_text
    return [encoded_header, *(_encode_record(line, keys, contigs) for line in records)]


def _encode_record(line, keys, contigs):
    contig, position, variant_id, ref, alt, _, filter_text, info, format_text, *calls = line.rstrip("\n").split("\t")
    alleles = [ref] if alt == "." else [ref, *alt.split(",")]
    filters = [] if filter_text == "." else filter_text.split(";")
    info_pairs = [] if info == "." else [pair.split("=", 1) for pair in info.split(";")]
    format_keys = format_text.split(":")

    site_data = struct.pack("<3iI", contigs.index(contig), int(position) - 1, len(ref), _MISSING_FLOAT)
    site_data += struct.pack("<HHI", len(info_pairs), len(alleles), len(calls) | len(format_keys) << 24)
    site_data += b"".join(map(_encode_string, ["" if variant_id == "." else variant_id, *alleles]))
    site_data += _encode_descriptor(_INT8_TYPE if filters else 0, len(filters)) + bytes(map(keys.index, filters))
    for key, value in info_pairs:
        site_data += _encode_key(keys.index(key)) + _encode_string(value)

    sample_fields = [call.split(":") + ["."] * len(format_keys) for call in calls]
    call_data = b""
    for k, key in enumerate(format_keys):
        call_data += _encode_key(keys.index(key)) + _encode_format_field(key, [fields[k] for fields in sample_fields])
    return struct.pack("<II", len(site_data), len(call_data)) + site_data + call_data


def _list_declared_ids(header, *kinds):
    prefixes = tuple(f"##{kind}=<ID=" for kind in kinds)
    return [line.split("=")[2].split(",")[0].rstrip(">") for line in header.splitlines() if line.startswith(prefixes)]


def _encode_descriptor(type_code, length):
    if length < 15:
        return bytes([length << 4 | type_code])
    return bytes([0xF0 | type_code, 0x13]) + struct.pack("<i", length)


def _encode_key(number):
    return _encode_descriptor(_INT8_TYPE, 1) + bytes([number])


def _encode_string(text):
    return _encode_descriptor(_CHARACTER_TYPE, len(text.encode())) + text.encode()


def _encode_format_field(key, texts):
    """Encode one vector for each sample, padded to the same length with the end-of-vector value."""
    if key in ("FT", "LGT"):
        length = max(map(len, texts))
        return (
            _encode_descriptor(_CHARACTER_TYPE, length) + "".join(text.ljust(length, "\0") for text in texts).encode()
        )
    if key == "GT":
        vectors = [
            [0 if allele == "." else 2 * int(allele) + 2 for allele in text.replace("|", "/").split("/")]
            for text in texts
        ]
        type_code = _INT8_TYPE if max(map(max, vectors)) < 128 else _INT16_TYPE
    elif key in ("DS", "HDS"):
        vectors = [
            [_MISSING_FLOAT if value == "." else int(np.float32(value).view("u4")) for value in text.split(",")]
            for text in texts
        ]
        type_code = _FLOAT_TYPE
    else:
        vectors = [[_MISSING_INT16 if value == "." else int(value) for value in text.split(",")] for text in texts]
        type_code = _INT16_TYPE
    dtype, end_of_vector = _VECTOR_FORMATS[type_code]
    length = max(map(len, vectors))
    padded_vectors = [vector + [end_of_vector] * (length - len(vector)) for vector in vectors]
    return _encode_descriptor(type_code, length) + np.array(padded_vectors, dtype).tobytes()
