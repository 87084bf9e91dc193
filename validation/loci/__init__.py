"""Whole scans through the command line: does fine-mapping name the causal variants, and not their neighbours?"""

from pathlib import Path

from validation.checks import Section, attach_known_failures
from validation.loci.checks import make_checks
from validation.loci.known_failures import KNOWN_FAILURES
from validation.loci.scenarios import SCENARIOS, SMALL_SCENARIOS
from validation.loci.study import Study, run_scenarios
from validation.loci.tables import format_group_calibration, format_scan_table, format_susie_table
from validation.probability_bins import MIN_BIN_COUNT

_METHOD = """\
Each row is one run of the command line on many traits, judged only by the files that it writes. Twins are found from
the genotypes of the whole locus and count once. A call is true if its twin group has a causal variant.

The `real` cohort is 1 Mb of chromosome 22 in 2,504 samples. The `coalescent` cohort is 2.4 Mb in 100,000 samples, with
recent growth, common variants, and a fifth of the human mutation rate. Each has 40 simulated genes of 200 rare
variants, with three nested masks. A `binary` trait's cases are the top 5% of the quantitative one.

| Architecture | Regions | Causal variants |
| --- | --- | --- |
| `rare` | Windows | 4 of 100 neighbouring rare variants |
| `common` | Windows | One with a MAF above 5% |
| `both` | Windows | Those of `rare` and of `common` |
| `gene` | Genes | A tenth of one gene's widest mask, and a common one |
| `singletons` | Genes | 36 singletons of one gene's widest mask, all raising the trait |
| `unmasked` | Genes | One rare variant with 15 or more minor alleles, in a gene but in no mask |
| `isolated` | Genes | A tenth of one gene's widest mask, with 0.6 times the usual effects |
| `null` | Windows | None |

A rare variant's effect is 0.55 x abs(log10 MAF) residual SDs in the real cohort, and raises the trait with probability
0.8. The common variant has 8% of the variance. With 100,000 samples these become 0.38 and 0.2%, so that a singleton
(z = 2) and the common variant (z = 15) are as hard to detect as with 2,504.

"Missed" and "False" count rare variants in the selections of significant regions. They, the significant regions and
the CPU seconds are means over the traits. "False selections" counts every selected variant, in any region or in none.
`python -m validation.loci` runs chosen scenarios with other seeds."""
_CALIBRATION = f"""\
### Calibration

Each cell has the causal fraction, the mean `pip`, and the number of twin groups with a `pip` of 0.01 or more. Every
tenth of the first column is checked, and in the others each tenth with {MIN_BIN_COUNT} groups or more."""
_SUSIE = """\
### Against susieR

Each cell has rvsel's value, then susieR's, on the same traits. susieR has the whole locus, and selects above 0.5. Its
calls and times are stored in `validation/loci/susie_results.tsv`, with its options. It is slow, so it has few traits.
rvsel's time is that of a run on many traits, start-up included, divided by their number."""


def run_validation(is_small: bool, data_directory: Path) -> Section:
    study = Study(data_directory, process_count=1 if is_small else 2)
    results = run_scenarios(SMALL_SCENARIOS if is_small else SCENARIOS, study)
    blocks = [
        *(_METHOD, format_scan_table(results)),
        *(_CALIBRATION, format_group_calibration(results)),
        *(_SUSIE, format_susie_table(results)),
    ]
    checks = attach_known_failures(make_checks(results, is_small), {} if is_small else KNOWN_FAILURES)
    return Section("Fine-mapping of whole loci", "\n\n".join(blocks), checks)
