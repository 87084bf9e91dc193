"""Regenerate susie_results.tsv: python -m validation.loci.susie RSCRIPT DATA_DIRECTORY WORK_DIRECTORY [SCENARIO...]"""

import sys
from pathlib import Path

import numpy as np

from validation.loci.peers import format_peer_row, replace_peer_rows, run_r_script
from validation.loci.scenarios import SUSIE_RESULTS_PATH, SUSIE_TRAIT_COUNTS, Scenario
from validation.loci.study import Study

_MIN_EFFECT_COUNT = 10
_DESCRIPTION = (
    "susie on the sparse genotypes of the whole locus, one column for each duplicate group with its size as the prior "
    "weight, and the traits' residuals from age and sex; L = max(10, causal variants), coverage = NULL, otherwise the "
    "defaults"
)
_R_SCRIPT = """
cat(format(packageVersion("susieR")), "\\n")
weights <- read_array("weights")
effect_counts <- read_array("effect_counts")
for (k in seq_along(effect_counts)) {
  time <- system.time(fit <- suppressMessages(suppressWarnings(susieR::susie(
    genotypes, traits[, k], L = effect_counts[k], prior_weights = weights / sum(weights), coverage = NULL))))
  print_fit(time, susieR::susie_get_pip(fit))
}
"""


def write_susie_results(rscript_path: str, scenario: Scenario, study: Study) -> None:
    cohort = study.load_cohort(scenario.model)
    replicates = scenario.model.draw_replicates(cohort, study.seed, scenario.trait_count)
    groups, group_sizes = np.unique(cohort.groups, return_counts=True)
    design = np.column_stack([np.ones(cohort.sample_count), cohort.covariates["age"], cohort.covariates["sex"]])
    traits = np.column_stack([replicate.values for replicate in replicates])
    arrays = {
        "traits": (traits - design @ np.linalg.lstsq(design, traits)[0]).T,
        "weights": group_sizes,
        "effect_counts": [max(_MIN_EFFECT_COUNT, len(replicate.causal_variants)) for replicate in replicates],
    }
    version, fits = run_r_script(rscript_path, _R_SCRIPT, cohort.allele_counts[groups], arrays)
    names = [cohort.variant_names[group] for group in groups]
    rows = [format_peer_row(scenario.name, *pair, names) for pair in zip(replicates, fits, strict=True)]
    replace_peer_rows(SUSIE_RESULTS_PATH, f"susieR {version}: {_DESCRIPTION}", rows)


if __name__ == "__main__":
    for name in sys.argv[4:] or SUSIE_TRAIT_COUNTS:
        write_susie_results(
            sys.argv[1], Scenario(name, SUSIE_TRAIT_COUNTS[name]), Study(Path(sys.argv[2]), Path(sys.argv[3]))
        )
