"""The two tuberculosis cohorts, exported apart, against the targets of their pooled run."""

import csv
import gzip
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatch

from validation.checks import Section
from validation.formatting import format_check_table
from validation.loci.scans import TraitTables
from validation.loci.study import Study
from validation.meta.sites import export_sites, make_scenario_directory, run_scan_in_process
from validation.tuberculosis import check_tuberculosis, get_input_path, list_input_options

_METHOD = """\
The checks of the pooled tuberculosis run, on separate exports of its cohorts: 15,327 isolates with 0.9% resistant, and
1,127 with 66%. Only the first has `log2_mic`."""


def validate_tuberculosis(study: Study, is_small: bool, pattern: str) -> Section:
    """`pattern` chooses among the names of the checks."""
    checks = [
        replace(check, name=f"Exported apart, {check.name}")
        for check in check_tuberculosis(study, is_small, _scan_exports)
        if fnmatch(check.name, pattern)
    ]
    return Section("Tuberculosis", f"{_METHOD}\n\n{format_check_table(checks)}", checks)


def _scan_exports(study: Study, trait_name: str, has_annotations: bool) -> TraitTables:
    samples_by_site = defaultdict(list)
    with gzip.open(get_input_path(study, "traits.tsv.gz"), "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row[trait_name] != "NA":
                samples_by_site[row["cohort"]].append(row["IID"])
    directory = make_scenario_directory(
        study, "tuberculosis", f"{trait_name}-{'labels' if has_annotations else 'none'}"
    )
    score_options = export_sites(list_input_options(study, trait_name, has_annotations), samples_by_site, directory)
    arguments = ["forward", *score_options, "--trait", trait_name, "--regions", str(get_input_path(study, "genes.bed"))]
    arguments += ["--max-resamples", "0"]  # no check reads `p_selection`
    return run_scan_in_process(arguments, directory / "meta").tables_by_trait[trait_name]
