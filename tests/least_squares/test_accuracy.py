import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import nist
from support.exact_least_squares import exact_fit

from bayespoly.least_squares import fit

rng = np.random.default_rng(3)
twin = rng.normal(size=25)
HARD = {
    "years": (2000 + np.arange(25) / 2, 8),
    "timestamps": (1.7e9 + 60 * np.arange(25), 5),
    "tiny": (1e-12 * rng.uniform(size=25), 9),
    "skewed": (rng.lognormal(0, 1.5, 25), 9),
    "clustered": (np.append(rng.normal(0, 0.02, 22), [1, 2, 3]), 8),
    "high degree": (np.linspace(-1, 3, 25), 20),
    "nearly collinear": (np.column_stack([twin + 50, twin + 1e-3 * rng.normal(size=25)]), 3),
}


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist(reference, name):
    data = nist.load(reference, name)
    assert min(nist.score(data)) >= {"Filip": 13, "Norris": 12.5}.get(name, 12)
    noise = fit(data.x, data.y, data.degree, through=data.through).noise_std
    assert nist.digits(noise, data.noise_std) >= 12


@pytest.mark.parametrize("noise", [1e-10, 0.1, 1e6])
@pytest.mark.parametrize("name", HARD)
def test_twelve_digits_on_hard_designs(name, noise):
    x, degree = HARD[name]
    first = x.reshape(25, -1)[:, 0]
    y = 5 + np.sin(3 * (first - first.min()) / np.ptp(first)) + noise * np.cos(np.arange(25) ** 2)
    ours, exact = fit(x, y, degree), exact_fit(x, y, degree)
    assert_allclose(ours.coef, exact.coef, rtol=1e-12)
    assert_allclose(ours.stderr, exact.stderr, rtol=1e-12)


def test_twelve_digits_with_weights_and_exact_points():
    x, weights = 100 + np.arange(30.0), 1 + np.arange(30) % 4
    y, through = np.sqrt(x) + 1e-9 * np.cos(x**2), [(81, 9), (144, 12)]
    ours = fit(x, y, 7, weights=weights, through=through)
    exact = exact_fit(x, y, 7, weights=weights, through=through)
    assert_allclose(ours.coef, exact.coef, rtol=1e-12)
    assert_allclose(ours.stderr, exact.stderr, rtol=1e-12)


def test_larger_data_are_refined_when_many_digits_are_at_stake():
    x = np.arange(5000.0)
    assert_array_equal(fit(x, 1 + x + x**2 + x**3 + x**4, 4).coef, np.ones(5))


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=6), st.integers(-100, 100))
def test_an_exact_polynomial_comes_back_exactly(coef, start):
    x = start + np.arange(12.0)
    found = fit(x, np.polyval(coef[::-1], x), len(coef))
    assert_allclose(found.coef, [*coef, 0], rtol=1e-12, atol=0)
    assert not found.stderr.any()


def test_a_fit_through_the_origin_has_no_intercept(wave):
    assert fit(*wave, 3, through=[(0, 0)]).coef[0] == 0


@pytest.mark.parametrize(("x_unit", "y_unit"), [(0, 660), (0, -660), (100, 660), (-100, -660)])
def test_refinement_works_in_any_units(x_unit, y_unit):
    x = np.arange(21.0)
    y = 1 + x + x**2 + x**3 + x**4 + x**5 + 1e-3 * np.cos(x**2)
    scaled, exact = fit(np.ldexp(x, x_unit), np.ldexp(y, y_unit), 5), exact_fit(x, y, 5)
    back = x_unit * np.arange(6) - y_unit
    assert_allclose(np.ldexp(scaled.coef, back), exact.coef, rtol=1e-12)
    assert_allclose(np.ldexp(scaled.stderr, back), exact.stderr, rtol=1e-12)
