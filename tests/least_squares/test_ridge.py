import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import PolynomialFeatures
from support.exact_least_squares import exact_fit

import bayespoly as bp
from bayespoly.least_squares import fit, ridge


def dense(design, y, covariance, penalty):
    """The coefficients, and the inverse of their normal matrix."""
    weighted = np.linalg.solve(covariance, design).T
    inverse = np.linalg.inv(weighted @ design + penalty * np.diag(np.arange(design.shape[1]) > 0))
    return inverse @ weighted @ y, inverse


def at_mean_precision(covariance):
    return covariance * np.mean(1 / covariance.diagonal())


def test_matches_scikit_learn_in_several_inputs():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    theirs = Ridge(0.7).fit(PolynomialFeatures(3, include_bias=False).fit_transform(x), y)
    assert_allclose(ridge(x, y, 3, 0.7).coef, [theirs.intercept_, *theirs.coef_], rtol=1e-10)


@pytest.mark.parametrize("intercept", [False, True])
def test_is_the_mean_under_the_gaussian_prior(wave, intercept):
    prior = bp.priors.Gaussian(5e-3, 11.1, penalize_intercept=intercept)
    ours = ridge(*wave, 9, 5e-3 / 11.1, penalize_intercept=intercept)
    assert_allclose(ours.coef, bp.fit(*wave, 9, prior=prior).coef, rtol=1e-9)
    assert ours.penalty == ours.hyperparameters["penalty"] == 5e-3 / 11.1


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("start", "step"), [(0, 1e-4), (50, 2), (2000, 1), (1.7e9, 60)])
def test_keeps_its_digits_for_x_in_any_units(start, step, intercept):
    x, y = start + step * np.arange(20), 3 + np.sin(np.arange(20) / 4)
    exact = exact_fit(x, y, 7, penalty=1e-3, penalize_intercept=intercept)
    ours = ridge(x, y, 7, 1e-3, penalize_intercept=intercept)
    assert_allclose(ours.predict(x), exact.fitted, rtol=1e-12)
    assert_allclose(ours.coef, exact.coef, rtol=1e-10)


def test_through_exact_points(wave):
    exact = exact_fit(*wave, 5, penalty=0.01, through=[(0.5, 0.1)])
    assert_allclose(ridge(*wave, 5, 0.01, through=[(0.5, 0.1)]).coef, exact.coef, rtol=1e-10)


def test_error_bars_are_those_of_the_conjugate_prior(wave, noise):
    (x, y), (options, covariance) = wave, noise
    design, relative = np.vander(x, 6, increasing=True), at_mean_precision(covariance)
    coef, inverse = dense(design, y, relative, 0.01)
    residual = y - design @ coef
    variance = (residual @ np.linalg.solve(relative, residual) + 0.01 * coef[1:] @ coef[1:]) / 39
    if "sigma" in options or "noise_cov" in options:
        variance = covariance[0, 0] / relative[0, 0]
    ours = ridge(x, y, 5, 0.01, **options)
    assert_allclose(ours.coef, coef, rtol=1e-9)
    assert_allclose(ours.cov, variance * inverse, rtol=1e-8)


@pytest.mark.parametrize(("column", "penalty"), [("-18", np.exp(-16.08138)), ("0", 10)])
def test_prml_table_1_2(prml, reference, column, penalty):
    printed = pd.read_csv(reference / "prml" / "table_1_2.csv")[f"lnlambda_{column}"]
    assert_allclose(ridge(*prml, 9, penalty, penalize_intercept=True).coef, printed, atol=0.0051)


@pytest.mark.parametrize("points", [10, 40])
def test_no_penalty_is_least_squares(wave, points):
    x, y = wave[0][:points], wave[1][:points]
    assert_array_equal(ridge(x, y, 9, 0).coef, fit(x, y, 9).coef)
    assert ridge(x, y, 9, 0).penalty == 0


@pytest.mark.parametrize(("points", "degree"), [(40, 9), (10, 9), (8, 12)])
def test_chooses_the_penalty_of_ridge_cv(wave, points, degree):
    x, y = wave[0][:points], wave[1][:points]
    grid = np.logspace(-9, 3, 1201)
    theirs = RidgeCV(grid, gcv_mode="svd").fit(np.vander(x, degree + 1)[:, :-1], y)
    assert ridge(x, y, degree).penalty == pytest.approx(theirs.alpha_, rel=0.02)


def test_chosen_penalty_minimises_the_error_of_refits(wave, noise):
    (x, y), (options, covariance) = wave, noise
    design, relative = np.vander(x, 8, increasing=True), at_mean_precision(covariance)

    def error(penalty):
        squares = []
        for left_out in range(40):
            rest = np.arange(40) != left_out
            coef, _ = dense(design[rest], y[rest], relative[rest][:, rest], penalty)
            misses = y - design @ coef
            kriged = relative[left_out, rest] @ np.linalg.solve(
                relative[rest][:, rest], misses[rest]
            )
            squares.append((misses[left_out] - kriged) ** 2)
        return np.sqrt(np.mean(squares / relative.diagonal()))

    chosen = ridge(x, y, 7, **options)
    others = [*np.logspace(-8, 2, 11), chosen.penalty * 1.1, chosen.penalty / 1.1]
    assert error(chosen.penalty) <= min(map(error, others))
    assert f"{error(chosen.penalty):.4g}" in chosen.summary()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_chosen_penalty_ignores_the_unit_of_y(wave, unit):
    x, y = wave
    assert ridge(x, y * unit, 6).penalty == pytest.approx(ridge(x, y, 6).penalty, rel=1e-4)


@pytest.mark.parametrize("coef", [[0], [4], [1, 2, -3]])
def test_exact_data_are_not_shrunk(wave, coef):
    y = np.polyval(coef, wave[0])
    assert_allclose(ridge(wave[0], y, 4).predict(wave[0]), y, atol=1e-9)


@pytest.mark.parametrize("penalty", [-18, np.nan, np.inf, "auto", [1, 2]])
def test_refuses_a_bad_penalty(wave, penalty):
    with pytest.raises(ValueError, match="penalty must be"):
        ridge(*wave, 3, penalty)


@pytest.mark.parametrize("levels", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_chosen_penalty_does_not_fit_rounding_error(levels, seed):
    x = np.repeat(1.0 + np.arange(levels), 4)
    y = np.sin(2 * x) + 0.01 * np.random.default_rng(seed).normal(size=len(x))
    ours = ridge(x, y, 5)
    assert_allclose(ours.coef, exact_fit(x, y, 5, penalty=ours.penalty).coef, atol=1e-6)
