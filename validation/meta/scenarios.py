"""The scenarios of the locus validation, as the inputs of direct scans, exports and meta-analyses."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cyvcf2
import numpy as np

from validation.loci.cohorts import Cohort
from validation.loci.replicates import Replicate, write_replicates
from validation.loci.scans import ScanOutput, make_input_options
from validation.loci.scenarios import Scenario
from validation.loci.study import Study
from validation.meta.sites import (
    ANCESTRY_COVARIATES,
    SMALL_FLANK,
    export_sites,
    make_scenario_directory,
    run_scan_in_process,
)


@dataclass(frozen=True)
class PreparedScenario:
    """A scenario whose traits are in `directory`. In each method, `command` is a command with its own options."""

    scenario: Scenario
    cohort: Cohort
    replicates: list[Replicate]
    directory: Path
    scope_options: tuple[str, ...]  # of every command

    def export_scores(self, samples_by_site: Mapping[str, list[str]], min_cell: int = 1) -> list[str]:
        """Return the `--scores` options of the sites."""
        return export_sites(self._list_input_options(), samples_by_site, self.directory, min_cell)

    def scan_genotypes(self, command: Sequence[str], output_name: str) -> ScanOutput:
        arguments = [*command, *self._list_input_options(), *self.scenario.list_mask_options()]
        return run_scan_in_process(arguments, self.directory / output_name)

    def scan_scores(self, command: Sequence[str], score_options: Sequence[str], output_name: str) -> ScanOutput:
        """The labels come from the exports."""
        region_options = [*self.scenario.list_region_options(self.cohort), *self.scenario.list_mask_options()]
        arguments = [*command, *score_options, "--all-traits", *region_options, *self.scope_options]
        return run_scan_in_process(arguments, self.directory / output_name)

    def _list_input_options(self) -> list[str]:
        return [
            *make_input_options(self.cohort, self.directory, ANCESTRY_COVARIATES),
            *self.scenario.list_region_options(self.cohort),
            *self.scenario.list_label_options(self.cohort),
            *self.scope_options,
        ]


def prepare_scenario(scenario: Scenario, study: Study, subsection: str, is_small: bool) -> PreparedScenario:
    """Write the first `scenario.trait_count` traits that the locus validation draws for it.

    The small run reads only the genes with a causal variant, and the variants near them.
    """
    cohort = study.load_cohort(scenario.model)
    directory = make_scenario_directory(study, subsection, scenario.name)
    replicates = scenario.model.draw_replicates(cohort, study.seed, scenario.trait_count)
    write_replicates(directory, cohort, replicates)
    scope_options: tuple[str, ...] = ()
    if is_small:
        causal_variants = np.concatenate([replicate.causal_variants for replicate in replicates])
        genes = [name for name, variants in cohort.genes.items() if np.isin(variants, causal_variants).any()]
        scope_options = ("--gene", ",".join(genes))
        cohort = _extract_genes(cohort, genes, directory / "genes.vcf")
    return PreparedScenario(scenario, cohort, replicates, directory, scope_options)


def _extract_genes(cohort: Cohort, genes: list[str], path: Path) -> Cohort:
    """Write the variants near `genes`, which are in genomic order, to `path`. Return `cohort` with that input."""
    _, source_path = cohort.genotype_options
    source = cyvcf2.VCF(source_path)
    contig = cohort.variant_names[0].split(":")[0]
    with contextlib.closing(source), path.open("w", encoding="utf-8") as file:
        file.write(source.raw_header)
        end = 0
        for gene in genes:
            positions = cohort.positions[cohort.genes[gene]]
            start = max(positions[0] - SMALL_FLANK, end + 1)
            end = positions[-1] + SMALL_FLANK
            file.writelines(str(record) for record in source(f"{contig}:{start}-{end}") if start <= record.POS)
    return replace(cohort, genotype_options=("--vcf", str(path)))
