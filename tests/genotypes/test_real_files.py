"""Compare the readers with bcftools, plink2, cyvcf2 and pandas-plink on public files."""

import subprocess

import numpy as np
import pytest

from rvsel.core.spans import Span
from rvsel.errors import DataError
from rvsel.genotypes.filters import VariantFilter
from rvsel.settings.genotypes import Filters
from tests.support.genotype_oracles import read_with_cyvcf2, read_with_pandas_plink
from tests.support.genotype_readers import assert_equal_genotypes, read_batches, read_dense

pytestmark = pytest.mark.shared

COHORT_FILES = (
    "chr1.vcf.gz",
    "edge/chrX_half_calls.vcf.gz",
    "edge/chrX_par2.bcf",
    "edge/multiallelic_missing.vcf.gz",
    "edge/undeclared_contigs.vcf.gz",
)
EXPECTED_CONFORMANCE_ERRORS = {
    "passed_ploidy_000.vcf": "ploidy above 2",
    "passed_ploidy_001.vcf": "ploidy above 2",
    "complexfile_passed_000.vcf": "is not sorted",
}


def run_command(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout.decode()


def run_plink2(output_prefix, *options):
    run_command("plink2", "--threads", 1, "--memory", 1000, "--out", output_prefix, *options)
    return output_prefix


def compute_dose(call, allele):
    called_alleles = call.replace("|", "/").split("/")
    return np.nan if "." in called_alleles else 2 * called_alleles.count(str(allele)) / len(called_alleles)


def read_with_bcftools(path, *options):
    """Yield the name of each ALT allele, and its dose in each sample."""
    text = run_command("bcftools", "query", *options, "-f", r"%CHROM:%POS:%REF\t%ALT[\t%GT]\n", path)
    for line in text.splitlines():
        site, alts, *calls = line.split("\t")
        for allele, alt in enumerate(alts.split(","), 1):
            dose_by_call = {call: compute_dose(call, allele) for call in set(calls)}
            yield f"{site}:{alt}", np.array(list(map(dose_by_call.get, calls)))


def assert_matches_bcftools(actual, path, *options):
    names, doses = zip(*read_with_bcftools(path, *options), strict=True)
    assert actual.names == list(names)
    np.testing.assert_array_equal(actual.doses.T, doses)


def read_positions(path, spans=None):
    batches = read_batches({"vcf": path}, spans=spans)
    return [(calls.sites.contig, position) for calls in batches for position in calls.sites.position.tolist()]


@pytest.mark.parametrize("name", COHORT_FILES)
def test_cohorts_match_bcftools_and_cyvcf2(shared, name):
    path = shared / "real" / name
    actual = read_dense({"vcf": path, "build": "none"}, threads=2)
    assert_matches_bcftools(actual, path)
    assert_equal_genotypes(actual, read_with_cyvcf2(path))


def test_all_of_chr22_matches_cyvcf2(shared):
    from cyvcf2 import VCF

    path = shared / "real/chr22.vcf.gz"
    actual_rows = ((calls, row) for calls in read_batches({"vcf": path}) for row in range(len(calls)))
    for record, (calls, row) in zip(VCF(str(path)), actual_rows, strict=True):
        alleles = record.genotype.array()
        assert calls.sites.position[row] == record.POS
        assert np.array_equal(calls.expand_alt_doses(row), alleles[:, 0] + alleles[:, 1])


def test_conformance_files(shared):
    paths = sorted((shared / "real/vcf-conformance").glob("*.vcf"))
    accepted_count = 0
    for path in paths:
        lines = path.read_text().splitlines()
        has_records = not lines[-1].startswith("#")
        has_samples = any("\tFORMAT\t" in line for line in lines)
        if path.name in EXPECTED_CONFORMANCE_ERRORS or not (has_records and has_samples):
            with pytest.raises(DataError, match=EXPECTED_CONFORMANCE_ERRORS.get(path.name, "nothing to analyse")):
                read_dense({"vcf": path})
        else:
            actual = read_dense({"vcf": path, "build": "none"})
            assert_matches_bcftools(actual, path)
            assert_equal_genotypes(actual, read_with_cyvcf2(path))
            accepted_count += 1
    assert len(paths) == 25
    assert accepted_count >= 10


@pytest.mark.parametrize("name", ["SKAT/Example1", "regenie/example_3chr"])
def test_bed_files_match_plink2_and_pandas_plink(shared, tmp_path, name):
    prefix = shared / "real/region-files" / name
    actual = read_dense({"bfile": prefix})
    np.testing.assert_array_equal(actual.doses, read_with_pandas_plink(prefix))
    exported_prefix = run_plink2(tmp_path / "out", "--bfile", prefix, "--export", "vcf")
    assert_matches_bcftools(actual, f"{exported_prefix}.vcf")


@pytest.mark.parametrize(
    ("output_type", "index_option"), [("z", "--tbi"), ("z", "--csi"), ("b", "--csi"), ("b", "--min-shift=8")]
)
def test_spans_through_the_indexes_of_bcftools(shared, tmp_path, output_type, index_option):
    chr22_path = tmp_path / "chr22"
    path = tmp_path / "two_contigs"
    run_command("bcftools", "view", "-r", "22:1-50400000", "-Oz", "-o", chr22_path, shared / "real/chr22.vcf.gz")
    run_command("bcftools", "concat", f"-O{output_type}1", "-o", path, shared / "real/chr1.vcf.gz", chr22_path)
    run_command("bcftools", "index", index_option, path)
    sites = read_positions(path)
    rng = np.random.default_rng(0)
    for _ in range(10):
        candidate_rows = [0, -1, *rng.integers(len(sites), size=3)]
        span_starts = [sites[row] for row in candidate_rows[rng.integers(3) :]]
        spans = tuple(Span(contig, start, start + int(rng.choice([0, 500, 20_000]))) for contig, start in span_starts)
        expected = [
            (contig, position)
            for contig, position in sites
            if any(span.contig == contig and span.start <= position <= span.end for span in spans)
        ]
        assert read_positions(path, spans) == expected
    actual = read_dense({"vcf": path}, spans=(Span("chr22", 50_300_000, 50_310_000),))
    assert_matches_bcftools(actual, path, "-r", "22:50300000-50310000")


def test_multiallelic_sites_and_quality_limits_match_bcftools_and_plink2(shared, tmp_path):
    path = shared / "real/edge/multiallelic_missing.vcf.gz"
    indexed_path = tmp_path / "indexed.vcf.gz"
    split_path = tmp_path / "split.bcf"
    run_command("bcftools", "view", "-Oz", "-o", indexed_path, path)
    run_command("bcftools", "index", indexed_path)  # BCF needs the contig, which the header lacks
    run_command("bcftools", "norm", "-m-", "--force", "-Ob", "-o", split_path, indexed_path)
    assert_equal_genotypes(read_dense({"vcf": path}), read_dense({"vcf": split_path}))

    quality_options = ("--vcf-min-gq", 10, "--vcf-min-dp", 5)
    filtered_prefix = run_plink2(tmp_path / "filtered", "--vcf", path, *quality_options, "--make-pgen", "vzs")
    expected = read_dense({"pfile": filtered_prefix})
    for vcf_path in (path, split_path):
        assert_equal_genotypes(read_dense({"vcf": vcf_path, "min_gq": 10, "min_dp": 5}), expected)


def test_half_calls_match_plink2(shared, tmp_path):
    path = shared / "real/edge/chrX_half_calls.vcf.gz"
    for mode in ("missing", "haploid"):
        prefix = run_plink2(tmp_path / mode, "--vcf", path, "--vcf-half-call", mode, "--make-pgen")
        actual = read_dense({"vcf": path, "half_calls": mode})
        np.testing.assert_array_equal(actual.doses, read_dense({"pfile": prefix}).doses)


def test_the_formats_that_plink2_writes_give_the_same_variants(shared, tmp_path, sparse_pgen):
    path = shared / "real/chr22.vcf.gz"
    prefix = run_plink2(tmp_path / "out", "--vcf", path, "--make-pgen", "--freq", "counts")
    run_plink2(prefix, "--pfile", prefix, "--make-bed", "--export", "bgen-1.2", "bits=8")
    bgen_settings = {"bgen": f"{prefix}.bgen", "bgen_sample": f"{prefix}.sample", "bgen_ref": "last"}
    results = []
    for settings in ({"vcf": path}, {"pfile": prefix}, {"bfile": prefix}, bgen_settings):
        parts = [VariantFilter(Filters(max_maf=0.01)).filter_calls(calls).variants for calls in read_batches(settings)]
        arrays_by_part = [(part.mac, part.alt_is_minor, part.carriers.sample, part.carriers.dose) for part in parts]
        results.append([np.concatenate(arrays) for arrays in zip(*arrays_by_part, strict=True)])
        np.testing.assert_equal(results[-1], results[0])
    actual_mac, alt_is_minor, _, _ = results[0]
    alt_count, allele_count = np.loadtxt(f"{prefix}.acount", usecols=(-2, -1), unpack=True)
    mac = np.minimum(alt_count, allele_count - alt_count)
    np.testing.assert_array_equal(actual_mac, mac[(mac > 0) & (mac <= 0.01 * allele_count)])
    assert (~alt_is_minor).sum() == 11
