"""Known errors in x, in closed form."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian
from bayespoly.sklearn import BayesianPolynomialRegressor

TRUE = np.linspace(0, 10, 120)
SLIPS, WHITE = np.random.default_rng(0).standard_normal((2, 120))
X, Y = TRUE + 0.1 * SLIPS, 2 * TRUE + 0.1 * WHITE


def test_the_line_of_iso_28037():
    x, y = [1.2, 1.9, 2.9, 4.0, 4.7, 5.9], [3.4, 4.4, 7.2, 8.5, 10.8, 13.5]
    errors = {"sigma": np.repeat([0.2, 0.4], 3), "x_sigma": 0.2}
    for fit in (bp.fit(x, y, 1, prior=Flat(), **errors), bp.least_squares.fit(x, y, 1, **errors)):
        assert_allclose([fit.coef, fit.stderr], [[0.5788, 2.1597], [0.4764, 0.1355]], atol=5e-5)
    assert bp.fit(x, y, **errors).degree == 1


@pytest.mark.parametrize("coef", [[1, 2], [25, -10, 1], [0, 9, -2.4, 0.16]], ids=len)
def test_against_an_optimiser_of_the_curve_and_every_true_x(coef):
    true, size = TRUE[::4], len(coef)
    x_sigma, sigma = 0.05 + 0.01 * true, 0.3 - 0.02 * true
    x, y = true + x_sigma * SLIPS[:30], polyval(true, coef) + sigma * WHITE[:30]

    def distances(unknowns):
        curve, at = np.split(unknowns, [size])
        return np.append((y - polyval(at, curve)) / sigma, (x - at) / x_sigma)

    best = optimize.least_squares(distances, [*coef, *x], "cs", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    fit = bp.least_squares.fit(x, y, size - 1, sigma=sigma, x_sigma=x_sigma)
    assert_allclose((fit.coef - best.x[:size]) / fit.stderr, 0, atol=1e-5)
    assert_allclose(fit.cov, np.linalg.inv(best.jac.T @ best.jac)[:size, :size], rtol=1e-5)
    assert_allclose(fit.diagnostics().chi_square.statistic, 2 * best.cost, rtol=1e-6)


@pytest.mark.parametrize("sigma", [None, 0.5])
def test_the_slope_is_not_flattened_and_has_fullers_variance(sigma):
    rng, count = np.random.default_rng(1), 20_000
    true = rng.normal(size=count)
    x, y = true + rng.normal(0, 0.5, count), 2 * true + rng.normal(0, 0.5, count)
    fit = bp.fit(x, y, sigma=sigma, x_sigma=0.5)
    # Fuller (1987), theorems 1.2.1 and 1.3.1, where the residual variance is 1.25.
    stderr = np.sqrt((1.25 * 1.25 + (0.25 if sigma is None else -0.25)) / count)
    assert np.polyfit(x, y, 1)[0] < 1.65
    assert fit.degree == 1
    assert_allclose(fit.coef[1], 2, atol=3 * stderr)
    assert_allclose(fit.stderr[1], stderr, rtol=0.03)
    assert_allclose(fit.noise_std, 0.5, rtol=0.1)


@pytest.mark.filterwarnings("ignore:The fit discounts")
@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("curve", "x_sigma", "sigma"),
    [(lambda x: 2 * x, 0.1, 0.05), (lambda x: np.sin(6 * x), 0.02, 0.03)],
    ids=["line", "wave"],
)
def test_the_band_covers_the_true_curve(curve, x_sigma, sigma, stated):
    rng, grid, inside = np.random.default_rng(2), np.linspace(0.05, 0.95, 19), []
    for _ in range(60):
        true = rng.uniform(size=60)
        x, y = rng.normal(true, x_sigma), rng.normal(curve(true), sigma)
        lower, upper = bp.fit(x, y, sigma=sigma if stated else None, x_sigma=x_sigma).band(grid)
        inside.append((lower < curve(grid)) & (curve(grid) < upper))
    assert 0.91 < np.mean(inside) < 0.99


def test_many_points_do_not_bend_the_ends():
    rng = np.random.default_rng(3)
    true = rng.uniform(0, 10, 50_000)
    fit = bp.fit(rng.normal(true, 0.1), rng.normal(true**2, 1), x_sigma=0.1)
    assert fit.degree == 2
    assert_allclose((fit.coef - [0, 0, 1]) / fit.stderr, 0, atol=3)


def test_new_observations_are_at_exact_x():
    fit = bp.fit(X, Y, 1, sigma=0.1, x_sigma=0.1)
    assert_allclose(fit.noise_std, 0.1)
    assert_allclose(fit.predictive(5).std(), np.hypot(0.1, fit.curve(5).std()))
    assert "0.1, as stated. The stated errors in x" in " ".join(fit.summary().split())
    assert not fit.diagnostics().findings


def test_errors_in_x_stand_where_the_points_scatter_less():
    stated, learnt = (bp.fit(TRUE, 2 * TRUE, sigma=s, x_sigma=0.1) for s in (1e-9, None))
    assert (learnt.degree, learnt.noise_model.parts) == (1, ())
    assert_allclose(learnt.stderr, stated.stderr, rtol=0.02)


@pytest.mark.parametrize("x_sigma", [0, 1e-9])
def test_vanishing_errors_change_nothing(x_sigma):
    fit, exact = bp.fit(X, Y, x_sigma=x_sigma), bp.fit(X, Y)
    assert_allclose(fit.band(TRUE, of="observation"), exact.band(TRUE, of="observation"), atol=1e-6)


def test_beside_blunders():
    with pytest.warns(UserWarning, match="rows 5 and 119"):
        fit = bp.fit(X, Y + 30 * np.isin(np.arange(120), [5, 119]), sigma=0.1, x_sigma=0.1)
    clean = bp.fit(*np.delete([X, Y], [5, 119], axis=1), sigma=0.1, x_sigma=0.1)
    assert_allclose((fit.coef - clean.coef) / clean.stderr, 0, atol=0.1)


@pytest.mark.parametrize(
    ("part", "size", "options"),
    [("excess", 0.5 + 0 * TRUE, {"sigma": 0.01}), ("varying", 0.2 * np.exp(0.25 * TRUE), {})],
)
def test_beside_learnt_noise(part, size, options):
    fit = bp.fit(X, 2 * TRUE + size * WHITE, x_sigma=0.1, **options)
    assert (fit.degree, fit.noise_model.parts) == (1, (part,))
    assert_allclose(fit.coef[1], 2, atol=2.5 * fit.stderr[1])
    assert_allclose(fit.noise(TRUE[[30, 90]]).median(), size[[30, 90]], rtol=0.25)


def test_beside_an_error_that_repeats_share():
    x = np.repeat(np.arange(12.0), 4)
    fit = bp.fit(x, 2 * x + np.repeat(WHITE[:12], 4) + 0.1 * WHITE[12:60], x_sigma=0.02)
    assert (fit.degree, fit.noise_model.parts) == (1, ("shared",))


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e100, 1e-100), (1e-9, 1e150)])
def test_units_do_not_matter(x_unit, y_unit):
    fit, scaled = bp.fit(X, Y, x_sigma=0.1), bp.fit(X * x_unit, Y * y_unit, x_sigma=0.1 * x_unit)
    assert_allclose(np.divide(scaled.band(TRUE * x_unit), y_unit), fit.band(TRUE), atol=1e-8)


def test_dates_gaps_and_saving(tmp_path):
    days, y = pd.Timestamp("2020") + pd.to_timedelta(X, "D"), np.append(np.nan, Y[1:])
    fit = bp.fit(days, y, x_sigma=pd.Timedelta("2.4h"), missing="drop")
    assert_allclose(fit.band(days), bp.fit(X[1:], Y[1:], x_sigma=0.1).band(X), atol=1e-8)
    fit.save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert loaded.summary() == fit.summary()
    assert_array_equal(loaded.band(days, of="observation"), fit.band(days, of="observation"))
    with pytest.raises(ValueError, match="x_sigma cannot be updated"):
        loaded.update(days, Y)


def test_the_estimator():
    estimator = BayesianPolynomialRegressor(x_sigma=0.1).fit(X[:, None], Y)
    assert_allclose(estimator.coef_, bp.fit(X, Y, x_sigma=0.1).coef[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x_sigma": -1}, "negative"),
        ({"x_sigma": 10}, "units of x"),
        ({"x_sigma": [1, 2]}, "x_sigma and y differ"),
        ({"x_sigma": np.nan}, "x_sigma"),
        ({"x": np.column_stack([X, TRUE])}, "x_sigma"),
        ({"x": da.from_array(X)}, "x_sigma needs the data in memory"),
        ({"noise_cov": np.eye(120)}, "x_sigma cannot be combined with noise_cov"),
        ({"prior": Gaussian(beta=1)}, "x_sigma cannot be combined with a prior's beta"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        bp.fit(**{"x": X, "y": Y, "degree": 1, "x_sigma": 0.1} | options)
