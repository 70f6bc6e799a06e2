"""Small data sets that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]

T = np.arange(12.0)
Q = 1 + 2 * T - 0.3 * T**2 + 0.1 * np.cos(2.4 * T)
T.flags.writeable = Q.flags.writeable = False


def wave(count=60, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, count)
    return x, np.sin(5 * x) + rng.normal(0, noise, count)


def worked(name):
    return pd.read_csv(ROOT / "examples" / "data" / f"{name}.csv")


def assert_same_fit(actual, expected, x, rtol=1e-8):
    """The same choice of degree, curve, noise and band, to `rtol` of the size of each."""
    assert actual.degree == expected.degree
    assert actual.dof == expected.dof
    np.testing.assert_array_equal(actual.selection.degrees, expected.selection.degrees)
    np.testing.assert_allclose(
        actual.selection.probability, expected.selection.probability, atol=10 * rtol
    )
    np.testing.assert_allclose(actual.log_evidence, expected.log_evidence, rtol=rtol, atol=rtol)
    np.testing.assert_allclose(actual.noise_std, expected.noise_std, rtol=rtol)
    np.testing.assert_allclose(actual.stderr, expected.stderr, rtol=10 * rtol)
    assert (
        abs(actual.coef - expected.coef) <= rtol * (abs(expected.coef) + 10 * expected.stderr)
    ).all()
    band = np.array(expected.band(x))
    np.testing.assert_allclose(actual.band(x), band, rtol=0, atol=rtol * abs(band).max())


def assert_same_curve(actual, expected, x, rtol=1e-8):
    """The same best curve, noise and band, though the data or the evidence may differ."""
    assert (actual.degree, actual.dof) == (expected.degree, expected.dof)
    np.testing.assert_allclose(actual.noise_std, expected.noise_std, rtol=rtol)
    np.testing.assert_allclose(actual.stderr, expected.stderr, rtol=10 * rtol)
    band = np.array(expected.band(x))
    atol = rtol * np.ptp(band, axis=0).max()
    np.testing.assert_allclose(actual.predict(x), expected.predict(x), rtol=0, atol=10 * atol)
    np.testing.assert_allclose(actual.band(x), band, rtol=0, atol=0.03 * np.ptp(band, axis=0).max())
