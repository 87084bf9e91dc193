"""Write genotypes in every format, without an external program.

For example, `write_genotypes("bed", tmp_path, Panel(doses))` returns `{"bfile": ".../panel"}`, which reads them.
"""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tests.support.genotype_encoders import DEFAULT_BLOCK_SIZE, compress_bgzf_blocks, encode_bcf, encode_csi, encode_tbi

FORMATS = ("vcf", "vcf.gz", "gzip", "bcf", "bed", "pgen")  # those that need no optional dependency
_MISSING_INDEX = 3  # in the lookup tables that are indexed by dose


@dataclass
class Panel:
    """ALT doses, samples by variants, with NaN for a missing call. A site field is a list, or one value for all."""

    doses: np.ndarray
    contig: object = "1"
    position: object = None  # 100, 200, ...
    id: object = None  # v0, v1, ...
    ref: object = "A"
    alt: object = "G"
    samples: object = None  # s0, s1, ...
    sex: object = 0

    def __post_init__(self):
        self.doses = np.asarray(self.doses, float)
        sample_count, variant_count = self.doses.shape
        if self.position is None:
            self.position = 100 * np.arange(1, variant_count + 1)
        if self.id is None:
            self.id = [f"v{j}" for j in range(variant_count)]
        self.samples = [f"s{i}" for i in range(sample_count)] if self.samples is None else list(self.samples)
        self.sex = np.broadcast_to(self.sex, sample_count).tolist()
        for field in ("contig", "position", "id", "ref", "alt"):
            setattr(self, field, np.broadcast_to(getattr(self, field), variant_count).tolist())

    @property
    def has_dosages(self):
        return bool((np.nan_to_num(self.doses) % 1).any())

    def list_sites(self):
        """Return (contig, position, ID, REF, ALT) for each variant."""
        return list(zip(self.contig, self.position, self.id, self.ref, self.alt, strict=True))

    def format_names(self):
        return [f"{contig}:{position}:{ref}:{alt}" for contig, position, _, ref, alt in self.list_sites()]

    def swap_alleles(self):
        return replace(self, doses=2 - self.doses, ref=self.alt, alt=self.ref)


def write_genotypes(kind, directory, panel, name="panel", block_size=DEFAULT_BLOCK_SIZE):
    """Write `panel`, and return the keyword arguments of `Genotypes` that read it.

    `kind` is one of `FORMATS`, "bgen" or "sample-major". "vcf.gz" and "bcf" get an index, and BGZF blocks that
    inflate to `block_size` bytes.
    """
    prefix = Path(directory) / name
    if kind in ("bed", "sample-major"):
        return {"bfile": _write_bed(prefix, panel, is_sample_major=kind == "sample-major")}
    if kind == "bgen":
        return {"bgen": write_bgen(f"{prefix}.bgen", panel), "bgen_ref": "first"}
    dosage_setting = {"dosage": True} if panel.has_dosages else {}
    if kind == "pgen":
        return {"pfile": _write_pgen(prefix, panel), **dosage_setting}
    return {"vcf": write_vcf(kind, prefix, format_vcf(panel), block_size), **dosage_setting}


def format_vcf_header(samples, contigs=("1",)):
    lines = [
        "##fileformat=VCFv4.3",
        *(f"##contig=<ID={contig}>" for contig in dict.fromkeys(contigs)),
        '##FILTER=<ID=low,Description="Low quality">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
    ]
    return "\n".join(lines) + "\n"


def add_header_field(text, kind, name, number, value_type, description="Some values"):
    """Add an INFO or FORMAT line to the header of the VCF `text`."""
    line = f'##{kind}=<ID={name},Number={number},Type={value_type},Description="{description}">\n'
    return text.replace("#CHROM", line + "#CHROM", 1)


def format_vcf(panel):
    has_dosages = panel.has_dosages
    header = format_vcf_header(panel.samples, panel.contig)
    if has_dosages:
        header = add_header_field(header, "FORMAT", "DS", "A", "Float")
    format_column = "GT:DS" if has_dosages else "GT"
    hard_calls = np.nan_to_num(np.rint(panel.doses), nan=_MISSING_INDEX).astype(int)
    lines = [header]
    for j, site in enumerate(panel.list_sites()):
        calls = np.array(["0/0", "0/1", "1/1", "./."])[hard_calls[:, j]].tolist()
        if has_dosages:
            dosages = ["." if np.isnan(dose) else f"{dose:.7g}" for dose in panel.doses[:, j]]
            calls = [f"{call}:{dosage}" for call, dosage in zip(calls, dosages, strict=True)]
        lines.append("\t".join([*map(str, site), ".", "PASS", ".", format_column, *calls]) + "\n")
    return "".join(lines)


def write_vcf(kind, prefix, text, block_size=DEFAULT_BLOCK_SIZE, index=True):
    """Write the VCF `text` as "vcf", "gzip", "vcf.gz" (BGZF), "bcf" or "raw.bcf" (uncompressed). Return the path."""
    extension = "plain.vcf.gz" if kind == "gzip" else kind
    path = Path(f"{prefix}.{extension}")
    lines = text.splitlines(keepends=True)
    header = "".join(line for line in lines if line.startswith("#"))
    records = [line for line in lines if not line.startswith("#")]
    parts = encode_bcf(header, records) if kind.endswith("bcf") else [part.encode() for part in (header, *records)]
    data = b"".join(parts)
    if kind == "gzip":
        data = gzip.compress(data, 1)
    elif kind in ("vcf.gz", "bcf"):
        blocks = compress_bgzf_blocks(data, block_size)
        data = b"".join(blocks)
        block_starts = np.cumsum([0, *map(len, blocks)])
        part_ends = np.cumsum(list(map(len, parts)))
        virtual_offsets = (block_starts[part_ends // block_size] << 16 | part_ends % block_size).tolist()
        if index and kind == "bcf":
            Path(f"{path}.csi").write_bytes(encode_csi(header, records, virtual_offsets))
        elif index:
            Path(f"{path}.tbi").write_bytes(encode_tbi(records, virtual_offsets))
    path.write_bytes(data)
    return str(path)


def _write_bed(prefix, panel, is_sample_major):
    codes = np.array([3, 2, 0, 1], np.uint8)[np.nan_to_num(panel.doses, nan=_MISSING_INDEX).astype(int)]
    if not is_sample_major:
        codes = codes.T
    codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    magic = b"\x6c\x1b\x00" if is_sample_major else b"\x6c\x1b\x01"
    bim_lines = [
        f"{contig}\t{variant_id}\t0\t{position}\t{alt}\t{ref}\n"
        for contig, position, variant_id, ref, alt in panel.list_sites()
    ]
    fam_lines = [f"{iid} {iid} 0 0 {sex} -9\n" for iid, sex in zip(panel.samples, panel.sex, strict=True)]
    Path(f"{prefix}.bed").write_bytes(magic + packed.tobytes())
    Path(f"{prefix}.bim").write_text("".join(bim_lines))
    Path(f"{prefix}.fam").write_text("".join(fam_lines))
    return str(prefix)


def write_pvar_psam(prefix, panel):
    pvar_lines = ["\t".join(map(str, site)) + "\n" for site in panel.list_sites()]
    psam_lines = [f"{iid}\t{sex or 'NA'}\n" for iid, sex in zip(panel.samples, panel.sex, strict=True)]
    Path(f"{prefix}.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(pvar_lines))
    Path(f"{prefix}.psam").write_text("#IID\tSEX\n" + "".join(psam_lines))
    return str(prefix)


def _write_pgen(prefix, panel):
    import pgenlib

    doses = np.ascontiguousarray(np.nan_to_num(panel.doses.T, nan=-9))
    sample_count, variant_count = panel.doses.shape
    path = f"{prefix}.pgen".encode()
    with pgenlib.PgenWriter(path, sample_count, variant_count, False, dosage_present=panel.has_dosages) as writer:
        if panel.has_dosages:
            writer.append_dosages_batch(doses)
        else:
            writer.append_biallelic_batch(doses.astype(np.int8))
    return write_pvar_psam(prefix, panel)


def write_bgen(path, panel, bit_depth=16):
    """Write a BGEN whose first allele is REF, and its .bgi index."""
    from bgen import BgenWriter

    with BgenWriter(path, len(panel.samples), panel.samples) as writer:
        for (contig, position, variant_id, ref, alt), dose in zip(panel.list_sites(), panel.doses.T, strict=True):
            probabilities = np.stack([np.maximum(1 - dose, 0), 1 - abs(1 - dose), np.maximum(dose - 1, 0)], axis=1)
            writer.add_variant(variant_id, variant_id, contig, position, [ref, alt], probabilities, bit_depth=bit_depth)
    return str(path)
