"""The classical fits under the parts of the noise that the user names."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import bayespoly as bp
from bayespoly.least_squares import fit, gradient_descent, ridge, select

X = np.linspace(0, 1, 80)
NOISE = 0.1 * np.random.default_rng(0).standard_normal(80)
SPIKED = 1 + X**2 + NOISE + 9 * np.isin(np.arange(80), [5, 44])
DRIFTING = 1 + 9 * X + lfilter([1], [1, -0.8], NOISE)
FITTERS = {
    "fit": partial(fit, degree=2),
    "ridge": partial(ridge, degree=2, penalty=0.1),
    "tuned ridge": partial(ridge, degree=4),
    "descent": partial(gradient_descent, degree=2),
    "select": select,
    "k-fold": partial(select, criterion="kfold"),
}


@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
def test_discounting_outliers_is_dropping_them(fitter):
    assert fitter(X, SPIKED).noise_model.parts == ()
    expected = fitter(np.delete(X, [5, 44]), np.delete(SPIKED, [5, 44]))
    with pytest.warns(UserWarning, match="discounts rows 5 and 44"):
        learnt = fitter(X, SPIKED, noise="auto")
    for found in (fitter(X, SPIKED, noise="outliers"), learnt):
        assert found.outliers().tolist() == [5, 44]
        assert_allclose([found.coef, found.stderr], [expected.coef, expected.stderr], rtol=1e-6)


def test_compare_scores_the_rows_that_are_left():
    rest = np.delete(X, [5, 44]), np.delete(SPIKED, [5, 44])
    table = bp.compare(X, SPIKED, range(5), noise="outliers")
    assert_allclose(table, bp.compare(*rest, range(5), noise="plain"), rtol=1e-7)
    assert_allclose(
        table["loo_rmse"][2], fit(X, SPIKED, 2, noise="outliers").diagnostics().loo_rmse
    )


def learnt_correlation(found):
    sizes = found.noise_model.sizes
    share = sizes["correlated_variance"]
    near = np.exp(-np.abs(np.subtract.outer(X, X)) / sizes["correlation_length"])
    return share * near + (1 - share) * np.eye(80)


def test_correlated_noise_gives_generalised_least_squares():
    found = fit(X, DRIFTING, 1, noise="correlated")
    theirs = sm.GLS(DRIFTING, sm.add_constant(X), learnt_correlation(found)).fit()
    assert_allclose([found.coef, found.stderr], [theirs.params, theirs.bse])
    table = bp.compare(X, DRIFTING, [1], noise="correlated")
    assert_allclose(table.loc[1, "loo_rmse"], found.diagnostics().loo_rmse)


def test_a_fold_is_predicted_with_the_noise_that_the_other_rows_show():
    chosen = select(X, DRIFTING, [1], "holdout", seed=1, noise="correlated")
    cov, design = learnt_correlation(chosen), sm.add_constant(X)
    held, rest = np.split(np.random.default_rng(1).permutation(80), [20])
    theirs = sm.GLS(DRIFTING[rest], design[rest], cov[rest][:, rest]).fit()
    kriged = cov[held][:, rest] @ np.linalg.solve(cov[rest][:, rest], theirs.resid)
    expected = bp.metrics.rmse(DRIFTING[held], design[held] @ theirs.params + kriged)
    assert_allclose(chosen.scores[1], expected)


def test_refinement_works_on_the_learnt_rows():
    x = np.arange(21.0)
    y = np.polyval(np.ones(6), x)  # NIST's Wampler1, whose coefficients are all 1.
    y[7] += 1e5
    assert_allclose(fit(x, y, 5, noise="outliers").coef, 1, rtol=1e-14)
    x = x.repeat(3)
    y = np.polyval(np.ones(6), x) + np.tile([-1, 0, 1], 21) + (np.arange(21) ** 2 % 5 * 8).repeat(3)
    means = fit(x[::3], y[1::3], 5)
    assert_allclose(fit(x, y, 5, noise="shared").coef, means.coef, rtol=1e-13)


@pytest.mark.parametrize("fitter", [*FITTERS.values(), bp.compare])
def test_noise_that_makes_no_sense_is_refused_by_name(fitter):
    with pytest.raises(ValueError, match="noise='shared' needs several points at the same x"):
        fitter(X, SPIKED, noise="shared")
    with pytest.raises(TypeError, match="sigma="):
        fitter(X, SPIKED, noise=0.1)


def test_a_curve_through_the_means_of_shared_repeats_interpolates():
    found = fit(np.repeat([0, 1, 2], 2), [0, 0.2, 1, 1.2, 4, 4.2], 2, noise="shared")
    assert_allclose(found.coef, [0.1, 0, 1], atol=1e-12)
    assert "interpolates" in found.summary()
    assert np.isnan(found.diagnostics().loo_residuals).all()
