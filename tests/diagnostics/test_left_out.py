"""Leave-one-out and the classical tests, against refits and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import dense

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian


def wave(n=15, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(size=n))
    return x, np.sin(6 * x) + noise * rng.standard_normal(n)


def autoregressive(n, size=0.2):
    return size**2 * 0.6 ** np.abs(np.subtract.outer(np.arange(n), np.arange(n)))


SIGMA = np.linspace(0.1, 0.5, 15)


@pytest.mark.parametrize("through", [None, (0.5, 0.1)])
@pytest.mark.parametrize(
    ("prior", "noise"),
    [
        (Flat(), {}),
        (Flat(), {"weights": SIGMA**-2}),
        (Flat(), {"sigma": SIGMA}),
        (Gaussian(5e-3, 11.1), {}),
        (Gaussian(0.1, penalize_intercept=False), {"sigma": SIGMA}),
        (Gaussian(mean=[0, 9, -30, 20], cov=np.eye(4) + 1), {"sigma": SIGMA}),
    ],
)
def test_equals_refits(prior, noise, through):
    x, y = wave()
    found = bp.fit(x, y, 3, prior=prior, through=through, **noise).diagnostics()
    for i in range(len(x)):
        others = {name: np.delete(values, i) for name, values in noise.items()}
        refit = bp.fit(np.delete(x, i), np.delete(y, i), 3, prior=prior, through=through, **others)
        new = refit.predictive(x[i], **{name: values[i] for name, values in noise.items()})
        assert_allclose(found.loo_residuals[i], y[i] - refit.predict(x[i]), rtol=1e-8)
        assert_allclose(found.loo_log_density[i], new.logpdf(y[i]), rtol=1e-8)


@pytest.mark.parametrize(
    ("n", "degree", "noise", "spike"),
    [(15, 5, 0.2, 0), (15, 5, 0.01, 50), (15, 3, 0.2, 1e9), (8, 7, 1e-6, 0), (6, 9, 0.1, 0)],
)
def test_smooth_equals_refits_that_keep_the_range(n, degree, noise, spike):
    x, y = wave(n, noise)
    y[3] += spike
    found = bp.fit(x, y, degree, noise="plain").diagnostics()
    for i in range(1, n - 1):
        refit = bp.fit(np.delete(x, i), np.delete(y, i), degree, noise="plain")
        assert_allclose(found.loo_residuals[i], y[i] - refit.predict(x[i]), rtol=1e-5)


def test_smooth_density_is_a_ratio_of_evidences():
    x, y = wave()
    fit = bp.fit(x, y, noise="plain")
    found = fit.diagnostics()
    whole = dense.smooth(x, y, fit.degree, prior_count=len(x) - 1)
    for i in range(1, len(x) - 1):
        refit = bp.fit(np.delete(x, i), np.delete(y, i), fit.degree, noise="plain")
        assert_allclose(
            found.loo_log_density[i], whole.log_evidence - refit.log_evidence, atol=1e-6
        )


def test_smooth_at_the_ends_keeps_the_range_of_all_the_data():
    x, y = wave()
    design = np.polynomial.chebyshev.chebvander(2 * (x - x[0]) / np.ptp(x) - 1, 4)
    logs, predictions = [], []
    for weight, g in zip(*dense.smooth_cells(len(x) - 1, 4), strict=True):
        prior = 1 / g
        gram = design[1:].T @ design[1:] + np.diag([0, *prior])
        coef = np.linalg.solve(gram, design[1:].T @ y[1:])
        squares = y[1:] @ (y[1:] - design[1:] @ coef)
        volume = np.log(prior).sum() - np.linalg.slogdet(gram)[1]
        logs.append(np.log(weight) + (volume - (len(x) - 2) * np.log(squares)) / 2)
        predictions.append(design[0] @ coef)
    expected = y[0] - np.average(predictions, weights=np.exp(logs - np.max(logs)))
    assert_allclose(bp.fit(x, y, 4).diagnostics().loo_residuals[0], expected, rtol=1e-8)


def test_many_points_still_agree_with_refits():
    x, y = wave(30_000)
    found = bp.fit(x, y, 7).diagnostics()
    for i in (1, 12_345, 29_998):
        refit = bp.fit(np.delete(x, i), np.delete(y, i), 7)
        assert_allclose(found.loo_residuals[i], y[i] - refit.predict(x[i]), atol=1e-6)


def test_ridge_and_several_inputs_equal_refits():
    rng = np.random.default_rng(1)
    x, y = rng.uniform(size=(20, 2)), rng.standard_normal(20)
    found = bp.least_squares.ridge(x, y, 3, 0.01).diagnostics()
    for i in range(20):
        refit = bp.least_squares.ridge(np.delete(x, i, 0), np.delete(y, i), 3, 0.01)
        assert_allclose(found.loo_residuals[i], y[i] - refit.predict(x[i]), rtol=1e-8)


@pytest.mark.parametrize("far", [1.0, 300.0])
def test_correlated_noise_is_conditioned_on_the_other_points(far):
    x, y = wave()
    x[-1] *= far
    cov, design = autoregressive(15), np.vander(x, 3)
    found = bp.least_squares.fit(x, y, 2, noise_cov=cov).diagnostics()
    for i in range(15):
        rest = np.arange(15) != i
        gls = sm.GLS(y[rest], design[rest], cov[rest][:, rest]).fit()
        gain = np.linalg.solve(cov[rest][:, rest], cov[rest, i])
        mean, row = design[i] @ gls.params + gain @ gls.resid, design[i] - gain @ design[rest]
        variance = cov[i, i] - gain @ cov[rest, i] + row @ gls.normalized_cov_params @ row
        assert_allclose(found.loo_residuals[i], y[i] - mean, rtol=1e-6)
        expected = stats.norm.logpdf(y[i], mean, variance**0.5)
        assert_allclose(found.loo_log_density[i], expected, rtol=1e-6)
    assert_allclose(found.chi_square.statistic, sm.GLS(y, design, cov).fit().ssr)


def test_least_squares_matches_statsmodels():
    x, y = wave()
    influence = sm.OLS(y, np.vander(x, 4)).fit().get_influence()
    found = bp.least_squares.fit(x, y, 3).diagnostics()
    assert_allclose(found.residuals, influence.resid)
    assert_allclose(found.leverage, influence.hat_matrix_diag)
    assert_allclose(found.studentized, influence.resid_studentized_external)
    assert found.chi_square is found.lack_of_fit is found.pareto_k is None


def test_lack_of_fit_matches_the_analysis_of_variance():
    rng = np.random.default_rng(2)
    x, weights = np.arange(6.0).repeat(3), rng.uniform(1, 9, 18)
    y = x**2 / 9 + rng.standard_normal(18) / weights**0.5
    means = sm.WLS(y, (x[:, None] == np.arange(6)) * 1.0, weights).fit()
    statistic, p_value, spent = means.compare_f_test(sm.WLS(y, np.vander(x, 2), weights).fit())
    found = bp.fit(x, y, 1, weights=weights).diagnostics().lack_of_fit
    assert_allclose([found.statistic, found.p_value], [statistic, p_value])
    assert found.dof == (spent, 12)


@pytest.mark.parametrize(("name", "expected"), [("equal", 1.665), ("unequal", 4.131)])
def test_chi_square_of_iso_28037(reference, name, expected):
    data = pd.read_csv(reference / "real" / f"iso28037_{name}_weights.csv")
    found = bp.fit(data.x, data.y, 1, sigma=data.u_y).diagnostics().chi_square
    assert (round(found.statistic, 3), found.dof) == (expected, 4)


def test_published_errors_for_auto(reference):
    data = pd.read_csv(reference / "real" / "auto.csv")
    fits = (bp.least_squares.fit(data.horsepower, data.mpg, degree) for degree in (1, 2, 3))
    errors = [fit.diagnostics().loo_rmse ** 2 for fit in fits]
    assert_allclose(errors, [24.23151352, 19.24821312, 19.33498406])


def test_what_the_other_points_cannot_tell_is_nan():
    found = bp.least_squares.fit([0, 0, 0, 1], [1, 2, 4, 5], 1).diagnostics()
    assert np.isnan(found.loo_residuals).tolist() == [False, False, False, True]
    found = bp.least_squares.fit([0, 1, 2], [1, 2, 4], 2).diagnostics()
    assert np.isnan(found.loo_residuals).all()
    assert_allclose(found.leverage, 1)
    assert "Not checked" in repr(found)


@given(st.integers(1, 6), st.integers(0, 6), st.booleans(), st.sampled_from([None, 0.1]))
def test_tiny_data_sets_give_no_error(n, degree, constant, sigma):
    x, y = wave(n + (sigma is None))
    found = bp.fit(x, y * 0 if constant else y, degree, sigma=sigma).diagnostics()
    assert ((found.leverage >= 0) & (found.leverage <= 1)).all()
    assert n < 3 or np.isfinite(found.loo_log_density).all()


@given(st.integers(-200, 200), st.sampled_from([0, 2010, 1.7e9]))
@pytest.mark.filterwarnings("ignore:The fit discounts")
def test_units_do_not_matter(power, origin):
    x, y = wave()
    x = np.round(x * 1024)
    y[4] += 5
    plain, scaled = bp.fit(x, y).diagnostics(), bp.fit(x + origin, y * 10.0**power).diagnostics()
    assert_allclose(scaled.studentized, plain.studentized, rtol=1e-7)
    assert_allclose(scaled.loo_rmse, plain.loo_rmse * 10.0**power)
    assert_allclose(scaled.elpd, plain.elpd - 15 * power * np.log(10))
    assert scaled.findings == plain.findings
