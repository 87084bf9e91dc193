"""The cases of `rvsel export` and of the meta-analysis."""

from benchmarks.speed.case_types import BenchmarkCase, Target
from benchmarks.speed.cohorts import BIOBANK, COMMON, QUANTITATIVE_TRAITS, SITES, CohortSpec
from benchmarks.speed.jobs import make_export_job, make_meta_analysis_job, make_reader_job, make_scan_job


def _make_export_case(name: str, description: str, cohort: CohortSpec, trait_name: str) -> BenchmarkCase:
    return BenchmarkCase(
        name=name,
        description=f"`export`, {description}",
        job=make_export_job(cohort, traits=trait_name),
        baseline=make_scan_job("forward", cohort, traits=trait_name).replace_label("`forward`"),
        read_baseline=make_reader_job(cohort),
        target=Target(min_speedup=1 / 3),
    )


def _make_size_case(name: str, description: str, added_traits: list[str]) -> BenchmarkCase:
    return BenchmarkCase(
        name=name,
        description=f"`export`, {description}, genes, .bed",
        job=make_export_job(BIOBANK, traits=",".join(["q1", *added_traits])),
        baseline=make_export_job(BIOBANK).replace_label("one trait"),
        target=Target(max_added_bytes=40, added_trait_count=len(added_traits)),
    )


def _make_meta_analysis_case(name: str, description: str, trait_name: str) -> BenchmarkCase:
    return BenchmarkCase(
        name=name,
        description=f"`forward --scores`, {description}, each a bootstrap sample of one population, genes",
        job=make_meta_analysis_job(SITES, "pgen", traits=trait_name),
        baseline=make_scan_job("forward", SITES[0], "pgen", traits=trait_name).replace_label("one cohort's .pgen"),
        target=Target(min_speedup=1),
    )


META_CASES = [
    _make_export_case("export", "genes, .bed", BIOBANK, "q1"),
    _make_export_case("export-binary", "5% cases, genes, .bed", BIOBANK, "b1"),
    _make_export_case("export-common", "genes, .bed, with common variants", COMMON, "q1"),
    _make_size_case("export-traits", "10 traits", QUANTITATIVE_TRAITS[1:10]),
    _make_size_case("export-traits-binary", "a quantitative and a binary trait", ["b1"]),
    _make_meta_analysis_case("meta", "five cohorts", "q1"),
    _make_meta_analysis_case("meta-binary", "five cohorts with 5% cases", "b1"),
]
