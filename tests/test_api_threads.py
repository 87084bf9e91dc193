import os
import subprocess
import sys

from tests.support.processes import ROOT

# In a new process, so that rvsel is imported before numpy.
SCRIPT = """
import rvsel
from threadpoolctl import threadpool_info

def print_blas_threads(position, fraction):
    print(max(pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]))

inputs = rvsel.Genotypes(vcf="test_data/cohort.vcf.gz"), rvsel.Traits(pheno="test_data/cohort.pheno.tsv")
rvsel.scan(rvsel.RegionTests(), *inputs, progress=print_blas_threads)
"""


def test_blas_has_one_thread_during_a_scan():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=ROOT, env=environment, text=True)
    assert set(output.split()) == {"1"}
