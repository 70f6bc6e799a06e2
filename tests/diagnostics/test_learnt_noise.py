"""Leave-one-out and ArviZ's draws under learnt noise, against dense formulas and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import bayespoly as bp
from bayespoly._numerics.arviz import az
from bayespoly.priors import Flat

pytestmark = pytest.mark.filterwarnings("ignore:The fit discounts")
PARTS = ["outliers", "varying", "correlated", "shared", "skewed", "excess"]


def data(*parts, n=120):
    """A line at shuffled x, whose noise has these parts."""
    rng = np.random.default_rng(3)
    x, noise = np.linspace(0, 1, n), rng.standard_normal(n)
    if "correlated" in parts:
        noise = lfilter([0.6], [1, -0.8], noise)
    if "skewed" in parts:
        noise = np.exp(0.7 * noise)
    if "shared" in parts:
        x, noise = x[::3].repeat(3), noise[::3].repeat(3) + 0.3 * rng.standard_normal(n)
    if "varying" in parts:
        noise *= 8**x
    order = rng.permutation(n)
    x, noise = x[order], noise[order]
    if "outliers" in parts:
        noise[[7, 50]] += 200
    return x, 1 + 20 * x + 0.1 * noise, {"sigma": 0.02} if "excess" in parts else {}


def covariance(fit, x):
    """That of the noise, up to a factor, from what the fit reports."""
    sizes, gaps = fit.noise_model.sizes, np.abs(np.subtract.outer(x, x))
    correlation = np.eye(len(x))
    if share := sizes.get("shared_variance"):
        correlation = share * (gaps == 0) + (1 - share) * correlation
    if share := sizes.get("correlated_variance"):
        near = np.exp(-gaps / sizes["correlation_length"])
        correlation = share * near + (1 - share) * correlation
    spread = fit.noise(x).median()
    return correlation * np.outer(spread, spread)


@pytest.mark.parametrize(
    "parts",
    [["outliers"], ["varying"], ["correlated"], ["shared"], ["outliers", "varying", "correlated"]],
)
def test_leave_one_out_equals_dense_refits(parts):
    x, y, _ = data(*parts)
    fit = bp.fit(x, y, 1, prior=Flat(), noise=parts)
    found, cov, design = fit.diagnostics(), covariance(fit, x), np.vander(x, 2)
    counted = ~np.isin(np.arange(len(x)), fit.outliers())
    assert found.outliers.tolist() == [7, 50] * ("outliers" in parts)
    assert_allclose(
        [found.leverage[~counted].sum(), found.residuals[7]], [0, y[7] - fit.predict(x[7])]
    )
    if "correlated" not in parts:
        assert_allclose(found.leverage.sum(), 2)
    for i in range(0, len(x), 7):
        rest = counted & (x != x[i])
        precision = np.linalg.inv(cov[rest][:, rest])
        inverse = np.linalg.inv(design[rest].T @ precision @ design[rest])
        coef = inverse @ design[rest].T @ precision @ y[rest]
        misses, gain = y[rest] - design[rest] @ coef, precision @ cov[rest, i] * counted[i]
        error = y[i] - design[i] @ coef - gain @ misses
        assert_allclose(found.loo_residuals[i], error, rtol=1e-6)
        if parts == ["shared"]:  # Its σ is learnt from the means.
            levels, level = np.unique(x[rest], return_inverse=True)
            misses, dof = (np.bincount(level, misses) / 3)[level], len(levels) - 2
        else:
            dof = rest.sum() - 2
        row = design[i] - gain @ design[rest]
        variance = cov[i, i] - gain @ cov[rest, i] + row @ inverse @ row
        scale = np.sqrt(variance * (misses @ precision @ misses) / dof)
        assert_allclose(found.studentized[i], error / scale, rtol=1e-6)
        if counted[i]:
            assert_allclose(found.loo_log_density[i], stats.t.logpdf(error, dof, 0, scale))


def test_long_correlated_data_are_left_out_in_stretches():
    x, y, _ = data("correlated", n=12_000)
    found = bp.fit(x, y, 1).diagnostics()
    # Given both neighbours, AR(1) noise keeps (1 − ρ²)/(1 + ρ²) of its variance.
    assert_allclose(found.loo_rmse, 0.1 * np.sqrt(0.36 / 1.64), rtol=0.03)
    assert_allclose(found.studentized.std(), 1, atol=0.08)


def test_chi_square_stays_that_of_the_stated_noise():
    x, y, options = data("excess")
    fit = bp.fit(x, y, 1, **options)
    assert fit.noise_model.parts == ("excess",)
    assert_allclose(
        fit.diagnostics().chi_square[:2], [np.polyfit(x, y, 1, full=True)[1][0] / 4e-4, 118]
    )
    assert_allclose(fit.diagnostics().studentized.std(), 1, atol=0.05)


def test_rows_that_restate_an_exact_point_count_for_nothing():
    x, y, _ = data("varying")
    with_blanks = bp.fit([0, 0, *x], [1, 1, *y], through=[(0, 1)]).diagnostics()
    without = bp.fit(x, y, through=[(0, 1)]).diagnostics()
    assert_allclose(with_blanks.studentized, [0, 0, *without.studentized], atol=1e-9)


@pytest.mark.parametrize("part", PARTS)
def test_learnt_noise_predicts_better_and_arviz_agrees(part):
    x, y, options = data(part)
    fit = bp.fit(x, y, 1, **options)
    assert part in fit.noise_model.parts
    elpd = fit.diagnostics().elpd
    assert elpd > bp.fit(x, y, 1, noise="plain", **options).diagnostics().elpd or part == "shared"
    loo = az.loo(fit.to_arviz(seed=0), pointwise=True)
    assert_allclose(loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo, elpd, atol=3)
    # The far end of a long tail does sway a curve that is fitted to the mean.
    assert (loo.pareto_k > 0.7).sum() <= (part == "skewed")


@pytest.mark.parametrize("parts", [["outliers", "varying", "correlated"], ["outliers", "shared"]])
def test_replicates_have_the_learnt_covariance(parts):
    x, y, _ = data(*parts)
    fit = bp.fit(x, y, 1, noise=parts)
    drawn = fit.to_arviz(draws=5000, seed=0, posterior_predictive=True)
    curves = drawn.posterior["coef"].values.reshape(-1, 2) @ [np.ones(len(x)), x]
    errors = drawn.posterior_predictive["y"].values.reshape(curves.shape) - curves
    expected, counted = covariance(fit, x), np.delete(np.arange(len(x)), fit.outliers())
    spread = np.sqrt(expected.diagonal())
    assert_allclose(errors.std(axis=0), spread, rtol=0.05)
    correlation = (expected / np.outer(spread, spread))[np.ix_(counted, counted)]
    assert_allclose(np.corrcoef(errors[:, counted].T), correlation, atol=0.04)


def test_replicates_have_the_learnt_skew():
    fit = bp.fit(*data("skewed")[:2], 1)
    drawn = fit.to_arviz(seed=0, posterior_predictive=True).posterior_predictive["y"].values
    skewness = stats.skew(drawn.reshape(-1, 120)).mean()
    assert_allclose(skewness, fit.noise_model.sizes["skewness"], rtol=0.15)
