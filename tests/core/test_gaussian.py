import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import BayesianRidge, Ridge
from support.data import Q, T, wave

import bayespoly as bp
from bayespoly.priors import Gaussian

ALPHA, BETA = 5e-3, 11.1


@pytest.fixture
def prml(reference):
    return np.loadtxt(reference / "prml/curvefitting.txt").T


def powers(x, degree):
    return np.vander(x, degree + 1, increasing=True)


@pytest.mark.parametrize("degree", [1, 3, 9])
def test_the_mean_is_ridge_under_both_conventions(prml, degree):
    x, y = prml
    ridge = Ridge(ALPHA / BETA, fit_intercept=False, solver="svd").fit(powers(x, degree), y)
    assert_allclose(bp.fit(x, y, degree, prior=Gaussian(ALPHA, BETA)).coef, ridge.coef_, rtol=1e-7)
    ridge = Ridge(ALPHA / BETA, solver="svd").fit(powers(x, degree)[:, 1:], y)
    free = bp.fit(x, y, degree, prior=Gaussian(ALPHA, BETA, penalize_intercept=False))
    assert_allclose(free.coef, [ridge.intercept_, *ridge.coef_], rtol=1e-7)


def test_the_predictive_variance_of_prml(prml):
    x, y = prml
    new = powers(np.linspace(-0.2, 1.2, 15), 9)
    cov = np.linalg.inv(ALPHA * np.eye(10) + BETA * powers(x, 9).T @ powers(x, 9))
    fit = bp.fit(x, y, 9, prior=Gaussian(ALPHA, BETA))
    assert_allclose(fit.predictive(new[:, 1]).std() ** 2, 1 / BETA + np.diag(new @ cov @ new.T))
    assert_allclose(fit.cov, cov, rtol=1e-7)
    assert fit.dof == np.inf


def test_the_evidence_of_prml(prml):
    expected = [-23.10268, -17.88419, -20.30879, -13.93411, -13.71294]
    expected += [-14.35868, -14.98120, -15.48112, -15.90587, -16.29027]
    fit = bp.fit(*prml, prior=Gaussian(ALPHA, BETA))
    assert_allclose(fit.selection.log_evidence, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("x", "degree"), [(2010 + T, 5), (2010 + T, 9), (1.7e9 + 60 * T, 9), (1e-6 * T, 4), (T, 18)]
)
def test_it_stays_exact_where_raw_powers_are_nearly_collinear(x, degree):
    with mpmath.workdps(500):
        design = mpmath.matrix([[mpmath.mpf(v) ** k for k in range(degree + 1)] for v in x])
        y = mpmath.matrix(Q.tolist())
        prior = design * design.T / ALPHA
        marginal = prior + mpmath.eye(len(x)) / BETA
        solved = mpmath.lu_solve(marginal, y)
        coef = [float(v) for v in design.T * solved / ALPHA]
        curve = [float(v) for v in prior * solved]
        evidence = -((y.T * solved)[0] + mpmath.log(mpmath.det(2 * mpmath.pi * marginal))) / 2
    fit = bp.fit(x, Q, degree, prior=Gaussian(ALPHA, BETA))
    assert_allclose(fit.predict(x), curve, atol=1e-7)
    assert_allclose(fit.coef, coef, rtol=1e-7)
    assert_allclose(fit.log_evidence, float(evidence), rtol=1e-7)


def test_alpha_and_beta_by_evidence_match_scikit_learn():
    x, y = wave(25)
    no_hyperprior = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    expected = BayesianRidge(
        tol=1e-12,
        max_iter=9999,
        fit_intercept=False,
        alpha_init=1,
        lambda_init=1e-3,
        **no_hyperprior,
    ).fit(powers(x, 3), y)
    fit = bp.fit(x, y, 3, prior=Gaussian())
    assert_allclose(fit.hyperparameters["alpha"], expected.lambda_, rtol=1e-6)
    assert_allclose(fit.hyperparameters["beta"], expected.alpha_, rtol=1e-6)
    assert_allclose(fit.coef, expected.coef_, rtol=1e-6)


@pytest.mark.parametrize("given", [{}, {"alpha": ALPHA}, {"beta": BETA}])
def test_what_is_left_out_meets_the_fixed_point_equations(prml, given):
    x, y = prml
    fit = bp.fit(x, y, 3, prior=Gaussian(**given))
    alpha, beta, gamma = (fit.hyperparameters[name] for name in ("alpha", "beta", "gamma"))
    eigenvalues = beta * np.linalg.eigvalsh(powers(x, 3).T @ powers(x, 3))
    assert_allclose(gamma, (eigenvalues / (alpha + eigenvalues)).sum())
    assert gamma > 3, "the all-noise optimum, though higher here, must be passed over"
    assert_allclose(alpha, given.get("alpha", gamma / (fit.coef @ fit.coef)), rtol=1e-6)
    assert_allclose(
        beta, given.get("beta", (10 - gamma) / ((y - fit.predict(x)) ** 2).sum()), rtol=1e-6
    )
    assert "gamma = " in fit.summary()


@pytest.mark.parametrize("scale", [1e-150, 1e9, 1e150])
def test_the_search_works_for_y_of_any_size(scale):
    x, y = wave()
    fit = bp.fit(x, y * scale, 5, prior=Gaussian())
    assert_allclose(fit.coef / scale, bp.fit(x, y, 5, prior=Gaussian()).coef, rtol=1e-6)


def test_an_earlier_posterior_as_the_prior_equals_one_fit():
    x, y = wave()
    earlier = bp.fit(x[:30], y[:30], 3, prior=Gaussian(ALPHA, BETA))
    later = bp.fit(x[30:], y[30:], prior=Gaussian(beta=BETA, mean=earlier.coef, cov=earlier.cov))
    whole = bp.fit(x, y, 3, prior=Gaussian(ALPHA, BETA))
    assert_allclose(later.coef, whole.coef)
    assert_allclose(later.cov, whole.cov)
    assert_allclose(earlier.log_evidence + later.log_evidence, whole.log_evidence)


def test_exact_points_condition_the_prior():
    x, y = wave(20)
    at, value = powers(np.array([0.0, 1.2]), 4), np.array([0.3, -1])
    gain = at.T @ np.linalg.inv(at @ at.T)
    mean, cov = gain @ value, (np.eye(5) - gain @ at) / ALPHA
    design = powers(x, 4)
    marginal = design @ cov @ design.T + np.eye(20) / BETA
    fit = bp.fit(x, y, 4, prior=Gaussian(ALPHA, BETA), through=[(0, 0.3), (1.2, -1)])
    assert_allclose(fit.coef, mean + cov @ design.T @ np.linalg.solve(marginal, y - design @ mean))
    assert_allclose(fit.log_evidence, stats.multivariate_normal(design @ mean, marginal).logpdf(y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian(alpha=-1), "alpha must be a positive number"),
        (lambda: Gaussian(alpha=1, cov=np.eye(2)), "cov is the whole prior"),
        (lambda: Gaussian(mean=[0, 0], cov=np.eye(3)), r"shape \(2, 2\)"),
        (lambda: Gaussian(cov=np.ones((2, 2))), "not positive definite"),
        (lambda: bp.fit(T, Q, 3, prior=Gaussian(mean=[0, 0])), "does not match the degree"),
        (lambda: bp.fit(T, Q, 2, prior=Gaussian(1, 1), sigma=1), "both state the noise"),
        (lambda: bp.fit(T * 1e30, Q, 9, prior=Gaussian(1, 1)), "overflow"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_default_candidates_stop_before_raw_powers_overflow():
    x = 1.7e9 + np.linspace(0, 600, 40)
    fit = bp.fit(x, np.random.default_rng(0).normal(5, 1, 40), prior=Gaussian())
    assert fit.selection.degrees.max() == 15
    assert np.isfinite(fit.selection.log_evidence).all()
    assert_allclose(fit.predict(x), 5, atol=0.6)


@pytest.mark.parametrize(("degree", "through"), [(7, None), (4, (0, 0.25))])
def test_many_series_keep_the_digits_of_one(degree, through):
    x, Y = np.arange(2000.0, 2030), np.random.default_rng(0).normal(size=(30, 3))
    fits = bp.fit_many(x, Y, degree, prior=Gaussian(1, 100), through=through)
    for series, y in enumerate(Y.T):
        assert_allclose(fits.coef[series], fits[series].coef, rtol=1e-8)
        assert_allclose(fits.stderr[series], fits[series].stderr, rtol=1e-8)
        first, intercept = (0, 0) if through is None else (1, through[1])
        with mpmath.workdps(200):
            design = mpmath.matrix(
                [[mpmath.mpf(v) ** k for k in range(first, degree + 1)] for v in x]
            )
            precision = design.T * design + mpmath.eye(design.cols) / 100
            coef = mpmath.lu_solve(precision, design.T * mpmath.matrix((y - intercept).tolist()))
        assert_allclose(fits.coef[series, first:], [float(v) for v in coef], rtol=1e-7)
    if through is not None:
        assert fits.coef[:, 0].tolist() == [0.25] * 3
        assert not fits.stderr[:, 0].any()
