"""Write a population in each genotype format, in the current directory, with its cohort's name as the prefix."""

import subprocess
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pgenlib
import pyarrow as pa

from benchmarks.speed.cohorts import CohortSpec
from benchmarks.speed.population import MISSING_CALL, Population, compute_position

_BED_MAGIC = b"\x6c\x1b\x01"
# The Number and Type of each FORMAT field.
_FORMAT_DECLARATIONS = {
    "GT": ("1", "String"),
    "AD": ("R", "Integer"),
    "DP": ("1", "Integer"),
    "GQ": ("1", "Integer"),
    "DS": ("A", "Float"),
}
_GENOTYPE_TEXTS = ("0/0", "0/1", "1/1", "./.")  # by call
_TEMPLATES_PER_CALL = 500


def write_bed(population: Population) -> None:
    cohort = population.cohort
    positions = map(compute_position, range(cohort.variant_count))
    write_bed_files(cohort.name, population.iterate_dense_batches(), positions, cohort.sample_count, cohort.get_contig)


def write_bed_files(
    prefix: str,
    batches: Iterable[np.ndarray],
    positions: Iterable[int],
    sample_count: int,
    get_contig: Callable[[int], int] = lambda variant_index: 1,
) -> None:
    """Write PREFIX.bed, .bim and .fam from `batches` of int8 calls, variants by samples. REF is A, and ALT is G."""
    with Path(f"{prefix}.bed").open("wb") as bed_file:
        bed_file.write(_BED_MAGIC)
        for calls in batches:
            # Each 32-bit word holds four calls. The multiplication collects their 2-bit values in its top byte.
            words = np.pad(calls, ((0, 0), (0, -calls.shape[1] % 4))).view("<u4")
            packed_calls = (words * 0x01041040 >> 24).astype(np.uint8)
            # Recode 0, 1, 2 and missing as PLINK's 3, 2, 0 and 1.
            bed_file.write(~(packed_calls ^ (packed_calls >> 1 & 0x55)))
    bim_lines = (f"{get_contig(index)}\tv{index}\t0\t{position}\tG\tA" for index, position in enumerate(positions))
    fam_lines = (f"s{index}\ts{index}\t0\t0\t0\t-9" for index in range(sample_count))
    _write_lines(f"{prefix}.bim", bim_lines)
    _write_lines(f"{prefix}.fam", fam_lines)


def write_pgen(population: Population) -> None:
    cohort = population.cohort
    pgen_path = f"{cohort.name}.pgen".encode()
    with pgenlib.PgenWriter(pgen_path, cohort.sample_count, cohort.variant_count, nonref_flags=False) as writer:
        for calls in population.iterate_dense_batches():
            writer.append_biallelic_batch(calls)
    pvar_lines = (f"1\t{compute_position(index)}\tv{index}\tA\tG" for index in range(cohort.variant_count))
    psam_lines = (f"s{index}\ts{index}\tNA" for index in range(cohort.sample_count))
    _write_lines(f"{cohort.name}.pvar", ["#CHROM\tPOS\tID\tREF\tALT", *pvar_lines])
    _write_lines(f"{cohort.name}.psam", ["#FID\tIID\tSEX", *psam_lines])


def write_text_vcf(population: Population) -> None:
    with Path(f"{population.cohort.name}.vcf").open("wb") as file:
        _write_vcf_stream(population, file)


def write_bgzip_vcf(population: Population) -> None:
    """Write a bgzip VCF and its tabix index."""
    path = Path(f"{population.cohort.name}.vcf.gz")
    with path.open("wb") as file, subprocess.Popen(["bgzip"], stdin=subprocess.PIPE, stdout=file) as bgzip:
        _write_vcf_stream(population, bgzip.stdin)
    subprocess.run(["tabix", "-f", path], check=True)


def write_bcf(population: Population) -> None:
    """Convert the cohort's existing bgzip VCF into BCF."""
    prefix = population.cohort.name
    subprocess.run(["bcftools", "view", "-Ob", "-o", f"{prefix}.bcf", f"{prefix}.vcf.gz"], check=True)


def write_bgen(population: Population) -> None:
    """Convert the dosages of the cohort's existing bgzip VCF into BGEN, and also into a .pgen file."""
    prefix = population.cohort.name
    command = (
        f"plink2 --vcf {prefix}.vcf.gz dosage=DS --make-pgen --export bgen-1.2 bits=8 ref-first --out {prefix}"
        " --threads 1 --memory 2000 --silent"
    )
    subprocess.run(command.split(), check=True)


GENOTYPE_WRITERS = {
    "bed": write_bed,
    "pgen": write_pgen,
    "vcf": write_text_vcf,
    "vcf.gz": write_bgzip_vcf,
    "bcf": write_bcf,
    "bgen": write_bgen,
}


def _write_lines(path: str, lines: Iterable[str]) -> None:
    Path(path).write_text("\n".join(lines) + "\n")


def _draw_call_templates(vcf_fields: str, rng: np.random.Generator) -> pa.Array:
    """Return `_TEMPLATES_PER_CALL` VCF texts, with random depths, for each of the calls 0, 1, 2 and missing in turn.

    Each text starts with a tab. In 2% of them the dosage is not a whole number.
    """
    depths = rng.poisson(22, _TEMPLATES_PER_CALL)
    is_uncertain = np.arange(_TEMPLATES_PER_CALL) % 50 == 0
    dosage_errors = np.where(is_uncertain, rng.uniform(0, 0.3, _TEMPLATES_PER_CALL), 0)
    templates = []
    for call, genotype_text in enumerate(_GENOTYPE_TEXTS):
        is_missing = call == MISSING_CALL
        for depth, dosage_error in zip(depths, dosage_errors, strict=True):
            alt_depth = 0 if is_missing else depth * call // 2
            values = {
                "GT": genotype_text,
                "AD": f"{depth - alt_depth},{alt_depth}",
                "DP": depth,
                "GQ": min(99, 3 * depth),
                "DS": "." if is_missing else f"{round(abs(call - dosage_error), 3):g}",
            }
            templates.append("\t" + ":".join(str(values[field]) for field in vcf_fields.split(":")))
    return pa.array(templates)


def _format_vcf_header(cohort: CohortSpec) -> str:
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>"]
    for field in cohort.vcf_fields.split(":"):
        number, value_type = _FORMAT_DECLARATIONS[field]
        lines.append(f'##FORMAT=<ID={field},Number={number},Type={value_type},Description="{field}">')
    sample_columns = "\t".join(f"s{index}" for index in range(cohort.sample_count))
    lines.append(f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{sample_columns}")
    return "\n".join(lines) + "\n"


def _write_vcf_stream(population: Population, file: IO[bytes]) -> None:
    vcf_fields = population.cohort.vcf_fields
    rng = np.random.default_rng(population.seed)
    templates = _draw_call_templates(vcf_fields, rng)
    # A tab and a genotype fill one 32-bit word.
    genotype_words = np.frombuffer("".join(f"\t{text}" for text in _GENOTYPE_TEXTS).encode(), np.uint32)
    file.write(_format_vcf_header(population.cohort).encode())
    for index, calls in enumerate(chain.from_iterable(population.iterate_dense_batches())):
        file.write(f"1\t{compute_position(index)}\tv{index}\tA\tG\t.\tPASS\t.\t{vcf_fields}".encode())
        if vcf_fields == "GT":
            file.write(genotype_words.take(calls))
        else:
            random_offsets = rng.integers(_TEMPLATES_PER_CALL, size=len(calls))
            call_texts = templates.take(calls.astype(int) * _TEMPLATES_PER_CALL + random_offsets)
            _validity, _offsets, concatenated_text = call_texts.buffers()
            file.write(concatenated_text)
        file.write(b"\n")
