"""A study with linkage disequilibrium (LD) on disk: two contigs, of six and two tiles under the default flank.

The variant in column j has the ID "v{j}". Every fourth one is common. Gene k has the columns 20 k + 2 to 20 k + 13,
and a tile has 40 columns.
"""

import functools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.study import write_traits

SAMPLE_COUNT = 1500
VARIANT_COUNT = 320
MAX_MAF = 0.02
FORWARD = rvsel.Forward(max_resamples=0)

COMMON_CAUSE = 16  # intergenic. The rare variants of G0 lie on its haplotypes
RISK_CAUSE = 63  # in G3
RISK_TWIN = 77  # intergenic
SHARED_CAUSE = 66  # in G3
SHARED_TWIN = 83  # in G4, and in the next tile
PROTECTIVE_CAUSE = 69  # in G3
PROTECTIVE_TAG = 43  # in G2
BOUNDARY_CAUSE = 119  # intergenic, and the last variant of its tile
BOUNDARY_TWIN = 120
SYNONYMOUS_CAUSE = 165  # in G8
SYNONYMOUS_TAG = 166
SECOND_CONTIG_CAUSE = 263  # in G13

_FIRST_CONTIG_SIZE = 240
_SPACING = 25_000
_BLOCK_SIZE = 28  # variants that descend from the same founder haplotypes
_FOUNDER_COUNT = 8
_CAUSAL_ALLELE_COUNT = 40


def simulate_haplotypes(rng, haplotype_count, variant_count):
    """Common variants follow the founders of their block, and each rare one arises on one founder's haplotype."""
    haplotypes = np.zeros((haplotype_count, variant_count), bool)
    for j in range(variant_count):
        if j % _BLOCK_SIZE == 0:
            founder = rng.integers(_FOUNDER_COUNT, size=haplotype_count)
        if j % 4 == 0:
            has_allele = np.isin(founder, rng.choice(_FOUNDER_COUNT, rng.integers(1, 4), replace=False))
            haplotypes[:, j] = has_allele ^ (rng.random(haplotype_count) < 0.01)
        else:
            descendants = np.flatnonzero(founder == rng.integers(_FOUNDER_COUNT))
            haplotypes[rng.permutation(descendants)[: int(25 ** rng.random())], j] = True
    return haplotypes


def _simulate_panel():
    rng = np.random.default_rng(11)
    haplotypes = simulate_haplotypes(rng, 2 * SAMPLE_COUNT, VARIANT_COUNT)

    def draw_allele(background, count):
        allele = np.zeros(len(haplotypes), bool)
        allele[rng.choice(np.flatnonzero(background), count, replace=False)] = True
        return allele

    for j in (RISK_CAUSE, SHARED_CAUSE, PROTECTIVE_CAUSE, BOUNDARY_CAUSE, SYNONYMOUS_CAUSE, SECOND_CONTIG_CAUSE):
        haplotypes[:, j] = draw_allele(haplotypes[:, j - j % 4], _CAUSAL_ALLELE_COUNT)
    haplotypes[:, COMMON_CAUSE] = draw_allele(haplotypes[:, 12], 300)
    for j in (2, 3, 5, 6, 7, 9):
        haplotypes[:, j] = draw_allele(haplotypes[:, COMMON_CAUSE], 25)
    for tag, cause in ((PROTECTIVE_TAG, PROTECTIVE_CAUSE), (SYNONYMOUS_TAG, SYNONYMOUS_CAUSE)):
        haplotypes[:, tag] = draw_allele(haplotypes[:, cause], 24)
    for twin, cause in ((RISK_TWIN, RISK_CAUSE), (SHARED_TWIN, SHARED_CAUSE), (BOUNDARY_TWIN, BOUNDARY_CAUSE)):
        haplotypes[:, twin] = haplotypes[:, cause]
    contig_index, index_on_contig = np.divmod(np.arange(VARIANT_COUNT), _FIRST_CONTIG_SIZE)
    return Panel(
        haplotypes.reshape(SAMPLE_COUNT, 2, -1).sum(axis=1),
        contig=(contig_index + 1).astype(str),
        position=_SPACING * index_on_contig + 15_000,
        samples=[f"person{i}" for i in range(SAMPLE_COUNT)],
    )


def _simulate_traits(doses):
    """`common` and `rare` have the causes of that class, `null` has none, and the other traits have all."""
    rng = np.random.default_rng(12)
    age = rng.normal(50, 10, SAMPLE_COUNT)
    risk_causes = [RISK_CAUSE, SHARED_CAUSE, BOUNDARY_CAUSE, SYNONYMOUS_CAUSE, SECOND_CONTIG_CAUSE]
    rare_effect = 2 * (doses[:, risk_causes].sum(axis=1) - doses[:, PROTECTIVE_CAUSE])
    common_effect = 1.2 * doses[:, COMMON_CAUSE]

    def add_noise(effect):
        return effect + 0.02 * age + rng.normal(size=SAMPLE_COUNT)

    return {
        "age": age,
        "common": add_noise(common_effect),
        "rare": add_noise(rare_effect),
        "both": add_noise(common_effect + rare_effect),
        "binary": (add_noise(common_effect + rare_effect) > 2.3).astype(int),
        "tied": np.clip(np.floor(add_noise(common_effect + rare_effect)), 0, 4) + 3,
        "null": add_noise(0),
    }


@dataclass(frozen=True, eq=False)
class LocusStudy:
    panel: Panel
    traits: dict  # the values of each trait and of the covariate `age`, by name
    genotypes: dict  # keyword arguments of `rvsel.Genotypes`
    pheno: Path
    genes: Path  # a BED file
    anno: Path  # every variant of a gene, as `lof`, `missense` or `synonymous`

    @functools.cached_property
    def names(self):
        return self.panel.format_names()

    def run_scan(self, trait, *settings, method=FORWARD, genotypes=None, pheno=None, pred=None, **run_options):
        """Scan the genes on one thread. `settings` replace the default of their class."""
        defaults = (rvsel.Regions(regions=self.genes), rvsel.Filters(max_maf=MAX_MAF))
        settings_by_class = {type(group): group for group in (*defaults, *settings)}
        return rvsel.scan(
            method,
            rvsel.Genotypes(**(genotypes or self.genotypes)),
            rvsel.Traits(pheno=pheno or self.pheno, trait=trait, covar_cols="age", pred=pred),
            *settings_by_class.values(),
            rvsel.Run(**({"threads": 1} | run_options)),
        )


@pytest.fixture(scope="session")
def locus_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("locus_study")
    panel = _simulate_panel()
    traits = _simulate_traits(panel.doses)
    gene_lines = []
    anno_lines = []
    for gene in range(VARIANT_COUNT // 20):
        columns = range(20 * gene + 2, 20 * gene + 14)
        start = panel.position[columns[0]] - 1
        gene_lines.append(f"{panel.contig[columns[0]]}\t{start}\t{panel.position[columns[-1]]}\tG{gene}\n")
        for j in columns:
            label = "synonymous" if j % 20 == SYNONYMOUS_CAUSE % 20 else ("lof", "missense")[j % 2]
            anno_lines.append(f"v{j} G{gene} {label}\n")
    (directory / "genes.bed").write_text("".join(gene_lines))
    (directory / "anno.txt").write_text("".join(anno_lines))
    return LocusStudy(
        panel=panel,
        traits=traits,
        genotypes=write_genotypes("bed", directory, panel),
        pheno=write_traits(directory / "traits.tsv", panel.samples, traits),
        genes=directory / "genes.bed",
        anno=directory / "anno.txt",
    )


def index_rows(table, key):
    """Return the rows of `table` by their value in the column `key`, which must be unique."""
    rows = {row[key]: row for row in table.to_pylist()}
    assert len(rows) == len(table)
    return rows


def list_selected_ids(table):
    return sorted({row["id"] for row in table.to_pylist() if row["role"] != "none"})


def format_ids(*columns):
    return sorted(f"v{j}" for j in columns)


def assert_consistent_tables(results, compares_roles=True):
    """Assert that each trait and variant has one answer in all tables, and that the answer is a valid one."""
    assert "failed" not in results.regions["status"].to_pylist()
    finemap = {(row["trait"], row["variant"]): row for row in results.finemap.to_pylist()}
    assert len(finemap) == len(results.finemap)
    first_rows = dict(finemap)
    for row in results.variants.to_pylist():
        key = (row["trait"], row["variant"])
        if row["pip"] is None:
            continue
        assert row["pip"] < 0.0101 or key in finemap, row
        expected = first_rows.setdefault(key, row)
        for column in ("pip", "prob_protective", "log10_bf"):
            assert row[column] == pytest.approx(expected[column], rel=1e-5, abs=1e-9), (column, row, expected)
        assert row["twin_group"] == expected["twin_group"], (row, expected)
        assert not compares_roles or row["role"] == expected["role"], (row, expected)

    rows_by_group = defaultdict(list)
    for row in finemap.values():
        assert 0 <= row["prob_protective"] <= row["pip"] + 1e-9 <= 1 + 2e-9, row
        assert row["pip"] >= 0.01 or row["credible_set"], row
        assert np.isfinite([row["beta_joint"], row["se_joint"], row["log10_bf"]]).all(), row
        assert row["role"] == "none" or row["log10_bf"] > 0, row
        rows_by_group[row["trait"], row["twin_group"] or row["variant"]].append(row)
    for rows in rows_by_group.values():
        assert len({(row["pip"], row["role"]) for row in rows}) == 1, rows
        assert sum(row["pip_variant"] for row in rows) == pytest.approx(rows[0]["pip"], abs=1e-6), rows

    for signal in results.signals.to_pylist():
        names = signal["credible_set"].split(",")
        assert len(set(names)) == signal["set_size"]
        assert signal["lead_variant"] in names
        for name in names:
            assert signal["signal"] in finemap[signal["trait"], name]["credible_set"].split(",")
    leads = [(signal["trait"], signal["lead_variant"]) for signal in results.signals.to_pylist()]
    assert len(set(leads)) == len(leads)
