"""Diagnostics of sampled fits: importance sampling, and silence on what the model handles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayespoly as bp
from bayespoly._numerics.arviz import psis

X = np.linspace(0, 1, 120)
NOISE = 0.1 * np.random.default_rng(0).standard_normal(120)


@pytest.mark.parametrize("shape", [0.2, 0.6, 1.0])
def test_pareto_smoothing_equals_arviz(shape):
    array_stats = pytest.importorskip("arviz_stats.base").array_stats
    # The tail is 3 √draws long. That is whole here, since versions round it differently.
    log_ratios = np.log(stats.genpareto.rvs(shape, size=(20, 3600), random_state=1))
    for found, expected in zip(psis(log_ratios), array_stats.psislw(-log_ratios), strict=True):
        assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("shape", [0.2, 0.6, 1.0])
def test_pareto_smoothing_finds_the_shape_of_the_tail(shape):
    log_weights, k = psis(np.log(stats.genpareto.rvs(shape, size=(50, 4000), random_state=1)))
    assert_allclose(k.mean(), shape, atol=0.06)
    assert_allclose(np.exp(log_weights).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [(np.ones(4000), 0), (np.arange(1.0, 11), np.inf), (np.repeat([1.0, 9], 2000), np.inf)],
    ids=["equal", "few", "tied"],
)
def test_ratios_without_a_tail_to_fit_stay_as_they_are(ratios, expected):
    log_weights, k = psis(np.log(ratios)[None])
    assert_allclose(np.exp(log_weights[0]), ratios / ratios.sum())
    assert k.tolist() == [expected]


@pytest.mark.parametrize("noise", [{}, {"weights": 1 + X}])
def test_importance_sampling_agrees_with_the_closed_form(noise):
    y = X**2 + NOISE
    sampled = bp.sample(X, y, 2, seed=1, **noise)
    found, exact = sampled.diagnostics(), bp.fit(X, y, 2, noise="plain", **noise).diagnostics()
    assert_allclose(found.loo_residuals, exact.loo_residuals, atol=0.005)
    assert_allclose(found.studentized, exact.studentized, atol=0.08)
    assert_allclose(found.loo_log_density, exact.loo_log_density, atol=0.08)
    assert found.pareto_k.max() < 0.7
    assert sampled.summary().startswith("Bayesian polynomial fit")
    assert "Smooth()" in sampled.summary()


def test_a_student_likelihood_handles_outliers():
    y = X + NOISE + 3 * np.isin(np.arange(120), [10, 60, 90])
    assert bp.sample(X, y, 1, noise="plain", seed=1).diagnostics().outliers.tolist() == [10, 60, 90]
    robust = bp.sample(X, y, 1, likelihood="student", seed=1)
    assert not robust.diagnostics().findings
    assert robust.diagnostics().studentized[[10, 60, 90]].min() > 10


def test_a_noise_degree_handles_noise_that_varies():
    y = X + NOISE * 10**X
    assert "The noise varies" in bp.sample(X, y, 1, noise="plain", seed=1).summary()
    fit = bp.sample(X, y, 1, noise_degree=1, seed=1)
    assert not fit.diagnostics().findings
    assert abs(fit.diagnostics().studentized.std() - 1) < 0.1
    assert len(fit.plot(samples=3).lines) == 4


def test_errors_in_x_count_towards_the_stated_noise():
    x = X + 0.03 * np.random.default_rng(1).standard_normal(120)
    y = 10 * X + NOISE
    assert "stated noise is too small" in bp.fit(x, y, 1, sigma=0.1, noise="plain").summary()
    fit = bp.sample(x, y, 1, sigma=0.1, x_sigma=0.03, seed=1)
    assert not fit.diagnostics().findings
    assert fit.diagnostics().chi_square.p_value > 0.05
    assert fit.plot().containers[0].has_xerr
