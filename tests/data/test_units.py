"""Quantities are converted to the fit's units wherever they are passed."""

import copy
import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pytest
import xarray as xr
from astropy.table import QTable, Table
from numpy.testing import assert_allclose
from support.data import Q, T, assert_same_fit

import bayespoly as bp
from bayespoly._data.observations import observe
from bayespoly._data.variables import Variables
from bayespoly.sklearn import BayesianPolynomialRegressor

pytestmark = pytest.mark.filterwarnings("error")
PINT = pint.UnitRegistry()
X = 500 + 10 * T
BASE = bp.fit(X, Q)


@pytest.fixture(params=[u.Quantity, PINT.Quantity], ids=["astropy", "pint"])
def q(request):
    return request.param


@pytest.fixture(params=["fresh", "loaded", "pickled"])
def fit(q, request, tmp_path):
    fit = bp.fit(q(X, "nm"), q(Q, "V"))
    fit.save(tmp_path / "fit.json")
    kinds = {"loaded": bp.load(tmp_path / "fit.json"), "pickled": pickle.loads(pickle.dumps(fit))}
    return kinds.get(request.param, fit)


def test_new_x_are_converted(fit, q):
    assert_allclose(fit.coef, BASE.coef)
    assert_allclose(fit.predict(pd.Series([0.55 * u.um], dtype=object)), BASE.predict(550))
    for x in (q(0.55, "um"), 550, [q(0.55, "um")], xr.DataArray(q([0.55], "um"))):
        assert_allclose(fit.predict(x), BASE.predict(550))
    assert_allclose(fit.band([q(0.55, "um"), 520, q(5.3e-7, "m")]), BASE.band([550, 520, 530]))
    assert_allclose(fit.integral(q(0.5, "um"), 550).mean(), BASE.integral(500, 550).mean())
    for bounds in (q([0.55, 0.6], "um"), (q(0.55, "um"), None), {"x": (q(0.55, "um"), 600)}):
        assert_allclose(fit.maximum(bounds).x.median(), 550)
    assert_allclose(fit.maximum().x.cdf(q(0.5335, "um")), BASE.maximum().x.cdf(533.5))
    assert "x is in nm" in fit.summary()


def test_an_update_is_converted(q):
    first = bp.fit(q(X[:6], "nm"), q(Q[:6], "V"), sigma=0.1)
    fit = first.update(q(X[6:] / 1e3, "um"), q(Q[6:] * 1e3, "mV"), sigma=q(100, "mV"))
    assert_same_fit(fit, bp.fit(X, Q, sigma=0.1), X)
    first = bp.fit(X[:6], q(Q[:6], "V"), weights=q(1 + T[:6], "min"))
    fit = first.update(X[6:], Q[6:], weights=q(60 + 60 * T[6:], "s"))
    assert_same_fit(fit, bp.fit(X, Q, weights=1 + T), X)


def test_the_noise_and_exact_points_are_converted(q):
    x, y = q(X, "nm"), q(Q, "V")
    for sigma in (q(100, "mV"), 0.1):
        assert_same_fit(bp.fit(x, y, sigma=sigma), bp.fit(X, Q, sigma=0.1), X)
    cov = 0.01 * 0.5 ** abs(T - T[:, None])
    assert_same_fit(bp.fit(x, y, noise_cov=q(1e6 * cov, "mV**2")), bp.fit(X, Q, noise_cov=cov), X)
    exact = bp.fit(x, y, through=[(q(0.5, "um"), q(1100, "mV")), (600, -9)])
    assert_allclose(exact.predict([500, 600]), [1.1, -9])


def test_a_temperature_moves_its_zero_but_a_difference_does_not():
    for q, celsius in ((u.Quantity, "deg_C"), (PINT.Quantity, "degC")):
        fit = bp.fit(q(T, celsius), q(Q, celsius), sigma=q(1e-3, "mK"), noise="plain")
        assert_allclose(fit.noise_std, 1e-6, rtol=1e-14)
        assert_allclose(fit.predict(q(275.15, "K")), fit.predict(2))
        assert_allclose(bp.fit(T, q(Q, "K"), sigma=q(0.1, celsius)).noise_std, 0.1)
    fit = bp.fit(T, PINT.Quantity(Q, "degF"), sigma=PINT.Quantity(0.5, "delta_degC"))
    assert_allclose(fit.noise_std, 0.9)


def test_magnitudes_percentages_and_scaled_units():
    assert_allclose(bp.fit(T, Q * u.ABmag, sigma=100 * u.mmag).noise_std, 0.1)
    with pytest.raises(ValueError, match="cannot be converted"):
        bp.fit(T, Q * u.ABmag, sigma=1 * u.Jy)
    fit = bp.fit(X * u.percent, Q)
    assert_allclose(fit.predict([550 * u.percent, 5.2 * u.one]), BASE.predict([550, 520]))
    odd = u.Unit(1.23456789012 * u.m)
    assert_allclose(bp.fit(X * odd, Q).predict((550 * odd).to("km")), BASE.predict(550), 1e-12)
    assert_allclose(bp.fit(X * u.imperial.ft, Q).predict(167.64 * u.m), BASE.predict(550))
    single = np.float32(0.55) * u.um
    assert_allclose(
        bp.fit(X * u.nm, Q).predict(single), BASE.predict(1e3 * float(single.value)), 1e-12
    )


def test_incompatible_units_are_refused(q):
    with pytest.raises(ValueError, match="x is in s, which cannot be converted to nm"):
        bp.fit(q(X, "nm"), Q).predict(q(1, "s"))
    with pytest.raises(ValueError, match="sigma is in m, which cannot be converted to V"):
        bp.fit(X, q(Q, "V"), sigma=q(1, "m"))
    with pytest.raises(ValueError, match="sigma is in mV, but has no unit"):
        bp.fit(X, Q, sigma=q(1, "mV"))
    with pytest.raises(ValueError, match="x is in nm, but has no unit"):
        BASE.predict(q(550, "nm"))
    with pytest.raises(ValueError, match="is in mV, but has no unit"):
        bp.fit(X, q(Q, "V"), 1, prior=bp.priors.Gaussian(mean=q([1, 2], "mV")))


def test_errors_in_x_take_its_unit(q):
    assert_allclose(observe(q(X, "nm"), Q, x_sigma=q(0.002, "um")).extra["x_sigma"], 2)
    dates = np.datetime64("2020-01-01") + np.arange(12)
    for x_sigma in (q(12, "hour"), np.timedelta64(12, "h"), 0.5):
        assert_allclose(observe(dates, Q, x_sigma=x_sigma).extra["x_sigma"], 0.5)


def test_each_input_has_its_own_unit(q):
    columns = {"a": q(X, "nm"), "b": q(np.cos(T), "s")}
    expected = bp.fit(np.column_stack([X, np.cos(T)]), Q, 1).predict([550, 0.5])
    rows = list(zip(*columns.values(), strict=True))
    for x in (columns, rows, *((QTable(columns), Table(columns)) if q is u.Quantity else ())):
        fit, point = bp.fit(x, Q, 1), (q(0.55, "um"), q(500, "ms"))
        for new in (point, [point], dict(zip("ab", point, strict=True))):
            assert_allclose(fit.predict(new), expected)


def test_the_estimator_and_the_metrics(q):
    estimator = BayesianPolynomialRegressor().fit(q(X[:, None], "nm"), q(Q, "V"))
    for new in (q([[0.55]], "um"), xr.DataArray(q([[0.55]], "um"))):
        assert_allclose(estimator.predict(new), BASE.predict(550))
    assert_allclose(bp.metrics.rmse(q(Q, "V"), q(1000 * Q + 100, "mV")), 0.1)


SAVED = bp.fit({"t": np.datetime64("2020-01-01") + np.arange(12), 5: X * u.nm}, Q * u.V, 1)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *((("inputs",), v) for v in ([], {}, None, [1], "x")),
        *(((key,), 3) for key in ("response", "tabular", "named", "numbers", "response_unit")),
        (("numbers",), [1]),
        (("numbers",), ["a", None]),
        *((("inputs", 0, key), 3) for key in ("name", "kind", "origin", "zone", "unit")),
        *(
            (("inputs", 0, key), "?")
            for key in ("kind", "origin", "zone", "calendar", "time_scale")
        ),
        *((("inputs", 0, "origin"), v) for v in (None, "NaT", "")),
        (("inputs", 1, "origin"), "2020-01-01"),
        (("inputs", 1, "name"), "t"),
    ],
)
def test_damaged_variables_are_refused(path, value):
    variables = SAVED._state.variables
    assert Variables.load(variables.save()) == variables
    place = saved = copy.deepcopy(variables.save())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises((KeyError, TypeError, ValueError)):
        Variables.load(saved)


def test_values_of_y_are_converted_after_the_fit(fit, q):
    assert "y is in V" in fit.summary()
    assert "V, 95% interval" in repr(fit.curve(550))
    for ask in (
        lambda f, y, _: f.curve(520).cdf(y(3.8)),
        lambda f, y, _: f.predictive(520, sigma=y(0.2)).logpdf(y(3.8)),
        lambda f, y, _: f.band(520, of="observation", sigma=y(0.2)),
        lambda f, y, _: f.noise(520).cdf(y(0.08)),
        lambda f, y, _: f.maximum().y.cdf(y(4.33)),
        lambda f, y, _: f.inverse(y(-5), sigma=y(0.2)).interval(),
        lambda f, _, of: f.derivative().curve(520).cdf(of(0.08, "kV/mm", 1e3)),
        lambda f, _, of: f.derivative(2).curve(520).cdf(of(-0.006, "V/um**2", 1e6)),
        lambda f, _, of: f.integral(500, 530).cdf(of(93, "mV*um", 1)),
    ):
        expected = ask(BASE, lambda v: v, lambda v, *_: v)
        actual = ask(fit, lambda v: q(1000 * v, "mV"), lambda v, unit, factor: q(v * factor, unit))
        assert_allclose(actual, expected, rtol=1e-9)
        assert np.all(np.abs(expected) > 0.01)
        assert np.all(np.abs(np.subtract(expected, 1)) > 0.01)
