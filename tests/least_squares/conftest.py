from pathlib import Path

import numpy as np
import pandas as pd
import pytest

WORKED = Path(__file__).parents[2] / "examples" / "data"


@pytest.fixture
def wave():
    """Forty noisy points of a sine, at random x."""
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1, 40)
    return x, np.sin(2 * np.pi * x) + 0.2 * rng.normal(size=40)


@pytest.fixture(params=["none", "weights", "sigma", "noise_cov"])
def noise(request):
    """A noise argument for `wave`, and the covariance that it stands for."""
    sigma = np.random.default_rng(2).uniform(0.1, 0.4, 40)
    lag = np.abs(np.subtract.outer(np.arange(40), np.arange(40)))
    correlated = np.outer(sigma, sigma) * 0.6**lag
    return {
        "none": ({}, np.eye(40)),
        "weights": ({"weights": 7 / sigma**2}, np.diag(sigma**2)),
        "sigma": ({"sigma": sigma}, np.diag(sigma**2)),
        "noise_cov": ({"noise_cov": correlated}, correlated),
    }[request.param]


@pytest.fixture
def temperature():
    return pd.read_csv(WORKED / "temperature.csv").to_numpy().T


@pytest.fixture
def orders():
    return pd.read_csv(WORKED / "orders.csv").query("2 <= id <= 19").to_numpy(float).T


@pytest.fixture
def prml(reference):
    return np.loadtxt(reference / "prml" / "curvefitting.txt").T
