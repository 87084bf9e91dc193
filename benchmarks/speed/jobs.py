"""Build the command lines that are timed. They run in the cohorts' directory, and write under `out/`.

In this module `file_format` is a genotype file's suffix, `regions` is "genes" or "windows", and `traits` is a
comma-separated list of trait names.
"""

from dataclasses import dataclass, replace

from benchmarks.speed.cohorts import CohortSpec

OUTPUT_PREFIX = "out/run"
_PLINK_FORMATS = ("bed", "pgen")
_GENOTYPE_OPTIONS = {"bed": "bfile", "pgen": "pfile", "bgen": "bgen", "vcf": "vcf", "vcf.gz": "vcf", "bcf": "vcf"}


@dataclass(frozen=True)
class Job:
    """A sequence of commands, whose times are summed."""

    label: str
    commands: tuple[str, ...]
    cohort: CohortSpec | None = None
    setup_commands: tuple[str, ...] = ()  # run first, and not timed
    is_self_timed: bool = False  # the command prints its duration in seconds, which replaces the wall time

    @property
    def required_tools(self) -> set[str]:
        """The external programs that it runs, and those that write its cohort."""
        tools = {command.split()[0] for command in self.commands} - {"rvsel", "python"}
        if self.cohort:
            tools |= self.cohort.required_tools
        return tools

    def append_job(self, next_job: "Job") -> "Job":
        """Return a job that runs this job's commands, and then those of `next_job`."""
        label = self.label if next_job.label == self.label else f"{self.label} + {next_job.label}"
        return replace(self, label=label, commands=self.commands + next_job.commands)

    def replace_label(self, label: str) -> "Job":
        return replace(self, label=label)

    def time_last_command(self) -> "Job":
        """Return a job in which all commands but the last are untimed set-up."""
        return replace(self, setup_commands=self.commands[:-1], commands=self.commands[-1:])


def make_scan_job(
    command: str, cohort: CohortSpec, file_format: str = "bed", *, regions: str = "genes", traits: str = "q1"
) -> Job:
    """Return a job for `rvsel COMMAND`. `command` may include options, which override those added here."""
    command_name, _, extra_options = command.partition(" ")
    region_options = _format_gene_options(cohort) if regions == "genes" else ""
    defaults = {"--pheno": f"{cohort.name}.pheno.tsv", "--max-maf": "0.05", "--threads": "1", "--out": OUTPUT_PREFIX}
    default_options = " ".join(f"{name} {value}" for name, value in defaults.items() if name not in command.split())
    command_line = (
        f"rvsel {command_name} --{_GENOTYPE_OPTIONS[file_format]} {_get_genotype_path(cohort, file_format)}"
        f" --trait {traits} --covar {cohort.name}.covar.tsv {region_options}"
        f" {default_options} {extra_options}"
    )
    return Job("rvsel", (command_line,), cohort)


def make_chunked_scan_job(command: str, cohort: CohortSpec, *, regions: str = "genes") -> Job:
    """Return a job that scans in two chunks and merges them."""
    first_chunk = make_scan_job(f"{command} --chunk 1/2 --out out/part1", cohort, regions=regions)
    second_chunk = make_scan_job(f"{command} --chunk 2/2 --out out/part2", cohort, regions=regions)
    merge = make_rvsel_job(f"merge out/part1 out/part2 --threads 1 --out {OUTPUT_PREFIX}")
    return first_chunk.append_job(second_chunk).append_job(merge)


def make_rvsel_job(arguments: str) -> Job:
    """Return a job for an rvsel command that reads no cohort."""
    return Job("rvsel", (f"rvsel {arguments}",))


def make_api_job(cohort: CohortSpec) -> Job:
    """Return a job that runs the scan of `make_scan_job("forward", cohort)` through the Python API."""
    prefix = cohort.name
    code = (
        f"from rvsel import *; scan(Forward(), Genotypes(bfile='{prefix}'),"
        f" Traits(pheno='{prefix}.pheno.tsv', trait='q1', covar='{prefix}.covar.tsv'),"
        f" Regions(regions='{prefix}.genes.bed'), Filters(max_maf=0.05), Run(threads=1, out='{OUTPUT_PREFIX}'))"
    )
    return Job("Python", (f'python -c "{code}"',), cohort)


def make_regenie_job(
    cohort: CohortSpec,
    *,
    genotype_options: str | None = None,
    regions: str = "genes",
    traits: str = "q1",
    tests: str = "skat",
) -> Job:
    """Return a job for regenie's step 2, with the fastest settings that still test each variant as rvsel does.

    By default it reads the cohort's .bed file. `traits` must be all binary or all quantitative.
    """
    prefix = cohort.name
    genotype_options = genotype_options or f"--bed {prefix}"
    trait_type_options = "--bt --spa" if traits.startswith("b") else "--qt"
    prediction_options = f"--pred {prefix}_pred.list" if cohort.is_exome else "--ignore-pred"
    sets_prefix = f"{prefix}.{regions}"
    command_line = (
        f"regenie --step 2 {genotype_options} --phenoFile {prefix}.pheno.tsv --phenoColList {traits}"
        f" --covarFile {prefix}.covar.tsv {trait_type_options} {prediction_options}"
        f" --anno-file {sets_prefix}.anno --set-list {sets_prefix}.sets --mask-def {sets_prefix}.masks"
        " --aaf-bins 0.05 --vc-maxAAF 0.05 --vc-MACthr 0 --minMAC 1 --build-mask sum --bsize 10"
        f" --vc-tests {tests} --threads 1 --out out/regenie"
    )
    return Job("regenie", (command_line,), cohort)


def make_plink2_import_job(cohort: CohortSpec, file_format: str, extra_options: str = "") -> Job:
    """Return a job in which plink2 imports a file. Its native formats need no import, so it rewrites those as .pgen."""
    genotype_option = "bcf" if file_format == "bcf" else _GENOTYPE_OPTIONS[file_format]
    command_line = f"plink2 --{genotype_option} {_get_genotype_path(cohort, file_format)} {extra_options}"
    if file_format in _PLINK_FORMATS:
        command_line += " --make-pgen"
    return Job("plink2", (f"{command_line} --threads 1 --memory 2000 --out out/imported",), cohort)


def make_kinship_job(cohort: CohortSpec) -> Job:
    return Job("rvsel", (f"rvsel kinship --pfile {cohort.name} --threads 1 --out out/pairs",), cohort)


def make_plink2_kinship_job(cohort: CohortSpec, part_count: int) -> Job:
    """Return a job in which plink2 compares the first of `part_count` equal parts of all pairs of samples."""
    command_line = (
        f"plink2 --pfile {cohort.name} --make-king-table --king-table-filter 0.0442 --parallel 1 {part_count}"
        " --threads 1 --memory 4000 --out out/pairs"
    )
    return Job(f"plink2 on 1/{part_count} of the pairs", (command_line,), cohort)


def make_reader_job(cohort: CohortSpec, file_format: str = "bed", settings: str = "") -> Job:
    """Return a job that runs only rvsel's reader and filters. `settings` holds `Genotypes` fields, as name=value."""
    source = f"{_GENOTYPE_OPTIONS[file_format]}={_get_genotype_path(cohort, file_format)}"
    return Job("reader", (f"python -m benchmarks.speed.reading {source} {settings}",), cohort, is_self_timed=True)


def make_checksum_job(cohort: CohortSpec, file_format: str) -> Job:
    """Return a job that only checksums a genotype file, after decompressing it if it is BGZF."""
    program = "bgzip -t" if file_format in ("vcf.gz", "bcf") else "cksum"
    return Job("bytes", (f"{program} {cohort.name}.{file_format}",), cohort)


def _get_genotype_path(cohort: CohortSpec, file_format: str) -> str:
    """Return the value of the genotype option: a prefix for PLINK formats, and otherwise a file name."""
    return cohort.name if file_format in _PLINK_FORMATS else f"{cohort.name}.{file_format}"


def _format_gene_options(cohort: CohortSpec) -> str:
    prefix = f"{cohort.name}.genes"
    if not cohort.is_exome:
        return f"--regions {prefix}.bed"
    return f"--regions {prefix}.sets --anno {prefix}.anno --masks {prefix}.masks --pred {cohort.name}_pred.list"
