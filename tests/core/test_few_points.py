import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayespoly as bp


def test_the_default_gives_the_decision_limit_of_din_32645(reference):
    data = pd.read_csv(reference / "real/din32645.csv")
    fit = bp.fit(data.x, data.y)
    limit = (fit.predictive(0).ppf(0.99) - fit.coef[0]) / fit.coef[1]
    assert limit == pytest.approx(0.070, rel=0.15)
    assert not fit.selection.plausible[-1]


@pytest.mark.parametrize("count", [4, 6, 10])
def test_a_degree_that_merely_interpolates_is_seldom_plausible(count):
    x = np.linspace(0, 1, count)
    lines = x + np.random.default_rng(0).normal(0, 0.03, (60, count))
    assert np.mean([bp.fit(x, y).selection.plausible[-1] for y in lines]) < 0.05


def test_a_stated_sigma_lets_the_curve_interpolate():
    assert_allclose(bp.fit([0, 1, 2], [1, 0, 1], sigma=1e-4).coef, [1, -2, 1], atol=1e-6)


@pytest.mark.parametrize(("count", "degree"), [(3, 1), (4, 1), (4, 2), (5, 3), (6, 4)])
def test_precise_data_are_not_shrunk_and_their_bands_hold(count, degree):
    x, rng, covered = np.linspace(0, 1, count), np.random.default_rng(0), []
    curve = np.polynomial.Chebyshev(0.5 ** np.arange(degree + 1), [0, 1])(x)
    for y in curve + rng.normal(0, 1e-3, (100, count)):
        fit = bp.fit(x, y, degree)
        assert_allclose(fit.predict(x), np.polyval(np.polyfit(x, y, degree), x), atol=5e-4)
        lower, upper = fit.band(x)
        covered.append((lower < curve) & (curve < upper))
    assert np.mean(covered) > 0.88


def test_three_standards_keep_their_gain():
    assert round(bp.fit([0, 50, 100], [0, 50.5, 100], 1).coef[1], 3) == 1


def test_two_points_give_their_line_and_bands_that_say_nothing():
    fit = bp.fit([0, 100], [0.1, 100.2])
    assert_allclose(fit.coef, [0.1, 1.001])
    lower, upper = fit.band(50)
    assert lower < 0.1 < 100.2 < upper


@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_many_series_and_updates_agree_with_one_fit(count):
    x = np.linspace(0, 1, count)
    series = x[:, None] + np.random.default_rng(count).normal(0, [0.001, 0.03, 0.3], (count, 3))
    many = bp.fit_many(x, series, noise="plain")
    for i, y in enumerate(series.T):
        fit = bp.fit(x, y, noise="plain")
        assert_allclose(many.predict(x)[:, i], fit.predict(x), atol=1e-6)
        assert_allclose(np.array(many.band(x))[..., i], fit.band(x), rtol=1e-5)
        if count > 2:
            updated = bp.fit(x[:2], y[:2], noise="plain").update(x[2:], y[2:])
            assert_allclose(updated.band(x), fit.band(x), rtol=1e-5)


def test_an_interpolating_degree_has_the_same_evidence_alone_and_among_others():
    x = np.linspace(0, 1, 6)
    for y in (x + 0.03 * np.cos(40 * x), np.exp(4 * x)):
        together = bp.fit(x, y, noise="plain").selection.log_evidence[-1]
        assert_allclose(bp.fit(x, y, 5, noise="plain").log_evidence, together, atol=1e-6)
