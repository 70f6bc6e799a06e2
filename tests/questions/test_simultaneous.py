import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support.question_coverage import SCENES, coverage

import bayespoly as bp

FLAT = bp.priors.Flat()
X = np.linspace(0, 1, 12)
NOISE = np.random.default_rng(0).standard_normal(12)
LINE = bp.fit(X, X + NOISE, 1, prior=FLAT)


def multiplier(fit, x, level):
    """The band's half-width in standard errors."""
    widths = (np.ptp(fit.band(x, level, simultaneous=s), axis=0) for s in (True, False))
    return np.divide(*widths) * stats.t.ppf((1 + level) / 2, fit.dof)


def held(curve, grid, level=0.95):
    lower, upper = curve.band(grid, level, simultaneous=True)
    draws = curve.curve(grid).rvs(20_000, seed=1)
    return ((lower - 1e-12 <= draws) & (draws <= upper + 1e-12)).all(axis=1).mean()


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999999])
def test_whole_line_gives_working_hotelling(level):
    expected = np.sqrt(2 * stats.f.ppf(level, 2, 10))
    assert_allclose(multiplier(LINE, [-1e6, 1e6], level), expected, rtol=0.006)


def test_part_of_a_line_matches_the_tube_formula():
    angle = 2 * np.arctan(0.5 / X.std())

    def escapes(c):
        return angle / np.pi * (1 + c * c / 10) ** -5 + 2 * stats.t.sf(c, 10) - 0.05

    # The formula is an upper bound, close for small chances.
    assert 0.98 < multiplier(LINE, [0, 1], 0.95)[0] / optimize.brentq(escapes, 1, 5) < 1.005


def test_only_the_span_matters(wave):
    few = wave.band([1, 0.5, 0], simultaneous=True)
    many = wave.band(np.linspace(0, 1, 501), simultaneous=True)
    assert_allclose(few, np.array(many)[:, [500, 250, 0]], rtol=1e-9)


@pytest.mark.parametrize("span", [0, 1e-9, 1e-3, 0.1])
def test_never_narrower_than_pointwise(wave, span):
    x = [0.4, 0.4 + span]
    ratio = np.ptp(wave.band(x, simultaneous=True), axis=0) / np.ptp(wave.band(x), axis=0)
    assert (ratio >= 1 - 1e-12).all()
    assert (ratio <= 1.02 + 3 * span).all()


def test_shapes(wave):
    assert wave.band([], simultaneous=True).lower.shape == (0,)
    assert wave.band(X.reshape(3, 4), simultaneous=True).upper.shape == (3, 4)
    assert_allclose(wave.band(0.3, simultaneous=True), wave.band(0.3))


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("span", [(0, 1), (0.3, 0.4), (-0.5, 2)])
def test_holds_its_share_of_the_posterior(wave, order, span):
    assert_allclose(held(wave.derivative(order), np.linspace(*span, 300)), 0.95, atol=0.007)


@pytest.mark.filterwarnings("error")
def test_data_without_scatter():
    assert_allclose(bp.fit(X, 0 * X + 3).derivative(2).band(X, simultaneous=True), 0, atol=1e-9)


def test_sampled_fit(wave, as_draws):
    assert_allclose(held(as_draws(wave), np.linspace(0, 1, 200)), 0.95, atol=0.01)


def test_exact_points_and_degrees_too_low_to_bend():
    grid = np.linspace(0, 1, 200)
    pinned = bp.fit(X, X**2 + 0.05 * NOISE, through=[(0, 0), (0.5, 0.25)])
    assert_allclose(held(pinned, grid), 0.95, atol=0.007)
    assert held(bp.fit(X, X + 0.05 * NOISE).derivative(2), grid) > 0.943


@pytest.mark.parametrize(("inputs", "steps"), [(2, 25), (3, 13)])
def test_several_inputs(inputs, steps):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(60, inputs))
    fit = bp.fit(x, np.sin(3 * x[:, 0]) * x[:, 1] + 0.05 * rng.standard_normal(60))
    grid = np.reshape(np.meshgrid(*[np.linspace(0, 1, steps)] * inputs), (inputs, -1)).T
    assert_allclose(held(fit, grid), 0.95, atol=0.01)


@pytest.mark.filterwarnings("ignore:.*reading")
def test_answers_hold_the_truth_as_often_as_they_say():
    rates = coverage(SCENES["cubic, Flat(), 12 points"], 200, seed=0)
    assert_allclose(list(rates.values()), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 200))
