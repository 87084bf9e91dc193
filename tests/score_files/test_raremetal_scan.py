"""Scans of rvtests' files, against scans of the genotypes from which they were written."""

import numpy as np
import pytest

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.raremetal_writers import DenseStudy, write_study

SAMPLE_COUNT = 1000
VARIANT_COUNT = 24


@pytest.mark.parametrize("is_binary", [False, True])
def test_score_files_give_the_p_values_of_their_genotypes(tmp_path, is_binary):
    generator = np.random.default_rng(3)
    doses = generator.binomial(2, 0.004, (SAMPLE_COUNT, VARIANT_COUNT)).astype(float)
    doses[:, 4] = doses[:, 3]
    age = generator.normal(size=SAMPLE_COUNT)
    liability = 0.5 * age + doses[:, [3, 5, 7]].sum(axis=1) + generator.normal(size=SAMPLE_COUNT)
    trait = (liability > 1).astype(float) if is_binary else liability
    doses[:, 5] = 2 - doses[:, 5]
    panel = Panel(doses)
    sites = [(contig, position, ref, alt) for contig, position, _, ref, alt in panel.list_sites()]
    write_study(tmp_path / "a", DenseStudy(sites, doses, age, trait), "rvtests", window=10_000)
    table_path = tmp_path / "traits.tsv"
    lines = [f"{sample}\t{y}\t{x}\n" for sample, y, x in zip(panel.samples, trait, age, strict=True)]
    table_path.write_text("".join(["IID\ty\tage\n", *lines]))
    (tmp_path / "genes.bed").write_text("1\t0\t1200\tA\n1\t1200\t2400\tB\n")

    method = rvsel.RegionTests(tests=("skat", "burden"))
    settings = (rvsel.Regions(regions=str(tmp_path / "genes.bed")), rvsel.Run(threads=1))
    expected = rvsel.scan(
        method,
        rvsel.Genotypes(**write_genotypes("bed", tmp_path, panel)),
        rvsel.Traits(pheno=str(table_path), trait=("y",), covar=str(table_path), covar_cols=("age",)),
        rvsel.Model(transform="none", calibration="asymptotic"),
        *settings,
    ).regions
    scores = rvsel.Scores(scores=(str(tmp_path / "a"),))
    actual = rvsel.scan(method, scores, rvsel.Traits(), rvsel.Model(calibration="asymptotic"), *settings).regions
    assert actual["n_variants"].to_pylist() == expected["n_variants"].to_pylist() == [12, 12]
    for column in ("p_skat", "p_burden"):
        # rvtests divides the residual sum of squares by the sample count, not by the degrees of freedom.
        np.testing.assert_allclose(np.log(actual[column]), np.log(expected[column]), rtol=0.01)
