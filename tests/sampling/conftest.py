import functools
import warnings

import pytest

import bayespoly as bp


@pytest.fixture(scope="session")
def sample():
    """`bp.sample`, seeded and quiet. A run that fails its convergence checks is an error."""

    @functools.wraps(bp.sample)
    def checked(*arguments, **options):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "The sampler's checks")
            return bp.sample(*arguments, **{"seed": 0, "progress": False} | options)

    return checked
