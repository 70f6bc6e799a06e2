import pickle

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bayespoly as bp
from bayespoly._shape.truncated import Truncated
from bayespoly.sklearn import BayesianPolynomialRegressor

X, GRID = np.linspace(0, 1, 40), np.linspace(0, 1, 1001)
NOISE = np.random.default_rng(0).normal(0, 0.04, 40)
Y = 1 - np.exp(-6 * X) + NOISE


def rises(fit):
    return (np.diff(fit.curve(GRID).rvs(500, seed=0)) > 0).all()


@pytest.mark.parametrize("edge", [-1.0, 2.0, 30.0])
def test_an_orthant_has_the_probability_and_the_mean_of_truncated_normals(edge):
    region, rng = Truncated(np.eye(5), np.full(5, -edge), np.inf), np.random.default_rng(0)
    assert_allclose(region.log_probability(rng), 5 * stats.norm.logsf(edge), atol=0.2)
    each, draws = stats.truncnorm(edge, np.inf), region.draw(20_000, rng)
    assert_allclose(draws.mean(axis=0), each.mean(), atol=0.1 * each.std())
    assert_allclose(draws.std(axis=0), each.std(), rtol=0.1)


def test_a_student_t_has_the_probability_of_its_tail():
    region = Truncated(np.eye(3)[:1], np.array([-6.0]), 9.0)
    assert_allclose(region.log_probability(np.random.default_rng(0)), stats.t.logsf(6, 9), atol=0.2)


def test_the_posterior_is_that_of_rejecting_curves_without_the_shape():
    options = {"degree": 5, "prior": bp.priors.Flat()}
    curves = bp.fit(X, Y, **options).curve(GRID[::10]).rvs(100_000, seed=0)
    kept = curves[(np.diff(curves) > 0).all(axis=1)]
    assert 1000 < len(kept) < 50_000
    fit = bp.fit(X, Y, shape="increasing", **options)
    assert (abs(fit.predict(GRID[::10]) - kept.mean(axis=0)) < 0.15 * kept.std(axis=0)).all()
    assert_allclose(fit.curve(GRID[::10]).std(), kept.std(axis=0), rtol=0.1)


@pytest.mark.parametrize(
    ("shape", "y", "order", "sign"),
    [
        ("increasing", Y, 1, 1),
        ("decreasing", -Y, 1, -1),
        ("concave", Y, 2, -1),
        ("convex", -Y, 2, 1),
        ("positive", np.exp(-60 * (X - 0.5) ** 2) + NOISE, 0, 1),
        (["increasing", "concave"], Y, 2, -1),
        ("increasing", (X - 0.43) ** 3 + 1e-6 * NOISE, 1, 1),
    ],
)
def test_the_curve_and_its_draws_keep_the_shape(shape, y, order, sign):
    fit = bp.fit(X, y, shape=shape)
    for each in (fit, fit.at_degree(12)):
        curve = each.derivative(order) if order else each
        assert (sign * curve.predict(GRID) >= 0).all()
        assert (sign * curve.curve(GRID).rvs(1000, seed=0) >= 0).all()
    assert_allclose(np.polynomial.polynomial.polyval(X, fit.coef), fit.predict(X), atol=1e-6)
    assert "contradict" not in fit.summary()


def test_saturating_curves_gain_accuracy_keep_coverage_and_have_one_inverse():
    rng, errors, covered = np.random.default_rng(1), [], []
    for curve in (lambda x: x / (0.15 + x), lambda x: 1 - np.exp(-5 * x)):
        for y in curve(X) + rng.normal(0, 0.04, (15, 40)):
            fits = bp.fit(X, y, shape="increasing"), bp.fit(X, y)
            errors.append([np.mean((fit.predict(X) - curve(X)) ** 2) for fit in fits])
            lower, upper = fits[0].band(X)
            covered.append((lower < curve(X)) & (curve(X) < upper))
            assert not fits[0].inverse(curve(np.array([0.2, 0.6, 0.9]))).ambiguous.any()
    shaped, free = np.mean(errors, axis=0)
    assert shaped < free
    assert np.mean(covered) > 0.9


def test_every_question_has_an_answer():
    fit = bp.fit(X, Y, shape="increasing")
    assert fit.probability_monotone("increasing") == 1
    assert (fit.maximum().x.median(), fit.minimum().x.median()) == (1, 0)
    assert_allclose(fit.integral(0, 1).mean(), 1 - (1 - np.exp(-6)) / 6, atol=0.02)
    assert_allclose(fit.inverse(0.5, exact=True).median(), np.log(2) / 6, atol=0.02)
    assert 0 < fit.detection_limits().decision < 0.05
    assert fit.curvature(0.3).median() > 1
    curve, whole, new = (
        fit.band(X, **o) for o in ({}, {"simultaneous": True}, {"of": "observation"})
    )
    assert (np.maximum(whole.lower, new.lower) < curve.lower).all()
    assert_allclose(fit.noise_std, NOISE.std(), rtol=0.2)
    assert_allclose(fit.diagnostics().residuals, Y - fit.predict(X), atol=1e-12)
    assert fit.to_arviz(seed=0).posterior["coef"].shape[-1] == fit.degree + 1


@pytest.mark.parametrize("options", [{}, {"sigma": 0.04}, {"sigma": 1e-9, "noise": "plain"}])
@pytest.mark.filterwarnings("ignore:The evidence is still rising")
def test_data_that_contradict_the_shape_are_reported(options, tmp_path):
    with pytest.warns(UserWarning, match="contradict shape=.* not increasing\\."):
        fit = bp.fit(X, 3 - X + NOISE, range(5), shape=["increasing", "positive"], **options)
    assert rises(fit)
    assert "contradict" in fit.diagnostics().findings[0]
    fit.save(tmp_path / "fit.json")
    assert bp.load(tmp_path / "fit.json").summary().count("contradict") == 1


@pytest.mark.filterwarnings("ignore:The fit discounts")
def test_the_shape_survives_saving_beside_learnt_noise(tmp_path):
    fit = bp.fit(X, Y + 3 * (np.arange(40) == 30), shape="increasing")
    assert fit.outliers().tolist() == [30]
    fit.save(tmp_path / "fit.json")
    for copy in (bp.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(copy.band(X, of="observation"), fit.band(X, of="observation"))
        assert copy.summary() == fit.summary()
        assert rises(copy.at_degree(10))
        assert rises(copy.update([1.1, 1.2], [1.0, 0.98]))


def test_updates_dask_and_the_estimator_keep_the_shape():
    whole, first = bp.fit(X, Y, shape="increasing"), bp.fit(X[:25], Y[:25], shape="increasing")
    others = (
        first.update(X[25:], Y[25:]),
        whole.update([np.nan], [1.0], missing="drop"),
        bp.fit(da.from_array(X, 15), da.from_array(Y, 15), shape="increasing"),
        BayesianPolynomialRegressor(shape="increasing").fit(X[:, None], Y).fit_,
    )
    for fit in others:
        assert rises(fit)
        assert_allclose(fit.selection.probability, whole.selection.probability, atol=0.05)


def test_exact_points_and_exact_data_keep_their_digits():
    fit = bp.fit(X, Y, shape=["increasing", "positive"], through=[(0, 0)])
    assert abs(fit.predict(0)) < 1e-14
    assert rises(fit)
    assert_allclose(bp.fit(X, X**2, shape=["increasing", "convex"]).coef, [0, 0, 1], atol=1e-13)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "monotone"}, "shape must be 'positive' or"),
        ({"shape": 1}, "shape must be"),
        ({"shape": ["convex", "concave"]}, "both 'convex' and 'concave'"),
        ({"shape": "increasing", "degree": 0}, "No curve"),
        ({"shape": "increasing", "through": [(0, 1), (1, 0)]}, "No curve"),
        ({"shape": "increasing", "degree": 65}, "up to 64"),
        ({"shape": "increasing", "x": np.column_stack([X, NOISE])}, "shape needs a fit with one"),
    ],
)
def test_impossible_shapes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bp.fit(**{"x": X, "y": Y} | options)


@pytest.mark.parametrize("way", [bp.fit_many, bp.fit_along, bp.sample, bp.least_squares.fit])
def test_other_ways_in_refuse_it_by_name(way):
    with pytest.raises(TypeError, match="shape"):
        way(X, Y, 2, shape="increasing")


def test_the_plots_of_degrees_pass_over_the_constant():
    fit = bp.fit(X, X + NOISE, range(3), shape="increasing")
    assert len(np.ravel(bp.plots.degrees(fit))) == 2
    assert np.isfinite(bp.plots.evidence(fit).get_ylim()).all()
    plt.close("all")
