"""Encode simulated genotypes as a bgzip VCF or a PLINK 1 .bed file. ALT is the minor allele."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise

import deflate
import numpy as np

from rvsel.core.carriers import Carriers
from rvsel.core.samples import Samples
from rvsel.core.variants import Variants
from rvsel.io.compression import BGZF_END_MARKER

_BGZF_HEADER_PREFIX = BGZF_END_MARKER[:16]  # common to all blocks; the 2-byte block size follows
_BGZF_BLOCK_BYTES = 0xFF00  # of uncompressed data
_BED_MAGIC = b"\x6c\x1b\x01"
_VCF_FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
# Both tables are indexed by the number of ALT alleles.
_BED_CALL_CODES = np.array([0b11, 0b10, 0b00], np.uint8)
_VCF_CALL_CODES = np.frombuffer(b"\t0/0\t0/1\t1/1", np.uint32)


def encode_vcf(variants: Variants, samples: Samples) -> Iterator[bytes]:
    return _compress_bgzf(_encode_vcf_lines(variants, samples))


def encode_bed(variants: Variants, samples: Samples) -> Iterator[bytes]:
    yield _BED_MAGIC
    padding = np.zeros(-len(samples) % 4, np.uint8)
    for calls in _encode_calls(variants.carriers, len(samples), _BED_CALL_CODES):
        # Each 32-bit word holds four 2-bit codes, one in each byte. The shifts pack them into its lowest byte.
        words = np.append(calls, padding).view("<u4")
        packed_words = words | words >> 6 | words >> 12 | words >> 18
        yield packed_words.astype(np.uint8).tobytes()


def _encode_calls(carriers: Carriers, sample_count: int, call_codes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield for each variant an array of `call_codes[dose]` over all samples."""
    for start, stop in pairwise(carriers.start):
        calls = np.full(sample_count, call_codes[0])
        calls[carriers.sample[start:stop]] = call_codes[carriers.dose[start:stop].astype(np.int64)]
        yield calls


def _encode_vcf_lines(variants: Variants, samples: Samples) -> Iterator[bytes]:
    sites = variants.sites
    column_names = [*_VCF_FIXED_COLUMNS, *samples.iid.to_pylist()]
    yield f"##fileformat=VCFv4.2\n##source=rvsel simulate\n##contig=<ID={sites.contig}>\n".encode()
    yield b'##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    yield ("\t".join(column_names) + "\n").encode()
    calls_by_variant = _encode_calls(variants.carriers, len(samples), _VCF_CALL_CODES)
    records = zip(sites.position, sites.id, sites.ref, sites.alt, calls_by_variant, strict=True)
    for position, variant_id, ref, alt, calls in records:
        fixed_fields = f"{sites.contig}\t{position}\t{variant_id}\t{ref}\t{alt}\t.\tPASS\t.\tGT"
        yield fixed_fields.encode() + calls.tobytes() + b"\n"


def _compress_bgzf(chunks: Iterable[bytes]) -> Iterator[bytes]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) > _BGZF_BLOCK_BYTES:
            yield _compress_bgzf_block(buffer[:_BGZF_BLOCK_BYTES])
            del buffer[:_BGZF_BLOCK_BYTES]
    yield _compress_bgzf_block(buffer)
    yield BGZF_END_MARKER


def _compress_bgzf_block(data: bytearray) -> bytes:
    trailer = struct.pack("<II", zlib.crc32(data), len(data))
    body = deflate.deflate_compress(data) + trailer
    block_size = len(_BGZF_HEADER_PREFIX) + 2 + len(body)
    return _BGZF_HEADER_PREFIX + struct.pack("<H", block_size - 1) + body
