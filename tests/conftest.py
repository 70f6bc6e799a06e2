import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of published data sets, which are not ours to distribute."""
    folder = os.environ.get("BAYESPOLY_REFERENCE_DATA")
    if not folder:
        pytest.skip("set BAYESPOLY_REFERENCE_DATA to the folder of reference data")
    return Path(folder)
