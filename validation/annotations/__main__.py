"""Run chosen simulated scenarios of the annotation validation, and print their figures."""

from validation.annotations import report
from validation.annotations.scenarios import SCENARIOS
from validation.formatting import format_failure_lines
from validation.loci.study import parse_study_arguments, run_scenarios

if __name__ == "__main__":
    results = run_scenarios(*parse_study_arguments("python -m validation.annotations", SCENARIOS))
    print(report.format_wrong_call_table(results), report.format_scan_calibration(results), sep="\n\n", end="\n\n")
    print(report.format_label_calibration(results), report.format_bevimed_table(results), sep="\n\n")
    print(*format_failure_lines(report.make_checks(results, is_small=False), is_small=False), sep="\n")
