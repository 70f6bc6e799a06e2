import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayespoly as bp

X = np.repeat([0.0, 1, 2, 5, 10, 20], 3)
NOISE = np.random.default_rng(0).standard_normal(len(X))
Y = 0.2 + 0.5 * X + 0.05 * NOISE
LINE = bp.least_squares.fit(X, Y, 1)


def weight(x):
    return 1 / (1 + 2 * x) ** 2


def by_hand(model, alpha, beta, k, weight):
    """The limits of a line from statsmodels, by the formulas of DIN 32645 and ISO 11843-2."""
    slope, cov, t = abs(model.params[1]), model.cov_params(), stats.t(model.df_resid).isf

    def spread(noise_at, curve_at):
        row = np.array([1, curve_at])
        return np.sqrt(model.scale / weight(noise_at) + row @ cov @ row) / slope

    decision = t(alpha) * spread(0, 0)
    detection = optimize.brentq(lambda x: x - decision - t(beta) * spread(x, 0), 0, 20)
    return (
        decision,
        detection,
        optimize.brentq(lambda x: x - k * t(alpha / 2) * spread(x, x), 0, 20),
    )


def test_din_32645(reference):
    data = pd.read_csv(reference / "real/din32645.csv")
    limits = bp.least_squares.fit(data.x, data.y, 1).detection_limits()
    assert np.round(limits, 2).tolist() == [0.07, 0.14, 0.21]
    assert limits.detection == pytest.approx(2 * limits.decision)


@pytest.mark.parametrize(("alpha", "beta", "k"), [(0.01, 0.01, 3), (0.05, 0.2, 2), (1e-4, 0.5, 10)])
@pytest.mark.parametrize("replicates", [1, 4])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_line_follows_the_formulas(alpha, beta, k, replicates, sign):
    expected = by_hand(sm.OLS(Y, sm.add_constant(X)).fit(), alpha, beta, k, lambda x: replicates)
    fit = bp.least_squares.fit(X, sign * Y, 1)
    assert_allclose(fit.detection_limits(alpha, beta, k, replicates=replicates), expected, 1e-9)


def test_noise_that_grows_with_x():
    y = 0.2 + 0.5 * X + 0.02 * NOISE / np.sqrt(weight(X))
    expected = by_hand(sm.WLS(y, sm.add_constant(X), weight(X)).fit(), 0.01, 0.01, 3, weight)
    fit = bp.least_squares.fit(X, y, 1, weights=weight(X))
    assert_allclose(fit.detection_limits(weights=weight), expected, 1e-9)
    with pytest.raises(ValueError, match="Pass weights="):
        fit.detection_limits()
    with pytest.raises(ValueError, match="noise of a blank"):
        fit.detection_limits(weights=lambda x: 1 / x**2)


def test_noise_that_a_sampler_learnt(as_draws):
    fit = bp.least_squares.fit(X, 0.5 * X + 1e-9 * NOISE, 1)
    sampled = as_draws(fit, 50, log_noise=np.tile([-1.0, 2], (50, 1)))  # log σ = x / 5 − 3
    decision, detection, _ = sampled.detection_limits(k=1)
    assert decision == pytest.approx(stats.norm.isf(0.01) * np.exp(-3) / 0.5)
    missed = stats.norm.cdf(0.5 * decision, 0.5 * detection, np.exp(detection / 5 - 3))
    assert missed == pytest.approx(0.01)


def test_the_error_rates_hold_on_a_curve():
    def curve(x):
        return 0.2 + 0.5 * x - 0.008 * x * x

    rng, rates = np.random.default_rng(0), []
    for _ in range(200):
        fit = bp.fit(X, rng.normal(curve(X), 0.05), sigma=0.05)
        decision, detection, _ = fit.detection_limits(0.05, 0.1)
        passed = stats.norm.sf(fit.predict(decision), curve(np.array([0, detection])), 0.05)
        rates.append([passed[0], 1 - passed[1]])
    assert_allclose(np.mean(rates, axis=0), [0.05, 0.1], atol=0.015)


@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_units_change_nothing(size):
    scaled = bp.least_squares.fit(X * size, Y / size, 1).detection_limits()
    assert_allclose(scaled, size * np.array(LINE.detection_limits()), rtol=1e-9)


def test_data_without_noise_detect_anything():
    assert_allclose(bp.fit(X, 2 * X).detection_limits(), 0, atol=1e-9)


def test_a_limit_that_is_never_reached():
    with pytest.warns(UserWarning, match="reach the quantification limit"):
        limits = LINE.detection_limits(k=1000)
    assert np.isnan(limits).tolist() == [False, False, True]
    with pytest.warns(UserWarning, match="decision or the detection"):
        assert np.isnan(bp.fit(X, NOISE, 0).detection_limits()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0.99}, "pass alpha=0.01"),
        ({"beta": 0}, "beta is"),
        ({"alpha": "1%"}, "alpha is"),
        ({"k": -3}, "k must"),
        ({"replicates": 0}, "replicates"),
        ({"sigma": [0.1, 0.2]}, "function of x"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        LINE.detection_limits(**options)


@pytest.mark.parametrize("x", [-X, np.datetime64("2024-01-01") + X.astype(int), np.c_[X, NOISE]])
def test_an_x_without_a_blank(x):
    with pytest.raises(ValueError, match="detection_limits needs"):
        bp.fit(x, Y, 1).detection_limits()
