import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Chebyshev
from numpy.testing import assert_allclose
from scipy import stats

import bayespoly as bp
from bayespoly._questions.extremum import highest_within
from bayespoly._questions.polynomials import Polynomials, unit_basis
from bayespoly._questions.surfaces import Feasible

FLAT = bp.priors.Flat()
X = np.linspace(0, 1, 30)
NOISE = np.random.default_rng(0).standard_normal(30)


@given(st.integers(1, 32), st.floats(-3, 0.9), st.floats(0.01, 4))
def test_search_finds_what_the_derivative_s_roots_do(degree, lower, width):
    coef = np.random.default_rng(degree).standard_normal((degree + 1, 20))
    heights = Polynomials(coef).highest(lower, lower + width)[1]
    for curve, height in zip(map(Chebyshev, coef.T), heights, strict=True):
        candidates = np.append(curve.deriv().roots().real, [-9, 9]).clip(lower, lower + width)
        assert_allclose(height, curve(candidates).max(), rtol=1e-9)


@pytest.mark.parametrize(("inputs", "degree"), [(2, 1), (2, 2), (2, 6), (3, 3), (4, 2)])
def test_climb_is_at_least_as_high_as_a_dense_grid(inputs, degree):
    rng, basis = np.random.default_rng(0), unit_basis(inputs, degree)
    coef = rng.standard_normal(basis.size) + 0.2 * rng.standard_normal((300, basis.size))
    box = Feasible(
        np.array([basis.lower, basis.upper]), basis.centre, np.zeros((inputs, inputs)), basis.centre
    )
    found = highest_within(basis, coef, box, rng)[0]
    grid = np.meshgrid(*[np.linspace(-1, 1, int(30_000 ** (1 / inputs)))] * inputs)
    dense = (coef @ basis.matrix(np.reshape(grid, (inputs, -1)).T).T).max(axis=1)
    assert np.abs(found).max() <= 1
    assert np.mean(np.vecdot(basis.matrix(found), coef) >= dense - 1e-9) >= 0.99


@pytest.mark.parametrize("sampled", [False, True])
def test_peak_matches_a_dense_search_of_whole_curves(wave, as_draws, sampled):
    grid, shares = np.linspace(0.2, 0.32, 600), [0.025, 0.5, 0.975]
    curves = wave.curve(grid).rvs(10_000, seed=1)
    peak = (as_draws(wave) if sampled else wave).maximum()
    assert_allclose(peak.x.cdf(np.quantile(grid[curves.argmax(axis=1)], shares)), shares, atol=0.03)
    assert_allclose(peak.y.cdf(np.quantile(curves.max(axis=1), shares)), shares, atol=0.03)
    assert peak.probability_interior == 1


def test_bounds_and_their_ends(wave):
    edge = wave.maximum((0.4, 0.7))
    assert edge.probability_interior == 0
    assert edge.x.interval() == (0.4, 0.4)
    assert_allclose(edge.y.interval(), wave.band(0.4), atol=0.01)
    assert_allclose(wave.minimum((0.5, None)).x.median(), 0.75, atol=0.02)
    for bounds, message in [((1, 0), "lower end first"), (3, "must be"), ((0, np.inf), "infinite")]:
        with pytest.raises(ValueError, match=message):
            wave.maximum(bounds)


def test_peaks_of_nearly_equal_height_are_told_apart():
    y = -(((X - 0.21) * (X - 0.83)) ** 2) + 1e-9 * X + 1e-12 * NOISE
    assert_allclose(bp.fit(X, y, 4).maximum().x.interval(), 0.83, atol=1e-7)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_units_change_nothing(size):
    y = np.sin(4 * X) + 0.05 * NOISE
    plain, scaled = bp.fit(X, y).maximum(), bp.fit(1.7e9 + 600 * X, size * y).maximum()
    assert_allclose((scaled.x.median() - 1.7e9) / 600, plain.x.median(), atol=1e-3)
    assert_allclose(scaled.y.std() / size, plain.y.std(), rtol=0.05)


def test_a_constant_has_no_peak_and_no_direction():
    fit = bp.fit(X, NOISE, 0)
    assert fit.maximum().probability_interior == fit.probability_monotone() == 0
    assert_allclose(fit.maximum().x.interval(), [0.025, 0.975], atol=0.01)


def test_a_line_rises_as_probably_as_its_slope_is_positive():
    fit = bp.fit(X, 0.1 * X + NOISE, 1, prior=FLAT)
    rising = stats.t.cdf(fit.coef[1] / fit.stderr[1], 28)
    assert fit.probability_monotone() == 1
    assert_allclose(fit.probability_monotone("increasing"), rising, atol=0.02)
    assert_allclose(fit.probability_monotone("decreasing"), 1 - rising, atol=0.02)


def test_monotone_matches_whole_curves(wave):
    bounds = wave.maximum().x.median(), wave.minimum().x.median()
    curves = wave.curve(np.linspace(*bounds, 500)).rvs(10_000, seed=1)
    expected = (np.diff(curves) < 0).all(axis=1).mean()
    assert 0.1 < expected < 0.9
    assert_allclose(wave.probability_monotone(bounds=bounds), expected, atol=0.03)


def test_dates_come_back_as_dates():
    dates = pd.date_range("2021-03-01", periods=30, tz="Europe/Paris")
    peak = bp.fit(dates, -((np.arange(30) - 10) ** 2) + 0.01 * NOISE).maximum((dates[2], None))
    assert abs(peak.x.median() - dates[10]) < pd.Timedelta("1h")


def test_a_duration_prints_in_a_unit_that_suits_it():
    hours = np.arange(30)
    fit = bp.fit(pd.to_timedelta(hours, "h"), -((hours - 10.25) ** 2) + 1e-3 * NOISE)
    words = repr(fit.maximum().x).split()
    assert (round(float(words[2]), 2), words[3]) == (10.25, "hours,")


def test_a_date_among_several_inputs():
    rng = np.random.default_rng(0)
    day, dose = rng.integers(0, 30, 60), rng.uniform(0, 4, 60)
    table = pd.DataFrame({"day": np.datetime64("2021-03-01") + day, "dose": dose})
    fit = bp.fit(table, -((day - 10) ** 2) / 50 - (dose - 3) ** 2 + 0.001 * rng.normal(size=60))
    peak = fit.maximum()
    assert abs(peak.x["day"].median() - np.datetime64("2021-03-11")) < np.timedelta64(1, "h")
    assert_allclose(fit.predict(peak.x.median()), 0, atol=0.01)
    assert_allclose(peak.x.cdf(peak.x.median()), 0.5, atol=0.01)
    assert peak.x.rvs(5, seed=0).shape == (5, 2)
    limited = fit.maximum({"dose": (None, 2)})
    assert (limited.x[1].median(), limited.probability_interior) == (2, 0)
    assert fit.maximum({"dose": (2, 2)}).probability_interior == 1


def test_chemreact_peak(reference):
    data = pd.read_csv(reference / "real/chemreact.csv")
    y = data.Yield + 4.457530 * (data.Block == 2)
    peak = bp.fit(data[["Time", "Temp"]], y, 2, prior=FLAT).maximum()
    assert_allclose(peak.x.median(), [86.861, 176.672], atol=0.015)
    assert peak.probability_interior == 1
