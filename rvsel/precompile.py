"""Compile every kernel by running each command and reader on a tiny simulated cohort."""

import logging
import os
import tempfile
from pathlib import Path

import numpy as np

from rvsel.api.kinship import find_relatives
from rvsel.api.region import analyse_region
from rvsel.api.scan import scan
from rvsel.core.arrays import Floats
from rvsel.errors import DataError
from rvsel.genotypes.plink.pgen import PGEN_SPARSE_MIN_SAMPLES
from rvsel.io.tabix import TabixIndex
from rvsel.jit import get_cache_directories
from rvsel.settings.genotypes import Filters, Genotypes
from rvsel.settings.methods import REGION_TEST_NAMES, Ccrs, Forward, Pset, RegionTests
from rvsel.settings.regions import Regions
from rvsel.settings.run import Model, Run
from rvsel.settings.simulation import Simulation
from rvsel.settings.traits import Traits
from rvsel.simulation.run import simulate

log = logging.getLogger(__name__)

_METHODS = (
    Forward(screen=1),
    Forward(screen=1, finemap="region"),
    Ccrs(screen=1),
    *(
        Pset(screen=1, combine=combine, search=search)
        for combine in ("asum", "cmc")
        for search in ("exhaustive", "forward")
    ),
    RegionTests(tests=REGION_TEST_NAMES),
)

_LOCUS_VCF_HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=Y>
##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|Consequence|SYMBOL">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"""
_LOCUS_SAMPLE_COUNT = 1000
_LOCUS_MAFS = (0.3, *[0.005] * 24)
_CAUSAL_VARIANT_COUNT = 7  # the first of `_LOCUS_MAFS`


def compile_kernels() -> Path:
    """Compile the kernels into the cache, and return the directory that holds them."""
    directories = get_cache_directories()
    directory = next(filter(_is_writable, directories), None)
    if directory is None:
        raise DataError(
            f"Cannot write to {' or '.join(map(str, directories))}. Set RVSEL_CACHE_DIR to another directory."
        )
    log.info("Compiling into %s. This takes a few minutes, once.", directory)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as temporary_directory:
            _run_readers(f"{temporary_directory}/cohort")
            _run_locus_scans(f"{temporary_directory}/locus")
            _run_kinship_search(f"{temporary_directory}/twins")
            _run_family_scans(f"{temporary_directory}/families")
            _parse_empty_index(f"{temporary_directory}/empty.tbi")
        _run_methods()
    finally:
        logging.disable(logging.NOTSET)
    return directory


def _is_writable(directory: Path) -> bool:
    return os.access(next(path for path in (directory, *directory.absolute().parents) if path.exists()), os.W_OK)


def _run_methods() -> None:
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, 0.006, (2000, 12))
    trait = 2 * doses[:, :4].sum(axis=1) + rng.normal(size=len(doses))
    for values in (trait, trait > 2, np.maximum(trait, 0)):
        for method in _METHODS:
            analyse_region(method, doses, values, Run(carriers=True))
    analyse_region(Forward(screen=1), rng.binomial(2, 0.003, (2000, 500)), trait, Model(permutations=19))
    analyse_region(Ccrs(screen=1), rng.binomial(2, 0.3, (2000, 12)), trait, Filters(max_maf=(0.5,)))


def _run_readers(prefix: str) -> None:
    for file_format in ("vcf", "bed"):
        simulate(Simulation(out=prefix, samples=500, genes=4, format=file_format, overwrite=True))
    _convert_to_bcf(f"{prefix}.vcf.gz", f"{prefix}.bcf")
    traits = Traits(pheno=f"{prefix}.pheno.tsv", covar=f"{prefix}.covar.tsv")
    genes = Regions(regions=f"{prefix}.genes.bed")
    for genotypes in (
        Genotypes(vcf=(f"{prefix}.vcf.gz",)),
        Genotypes(vcf=(f"{prefix}.bcf",)),
        Genotypes(bfile=(prefix,)),
    ):
        for regions in (Regions(), genes):
            for run in (Run(out=prefix), Run(chunk="1/2")):
                scan(Forward(), genotypes, traits, regions, Filters(max_maf=(0.005, 0.05)), run)


def _run_family_scans(prefix: str) -> None:
    """Scan a quantitative trait and a time to event among the siblings of a pedigree."""
    simulate(
        Simulation(out=prefix, samples=1000, genes=4, format="bed", outcome="survival", prevalence=0.3, relatives=1)
    )
    for traits in (
        Traits(pheno=f"{prefix}.pheno.tsv", trait=("time",), event=("event",), entry=("entry",)),
        Traits(pheno=f"{prefix}.pheno.tsv", trait=("time",)),
    ):
        scan(Forward(screen=1), Genotypes(bfile=(prefix,)), traits, Regions(regions=f"{prefix}.genes.bed"))


def _run_locus_scans(prefix: str) -> None:
    """Scan a common signal and labelled rare ones, with missing calls, dosages and a haploid contig."""
    rng = np.random.default_rng(0)
    doses = rng.binomial(2, np.array(_LOCUS_MAFS)[:, None], (len(_LOCUS_MAFS), _LOCUS_SAMPLE_COUNT)).astype(float)
    trait = 3 * doses[1:_CAUSAL_VARIANT_COUNT].sum(axis=0) + doses[0] + rng.normal(size=_LOCUS_SAMPLE_COUNT)
    doses[rng.random(doses.shape) < 0.01] = np.nan
    rows = (f"s{i}\t{value}\t{int(value > 2.5)}\t{max(value, 0)}" for i, value in enumerate(trait))
    _write_lines(f"{prefix}.tsv", ["IID\tnormal\tbinary\ttied", *rows])
    _write_lines(f"{prefix}.gtf", ['1\t.\texon\t1\t1000\t.\t+\t.\tgene_id "GENE"; transcript_id "T";'])
    _write_lines(f"{prefix}.exclude", [f"v{len(doses)}"])
    _write_vcf(f"{prefix}.vcf", doses)
    _convert_to_bcf(f"{prefix}.vcf", f"{prefix}.bcf")
    _write_plink_files(prefix, np.tile(doses, 1 + PGEN_SPARSE_MIN_SAMPLES // _LOCUS_SAMPLE_COUNT))

    traits = Traits(pheno=f"{prefix}.tsv", all_traits=True)
    filters = Filters(exclude=f"{prefix}.exclude")
    for genotypes in (
        Genotypes(vcf=(f"{prefix}.vcf",)),
        Genotypes(vcf=(f"{prefix}.bcf",), dosage=True),
        Genotypes(bfile=(prefix,)),
        Genotypes(pfile=(prefix,)),
        Genotypes(pfile=(f"{prefix}-dosages",), dosage=True),
    ):
        scan(Forward(max_resamples=0), genotypes, traits, Regions(regions=f"{prefix}.gtf"), filters)
    scan(RegionTests(), Genotypes(vcf=(f"{prefix}.vcf",)), traits)


def _run_kinship_search(prefix: str) -> None:
    """Search a .bed in which every sample has an identical twin, and whose variants are on 22 contigs."""
    doses = np.random.default_rng(0).binomial(2, 0.03, (2200, 50)).repeat(2, axis=1)
    _write_plink_files(prefix, doses.astype(float))
    _write_lines(f"{prefix}.bim", [f"{1 + j // 100}\tv{j}\t0\t{1 + j}\tA\tG" for j in range(len(doses))])
    find_relatives(Genotypes(bfile=(prefix,)))


def _parse_empty_index(path: str) -> None:
    Path(path).write_bytes(b"TBI\1" + bytes(32))
    TabixIndex(path, data_path="", contig_names={}, rebuild_command="")


def _write_lines(path: str, lines: list[str]) -> None:
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _write_vcf(path: str, doses: Floats) -> None:
    """`doses` is variants by samples. Both contigs get all the variants."""
    lines = ["\t".join([_LOCUS_VCF_HEADER, *(f"s{i}" for i in range(doses.shape[1]))])]
    calls = np.array(["0/0:0", "0/1:0.9", "1/1:2", "./.:."])[np.nan_to_num(doses, nan=3).astype(int)]
    for contig in ("1", "Y"):
        for position, row in enumerate(calls, 1):
            label = "missense" if position <= _CAUSAL_VARIANT_COUNT else "synonymous"
            fixed_fields = f"{contig}\t{position}\tv{position}\tG\tA\t.\t.\tCSQ=A|{label}|GENE\tGT:DS"
            lines.append("\t".join([fixed_fields, *row]))
    _write_lines(path, lines)


def _convert_to_bcf(vcf_path: str, bcf_path: str) -> None:
    import cyvcf2

    vcf = cyvcf2.VCF(vcf_path)
    bcf = cyvcf2.Writer(bcf_path, vcf, mode="wb")
    for record in vcf:
        bcf.write_record(record)
    bcf.close()


def _write_plink_files(prefix: str, doses: Floats) -> None:
    """Write a .bed and a .pgen of hard calls at `prefix`, and a .pgen of dosages at `prefix`-dosages."""
    import pgenlib

    variant_count, sample_count = doses.shape
    hard_calls = np.nan_to_num(doses, nan=-9).astype(np.int8)
    codes = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)[np.where(hard_calls < 0, 3, hard_calls)]
    bits = np.unpackbits(codes[..., None], axis=2, count=2, bitorder="little").reshape(variant_count, -1)
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + np.packbits(bits, axis=1, bitorder="little").tobytes())
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), sample_count, variant_count) as pgen:
        pgen.append_biallelic_batch(hard_calls)
    with pgenlib.PgenWriter(
        f"{prefix}-dosages.pgen".encode(), sample_count, variant_count, dosage_present=True
    ) as pgen:
        pgen.append_dosages_batch(np.nan_to_num(0.9 * doses, nan=-9))
    for suffix in (".bim", ".pvar", "-dosages.pvar"):
        _write_lines(prefix + suffix, [f"1\tv{j}\t0\t{j}\tA\tG" for j in range(1, variant_count + 1)])
    for suffix in (".fam", ".psam", "-dosages.psam"):
        _write_lines(prefix + suffix, [f"0\ts{i}\t0\t0\t0\t-9" for i in range(sample_count)])
