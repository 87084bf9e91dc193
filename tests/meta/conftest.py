from tests.support.cli_runner import run_rvsel
from tests.support.locus_study import locus_study
from tests.support.meta_study import meta_study
from tests.support.stream_fixtures import tiny_batches

__all__ = ["locus_study", "meta_study", "run_rvsel", "tiny_batches"]
