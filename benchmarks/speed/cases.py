"""The benchmark's cases, each of which is one row of the table, with their targets."""

from dataclasses import dataclass

from benchmarks.speed import cohorts
from benchmarks.speed.cohorts import BIOBANK, EXOME, GENOME, HALF_MILLION, MID, SMALL, UNLINKED, CohortSpec
from benchmarks.speed.jobs import (
    OUTPUT_PREFIX,
    Job,
    make_api_job,
    make_checksum_job,
    make_chunked_scan_job,
    make_kinship_job,
    make_plink2_import_job,
    make_plink2_kinship_job,
    make_reader_job,
    make_regenie_job,
    make_rvsel_job,
    make_scan_job,
)


@dataclass(frozen=True, kw_only=True)
class Target:
    """The limits that a case should meet. None is no limit."""

    min_speedup: float | None = None  # the baseline's time divided by the job's
    max_seconds: float | None = None
    max_megabytes: float | None = None
    max_memory_ratio: float | None = None  # the job's peak memory divided by the baseline's


@dataclass(frozen=True, kw_only=True)
class BenchmarkCase:
    name: str
    description: str
    job: Job
    baseline: Job | None = None  # a peer tool on the same work, or rvsel on other work
    read_baseline: Job | None = None  # only reads the job's input
    target: Target = Target()

    @property
    def compared_jobs(self) -> list[Job]:
        return [self.job, self.baseline] if self.baseline else [self.job]


def _make_exome_regenie_job(trait_names: list[str]) -> Job:
    return make_regenie_job(EXOME, genotype_options="--pgen exome", traits=",".join(trait_names))


def _make_reader_case(
    name: str,
    input_description: str,
    cohort: CohortSpec,
    file_format: str,
    *,
    settings: str = "",
    plink2_options: str = "",
) -> BenchmarkCase:
    """Return a case that compares rvsel's reader, with `settings`, to plink2's import with `plink2_options`."""
    return BenchmarkCase(
        name=f"read-{name}",
        description=f"Reading {input_description}",
        job=make_reader_job(cohort, file_format, settings),
        baseline=make_plink2_import_job(cohort, file_format, plink2_options),
        read_baseline=make_checksum_job(cohort, file_format),
        target=Target(min_speedup=1),
    )


def _make_finemap_cases(name: str, description: str, cohort: CohortSpec, trait_name: str) -> list[BenchmarkCase]:
    """Return two cases, which compare a default scan with `--finemap region` and with regenie."""
    job = make_scan_job("forward", cohort, traits=trait_name)
    region_job = make_scan_job("forward --finemap region", cohort, traits=trait_name)
    baselines = {
        "region": (region_job.replace_label("`--finemap region`"), Target(min_speedup=0.5)),
        "regenie": (make_regenie_job(cohort, traits=trait_name), Target(min_speedup=10)),
    }
    return [
        BenchmarkCase(
            name=f"finemap-{name}-{suffix}",
            description=f"`forward`, genes, .bed, {description}",
            job=job,
            baseline=baseline,
            read_baseline=make_reader_job(cohort),
            target=target,
        )
        for suffix, (baseline, target) in baselines.items()
    ]


def _make_null_model_case(name: str, description: str, options: str, trait_name: str) -> BenchmarkCase:
    """Return a case that compares a scan of a trait of the biobank's relatives with the plain scan."""
    return BenchmarkCase(
        name=name,
        description=f"`forward`, genes, .bed, {description}",
        job=make_scan_job(f"forward --pheno biobank.relatives.tsv {options}", BIOBANK, traits=trait_name),
        baseline=_BIOBANK_SCAN.replace_label("plain"),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=0.5),
    )


def _make_small_case(command: str) -> BenchmarkCase:
    command_name = command.split()[0]
    return BenchmarkCase(
        name=f"small-{command_name}", description=f"`{command}`", job=make_scan_job(command, SMALL, "vcf.gz")
    )


_TEN_TRAITS = ",".join(cohorts.QUANTITATIVE_TRAITS[:10])
_TWENTY_TRAITS = ",".join(cohorts.QUANTITATIVE_TRAITS + cohorts.BINARY_TRAITS)
_OMNIBUS_TESTS = "skato,acatv,acato"
_LINEAR_SCALING_TARGET = Target(min_speedup=0.1, max_memory_ratio=10)  # for ten times the baseline's work

# Jobs that occur in several cases. Each is measured once.
_GENOME_SCAN = make_scan_job("forward", GENOME, regions="windows")
_GENOME_REGENIE = make_regenie_job(GENOME, regions="windows")
_BIOBANK_SCAN = make_scan_job("forward", BIOBANK)
_BIOBANK_PGEN_SCAN = make_scan_job("forward", BIOBANK, "pgen")
_BINARY_SCAN = make_scan_job("forward", BIOBANK, traits="b1")
_TEN_TRAIT_SCAN = make_scan_job("forward", BIOBANK, traits=_TEN_TRAITS)
_EXOME_SCAN = make_scan_job("forward", EXOME, "pgen", traits=_TWENTY_TRAITS)

# The baseline is regenie's step 2, which computes only SKAT unless the description names other tests.
_PEER_CASES = [
    BenchmarkCase(
        name="genome",
        description="`forward`, windows, .bed",
        job=_GENOME_SCAN,
        baseline=_GENOME_REGENIE,
        read_baseline=make_reader_job(GENOME),
        target=Target(min_speedup=8, max_megabytes=500),
    ),
    BenchmarkCase(
        name="genome-ccrs",
        description="`ccrs`, windows, .bed",
        job=make_scan_job("ccrs", GENOME, regions="windows"),
        baseline=_GENOME_REGENIE,
        read_baseline=make_reader_job(GENOME),
        target=Target(min_speedup=5, max_megabytes=500),
    ),
    BenchmarkCase(
        name="genome-ccrs-all",
        description="`ccrs --screen 1`, windows, .bed",
        job=make_scan_job("ccrs --screen 1", GENOME, regions="windows"),
        baseline=_GENOME_REGENIE,
        read_baseline=make_reader_job(GENOME),
        target=Target(min_speedup=0.5),
    ),
    BenchmarkCase(
        name="biobank",
        description="`forward`, genes, .bed",
        job=_BIOBANK_SCAN,
        baseline=make_regenie_job(BIOBANK),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=12, max_megabytes=500),
    ),
    BenchmarkCase(
        name="biobank-pgen",
        description="`forward`, genes, .pgen",
        job=_BIOBANK_PGEN_SCAN,
        baseline=make_regenie_job(BIOBANK, genotype_options="--pgen biobank"),
        read_baseline=make_reader_job(BIOBANK, "pgen"),
        target=Target(min_speedup=15),
    ),
    BenchmarkCase(
        name="vcf",
        description="`forward`, genes, bgzip VCF",
        job=make_scan_job("forward", MID, "vcf.gz"),
        baseline=make_plink2_import_job(MID, "vcf.gz", "--double-id").append_job(
            make_regenie_job(MID, genotype_options="--pgen out/imported")
        ),
        read_baseline=make_reader_job(MID, "vcf.gz"),
        target=Target(min_speedup=4, max_megabytes=500),
    ),
    BenchmarkCase(
        name="skato",
        description="SKAT-O, ACAT-V and ACAT-O in both, windows, .bed",
        job=make_scan_job(f"test --tests {_OMNIBUS_TESTS}", MID, regions="windows"),
        baseline=make_regenie_job(MID, regions="windows", tests=_OMNIBUS_TESTS),
        read_baseline=make_reader_job(MID),
        target=Target(min_speedup=20),
    ),
    BenchmarkCase(
        name="binary",
        description="`forward`, 5% cases, genes, .bed (regenie with `--spa`)",
        job=_BINARY_SCAN,
        baseline=make_regenie_job(BIOBANK, traits="b1"),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=5),
    ),
    BenchmarkCase(
        name="ten-traits",
        description="`forward`, 10 traits, genes, .bed",
        job=_TEN_TRAIT_SCAN,
        baseline=make_regenie_job(BIOBANK, traits=_TEN_TRAITS),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=8),
    ),
    BenchmarkCase(
        name="exome",
        description="`forward`, 3 masks, `--pred`, 20 traits (5 binary) each missing its own 10%, .pgen",
        job=_EXOME_SCAN,
        baseline=_make_exome_regenie_job(cohorts.QUANTITATIVE_TRAITS).append_job(
            _make_exome_regenie_job(cohorts.BINARY_TRAITS)
        ),
        read_baseline=make_reader_job(EXOME, "pgen"),
        target=Target(min_speedup=4),
    ),
]

# The baseline is rvsel itself, on less work or with other options.
_SCALING_CASES = [
    BenchmarkCase(
        name="threads-genome",
        description="`forward`, windows, two threads",
        job=make_scan_job("forward --threads 2", GENOME, regions="windows"),
        baseline=_GENOME_SCAN.replace_label("one thread"),
        read_baseline=make_reader_job(GENOME),
        target=Target(min_speedup=1.7),
    ),
    BenchmarkCase(
        name="threads-biobank",
        description="`forward`, genes, two threads",
        job=make_scan_job("forward --threads 2", BIOBANK),
        baseline=_BIOBANK_SCAN.replace_label("one thread"),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=1.7),
    ),
    BenchmarkCase(
        name="threads-binary",
        description="`forward`, 5% cases, genes, two threads",
        job=make_scan_job("forward --threads 2", BIOBANK, traits="b1"),
        baseline=_BINARY_SCAN.replace_label("one thread"),
        read_baseline=make_reader_job(BIOBANK),
    ),
    BenchmarkCase(
        name="threads-exome",
        description="The exome job, two threads",
        job=make_scan_job("forward --threads 2", EXOME, "pgen", traits=_TWENTY_TRAITS),
        baseline=_EXOME_SCAN.replace_label("one thread"),
        read_baseline=make_reader_job(EXOME, "pgen"),
    ),
    BenchmarkCase(
        name="own-samples",
        description="`forward`, 3 masks, `--pred`, 10 traits each missing its own 10%, .pgen",
        job=make_scan_job("forward", EXOME, "pgen", traits=_TEN_TRAITS),
        baseline=make_scan_job("forward", EXOME, "pgen").replace_label("one trait"),
        read_baseline=make_reader_job(EXOME, "pgen"),
    ),
    BenchmarkCase(
        name="signal-unlinked",
        description="`forward`, causal variants in 5% of the genes, which are not linked",
        job=make_scan_job("forward", UNLINKED, traits="signal"),
        baseline=make_scan_job("forward", UNLINKED).replace_label("no signal"),
        read_baseline=make_reader_job(UNLINKED),
        target=Target(min_speedup=1 / 1.5),
    ),
    BenchmarkCase(
        name="signal",
        description="`forward`, causal variants in 5% of the genes, and linkage to their neighbours",
        job=make_scan_job("forward", BIOBANK, traits="signal"),
        baseline=_BIOBANK_SCAN.replace_label("no signal"),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=1 / 1.5),
    ),
    BenchmarkCase(
        name="api",
        description="`rvsel.scan` from Python",
        job=make_api_job(BIOBANK),
        baseline=_BIOBANK_SCAN.replace_label("command"),
        read_baseline=make_reader_job(BIOBANK),
        target=Target(min_speedup=0.9),
    ),
    BenchmarkCase(
        name="half-million",
        description="`forward`, genes, .pgen",
        job=make_scan_job("forward", HALF_MILLION, "pgen"),
        baseline=_BIOBANK_PGEN_SCAN.replace_label("a fifth of the carriers"),
        read_baseline=make_reader_job(HALF_MILLION, "pgen"),
        target=Target(min_speedup=0.2, max_megabytes=1500),
    ),
    BenchmarkCase(
        name="half-million-windows",
        description="`forward`, windows, .pgen",
        job=make_scan_job("forward", HALF_MILLION, "pgen", regions="windows"),
        read_baseline=make_reader_job(HALF_MILLION, "pgen"),
        target=Target(max_megabytes=1500),
    ),
    BenchmarkCase(
        name="half-million-exome",
        description="The exome job",
        job=make_scan_job("forward", cohorts.HALF_MILLION_EXOME, "pgen", traits=_TWENTY_TRAITS),
        baseline=make_scan_job("forward", cohorts.HALF_MILLION_EXOME, "pgen").replace_label("one trait"),
        read_baseline=make_reader_job(cohorts.HALF_MILLION_EXOME, "pgen"),
    ),
    BenchmarkCase(
        name="tenfold-samples",
        description="`forward`, genes, .bed",
        job=_BIOBANK_SCAN,
        baseline=make_scan_job("forward", cohorts.BIOBANK_TENTH).replace_label("a tenth of the samples"),
        read_baseline=make_reader_job(BIOBANK),
        target=_LINEAR_SCALING_TARGET,
    ),
    BenchmarkCase(
        name="tenfold-variants",
        description="`forward`, windows, .bed",
        job=_GENOME_SCAN,
        baseline=make_scan_job("forward", cohorts.GENOME_TENTH, regions="windows").replace_label(
            "a tenth of the variants"
        ),
        read_baseline=make_reader_job(GENOME),
        target=_LINEAR_SCALING_TARGET,
    ),
    BenchmarkCase(
        name="tenfold-regions",
        description="`forward --step 5`, windows, .bed",
        job=make_scan_job("forward --step 5", MID, regions="windows"),
        baseline=make_scan_job("forward --step 50", MID, regions="windows").replace_label("a tenth of the regions"),
        read_baseline=make_reader_job(MID),
        target=_LINEAR_SCALING_TARGET,
    ),
    BenchmarkCase(
        name="tenfold-traits",
        description="`forward`, 10 traits, genes, .bed",
        job=_TEN_TRAIT_SCAN,
        baseline=_BIOBANK_SCAN.replace_label("one trait"),
        read_baseline=make_reader_job(BIOBANK),
        target=_LINEAR_SCALING_TARGET,
    ),
]

_FINEMAP_CASES = [
    *_make_finemap_cases("common", "with common variants", cohorts.COMMON, "q1"),
    *_make_finemap_cases("signal", "causal variants in 5% of the genes", BIOBANK, "signal"),
    *_make_finemap_cases("both", "causal variants in 5% of the genes, and 6 common ones", cohorts.COMMON, "signal"),
]

_FIXED_LIMIT_CASES = [
    # The R package rvsel took 35 s for one gene of 20 variants.
    BenchmarkCase(
        name="apset",
        description="Exhaustive aPset in 100 genes of 20 variants, at 35 s / 200 a gene",
        job=make_scan_job("pset --screen 1", cohorts.GENES_OF_20),
        read_baseline=make_reader_job(cohorts.GENES_OF_20),
        target=Target(max_seconds=17.5),
    ),
    BenchmarkCase(
        name="million-regions",
        description="`forward`, a million windows in two chunks, and `merge`",
        job=make_chunked_scan_job("forward --window 10 --step 1", cohorts.MILLION, regions="windows"),
        read_baseline=make_reader_job(cohorts.MILLION),
        target=Target(max_megabytes=1000),
    ),
    BenchmarkCase(
        name="large-gene",
        description="`forward`, one associated gene, .pgen",
        job=make_scan_job("forward", cohorts.LARGE_GENE, "pgen", traits="signal"),
        read_baseline=make_reader_job(cohorts.LARGE_GENE, "pgen"),
        target=Target(max_seconds=60, max_megabytes=2000),
    ),
    BenchmarkCase(
        name="one-gene",
        description="`forward --gene`, indexed VCF",
        job=make_scan_job("forward --gene G0", MID, "vcf.gz"),
        target=Target(max_seconds=2),
    ),
    BenchmarkCase(
        name="help",
        description="`--help`",
        job=make_rvsel_job("--help"),
        target=Target(max_seconds=0.2),
    ),
]

_READER_CASES = [
    _make_reader_case("text", "VCF text", cohorts.CALLS, "vcf"),
    _make_reader_case("bgzip", "bgzip VCF", cohorts.CALLS, "vcf.gz"),
    _make_reader_case("bcf", "BCF", cohorts.CALLS, "bcf"),
    _make_reader_case("bed", ".bed", cohorts.CALLS, "bed"),
    _make_reader_case("pgen", ".pgen", cohorts.CALLS, "pgen"),
    _make_reader_case("missing-bgzip", "bgzip VCF, 5% missing", cohorts.MISSING, "vcf.gz"),
    _make_reader_case("missing-bcf", "BCF, 5% missing", cohorts.MISSING, "bcf"),
    _make_reader_case("missing-bed", ".bed, 5% missing", cohorts.MISSING, "bed"),
    _make_reader_case("missing-pgen", ".pgen, 5% missing", cohorts.MISSING, "pgen"),
    _make_reader_case("fields-bgzip", "bgzip VCF, GT:AD:DP:GQ", cohorts.FIELDS, "vcf.gz"),
    _make_reader_case("fields-bcf", "BCF, GT:AD:DP:GQ", cohorts.FIELDS, "bcf"),
    _make_reader_case(
        "quality-bgzip",
        "bgzip VCF, limits on GQ and DP",
        cohorts.FIELDS,
        "vcf.gz",
        settings="min_gq=20 min_dp=10",
        plink2_options="--vcf-min-gq 20 --vcf-min-dp 10",
    ),
    _make_reader_case(
        "dosages-bgzip",
        "bgzip VCF, dosages",
        cohorts.DOSAGES,
        "vcf.gz",
        settings="dosage=True",
        plink2_options="dosage=DS",
    ),
    _make_reader_case(
        "dosages-bcf", "BCF, dosages", cohorts.DOSAGES, "bcf", settings="dosage=True", plink2_options="dosage=DS"
    ),
    _make_reader_case("dosages-pgen", ".pgen, dosages", cohorts.DOSAGES, "pgen", settings="dosage=True"),
    _make_reader_case("bgen", "BGEN", cohorts.DOSAGES, "bgen", settings="bgen_ref=first", plink2_options="ref-first"),
]

_NULL_MODEL_CASES = [
    _make_null_model_case("mixed", "a kinship file of 30% relatives", "--kinship biobank.kin0", "quantitative"),
    _make_null_model_case("survival", "5% events with delayed entry", "--event event --entry entry", "time"),
    BenchmarkCase(
        name="mixed-half-million",
        description="`forward`, genes, .pgen, a kinship file of 30% relatives",
        job=make_scan_job(
            "forward --pheno half_million.relatives.tsv --kinship half_million.kin0",
            HALF_MILLION,
            "pgen",
            traits="quantitative",
        ),
        read_baseline=make_reader_job(HALF_MILLION, "pgen"),
        target=Target(max_megabytes=2000),
    ),
]

_PLINK2_PART_COUNT = 100  # plink2 needs hours for all pairs

_KINSHIP_CASES = [
    BenchmarkCase(
        name="kinship-default",
        description="`forward`, genes, .bed of 22 contigs, with the default search for relatives",
        job=make_scan_job("forward", cohorts.AUTOSOMES),
        baseline=make_scan_job("forward --kinship none", cohorts.AUTOSOMES).replace_label("`--kinship none`"),
        target=Target(min_speedup=1 / 1.15),
    ),
    BenchmarkCase(
        name="kinship-search",
        description="`kinship`, .pgen, mixed ancestry, 30% with relatives",
        job=make_kinship_job(cohorts.RELATIVES),
        baseline=make_plink2_kinship_job(cohorts.RELATIVES, _PLINK2_PART_COUNT),
        target=Target(min_speedup=20 / _PLINK2_PART_COUNT),
    ),
]

# On a small cohort, start-up takes most of a command's time.
_SMALL_CASES = [
    *map(_make_small_case, ("forward", "ccrs", "pset", "test --tests skat,skato,burden", "check")),
    BenchmarkCase(
        name="small-merge", description="`merge`", job=make_chunked_scan_job("forward", SMALL).time_last_command()
    ),
    BenchmarkCase(
        name="small-report",
        description="`report`",
        job=make_scan_job("forward", SMALL).append_job(make_rvsel_job(f"report {OUTPUT_PREFIX}")).time_last_command(),
    ),
    BenchmarkCase(
        name="small-simulate", description="`simulate`", job=make_rvsel_job(f"simulate --out {OUTPUT_PREFIX}")
    ),
]

CASES = [
    *_PEER_CASES,
    *_SCALING_CASES,
    *_NULL_MODEL_CASES,
    *_FINEMAP_CASES,
    *_KINSHIP_CASES,
    *_FIXED_LIMIT_CASES,
    *_READER_CASES,
    *_SMALL_CASES,
]
