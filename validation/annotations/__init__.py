"""Whole scans through the command line: do annotations help, and is the selection right on a real trait?"""

from pathlib import Path

from validation.annotations import report
from validation.annotations.known_failures import KNOWN_FAILURES
from validation.annotations.scenarios import SCENARIOS, SMALL_SCENARIOS
from validation.checks import Section, attach_known_failures
from validation.formatting import format_check_table
from validation.loci.study import Study, run_scenarios
from validation.tuberculosis import check_tuberculosis

_TUBERCULOSIS = """\
### Tuberculosis

Default `forward` on five genes in 16,454 isolates, for bedaquiline resistance and for the minimum inhibitory
concentration (MIC). Loss of Rv0678 raises both, loss of mmpL5 lowers the MIC, and synonymous variants are negative
controls. The WHO's grades rest partly on the same isolates."""
_SIMULATION = """\
### Simulated scans

The cohorts, effect sizes and counting are those of the [locus validation](#fine-mapping-of-whole-loci). Each trait has
2 causal genes of 40 in the real cohort, and 5 in the coalescent one. In those, the labels `lof`, `damaging`, `benign`
and `synonymous` (8%, 20%, 37% and 35% of the variants) are causal with probability 0.9, 0.55, 0.08 and 0.01. A gene's
effects share a direction, which is risk for a binary trait.

The scan `none` has `--prior-features none`. `score` has no labels, but their log odds with noise of SD 0.5, missing for
5% of the variants. Missed and false variants are means over the traits."""
_CALIBRATION = """\
Each cell has the causal fraction, the mean `pip`, and the number of twin groups. The second table splits the scan
`labels`, and its tenths are checked from 100 groups up."""
_BEVIMED = """\
### Against BeviMed

BeviMed gets only the causal genes, and selects above 0.5. Against the scan `labels`, its variant weights are the true
log odds. Its calls and options are stored in `validation/annotations/bevimed_*.tsv`."""


def run_validation(is_small: bool, data_directory: Path) -> Section:
    study = Study(data_directory, process_count=1 if is_small else 2)
    tuberculosis_checks = check_tuberculosis(study, is_small)
    results = run_scenarios(SMALL_SCENARIOS if is_small else SCENARIOS, study)
    blocks = [
        *(_TUBERCULOSIS, format_check_table(tuberculosis_checks)),
        *(_SIMULATION, report.format_wrong_call_table(results)),
        *(_CALIBRATION, report.format_scan_calibration(results), report.format_label_calibration(results)),
        *(_BEVIMED, report.format_bevimed_table(results)),
    ]
    checks = tuberculosis_checks + report.make_checks(results, is_small)
    checks = attach_known_failures(checks, {} if is_small else KNOWN_FAILURES)
    return Section("Annotations and a real trait", "\n\n".join(blocks), checks)
