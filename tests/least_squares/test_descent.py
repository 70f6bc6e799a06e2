import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from bayespoly.least_squares import fit, gradient_descent


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("inputs", [1, 2])
def test_takes_the_steps_of_textbook_descent_on_the_rows(inputs, standardize):
    rng = np.random.default_rng(0)
    x, y, new = (
        rng.uniform(size=(30, inputs)),
        5 + rng.normal(size=30),
        rng.normal(size=(4, inputs)),
    )
    powers = PolynomialFeatures(3, include_bias=False).fit(x).transform
    scaler = StandardScaler(with_mean=standardize, with_std=standardize).fit(powers(x))

    def features(points):
        return np.column_stack([np.ones(len(points)), scaler.transform(powers(points))])

    design = features(x)
    thetas = [np.zeros(design.shape[1])]
    for _ in range(50):
        thetas.append(thetas[-1] - 0.05 * design.T @ (design @ thetas[-1] - y) / 30)

    with pytest.warns(UserWarning, match="did not converge in 50 iterations") as caught:
        ours = gradient_descent(x, y, 3, rate=0.05, max_iter=50, standardize=standardize)
    assert caught[0].filename == __file__
    assert (ours.converged, ours.iterations, ours.rate) == (False, 50, 0.05)
    assert "did not converge" in ours.summary()
    assert_allclose(ours.cost_history, np.mean((thetas @ design.T - y) ** 2, axis=1) / 2)
    assert_allclose(ours.predict(new), features(new) @ thetas[-1])
    assert_allclose(ours.coef[0] + powers(new) @ ours.coef[1:], ours.predict(new))


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_defaults_converge_on_the_temperature_data(temperature, degree):
    ours = gradient_descent(*temperature, degree)
    assert ours.converged
    assert_allclose(ours.coef, fit(*temperature, degree).coef, rtol=1e-5)
    assert (np.diff(ours.cost_history) <= 0).all()


def test_converges_to_the_weighted_fit(wave, noise):
    ours, exact = gradient_descent(*wave, 3, **noise[0]), fit(*wave, 3, **noise[0])
    assert_allclose(ours.coef, exact.coef, atol=1e-4)
    assert_allclose(ours.stderr, exact.stderr)


def test_divergence_names_a_rate_that_works(temperature):
    with pytest.raises(ValueError, match=r"diverges at rate=1\.1") as error:
        gradient_descent(*temperature, 2, rate=1.1)
    limit, safe = map(float, re.search(r"below (\S+)\. .* rate=(\S+);", str(error.value)).groups())
    assert gradient_descent(*temperature, 2, rate=safe).converged
    assert gradient_descent(*temperature, 2, rate=0.99 * limit).converged


def test_a_stalled_descent_is_not_called_converged():
    t = np.arange(12.0)
    with pytest.warns(UserWarning, match="centre x"):
        assert not gradient_descent(1.7e9 + t, t**2, 2, max_iter=1000).converged


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e200, 1), (1e-200, 1e-200), (1, 1e200)])
def test_any_units(temperature, x_unit, y_unit):
    x, y = temperature
    scaled = gradient_descent(x * x_unit, y * y_unit, 2)
    assert_allclose(scaled.predict(x * x_unit) / y_unit, fit(x, y, 2).predict(x), rtol=1e-6)


@pytest.mark.parametrize("level", [0, 3, 1e9])
def test_constant_y(temperature, level):
    ours = gradient_descent(temperature[0], np.full(15, level), 2)
    assert ours.converged
    assert_allclose(ours.predict(temperature[0]), level)


@pytest.mark.parametrize("option", [{"rate": 0}, {"max_iter": 0}, {"max_iter": 2.5}, {"tol": -1}])
def test_refuses_bad_options(temperature, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        gradient_descent(*temperature, 2, **option)
