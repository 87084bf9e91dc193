from tests.support.cli_runner import run_rvsel

__all__ = ["run_rvsel"]
