"""Check that the search for relatives finds the close pairs and no others, also among mixed ancestries."""

import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed import families
from benchmarks.speed.families import AncestryGroup, HaplotypePanel, Pedigree
from rvsel.core.parallel import Workers
from rvsel.genotypes.source import open_genotypes
from rvsel.kinship.planning import COMMAND_BUDGET, SCAN_BUDGET
from rvsel.kinship.search import search_relatives
from rvsel.settings.genotypes import Genotypes
from validation.checks import Check, Section
from validation.formatting import format_markdown_table
from validation.real_data import get_vcf_path, read_sample_table

_MISSING_FRACTION = 0.01
_BUDGETS = {"`rvsel kinship`": COMMAND_BUDGET, "default": SCAN_BUDGET}
_KINSHIP_BY_DEGREE = {"first": (0.25, 0.5), "second": (0.125,), "third": (0.0625,)}
_MIN_SENSITIVITY = {"first": 0.99, "second": 0.95}
_MAX_FALSE_FRACTION = 0.01
_MAX_BIAS = 0.01
_REAL_VARIANTS_PER_EXOME = 1_150_000  # 35 Mb at the density of the real file
_SMALL_PANEL_VARIANTS = 10_000

_TEXT = """\
Families are dropped through 22 chromosomes with {locus_count} loci in all, with recombination. {related:.0%} of the
samples have a relative: a parent, a sibling, an identical twin, a half sibling, an aunt, a grandparent or a cousin,
some in families of three generations. {missing:.0%} of the calls are missing. Each input has 0.7 to 1.15 million
variants, as an exome has.

- *One ancestry* has the haplotypes of a coalescent population with recent growth.
- *Mixed* has three continents (70%, 10% and 10%), an isolate (2%), admixed samples (6%), and samples with one parent
  from each of two continents (2%).
- *1000 Genomes* has real haplotypes of 26 populations, and 2% of samples with a CEU and a YRI parent. Only 1 Mb is
  at hand, so each locus is a piece of it, with the haplotypes permuted within each population.

A false pair is a reported pair with no common ancestor in the pedigree. *Default* is the search that a scan starts
with. The error is that of the kinship coefficient against the pedigree's, over the pairs of the first and second
degree. It includes the true variation in how much of the genome relatives share.

{table}
"""


class _Scenario(NamedTuple):
    name: str
    write_cohort: Callable[[str], Pedigree]  # takes the prefix of the files


def run_validation(is_small: bool, data_directory: Path) -> Section:
    checks = []
    rows = []
    for scenario in _list_scenarios(is_small, data_directory):
        with tempfile.TemporaryDirectory() as directory:
            pedigree = scenario.write_cohort(f"{directory}/cohort")
            for search_name, budget in _BUDGETS.items():
                with open_genotypes(Genotypes(pfile=(f"{directory}/cohort",))) as source:
                    relatedness = search_relatives(source, budget, Workers()).relatedness
                pairs = zip(relatedness.first.tolist(), relatedness.second.tolist(), strict=True)
                estimate_by_pair = dict(zip(pairs, relatedness.value / 2, strict=True))
                cells, new_checks = score_pairs(f"{scenario.name}, {search_name}", estimate_by_pair, pedigree)
                rows.append([scenario.name, f"{len(pedigree.genotyped):,}", search_name, *cells])
                checks += new_checks
    header = ["Cohort", "Samples", "Search", "First degree", "Second", "Third", "False pairs", "Mean error", "SD"]
    text = _TEXT.format(
        locus_count=families.LOCUS_COUNT,
        related=families.RELATED_FRACTION,
        missing=_MISSING_FRACTION,
        table=format_markdown_table(header, rows),
    )
    return Section("Finding relatives", text, checks)


def score_pairs(
    name: str, estimate_by_pair: dict[tuple[int, int], float], pedigree: Pedigree
) -> tuple[list[str], list[Check]]:
    """Return the cells of a table row, and the checks."""
    expected = np.array(list(pedigree.kinship_by_pair.values()))
    estimated = np.array([estimate_by_pair.get(pair, np.nan) for pair in pedigree.kinship_by_pair])
    is_found = ~np.isnan(estimated)
    cells = []
    checks = []
    for degree, values in _KINSHIP_BY_DEGREE.items():
        degree_found = is_found[np.isin(expected, values)]
        cells.append(f"{degree_found.sum():,} of {len(degree_found):,}")
        if degree in _MIN_SENSITIVITY:
            checks.append(Check(f"{name}: {degree} degree found", degree_found.mean(), low=_MIN_SENSITIVITY[degree]))
    false_count = len(estimate_by_pair) - is_found.sum()
    errors = (estimated - expected)[is_found & (expected > _KINSHIP_BY_DEGREE["third"][0])]
    cells += [f"{false_count:,} of {len(estimate_by_pair):,}", f"{errors.mean():.4f}", f"{errors.std():.3f}"]
    checks += [
        Check(f"{name}: false pairs", false_count / max(1, len(estimate_by_pair)), high=_MAX_FALSE_FRACTION),
        Check(f"{name}: mean error", errors.mean(), low=-_MAX_BIAS, high=_MAX_BIAS),
    ]
    return cells, checks


def _list_scenarios(is_small: bool, data_directory: Path) -> list[_Scenario]:
    real = _Scenario("1000 Genomes", lambda prefix: _write_real_cohort(prefix, is_small, data_directory))
    if is_small:
        return [real]
    return [
        _Scenario("One ancestry", lambda prefix: _write_simulated_cohort(prefix, families.SINGLE_ANCESTRY, 700_000)),
        _Scenario("Mixed", lambda prefix: _write_simulated_cohort(prefix, families.MIXED_ANCESTRY, 1_000_000)),
        real,
    ]


def _write_simulated_cohort(prefix: str, groups: tuple[AncestryGroup, ...], variant_count: int) -> Pedigree:
    pedigree = families.draw_pedigree(10_000, families.RELATED_FRACTION, groups, np.random.default_rng(1))
    families.write_simulated_cohort(
        prefix, pedigree, variant_count=variant_count, max_frequency=1, missing_fraction=_MISSING_FRACTION, seed=1
    )
    return pedigree


def _write_real_cohort(prefix: str, is_small: bool, data_directory: Path) -> Pedigree:
    """The cohort is smaller than the panel, because not every founder is genotyped."""
    rng = np.random.default_rng(2)
    panel, population_names = _read_real_panel(data_directory, _SMALL_PANEL_VARIANTS if is_small else None)
    mixed_group = AncestryGroup(0.02, (population_names.index("CEU"),), (population_names.index("YRI"),))
    fractions = (1 - mixed_group.fraction) * np.bincount(panel.population) / len(panel.population)
    groups = [AncestryGroup(fraction, (index,), (index,)) for index, fraction in enumerate(fractions)]
    sample_count = 800 if is_small else 1700
    variant_count = _REAL_VARIANTS_PER_EXOME // (6 if is_small else 1) // families.LOCUS_COUNT * families.LOCUS_COUNT
    pedigree = families.draw_pedigree(sample_count, families.RELATED_FRACTION, [*groups, mixed_group], rng)
    loci = families.iterate_loci(panel, pedigree, families.LOCUS_COUNT, variant_count, rng)
    families.write_loci(prefix, loci, (variant_count, sample_count), _MISSING_FRACTION, rng)
    return pedigree


def _read_real_panel(data_directory: Path, max_variant_count: int | None) -> tuple[HaplotypePanel, list[str]]:
    """Return the phased haplotypes, and the names of the populations. Every call of the file has the form `0|1`."""
    carriers = []
    with gzip.open(get_vcf_path(data_directory)) as file:
        header = next(line for line in file if line.startswith(b"#CHROM"))
        sample_ids = header.decode().split()[9:]
        for line in file:
            alleles = np.frombuffer(line[-4 * len(sample_ids) :], np.uint8)[::2]
            carriers.append(np.flatnonzero(alleles == ord("1")))
            if len(carriers) == max_variant_count:
                break
    rows_by_id = read_sample_table(data_directory)
    names, population = np.unique([rows_by_id[name]["population"] for name in sample_ids], return_inverse=True)
    return families.build_panel(carriers, np.repeat(population, 2)), names.tolist()
