import numpy as np
import pytest

import rvsel
from rvsel.engine import check
from rvsel.engine.check_report import MatchCounts
from rvsel.genotypes import calls, source
from tests.support.genotype_writers import write_genotypes
from tests.support.stream_runner import SAMPLES, make_singleton_panel, write_file

PANEL = make_singleton_panel([*range(1, 601), 5], contig=["1"] * 600 + ["2"])
TRAIT_TABLE = "IID\tldl\tsick\tage\tldl_copy\tsick_copy\n" + "".join(
    f"s{k}\t{k * 0.3}\t{int(k % 4 == 0)}\t{k % 7}\t{k * 0.6}\t{int(k % 4 == 0)}\n" for k in range(SAMPLES)
)
each_format = pytest.mark.parametrize("file_format", ["bed", "vcf", "vcf.gz"])


def make_arguments(directory, file_format, region_text=None, *, method=None, max_maf=0.1, model=None, **traits):
    """Return the arguments of `scan` and `check_inputs`."""
    traits = {"trait": ("ldl", "sick"), "covar_cols": "age"} | traits
    return (
        method or rvsel.Forward(),
        rvsel.Genotypes(**write_genotypes(file_format, directory, PANEL)),
        rvsel.Traits(pheno=write_file(directory, "traits.tsv", TRAIT_TABLE), **traits),
        rvsel.Regions(regions=region_text and write_file(directory, "regions", region_text)),
        rvsel.Filters(max_maf=max_maf),
        model or rvsel.Model(),
    )


def check_inputs(*arguments, **keywords):
    return rvsel.check_inputs(*make_arguments(*arguments, **keywords))


def assert_same_error(arguments, error_type, message):
    with pytest.raises(error_type, match=message) as scan_error:
        rvsel.scan(*arguments)
    with pytest.raises(error_type) as check_error:
        rvsel.check_inputs(*arguments)
    assert str(check_error.value) == str(scan_error.value)


def write_predictions(directory, contigs):
    """Write regenie's step 1 files for the trait ldl."""
    rng = np.random.default_rng(0)
    lines = ["FID_IID " + " ".join(f"s{k}_s{k}" for k in range(SAMPLES))]
    lines += [f"{contig} " + " ".join(map(str, rng.normal(0, 0.1, SAMPLES))) for contig in contigs]
    loco_path = write_file(directory, "ldl.loco", "\n".join(lines) + "\n")
    return write_file(directory, "pred.list", f"ldl {loco_path}\n")


@pytest.fixture
def zero_timeout(monkeypatch):
    """Stop each pass after its first 200 variants."""
    batch_calls = source.batch_calls

    def make_small_batches(parts):
        for batch in batch_calls(parts):
            yield from calls.split_calls(batch, 200)

    monkeypatch.setattr(source, "batch_calls", make_small_batches)
    monkeypatch.setattr(check, "TRIAL_TIMEOUT_SECONDS", 0)


def test_the_report_says_what_matches(tmp_path):
    report = check_inputs(tmp_path, "bed", "chr1 0 10 A\nchr1 5 20 B\nchr1 900 950 EMPTY\nchr9 0 10 FAR\n")
    expected = MatchCounts(regions=3, regions_with_variants=2, variants=20, absent=0, masks={"all": 25})
    assert report.sites == report.trial == expected
    assert report.contigs == ("1", "2")
    assert report.contigs_without_regions == ("2",)
    assert report.regions_on_other_contigs == 1
    assert report.timeout_position is None
    assert "sick: 40 samples, 10 cases, 30 controls; covariates: age" in str(report)
    assert "2 of 3 regions hold variants" in str(report)


def test_windows(tmp_path):
    expected = MatchCounts(regions=24, regions_with_variants=24, variants=601, absent=0, masks={"all": 1151})
    assert check_inputs(tmp_path, "vcf").trial == expected


@each_format
@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"region_text": "7 0 10 A\n"}, rvsel.DataError, "matches any variant"),
        ({"region_text": "A v1\nA rs1\n"}, rvsel.DataError, "Only 1 of the 2 variants"),
        ({"max_maf": 0.001}, rvsel.DataError, "nothing to analyse"),
        ({"trait": "ldl", "covar_cols": "ldl_copy"}, rvsel.DataError, "leave no variation"),
        ({"trait": "sick", "covar_cols": "sick_copy"}, rvsel.DataError, "separate the cases"),
        ({"method": rvsel.Forward(weights="own")}, rvsel.UsageError, "needs weights"),
        ({"method": rvsel.Pset(weights="own")}, rvsel.UsageError, "needs weights"),
        ({"model": rvsel.Model(condition="rs404")}, rvsel.DataError, "no variant 'rs404'"),
        ({"model": rvsel.Model(permutations=10**7)}, rvsel.UsageError, "--permutations"),
    ],
)
def test_check_raises_the_error_of_a_scan(tmp_path, file_format, options, error_type, message):
    assert_same_error(make_arguments(tmp_path, file_format, **options), error_type, message)


@each_format
def test_check_finds_a_contig_without_predictions(tmp_path, file_format):
    arguments = make_arguments(tmp_path, file_format, trait="ldl", pred=write_predictions(tmp_path, ["1"]))
    assert_same_error(arguments, rvsel.DataError, "no prediction of 'ldl' for contig 2")


@pytest.mark.parametrize("region_text", ["1 0 500 A\n2 0 10 B\n"], ids=["genes"])
def test_check_finds_a_contig_without_predictions_beyond_the_timeout(tmp_path, zero_timeout, region_text):
    arguments = make_arguments(tmp_path, "bed", region_text, trait="ldl", pred=write_predictions(tmp_path, ["1"]))
    assert_same_error(arguments, rvsel.DataError, "no prediction of 'ldl' for contig 2")


def test_a_contig_without_regions_needs_no_predictions(tmp_path):
    arguments = make_arguments(tmp_path, "bed", "1 0 10 A\n", trait="ldl", pred=write_predictions(tmp_path, ["1"]))
    assert rvsel.check_inputs(*arguments).trial.regions == len(rvsel.scan(*arguments).regions) == 1


@each_format
@pytest.mark.parametrize("names", [PANEL.id, PANEL.names()], ids=["ids", "coordinates"])
def test_variants_beyond_the_timeout_are_not_counted_as_absent(tmp_path, zero_timeout, file_format, names):
    report = check_inputs(tmp_path, file_format, "".join(f"S{k // 10} {name}\n" for k, name in enumerate(names)))
    assert report.timeout_position == ("1", 200)
    assert (report.trial.variants, report.trial.absent) == (200, 0)
    assert "up to 1:200" in str(report)
    assert (report.sites and report.sites.variants) == (601 if file_format == "bed" else None)


def test_a_poor_match_before_the_timeout(tmp_path, zero_timeout, caplog):
    with pytest.raises(rvsel.DataError, match=r"In the part .* Only 1 of the 200"):
        check_inputs(tmp_path, "vcf", "".join(f"S 1:{k}:A:{'GT'[k > 1]}\n" for k in range(1, 600)))
    assert check_inputs(tmp_path, "vcf", "2 0 10 LATE\n").trial.variants == 0
    assert "Only 0 variants were checked" in caplog.text
