"""The simulated cohorts on which `family_example.R` ran SKAT, GMMAT and survival.

python -m tests.peers.family_example DIRECTORY writes them.
"""

import sys

import rvsel

_COMMON_SETTINGS = {"samples": 1200, "genes": 12, "causal_genes": 2, "format": "bed", "gamma": 0.25}


def write_cohorts(directory):
    """Write the files of three cohorts, each with the prefix of its outcome."""
    for outcome, options in {
        "quantitative": {"relatives": 0.8, "pedigree": "extended"},
        "binary": {"relatives": 0.8, "pedigree": "biobank", "prevalence": 0.3},
        "survival": {"prevalence": 0.3},
    }.items():
        rvsel.simulate(rvsel.Simulation(out=f"{directory}/{outcome}", outcome=outcome, **_COMMON_SETTINGS, **options))


if __name__ == "__main__":
    write_cohorts(sys.argv[1])
