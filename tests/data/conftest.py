import pytest
from astropy.utils import iers


@pytest.fixture(autouse=True)
def offline():
    """astropy would fetch its table of leap seconds once that has aged."""
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        yield
