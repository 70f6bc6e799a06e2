"""Replicated designs, and readings too coarse to show their noise."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.data import assert_same_curve, wave

import bayespoly as bp

STANDARDS = np.arange(0.0, 11, 2)
READINGS = np.array([0, 0.21, 0.39, 0.61, 0.80, 1.01])
GRID = np.array(list(itertools.product(range(4), repeat=2)), float)
NOISE = np.random.default_rng(0).normal(0, 0.2, 40)


@pytest.mark.parametrize("degree", [None, range(6)], ids=str)
@pytest.mark.parametrize(
    ("x", "y"),
    [
        (STANDARDS, READINGS),
        wave(40),
        (np.geomspace(1, 1000, 20), np.geomspace(1, 1000, 20) + NOISE[:20]),
        (GRID, GRID @ [1, 2] + NOISE[:16]),
    ],
)
def test_repeats_that_agree_exactly_count_once(x, y, degree):
    rows = np.arange(len(y)).repeat(np.resize([1, 3, 400], len(y)))
    weights = 1 + np.arange(len(y)) % 2
    once = bp.fit(x, y, degree, weights=weights)
    copied = bp.fit(x[rows], y[rows], degree, weights=weights[rows])
    # Terms are chosen by an optimiser, whose path depends on rounding.
    assert_same_curve(copied, once, x, **{"rtol": 1e-6} if x.ndim > 1 and not degree else {})
    assert copied.noise_model.sizes["shared_variance"] == pytest.approx(1)
    table = bp.compare(x[rows], y[rows], degree, weights=weights[rows])
    expected = bp.compare(x, y, degree, weights=weights)
    assert_allclose(table["probability"], expected["probability"], atol=1e-9)


def test_one_row_entered_twice():
    x, y = wave(12)
    assert_same_curve(bp.fit(np.append(x, x[5]), np.append(y, y[5])), bp.fit(x, y), x)


def test_plain_or_stated_noise_counts_every_row():
    x, y = STANDARDS.repeat(2), READINGS.repeat(2)
    assert bp.fit(x, y, 1, noise="plain").dof == 11
    assert len(bp.fit(x, y, sigma=0.01).diagnostics().rows) == 12


def test_among_many_series_copies_count_once():
    x, y = STANDARDS.repeat(2), READINGS.repeat(2)
    Y = np.column_stack([y, y + 1e-3 * np.cos(np.arange(12)), y])
    Y[[0, 4, 5], 2] = np.nan
    fits = bp.fit_many(x, Y, missing="drop")
    assert (fits.count.tolist(), fits.dof[[0, 2]].tolist()) == ([12, 12, 9], [5, 4])
    assert_allclose(fits.band(x).upper.T, [bp.fit(x, y, missing="drop").band(x).upper for y in Y.T])


def test_precise_repeats_are_not_copies():
    x = STANDARDS.repeat(3)
    fit = bp.fit(x, x**2 + np.random.default_rng(0).normal(0, 1e-9, 18))
    assert (fit.degree, fit.dof) == (2, 17)


def test_the_summary_says_when_there_is_no_noise_to_see():
    assert "if they are rounded" in " ".join(bp.fit(STANDARDS, STANDARDS / 10).summary().split())


def test_one_step_of_coarse_readings_is_no_outlier():
    x = np.linspace(0, 10, 40)
    readings = np.round(np.random.default_rng(0).normal(5, 0.5, (60, 40)))
    assert sum(bp.fit(x, y).diagnostics().outliers.size > 0 for y in readings) <= 3
    readings[0, 17] = 12
    assert bp.fit(x, readings[0]).diagnostics().outliers.tolist() == [17]


@pytest.mark.parametrize("inputs", [2, 3])
def test_a_two_level_factorial_shows_its_interaction(inputs):
    x = np.repeat(list(itertools.product([0.0, 1], repeat=inputs)), 3, axis=0)
    y = x.sum(axis=1) + 3 * x[:, 0] * x[:, 1] + np.random.default_rng(0).normal(0, 0.05, len(x))
    fit = bp.fit(x, y)
    assert_allclose(fit.coef[fit.terms.index("x0 x1")], 3, atol=0.2)
    assert not any("^" in term for term in fit.terms)


@pytest.mark.parametrize(("count", "inputs"), [(40, 8), (400, 15)])
def test_a_bend_is_found_among_many_inputs(count, inputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, inputs))
    fit = bp.fit(x, x[:, 0] + x[:, 1] ** 2 + rng.normal(0, 0.1, count))
    assert "x1^2" in fit.terms
    assert np.std(fit.predict(x) - x[:, 0] - x[:, 1] ** 2) < 0.07
