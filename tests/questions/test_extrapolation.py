import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayespoly as bp

X = np.linspace(0, 1, 12)
NOISE = np.random.default_rng(0).standard_normal(12)
LINE = bp.least_squares.fit(X, 2 * X + 0.05 * NOISE, 1)
HILL = bp.fit(X, 1 - 4 * (X - 0.5) ** 2 + 0.01 * NOISE)
quietly = pytest.mark.filterwarnings("ignore:.*reading")


def fieller(fit, reading, noise):
    """The x at which the reading is at an edge of the 95% band, from a quadratic."""
    t, (a, b), cov = stats.t.ppf(0.975, fit.dof), fit.coef, fit.cov
    gap = np.array([b * b, 2 * b * (a - reading), (a - reading) ** 2])
    return np.sort(np.roots(gap - t * t * np.array([cov[1, 1], 2 * cov[0, 1], cov[0, 0] + noise])))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", [-3, -0.2, 0, 0.03, 0.5, 1, 1.02, 1.5, 6])
def test_a_line_gives_the_classical_interval(x):
    reading = LINE.predict(x)
    classical = fieller(LINE, reading, LINE.noise_std**2)
    assert_allclose(LINE.inverse(reading).interval(), classical, atol=0.015 * np.ptp(classical))
    exact = fieller(LINE, reading, 0)
    assert_allclose(LINE.inverse(reading, exact=True).interval(), exact, atol=1e-4 * np.ptp(exact))
    assert LINE.inverse(reading).extrapolated == (not 0 <= x <= 1)


def test_a_blank_holds_no_analyte(reference):
    data = pd.read_csv(reference / "real/din32645.csv")
    found = bp.fit(data.x, data.y).inverse(2481)
    assert found.extrapolated
    assert abs(found.median()) < 0.005
    assert found.cdf(0.06) - found.cdf(-0.06) > 0.9
    line = bp.least_squares.fit(data.x, data.y, 1)
    assert_allclose(
        line.inverse(2481).interval(), fieller(line, 2481, line.noise_std**2), atol=5e-4
    )


def test_answers_keep_rising_past_the_last_standard():
    fit = bp.fit([0, 2, 5, 10], [0.06, 0.24, 0.56, 1.045])
    assert (np.diff(fit.inverse(np.linspace(-0.5, 2, 200)).median()) > 0).all()
    assert fit.inverse(1.4).median() == pytest.approx(13.6, abs=0.25)
    assert repr(fit.inverse(1.4)).endswith(", extrapolated>")


@quietly
def test_only_where_the_curve_says_nothing_is_there_no_answer():
    found = HILL.inverse([0.5, -0.5, 1.5, np.nan, np.inf, -1e300])
    assert_array_equal(found.out_of_range, [False, False, True, True, True, True])
    assert_array_equal(found.extrapolated, [False, True, True, False, True, True])
    assert_array_equal(np.isnan(found.median()), found.out_of_range)
    assert "1 extrapolated, 4 out of range, 2 ambiguous" in repr(found)
    roots = 0.5 + np.sqrt(1.5 / 4) * np.array([-1, 1])
    assert_allclose([branch.x.median() for branch in found[1].branches], roots, atol=0.01)
    assert bp.least_squares.fit(X, 0.5 * X + NOISE, 1).inverse(20).out_of_range


def test_a_reading_met_among_the_data_gets_no_branch_beyond_them(wave):
    assert wave.predict(1.2) > 0.6
    assert [branch.x.median() < 0.5 for branch in wave.inverse(0.6).branches] == [True, True]


def test_doubtful_high_degrees_do_not_widen_an_answer_in_the_middle():
    fit = bp.fit(X, X + 0.01 * NOISE, [1, 2, 3], degree_prior=[1, 30, 300])
    assert fit.selection.plausible.sum() > 1
    assert_allclose(fit.inverse(0.5).std(), fit.inverse(0.5, bounds=(0, 1)).std(), rtol=1e-3)


def test_only_a_stated_end_is_a_bound():
    found = LINE.inverse([0.0, 3.0, -1.0], bounds=(0, None))
    assert found[0].ppf(0) == 0
    assert found[1].median() == pytest.approx(LINE.inverse(3.0).median())
    assert_array_equal(found.out_of_range, [False, False, True])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_a_high_degree_overflows_nowhere(size):
    x = np.cos(np.linspace(0, np.pi, 200))
    found = bp.fit(x, size * np.exp(x), 60).inverse(size * np.e)
    assert_allclose(found.median(), 1, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_sampled_noise_that_grows_without_end(as_draws):
    fit = bp.least_squares.fit(X, X + 1e-9 * NOISE, 1)
    found = as_draws(fit, 50, log_noise=np.tile([-6.0, 1], (50, 1))).inverse([0, 1, 1e3])
    assert_allclose(found[:2].std(), np.exp([-7, -5]), rtol=0.01)
    assert found.out_of_range[2]


@quietly
@pytest.mark.parametrize("curve", [lambda x: x, lambda x: np.exp(-x)], ids=["line", "decay"])
def test_coverage_holds_at_the_ends_and_for_a_blank(curve):
    rng, standards = np.random.default_rng(1), np.linspace(0.05, 1, 20)
    truth, hits = np.tile([0, 0.05, 0.5, 1], (10, 1)), []
    for _ in range(300):
        fit = bp.fit(standards, rng.normal(curve(standards), 0.01))
        lower, upper = fit.inverse(rng.normal(curve(truth), 0.01)).interval()
        hits.append((lower <= truth) & (truth <= upper))
    assert_allclose(np.mean(hits, axis=(0, 1)), 0.95, atol=0.02)
