"""Run chosen scenarios of the locus validation, and print their figures."""

from validation.formatting import format_failure_lines
from validation.loci.checks import make_checks
from validation.loci.scenarios import SCENARIOS
from validation.loci.study import parse_study_arguments, run_scenarios
from validation.loci.tables import format_group_calibration, format_scan_table, format_susie_table

if __name__ == "__main__":
    results = run_scenarios(*parse_study_arguments("python -m validation.loci", SCENARIOS))
    print(format_scan_table(results), format_group_calibration(results), format_susie_table(results), sep="\n\n")
    print(*format_failure_lines(make_checks(results, is_small=False), is_small=False), sep="\n")
