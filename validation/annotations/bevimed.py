"""Regenerate bevimed_*.tsv. BeviMed is run on the causal genes alone, so it makes no false call elsewhere.

python -m validation.annotations.bevimed RSCRIPT DATA_DIRECTORY WORK_DIRECTORY [SCENARIO...]
"""

import sys
from pathlib import Path

import numpy as np

from validation.annotations.scenarios import (
    BEVIMED_RESULTS_PATHS,
    BEVIMED_TRAIT_COUNTS,
    CAUSAL_FRACTIONS,
    CAUSAL_GENE_COUNTS,
    Scenario,
)
from validation.loci.cohorts import GENE_COUNT
from validation.loci.peers import format_peer_row, replace_peer_rows, run_r_script
from validation.loci.study import Study

_DESCRIPTION = (
    "bevimed_m (dominant) on each causal gene, one column for each duplicate group; the conditional probabilities "
    "times that of association, whose prior is the true fraction of causal genes; {weights}, otherwise the defaults"
)
_WEIGHT_DESCRIPTIONS = {"none": "no variant_weights", "labels": "variant_weights = the labels' true log odds"}
_R_SCRIPT = """
cat(format(packageVersion("BeviMed")), "\\n")
set.seed(1)
column_genes <- read_array("column_genes")
causal_genes <- matrix(read_array("causal_genes"), ncol = ncol(traits))
weights <- read_array("weights")
for (k in seq_len(ncol(traits))) {
  y <- traits[, k] == 1
  probabilities <- numeric(shape[2])
  time <- system.time(for (gene in causal_genes[, k]) {
    columns <- which(column_genes == gene)
    fit <- BeviMed::bevimed_m(y, genotypes[, columns], variant_weights = if (length(weights)) weights[columns],
      return_x_trace = FALSE)
    log_odds <- BeviMed::extract_gamma1_evidence(fit) - BeviMed::gamma0_evidence(y) + qlogis(read_array("prior"))
    probabilities[columns] <- plogis(log_odds) * BeviMed::extract_conditional_prob_pathogenic(fit)
  })
  print_fit(time, probabilities)
}
"""


def write_bevimed_results(rscript_path: str, scenario: Scenario, scan_name: str, study: Study) -> None:
    model = scenario.model
    cohort = study.load_cohort(model)
    replicates = model.draw_replicates(cohort, study.seed, scenario.trait_count)
    causal_probabilities = np.array([CAUSAL_FRACTIONS[label] for label in cohort.labels])
    variants = []
    column_genes = []
    weights = []
    for gene_index, gene in enumerate(cohort.genes.values()):
        for group in np.unique(cohort.groups[gene]):
            members = gene[cohort.groups[gene] == group]
            variants.append(members[0])
            column_genes.append(gene_index)
            weights.append(np.log(1 / np.prod(1 - causal_probabilities[members]) - 1))
    arrays = {
        "traits": [replicate.values for replicate in replicates],
        "column_genes": column_genes,
        "causal_genes": [
            np.flatnonzero([np.isin(gene, replicate.causal_variants).any() for gene in cohort.genes.values()])
            for replicate in replicates
        ],
        "weights": weights if scan_name == "labels" else [],
        "prior": [CAUSAL_GENE_COUNTS[model.cohort_name] / GENE_COUNT],
    }
    version, fits = run_r_script(rscript_path, _R_SCRIPT, cohort.allele_counts[variants], arrays)
    names = [cohort.variant_names[index] for index in variants]
    rows = [format_peer_row(scenario.name, *pair, names) for pair in zip(replicates, fits, strict=True)]
    comment = f"BeviMed {version}: {_DESCRIPTION.format(weights=_WEIGHT_DESCRIPTIONS[scan_name])}"
    replace_peer_rows(BEVIMED_RESULTS_PATHS[scan_name], comment, rows)


if __name__ == "__main__":
    for name in sys.argv[4:] or BEVIMED_TRAIT_COUNTS:
        for compared_scan_name in BEVIMED_RESULTS_PATHS:
            write_bevimed_results(
                sys.argv[1],
                Scenario(name, BEVIMED_TRAIT_COUNTS[name]),
                compared_scan_name,
                Study(Path(sys.argv[2]), Path(sys.argv[3])),
            )
