import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import simpson

import bayespoly as bp

X = np.linspace(-1, 3, 15)
Y = 1 + X - X**2 + 0.3 * X**3 + 0.2 * np.random.default_rng(0).standard_normal(15)
CUBIC = bp.fit(X, Y, 3, prior=bp.priors.Flat())
OLS = sm.OLS(Y, np.vander(X, 4, increasing=True)).fit()


@pytest.mark.parametrize(
    ("order", "contrast"), [(0, [1, 2, 4, 8]), (1, [0, 1, 4, 12]), (2, [0, 0, 2, 12])]
)
def test_derivative_is_the_classical_contrast(order, contrast):
    test, derivative = OLS.t_test(contrast), CUBIC.derivative(order)
    assert_allclose(derivative.predict(2), test.effect)
    assert_allclose(derivative.band(2), test.conf_int()[0])


def test_derivative_past_the_degree_is_zero():
    for simultaneous in (False, True):
        assert_allclose(CUBIC.derivative(4).band([0, 1], simultaneous=simultaneous), 0)


def test_integral_is_the_classical_contrast():
    assert_allclose(CUBIC.integral(0, 2).interval(), OLS.t_test([2, 2, 8 / 3, 4]).conf_int()[0])


def test_integral_covers_all_plausible_degrees(wave):
    grid = np.linspace(0.1, 1.1, 101)
    areas = simpson(wave.curve(grid).rvs(20_000, seed=1), x=grid)
    assert_allclose(
        wave.integral(0.1, 1.1).cdf(np.quantile(areas, [0.1, 0.9])), [0.1, 0.9], atol=0.01
    )


@given(st.floats(-2, 4), st.floats(-2, 4), st.floats(-2, 4))
def test_integrals_add_up(a, b, c):
    assert_allclose(CUBIC.integral([a, b, c], [b, c, a]).mean().sum(), 0, atol=1e-12)


def test_short_integral_does_not_cancel():
    width = 2.0**-40
    assert_allclose(CUBIC.integral(1, 1 + width).interval(), width * np.array(CUBIC.band(1)))


def test_curvature_matches_draws_of_the_classical_posterior():
    rng = np.random.default_rng(2)
    errors = rng.multivariate_normal(np.zeros(4), OLS.cov_params(), 100_000)
    coef = OLS.params + errors * np.sqrt(11 / rng.chisquare(11, (100_000, 1)))
    expected = np.abs(coef @ [0, 0, 2, 12]) / (1 + (coef @ [0, 1, 4, 12]) ** 2) ** 1.5
    shares = [0.025, 0.5, 0.975]
    assert_allclose(CUBIC.curvature(2).cdf(np.quantile(expected, shares)), shares, atol=0.02)


def test_only_a_seed_changes_the_draws():
    assert CUBIC.curvature(2).interval() == CUBIC.curvature(2).interval()
    assert CUBIC.curvature(2).interval() != CUBIC.curvature(2, seed=1).interval()
    assert_allclose(CUBIC.curvature([[0, 2]]).median()[0, 1], CUBIC.curvature(2).median())


def test_dates_count_in_days():
    dates = pd.date_range("2020-01-01", periods=15, freq="12h")
    by_date, by_day = (bp.fit(x, Y, noise="plain") for x in (dates, np.arange(15) / 2))
    assert_allclose(by_date.derivative().band(dates[4]), by_day.derivative().band(2))
    assert_allclose(by_date.integral(dates[2], dates[8]).mean(), by_day.integral(1, 4).mean())


def test_partial_derivatives_by_name_or_position():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 4, (30, 2)), columns=["a", "b"])
    fit = bp.fit(table, table.a**2 * table.b + 3 * table.b)
    assert_allclose(fit.derivative(by="a").predict([2, 3]), 12)
    assert_allclose(fit.derivative(by=1).predict([2, 3]), 7)
    assert_allclose(fit.derivative(by="a").derivative(by="b").predict([2, 3]), 4)
    with pytest.raises(ValueError, match="by='a'"):
        fit.derivative()
    with pytest.raises(ValueError, match="must name an input"):
        fit.derivative(by=2)
    for call, arguments in [
        (fit.integral, (0, 1)),
        (fit.curvature, (1,)),
        (fit.inverse, (1,)),
        (fit.probability_monotone, ()),
    ]:
        with pytest.raises(ValueError, match=f"{call.__name__} needs a fit with one input"):
            call(*arguments)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.derivative().band(1),
        lambda fit: fit.band([0, 1], simultaneous=True),
        lambda fit: fit.integral(0, 1).mean(),
        lambda fit: fit.curvature(1),
        lambda fit: fit.maximum(),
        lambda fit: fit.probability_monotone(),
        lambda fit: fit.inverse(100).out_of_range,
        lambda fit: fit.inverse(2, exact=True).out_of_range,
    ],
)
def test_an_interpolant_has_no_uncertainty_to_give(ask):
    with pytest.raises(ValueError, match="interpolates"):
        ask(bp.least_squares.fit([0, 1, 2], [1, 3, 2], 2))
