import csv
import errno
import gzip
import re
import shlex
import subprocess
from pathlib import Path

import cyvcf2
import numpy as np
import pgenlib
import pytest

from rvsel.errors import DataError, UsageError
from rvsel.settings.genotypes import Genotypes
from rvsel.settings.regions import Regions
from rvsel.settings.simulation import Simulation
from rvsel.simulation.run import simulate
from tests.support.processes import ROOT

TEST_DATA = ROOT / "test_data"
SAMPLE_COUNT = 1501  # not a multiple of 4, so that the last byte of a .bed record is padded


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t"))


def read_numeric_column(path, column):
    return np.array([row[column].replace("NA", "nan") for row in read_rows(path)], float)


def read_vcf_doses(path):
    """Return the samples' ALT allele counts, by variant name, as cyvcf2 reads them."""
    doses = {}
    for record in cyvcf2.VCF(str(path)):
        alleles = record.genotype.array()[:, :-1]  # the last column is the phase
        doses[f"{record.CHROM}:{record.POS}:{record.REF}:{record.ALT[0]}"] = alleles.sum(axis=1)
    return doses


def read_decompressed(path):
    """Return the contents of `path`. Compressed bytes are not comparable, because they vary with the library."""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def compute_noise(prefix, doses):
    """Return the simulated trait minus the effects of the covariates and of the variants in the truth table."""
    genetic_values = sum(float(row["beta"]) * doses[row["variant"]] for row in read_rows(f"{prefix}.truth.tsv"))
    u1 = read_numeric_column(f"{prefix}.covar.tsv", "u1")
    u2 = read_numeric_column(f"{prefix}.covar.tsv", "u2")
    return read_numeric_column(f"{prefix}.pheno.tsv", "trait") - genetic_values - (u1 + u2) / 2


def assert_standard_normal(values):
    assert abs(values.mean()) < 0.1
    assert abs(values.std() - 1) < 0.07
    assert np.abs(values).max() < 5


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory):
    """A directory with the same cohort in two formats, with the prefixes `vcf` and `bed`."""
    directory = tmp_path_factory.mktemp("cohort")
    for file_format in ("vcf", "bed"):
        prefix = directory / file_format
        simulate(Simulation(out=prefix, format=file_format, samples=SAMPLE_COUNT, genes=8, design="ccrs", model=6))
    return directory


def test_independent_readers_agree_with_the_truth_table_in_both_formats(cohort_directory):
    vcf_doses = read_vcf_doses(cohort_directory / "vcf.vcf.gz")
    truth_rows = read_rows(cohort_directory / "vcf.truth.tsv")
    allele_counts = [(name, doses.sum()) for name, doses in vcf_doses.items()]
    assert [(row["variant"], int(row["mac"])) for row in truth_rows] == allele_counts
    assert_standard_normal(compute_noise(cohort_directory / "vcf", vcf_doses))

    variant_count = len(vcf_doses)
    bed_doses = np.empty((variant_count, SAMPLE_COUNT), np.int8)
    with pgenlib.PgenReader(bytes(cohort_directory / "bed.bed"), SAMPLE_COUNT, variant_count) as reader:
        reader.read_range(0, variant_count, bed_doses)
    np.testing.assert_array_equal(bed_doses, list(vcf_doses.values()))
    bim_rows = np.loadtxt(cohort_directory / "bed.bim", str)
    bim_names = [f"{contig}:{position}:{ref}:{alt}" for contig, _, _, position, alt, ref in bim_rows]
    assert bim_names == list(vcf_doses)
    assert read_rows(cohort_directory / "bed.truth.tsv") == truth_rows


def test_gene_intervals_contain_exactly_their_variants(cohort_directory):
    genes = np.loadtxt(cohort_directory / "vcf.genes.bed", str)
    for row in read_rows(cohort_directory / "vcf.truth.tsv"):
        position = int(row["variant"].split(":")[1])
        assert [name for _, start, end, name in genes if int(start) < position <= int(end)] == [row["region"]]


def test_seed_determines_the_files(tmp_path):
    def simulate_contents(name, seed):
        return [path.read_bytes() for path in simulate(Simulation(out=tmp_path / name, seed=seed, samples=200))]

    baseline = simulate_contents("baseline", seed=1)
    assert simulate_contents("same", seed=1) == baseline
    assert simulate_contents("different", seed=2) != baseline


def test_command_in_the_test_data_readme_reproduces_the_files(tmp_path):
    arguments = shlex.split(re.search(r"rvsel simulate (.*)", (TEST_DATA / "README.md").read_text())[1])
    field_names = [flag.removeprefix("--").replace("-", "_") for flag in arguments[:-1:2]]
    options = dict(zip(field_names, arguments[1::2], strict=True))
    assert options.pop("out") == "test_data/cohort"
    numeric_options = {name: float(value) if "." in value else int(value) for name, value in options.items()}
    paths = simulate(Simulation(out=tmp_path / "cohort", **numeric_options))
    assert {path.name for path in paths} == {path.name for path in TEST_DATA.glob("cohort.*")}
    for path in paths:
        assert read_decompressed(path) == read_decompressed(TEST_DATA / path.name), path.name


def test_existing_file_is_replaced_only_by_a_successful_overwrite(tmp_path, monkeypatch):
    existing_path = tmp_path / "cohort.pheno.tsv"
    existing_path.write_text("original")
    with pytest.raises(UsageError, match="--overwrite"):
        simulate(Simulation(out=tmp_path / "cohort"))

    def raise_disk_full(*_):
        yield b"start"
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(DataError, match="No space left"):
        patch.setattr("rvsel.simulation.run.encode_vcf", raise_disk_full)
        simulate(Simulation(out=tmp_path / "cohort", overwrite=True))
    assert list(tmp_path.iterdir()) == [existing_path]
    assert existing_path.read_text() == "original"

    paths = simulate(Simulation(out=tmp_path / "cohort", overwrite=True))
    assert set(paths) == set(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("invalid_fields", "expected_message"),
    [
        ({"out": ""}, "Give --out"),
        ({"out": "absent/cohort"}, "does not exist"),
        ({"genes": 2}, "cannot exceed --genes"),
        ({"risk": 14}, "Raise --variants"),
        ({"model": 2}, "--design ccrs"),
        ({"samples": 500_000, "genes": 20_000}, "The limits are"),
    ],
)
def test_invalid_settings_are_rejected(tmp_path, invalid_fields, expected_message):
    fields = {"out": tmp_path / "cohort"} | invalid_fields
    with pytest.raises(UsageError, match=expected_message):
        simulate(Simulation(**fields))


@pytest.mark.parametrize(("design", "max_maf"), [({"gamma": 3.0}, 0.01), ({"design": "ccrs", "model": 2}, 0.05)])
@pytest.mark.parametrize("uses_genes", [True, False])
def test_trait_is_simulated_for_existing_genotypes(cohort_directory, tmp_path, design, max_maf, uses_genes):
    regions = Regions(regions=cohort_directory / "vcf.genes.bed") if uses_genes else None
    vcf_path = cohort_directory / "vcf.vcf.gz"
    paths = simulate(Simulation(out=tmp_path / "vcf", **design), Genotypes(vcf=vcf_path), regions)
    assert [path.name for path in paths] == ["vcf.pheno.tsv", "vcf.covar.tsv", "vcf.truth.tsv"]
    assert_standard_normal(compute_noise(tmp_path / "vcf", read_vcf_doses(vcf_path)))
    truth_rows = read_rows(tmp_path / "vcf.truth.tsv")
    assert len({row["region"] for row in truth_rows}) == 3
    assert len({row["variant"] for row in truth_rows}) == len(truth_rows)
    assert sum(row["role"] != "none" for row in truth_rows) == 15
    assert max(float(row["maf"]) for row in truth_rows) <= max_maf

    simulate(Simulation(out=tmp_path / "bed", **design), Genotypes(bfile=cohort_directory / "bed"), regions)
    assert read_rows(tmp_path / "bed.truth.tsv") == truth_rows
    bed_trait = read_numeric_column(tmp_path / "bed.pheno.tsv", "trait")
    vcf_trait = read_numeric_column(tmp_path / "vcf.pheno.tsv", "trait")
    assert bed_trait.tolist() == vcf_trait.tolist()


def test_null_case_control_trait_is_simulated_for_existing_genotypes(cohort_directory, tmp_path):
    settings = Simulation(out=tmp_path / "null", causal_genes=0, outcome="case-control")
    pheno_path, _, truth_path = simulate(settings, Genotypes(bfile=cohort_directory / "bed"))
    case_status = [row["trait"] for row in read_rows(pheno_path)]
    assert [case_status.count(value) for value in ("1", "0", "NA")] == [375, 375, 751]
    assert read_rows(truth_path) == []


def test_unusable_regions_raise_an_error_and_leave_no_files(cohort_directory, tmp_path):
    settings = Simulation(out=tmp_path / "cohort", causal_genes=9)
    regions = Regions(regions=cohort_directory / "vcf.genes.bed")
    with pytest.raises(DataError, match="Found only 8 regions"):
        simulate(settings, Genotypes(bfile=cohort_directory / "bed"), regions)
    with pytest.raises(UsageError, match="apply only to existing genotypes"):
        simulate(settings, regions=regions)
    assert not list(tmp_path.iterdir())


@pytest.mark.shared
def test_tabix_indexes_the_vcf_and_plink_converts_it_to_the_bed(cohort_directory, tmp_path):
    vcf_path = cohort_directory / "vcf.vcf.gz"
    subprocess.run(["tabix", vcf_path], check=True)
    plink_command = ["plink2", "--vcf", vcf_path, "--make-bed", "--out", tmp_path / "plink"]
    subprocess.run(plink_command, check=True, capture_output=True)
    for suffix in ("bed", "bim"):
        assert (tmp_path / f"plink.{suffix}").read_bytes() == (cohort_directory / f"bed.{suffix}").read_bytes()


@pytest.mark.shared
@pytest.mark.parametrize("model", [1, 4, 6])
def test_ccrs_model_is_simulated_for_real_genotypes(shared, tmp_path, model):
    vcf_path = shared / "real/chr1.vcf.gz"
    simulate(Simulation(out=tmp_path / "real", design="ccrs", model=model), Genotypes(vcf=vcf_path))
    truth_rows = read_rows(tmp_path / "real.truth.tsv")
    alt_doses = read_vcf_doses(vcf_path)
    effect_allele_doses = {}
    for row in truth_rows:
        name = row["variant"]
        is_alt_effect_allele = name.endswith(row["effect_allele"])
        effect_allele_doses[name] = alt_doses[name] if is_alt_effect_allele else 2 - alt_doses[name]
    assert [int(row["mac"]) for row in truth_rows] == [doses.sum() for doses in effect_allele_doses.values()]
    assert_standard_normal(compute_noise(tmp_path / "real", effect_allele_doses))
