"""Where there is a closed form, the sampler must find it."""

import itertools

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebvander
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from support import nist
from support.data import wave

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian, Smooth
from bayespoly.priors._smooth import DECAYS, LEVELS

X, Y = wave(50)
PRIORS = [Smooth(), Gaussian(), Flat()]


@pytest.fixture
def assert_agrees(sample):
    """To about five Monte Carlo errors of 2,000 effective draws."""

    def check(x, y, *degree, **options):
        sampled, exact = sample(x, y, *degree, **options), bp.fit(x, y, *degree, **options)
        assert sampled.convergence["divergences"] == 0
        assert sampled.convergence["r_hat"] < 1.01
        assert sampled.degree == exact.degree
        assert_allclose(sampled.log_evidence, exact.log_evidence, rtol=0, atol=0.05)
        assert_allclose((sampled.coef - exact.coef) / exact.stderr, 0, atol=0.1)
        assert_allclose(sampled.noise_std, exact.noise_std, rtol=0.02)
        ours, theirs = sampled.curve(x), exact.curve(x)
        assert_allclose((ours.mean() - theirs.mean()) / theirs.std(), 0, atol=0.1)
        assert_allclose(ours.std(), theirs.std(), rtol=0.08)
        assert_allclose(np.subtract(sampled.band(x), exact.band(x)) / theirs.std(), 0, atol=0.3)
        return sampled, exact

    return check


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        pytest.param(X, Y, {}, id="plain"),
        pytest.param(1990 + 30 * X, Y, {}, id="years"),
        pytest.param(X, 1e9 * Y, {}, id="huge y"),
        pytest.param(X, Y, {"sigma": 0.1 + X / 10}, id="known noise"),
        pytest.param(X, Y, {"weights": 1 + 9 * X, "through": [(-0.1, -0.5)]}, id="through"),
    ],
)
def test_each_prior(assert_agrees, prior, x, y, options):
    assert_agrees(x, y, 4, prior=prior, **options)


@pytest.mark.parametrize(
    "prior",
    [
        Gaussian(5e-3, 11.1),
        Gaussian(penalize_intercept=False),
        Gaussian(mean=[0, 5, 0, -20, 15], cov=np.eye(5) + 1),
    ],
    ids=["stated", "flat intercept", "full"],
)
def test_each_form_of_the_gaussian_prior(assert_agrees, prior):
    assert_agrees(X, Y, 4, prior=prior)


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_filip(assert_agrees, reference, prior):
    filip = nist.load(reference, "Filip")
    assert_agrees(filip.x, filip.y, 10, prior=prior)


def test_a_degree_far_above_what_the_data_determine(sample):
    """The posterior is then a mixture of unlike widths, of which `bp.fit` keeps two moments."""
    fit, design = sample(X, Y, 14, sigma=0.1), chebvander(2 * (X - X.min()) / np.ptp(X) - 1, 14)
    logs, means, stds = [], [], []
    for level, decay in itertools.product(LEVELS, DECAYS):
        penalty = np.exp(decay * np.arange(14) - level)
        inverse = np.linalg.inv(design.T @ design + np.diag([0, *penalty]))
        means.append(design @ inverse @ design.T @ Y)
        stds.append(0.1 * np.sqrt(np.diag(design @ inverse @ design.T)))
        logs.append(np.linalg.slogdet(inverse)[1] + np.log(penalty).sum() + 100 * Y @ means[-1])
    shares = softmax(np.array(logs) / 2 + Smooth.log_weights(len(X), 14))
    for end, chance in zip(fit.band(X), (0.025, 0.975), strict=True):
        assert_allclose(shares @ stats.norm.cdf(end, means, stds), chance, atol=0.012)
    assert_allclose(fit.log_evidence, bp.fit(X, Y, 14, sigma=0.1).log_evidence, atol=0.05)


@pytest.mark.parametrize("prior", PRIORS[:2], ids=repr)
def test_the_evidence_of_each_degree_and_its_error(sample, prior):
    sampled, exact = (method(X, Y, range(9), prior=prior) for method in (sample, bp.fit))
    miss = abs(sampled.selection.log_evidence - exact.selection.log_evidence)
    assert (miss < np.minimum(4 * sampled.log_evidence_error, 0.1)).all()
    assert_allclose(np.subtract(sampled.band(X), exact.band(X)) / exact.curve(X).std(), 0, atol=0.3)


def test_rows_that_were_copied(assert_agrees):
    sampled, _ = assert_agrees(np.tile(X[::2], 2), np.tile(Y[::2], 2), noise="shared")
    assert sorted(sampled.model.coords["observation"]) == list(range(25))


def test_two_inputs(assert_agrees):
    x = np.column_stack([X, np.random.default_rng(1).uniform(size=50)])
    sampled, _ = assert_agrees(x, 5 * x.prod(axis=1) + Y - np.sin(5 * X), range(6))
    assert sampled.degree == 2


def test_the_observation_band(sample):
    sampled, exact = sample(X, Y, 4), bp.fit(X, Y, 4)
    assert_allclose(sampled.band(X, of="observation"), exact.band(X, of="observation"), atol=0.005)


def test_hopeless_degrees_are_not_visited_and_many_turns_are_found(sample):
    noise = Y - np.sin(5 * X)
    assert sample(X, 100 * X + noise).selection.degrees.max() < 10
    x = np.cos(np.linspace(0, np.pi, 50))
    assert sample(x, 1e3 * np.polynomial.Chebyshev.basis(9)(x) + noise).degree == 9
