"""Simulate the traits of scenarios, scan them, and evaluate the output files."""

import argparse
import fnmatch
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from validation.loci.cohorts import Cohort, load_cohort
from validation.loci.outcomes import ScanResult, evaluate_scan
from validation.loci.replicates import REPORTED_SEED, Replicate, TraitModel, write_replicates
from validation.loci.scans import run_scan

DEFAULT_WORK_DIRECTORY = Path(__file__).parents[2] / "build" / "validation"


class ScannableScenario(Protocol):
    name: str
    trait_count: int
    scan_names: tuple[str, ...]
    model: TraitModel

    def prepare_scan(self, scan_name: str, cohort: Cohort, trait_directory: Path) -> list[str]:
        """Return rvsel's arguments, and write any input that only this scan reads to `trait_directory`."""


ScenarioT = TypeVar("ScenarioT", bound=ScannableScenario)


@dataclass(frozen=True)
class Study:
    """The settings that all scenarios share."""

    data_directory: Path
    work_directory: Path = DEFAULT_WORK_DIRECTORY  # for the cohorts, which are reused, and for the scans' files
    seed: int = REPORTED_SEED
    process_count: int = 2
    extra_options: tuple[str, ...] = ()  # of every scan

    def load_cohort(self, model: TraitModel) -> Cohort:
        return load_cohort(model.cohort_name, self.data_directory, self.work_directory)


@dataclass(frozen=True)
class ScenarioResult(Generic[ScenarioT]):
    scenario: ScenarioT
    cohort: Cohort
    replicates: list[Replicate]
    scans: dict[str, ScanResult]  # by scan name


def run_scenarios(scenarios: Sequence[ScenarioT], study: Study) -> list[ScenarioResult[ScenarioT]]:
    cohorts = [study.load_cohort(scenario.model) for scenario in scenarios]

    def run_scenario(scenario: ScenarioT, cohort: Cohort) -> ScenarioResult[ScenarioT]:
        directory = study.work_directory / f"seed-{study.seed}" / scenario.name
        replicates = scenario.model.draw_replicates(cohort, study.seed, scenario.trait_count)
        write_replicates(directory, cohort, replicates)
        scans = {}
        for scan_name in scenario.scan_names:
            arguments = [*scenario.prepare_scan(scan_name, cohort, directory), *study.extra_options]
            scans[scan_name] = evaluate_scan(run_scan(arguments, directory / scan_name), cohort, replicates)
        return ScenarioResult(scenario, cohort, replicates, scans)

    with ThreadPoolExecutor(study.process_count) as pool:
        return list(pool.map(run_scenario, scenarios, cohorts))


def parse_study_arguments(program: str, scenarios: Sequence[ScenarioT]) -> tuple[list[ScenarioT], Study]:
    """Return the subset of `scenarios`, and the settings, that the command line chooses."""
    parser = argparse.ArgumentParser(
        program,
        description="Run some scenarios and print their figures, without rewriting the manual.",
        epilog=f"Scenarios: {' '.join(scenario.name for scenario in scenarios)}",
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="names or patterns of scenarios, such as 'real-*'")
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains real/")
    parser.add_argument("--work", type=Path, default=DEFAULT_WORK_DIRECTORY, help="directory for cohorts and scans")
    parser.add_argument("--seed", type=int, default=1, help=f"default: 1. The manual reports {REPORTED_SEED}")
    parser.add_argument("--traits", type=int, help="number of traits in each scenario (default: the full run's)")
    parser.add_argument("--scans", help="comma-separated names of the scans to run (default: each scenario's own)")
    parser.add_argument("--processes", type=int, default=1, help="number of concurrent scans")
    parser.add_argument("--options", default="", help="further options of every scan, as in --options='--flank 1000'")
    arguments = parser.parse_args()
    chosen_scenarios = [
        replace(
            scenario,
            trait_count=arguments.traits or scenario.trait_count,
            scan_names=tuple(arguments.scans.split(",")) if arguments.scans else scenario.scan_names,
        )
        for scenario in scenarios
        if any(fnmatch.fnmatch(scenario.name, pattern) for pattern in arguments.patterns)
    ]
    if not chosen_scenarios:
        parser.error(f"no scenario matches {' '.join(arguments.patterns)}; --help lists the scenarios")
    study = Study(
        data_directory=arguments.data,
        work_directory=arguments.work,
        seed=arguments.seed,
        process_count=arguments.processes,
        extra_options=tuple(shlex.split(arguments.options)),
    )
    return chosen_scenarios, study
