import pytest

from tests.support.cli_runner import run_rvsel
from tests.support.study import study

__all__ = ["run_rvsel", "study"]


@pytest.fixture
def input_options(study):
    """The options that give a command the study's genotypes, trait, covariate and windows."""
    return f"--bfile={study.genotypes['bfile']}", *study.get_cli_options()
