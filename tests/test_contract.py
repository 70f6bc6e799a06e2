"""What every kind of fit must do alike: closed-form, classical, sampled, streamed and loaded."""

import dataclasses
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose, assert_array_equal

import bayespoly as bp
from bayespoly import least_squares
from bayespoly.priors import Flat, Gaussian

X = np.linspace(0, 4, 40)
TRUTH = np.polynomial.Polynomial([1, 3, -0.5])
Y = TRUTH(X) + np.random.default_rng(3).normal(0, 0.1, len(X))
NEW = np.array([0.5, 2.0, 3.9])
KINDS = {
    "default": lambda: bp.fit(X, Y),
    "known noise": lambda: bp.fit(X, Y, sigma=0.1),
    "through": lambda: bp.fit(X, Y, through=[(0, 1)]),
    "gaussian": lambda: bp.fit(X, Y, prior=Gaussian()),
    "flat": lambda: bp.fit(X, Y, 2, prior=Flat()),
    "least squares": lambda: least_squares.fit(X, Y, 2),
    "ridge": lambda: least_squares.ridge(X, Y, 2),
    "descent": lambda: least_squares.gradient_descent(X, Y, 2),
    "selected": lambda: least_squares.select(X, Y, range(5), criterion="bic"),
    "updated": lambda: bp.fit(X[:9], Y[:9]).update(X[9:], Y[9:]),
    "one of many": lambda: bp.fit_many(X, np.column_stack([X, Y]))[1],
    "sampled": lambda: bp.sample(X, Y, range(4), seed=0, progress=False),
}


@pytest.fixture(scope="module", params=KINDS)
def original(request):
    return KINDS[request.param]()


@pytest.fixture(scope="module")
def loaded(original, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.json"
    original.save(path)
    return bp.load(path)


@pytest.fixture(params=["original", "loaded"])
def fit(request, original, loaded):
    return original if request.param == "original" else loaded


def answers(fit):
    peak, inverse = fit.maximum(), fit.inverse(3.0)
    return np.hstack(
        [
            fit.coef, fit.stderr, *fit.coef_interval(), fit.noise_std, fit.dof, fit.log_evidence,
            fit.selection.probability, fit.predict(NEW), *fit.band(NEW),
            *fit.band(NEW, of="observation"), *fit.band(NEW, simultaneous=True),
            *fit.derivative().band(NEW), *fit.integral(0, 4).interval(),
            *fit.curvature(NEW).interval(), *peak.x.interval(), *peak.y.interval(),
            *inverse.interval(), fit.probability_monotone(), fit.curve(NEW).rvs(seed=1),
        ]
    )  # fmt: skip


def assert_holds(distribution, truth, width):
    lower, upper = distribution.interval(0.999)
    assert np.all((lower < truth) & (truth < upper) & (upper - lower < width))


def test_the_coefficients_describe_the_curve(fit):
    assert (fit.degree, fit.terms) == (2, ("1", "x", "x^2"))
    assert_allclose(polyval(NEW, fit.coef), fit.predict(NEW))
    assert_allclose(fit.polynomial(NEW), fit.predict(NEW))
    assert_allclose(np.sqrt(np.diag(fit.cov)), fit.stderr)
    assert (abs(fit.coef - TRUTH.coef) <= 3 * fit.stderr).all()
    assert_allclose(fit.noise_std, 0.1, rtol=0.25)
    lower, upper = fit.coef_interval()
    assert_allclose(upper - lower, 4 * fit.stderr, rtol=0.1)


def test_the_selection_is_a_distribution_with_its_peak_at_the_degree(fit):
    selection = fit.selection
    assert_allclose(selection.probability.sum(), 1)
    assert selection.degrees[selection.probability.argmax()] == fit.degree
    assert_array_equal(fit.at_degree(2).coef, fit.coef)
    with pytest.raises(ValueError, match="99"):
        fit.at_degree(99)


@pytest.mark.parametrize("of", ["curve", "observation"])
def test_distributions_agree_with_themselves_and_the_bands(fit, of):
    distribution = fit.curve(NEW) if of == "curve" else fit.predictive(NEW)
    assert_array_equal(distribution.interval(0.9), fit.band(NEW, 0.9, of=of))
    assert_allclose(distribution.cdf(distribution.ppf(0.3)), 0.3, atol=1e-3)
    draws, std = distribution.rvs(20_000, seed=0), distribution.std()
    assert_allclose(draws.std(axis=0), std, rtol=0.03)
    assert (abs(draws.mean(axis=0) - distribution.mean()) < 0.03 * std).all()
    grid = distribution.median() + np.linspace(-8, 8, 201)[:, None] * std
    assert_allclose(np.trapezoid(np.exp(distribution.logpdf(grid)), grid, axis=0), 1, atol=1e-3)


def test_the_questions_find_the_truth(fit):
    assert_holds(fit.curve(NEW), TRUTH(NEW), 0.6)
    assert_holds(fit.derivative().curve(NEW), TRUTH.deriv()(NEW), 2)
    assert_holds(fit.integral(0, 4), TRUTH.integ()(4), 0.7)
    assert_holds(fit.curvature(3), 1, 1)
    assert_holds(fit.maximum().x, 3, 0.3)
    assert_holds(fit.inverse(TRUTH(1)), 1, 0.6)
    assert fit.maximum().probability_interior > 0.99
    assert fit.probability_monotone() < 0.01


def test_it_shows_itself(fit):
    assert repr(fit) == fit.summary()
    assert "degree 2, 40 points" in repr(fit)
    assert "<table>" in fit._repr_html_()
    figure, ax = plt.subplots()
    assert fit.plot(ax) is ax
    assert len(ax.collections) >= 2
    plt.close(figure)


def test_it_goes_to_arviz(fit):
    coef = fit.to_arviz(seed=0).posterior["coef"].mean(["chain", "draw"])
    assert (abs(coef - fit.coef) <= 0.1 * fit.stderr + 1e-12).all()


def test_it_is_immutable(fit):
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.degree = 3
    with pytest.raises(ValueError, match="read-only"):
        fit.selection.probability[0] = 0.5
    before = answers(fit)
    for array in (fit.coef, fit.stderr, fit.cov, fit.polynomial.coef):
        array[...] = 0
    assert_array_equal(answers(fit), before)


def test_loading_and_unpickling_change_no_answer(original, loaded):
    for copy in (loaded, pickle.loads(pickle.dumps(original))):
        assert type(copy) is type(original)
        assert_array_equal(answers(copy), answers(original))
        assert copy.summary() == original.summary()
