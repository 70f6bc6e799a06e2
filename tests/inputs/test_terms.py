import itertools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from support.simulators import friedman, ishigami, sine

import bayespoly as bp
from bayespoly.sklearn import BayesianPolynomialRegressor


def sample(function, count, inputs, sigma, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(count, inputs))
    return x, function(x) + rng.normal(0, sigma, count)


def error(fit, function, inputs):
    new = np.random.default_rng(99).uniform(0.02, 0.98, (1000, inputs))
    return np.sqrt(np.mean((fit.predict(new) - function(new)) ** 2))


def test_idle_inputs_cost_nothing():
    x, y = sample(sine, 2000, 8, 0.1)
    fit, alone = bp.fit(x, y), bp.fit(x[:, :1], y)
    assert all(term == "1" or term.split("^")[0] == "x0" for term in fit.terms)
    assert error(fit, sine, 8) < 1.1 * error(alone, sine, 1)
    assert "No effect shows for x1, x2" in " ".join(fit.summary().split())


def test_bands_cover_the_truth():
    new, held = np.random.default_rng(9).uniform(size=(300, 7)), []
    for seed in range(8):
        lower, upper = bp.fit(*sample(friedman, 120, 7, 1, seed)).band(new)
        held.append((lower < friedman(new)) & (friedman(new) < upper))
    assert 0.9 < np.mean(held) < 0.99


def test_an_exact_function_is_followed_to_many_digits():
    assert error(bp.fit(*sample(ishigami, 150, 3, 0)), ishigami, 3) < 1e-5


def test_the_posterior_is_that_of_the_dense_formula():
    x, y = sample(friedman, 80, 5, 1)
    fit = bp.fit(x, y, noise="plain")
    state = fit._state
    matrix = state.design.matrix(x)
    precision = np.diag(state.best.family.conditioned(fit.degree).cells.diagonals[0, 0] ** 2)
    mean = np.linalg.solve(matrix.T @ matrix + precision, matrix.T @ y)
    assert fit.predict(x) == pytest.approx(matrix @ mean)
    assert np.prod(x[:, None] ** state.design.exponents, axis=2) @ fit.coef == pytest.approx(
        matrix @ mean
    )


def test_an_input_of_two_values_has_no_powers():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=200), "g": rng.integers(0, 2, 200)})
    fit = bp.fit(data, 5 * data.x**2 + 2 * data.g + rng.normal(0, 0.3, 200))
    assert fit.terms == ("1", "x", "g", "x^2")
    assert fit.stderr[2] == pytest.approx(0.3 / np.sqrt(50), rel=0.2)


def test_a_factorial_has_no_squares():
    x = np.array([*itertools.product((-1.0, 1.0), repeat=3)] * 2)
    y = 10 + x @ [3, 2, 1] + 1.5 * x[:, 0] * x[:, 1] + np.random.default_rng(0).normal(0, 0.06, 16)
    fit = bp.fit(x, y)
    assert fit.terms == ("1", "x0", "x1", "x2", "x0 x1")
    assert fit.stderr[0] == pytest.approx(0.06 / 4, rel=0.4)


@pytest.mark.parametrize("slope", [0, 1])
def test_an_interaction_is_found_among_many_inputs(slope):
    x, y = sample(
        lambda x: slope * x.sum(axis=1) + 4 * (x[:, 7] - 0.5) * (x[:, 33] - 0.5), 400, 40, 0.3
    )
    fit = bp.fit(x, y)
    pairs = {term: coef for term, coef in zip(fit.terms, fit.coef, strict=True) if " " in term}
    assert pairs.pop("x7 x33") == pytest.approx(4, abs=0.6)
    # Of the 779 others, a few stand out by chance, by about three standard errors.
    assert len(pairs) <= 3 and all(abs(coef) < 0.7 for coef in pairs.values())


@pytest.mark.parametrize("bend", [np.log, np.sqrt, np.tanh])
def test_skewed_inputs_give_no_wild_predictions(bend):
    ratios = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(size=(2300, 4))
        y = bend(x) @ [1, 0.7, 0.4, 0] + rng.normal(0, 0.2, len(x))
        fits = bp.fit(x[:300], y[:300]), bp.least_squares.fit(x[:300], y[:300], 1)
        own, plane = (np.linalg.norm(fit.predict(x[300:]) - y[300:]) for fit in fits)
        ratios.append(own / plane)
    assert max(ratios) < 1.1


def test_a_true_bend_in_a_skewed_input_is_kept():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(300, 3))
    assert "x0^2" in bp.fit(x, x[:, 0] ** 2 + x[:, 1] + rng.normal(0, 0.2, 300)).terms


def test_blunders_and_terms_are_learnt_together():
    x, y = sample(friedman, 300, 8, 0.3)
    clean = error(bp.fit(x, y), friedman, 8)
    y[[5, 50, 200]] += [40, -25, 6]
    with pytest.warns(UserWarning, match="discounts"):
        fit = bp.fit(x, y)
    assert fit.outliers().tolist() == [5, 50, 200]
    assert error(fit, friedman, 8) < 1.2 * clean


def test_a_stated_sigma_that_is_too_small_adds_no_terms():
    x, y = sample(sine, 200, 4, 0.2)
    fit = bp.fit(x, y, sigma=0.02)
    assert fit.noise_model.parts == ("excess",) and len(fit.terms) < 10


def test_exact_points_are_met():
    x, y = sample(sine, 100, 3, 0.1)
    points = [(0, 0, 0, 0), (1, 1, 1, 0)]
    assert bp.fit(x, y, through=points).predict([[0, 0, 0], [1, 1, 1]]) == pytest.approx(
        0, abs=1e-10
    )


def test_units_and_origins_change_nothing():
    x, y = sample(friedman, 150, 6, 1)
    scale = 10.0 ** np.arange(-3, 3)
    fit, moved = bp.fit(x, y), bp.fit(x * scale + 7, 1e6 * y - 3)
    assert moved.terms == fit.terms
    assert (moved.predict(x * scale + 7) + 3) / 1e6 == pytest.approx(fit.predict(x), abs=0.01)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_few_points_give_wide_bands(count):
    x, y = sample(friedman, count, 5, 1)
    lower, upper = bp.fit(x, y).band(np.full(5, 0.5))
    assert lower < friedman(np.full((1, 5), 0.5))[0] < upper


def test_constants():
    x = sample(sine, 30, 3, 0)[0]
    assert bp.fit(x, np.full(30, 2.0)).coef == pytest.approx([2])
    assert bp.fit(np.ones((30, 2)), x[:, 0]).coef == pytest.approx([x[:, 0].mean()])
    x[:, 1] = 5
    assert bp.fit(x, 1 + x[:, 0] * x[:, 2]).coef == pytest.approx([1, 0, 0, 1], abs=1e-9)


def test_degree_by_input():
    x, y = sample(friedman, 80, 5, 1)
    data = pd.DataFrame(x[:, :2], columns=["a", "b"])
    fit = bp.fit(data, y, {"a": 3, "b": 1}, prior=bp.priors.Flat())
    assert fit.terms == ("1", "a", "b", "a^2", "a b", "a^3", "a^2 b")
    a, b = x[:, :2].T
    matrix = np.column_stack([a**0, a, b, a**2, a * b, a**3, a**2 * b])
    assert fit.coef == pytest.approx(np.linalg.lstsq(matrix, y)[0])
    assert bp.fit(data, y, {"a": 3, "b": 1}).terms == fit.terms
    assert len(bp.fit(data, y, 3).terms) == 10
    assert bp.fit(a, y, {"x": 2}).degree == 2


def test_inputs_that_degree_leaves_out_are_left_to_the_evidence():
    terms = bp.fit(*sample(friedman, 200, 5, 0.3), {"x0": 1, "x4": 3}).terms
    assert {"x2^2", "x4^3"} <= set(terms) and not any("x0^" in term for term in terms)


@pytest.mark.parametrize(
    ("degree", "prior", "message"),
    [
        ({"z": 1}, None, "must name an input"),
        ({"x0": -1}, None, "whole number"),
        ({"x0": 1, 0: 2}, None, "twice"),
        ({"x0": 1}, bp.priors.Flat(), "every input"),
        ({0: 90, 1: 90}, None, "limit"),
    ],
)
def test_bad_degrees_by_input(degree, prior, message):
    with pytest.raises(ValueError, match=message):
        bp.fit(*sample(sine, 30, 2, 0.1), degree, prior=prior)


@pytest.mark.parametrize("degree", [None, {0: 2}, dict(enumerate([2, 2, 2, 1, 1]))])
def test_saved_fits_answer_alike_and_learn_on(tmp_path, degree):
    x, y = sample(friedman, 600, 5, 0.5)
    fit = bp.fit(x[:60], y[:60], degree)
    fit.save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert loaded.summary() == fit.summary()
    assert np.array_equal(loaded.band(x), fit.band(x))
    assert np.array_equal(loaded.maximum(draws=50).x.mean(), fit.maximum(draws=50).x.mean())
    whole = error(bp.fit(x, y, degree), friedman, 5)
    assert error(loaded.update(x[60:], y[60:]), friedman, 5) < 1.3 * whole


@pytest.mark.parametrize("noise", ["auto", "plain"])
def test_updates_and_chunks_choose_terms(noise):
    x, y = sample(friedman, 9000, 7, 0.5)
    small = bp.fit(x[:20], y[:20], noise=noise).update(x[20:300], y[20:300])
    assert small.coef == pytest.approx(bp.fit(x[:300], y[:300], noise=noise).coef)
    whole = error(bp.fit(x, y, noise=noise), friedman, 7)
    streamed = small.update(x[300:5000], y[300:5000]).update(x[5000:], y[5000:])
    chunked = bp.fit(da.from_array(x, (2000, 7)), da.from_array(y, 2000), noise=noise)
    assert whole < 0.05
    assert max(error(fit, friedman, 7) for fit in (streamed, chunked)) < 1.25 * whole


@pytest.mark.parametrize("degree", [None, {0: 3, 1: 1, 2: 0}])
def test_many_series_and_the_estimator(degree):
    x, y = sample(sine, 100, 3, 0.1)
    table = np.column_stack([y, y - sine(x) + 3 * x[:, 1] * x[:, 2]])
    fits = bp.fit_many(x, table, degree)
    for series, column in enumerate(table.T):
        fit = bp.fit(x, column, degree)
        found = {term: c for term, c in zip(fits.terms, fits.coef[series], strict=True) if c}
        assert found == pytest.approx(dict(zip(fit.terms, fit.coef, strict=True)))
        assert fits.band(x).upper[:, series] == pytest.approx(fit.band(x).upper)
        assert BayesianPolynomialRegressor(degree).fit(x, column).coef_ == pytest.approx(
            fit.coef[1:]
        )
