import os
from pathlib import Path

import pytest

# Set before numba is imported: without it, a kernel that overruns an array fails silently.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    directory = ROOT.parent / "shared"
    assert directory.is_dir(), f"Tests marked 'shared' need the public data in {directory}"
    return directory
