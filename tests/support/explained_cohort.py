"""A cohort in which signals outside some genes explain their association."""

import numpy as np

import rvsel
from tests.support.genotype_writers import Panel, write_genotypes
from tests.support.study import write_traits

# The positions of the causal variants, and of a duplicate outside the genes of the one at `RARE_CAUSE`.
COMMON_CAUSE = 100
TRIPLETON_CAUSE = 200
OUTSIDE_DUPLICATE = 300
RARE_CAUSE = 3000

_SAMPLE_COUNT = 2000
_GENE_STARTS = {"TAGS_COMMON": 1000, "TAGS_TRIPLETON": 2000, "CAUSAL": 3000, "NULL": 4000, "PRIVATE": 5000}
_GENE_LENGTH = 100
_CARRIERS = {
    COMMON_CAUSE: range(400),
    TRIPLETON_CAUSE: range(500, 503),
    OUTSIDE_DUPLICATE: range(600, 630),
    **{1000 + index: range(30 * index, 30 * index + 30) for index in range(4)},
    2000: range(500, 507),
    RARE_CAUSE: range(600, 630),
    3001: range(700, 730),
    4000: range(800, 830),
    **{5000 + index: [900] for index in range(15)},
}
_EFFECTS = {COMMON_CAUSE: 1.5, TRIPLETON_CAUSE: 9, RARE_CAUSE: -2}


def scan_explained_cohort(directory, method, outlier_effect=0):
    """Return the results, whose prefix is `directory / "run"`. One sample has all the variants of the gene PRIVATE."""
    positions = list(_CARRIERS)
    doses = np.zeros((_SAMPLE_COUNT, len(positions)))
    for index, carriers in enumerate(_CARRIERS.values()):
        doses[list(carriers), index] = 1
    trait = doses @ [_EFFECTS.get(position, 0) for position in positions]
    trait += np.random.default_rng(2).normal(size=_SAMPLE_COUNT)
    trait[900] += outlier_effect
    panel = Panel(doses, position=np.array(positions))
    lines = [f"1\t{start - 1}\t{start + _GENE_LENGTH}\t{gene}\n" for gene, start in _GENE_STARTS.items()]
    (directory / "genes.bed").write_text("".join(lines))
    return rvsel.scan(
        method,
        rvsel.Genotypes(**write_genotypes("vcf", directory, panel)),
        rvsel.Traits(pheno=write_traits(directory / "traits.tsv", panel.samples, {"y": trait})),
        rvsel.Regions(regions=directory / "genes.bed"),
        rvsel.Model(transform="none"),
        rvsel.Run(out=directory / "run", threads=1),
    )
