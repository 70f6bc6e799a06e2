"""A new point that is missing has NaN for its answer, and leaves the others as they were."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.data import ROOT, Q, T, wave

import bayespoly as bp

pytestmark = pytest.mark.filterwarnings("error")
FITS = {"closed form": bp.fit(*wave()), "sampled": bp.load(ROOT / "tests/saved/v1/sampled.json")}
X = np.array([[0.1, np.nan, 0.5], [np.nan, 0.9, 0.3]])
KNOWN = ~np.isnan(X)


def assert_filled(actual, expected, known=KNOWN):
    actual = np.asarray(actual)
    assert np.isnan(actual[..., ~known]).all()
    assert np.isfinite(expected).all()
    assert_allclose(actual[..., known], expected, rtol=1e-11)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize(
    "ask",
    [
        lambda fit, x: fit.predict(x),
        lambda fit, x: fit.band(x),
        lambda fit, x: fit.band(x, simultaneous=True),
        lambda fit, x: fit.band(x, of="observation"),
        lambda fit, x: fit.band(x, of="observation", sigma=x),
        lambda fit, x: fit.derivative().band(x),
    ],
)
def test_values_and_bands(fit, ask):
    assert_filled(ask(fit, X), ask(fit, X[KNOWN]))
    assert_filled(ask(fit, np.ma.array(np.nan_to_num(X), mask=~KNOWN)), ask(fit, X[KNOWN]))
    assert np.isnan(ask(fit, np.nan)).all()
    with pytest.raises(ValueError, match="infinite"):
        ask(fit, np.inf)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("name", ["curve", "predictive", "noise", "curvature", "integral"])
def test_distributions(fit, name):
    first = (0,) if name == "integral" else ()
    gapped, whole, empty = (getattr(fit, name)(*first, x) for x in (X, X[KNOWN], np.nan))
    for ask in (
        lambda d: d.mean(),
        lambda d: d.std(),
        lambda d: d.interval(),
        lambda d: d.cdf(0.3),
        lambda d: d.pdf(d.median()),
        lambda d: d.rvs(3, seed=0),
    ):
        assert_filled(ask(gapped), ask(whole))
        assert np.isnan(ask(empty)).all()
    assert "nan" in repr(empty)


def test_very_many_points():
    fit, x = FITS["closed form"], np.linspace(0, 1, 20_000)
    known = np.arange(len(x)) % 7 > 0
    assert_filled(fit.band(np.where(known, x, np.nan)), fit.band(x[known]), known)


def test_dates_several_inputs_and_many_series():
    known = np.array([True, False])
    dated = bp.fit(pd.date_range("2020", periods=12, tz="UTC"), Q)
    assert_filled(
        dated.predict([pd.Timestamp("2020", tz="UTC"), pd.NaT]),
        dated.predict("2020-01-01T00:00Z"),
        known,
    )
    assert np.isnan(dated.predict(pd.NaT))
    two = bp.fit({"a": T, "b": np.cos(T)}, Q, 1)
    assert_filled(two.predict({"a": 1, "b": [0, None]}), two.predict([1, 0]), known)
    fits = bp.fit_many(T, np.column_stack([Q, -Q, 2 * Q]))
    assert_filled(fits.predict([1, np.nan]).T, fits.predict([1]).T, known)
    assert_filled(np.array(fits.band([1, np.nan])).mT, np.array(fits.band([1])).mT, known)


def test_a_point_mass_belongs_to_the_cdf():
    y = 1 + 2 * T + 0.1 * np.cos(2.4 * T)
    assert_array_equal(bp.fit(T, y, 1).derivative(2).curve(3).cdf([-1e-9, 0, 1e-9]), [0, 1, 1])
    both = bp.fit(T, y + 0.005 * T**2, [1, 2])
    assert both.selection.probability.min() > 0.05
    bent = both.at_degree(2).derivative(2).curve(3).cdf(0)
    assert_allclose(both.derivative(2).curve(3).cdf(0), both.selection.probability @ [1, bent])
