import csv
import io
import json

import numpy as np
import pytest

from tests.packaging.installations import NEWEST_PYTHON, OLDEST_PYTHON, get_lower_bounds
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.processes import run_command

pytestmark = pytest.mark.slow


def scan_panel(installation, directory, panel, file_format):
    """Write `panel` in `file_format`, scan it with traits.tsv, and return the rows of the regions table."""
    genotype_settings = write_genotypes(file_format, directory, panel)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in genotype_settings.items()]
    output = installation.run_command("rvsel", "forward", *options, "--pheno=traits.tsv", "--quiet", cwd=directory)
    return list(csv.DictReader(io.StringIO(output), delimiter="\t"))


def test_oldest_installation_is_at_every_lower_bound(get_installation, tmp_path):
    directory = get_installation(OLDEST_PYTHON).directory
    listing = run_command("uv", "pip", "list", "--quiet", "--format=json", "--python", directory, cwd=tmp_path)
    installed_versions = {package["name"]: package["version"] for package in json.loads(listing)}
    for package_name, bound in get_lower_bounds().items():
        assert installed_versions[package_name] in (bound, f"{bound}.0", f"{bound}.0.0")


@pytest.mark.parametrize("file_format", ["vcf", "gzip", "vcf.gz", "bcf", "bed", "sample-major", "pgen", "bgen"])
def test_reader_gives_equal_results_with_oldest_and_newest_dependencies(get_installation, tmp_path, file_format):
    rng = np.random.default_rng(1)
    doses = rng.binomial(2, 0.005, (1000, 100)).astype(float)
    trait = 2 * doses[:, :5].sum(axis=1) + rng.normal(size=len(doses))
    doses[rng.random(doses.shape) < 0.01] = np.nan
    panel = Panel(doses)
    trait_rows = [f"{sample_id}\t{value}\n" for sample_id, value in zip(panel.samples, trait, strict=True)]
    (tmp_path / "traits.tsv").write_text("IID\ty\n" + "".join(trait_rows))

    actual_rows = scan_panel(get_installation(OLDEST_PYTHON), tmp_path, panel, file_format)
    expected_rows = scan_panel(get_installation(NEWEST_PYTHON), tmp_path, panel, "bed")
    assert actual_rows[0]["status"] == "selected"
    for actual, expected in zip(actual_rows, expected_rows, strict=True):
        assert (actual["region"], actual["selected"]) == (expected["region"], expected["selected"])
        assert float(actual["p_skat"]) == pytest.approx(float(expected["p_skat"]), rel=1e-3, abs=0)
