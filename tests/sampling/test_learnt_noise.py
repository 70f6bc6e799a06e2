"""Noise that the sampled model does not describe is learnt, and not left to the degree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.compile import Mode
from scipy import signal, stats

import bayespoly as bp
from bayespoly.priors import Flat

T = np.arange(12.0)
LINE = 1 + 2 * T + 0.1 * np.cos(2.4 * T)
X = np.linspace(0, 10, 150)
WHITE = np.random.default_rng(1).standard_normal(150)
DRIFT = 0.3 * signal.lfilter([0.6], [1, -0.8], WHITE)
LEVELS = np.repeat([0.0, 10, 20, 30, 40, 50], 3)
SHARED = np.repeat([0.3, -0.5, 0.6, -0.4, 0.5, -0.6], 3) + np.tile([-0.05, 0, 0.05], 6)
#: Each is a line of slope 2.
CASES = {
    "shared": ("shared", LEVELS, 2 * LEVELS + SHARED, {}),
    "copied": ("shared", np.tile(T, 2), np.tile(LINE, 2) + 1e-6 * WHITE[:24], {}),
    "drift": ("correlated", X[::-1], 2 * X[::-1] + DRIFT, {}),
    "small sigma": ("excess", T, LINE, {"sigma": 0.01}),
    "switched off": ("negligible", T, LINE, {"weights": np.where(T % 3 == 1, 1e-10, 1)}),
    "fanned": ("varying", X, 2 * X + 0.05 * np.exp(0.25 * X) * WHITE, {}),
}


@pytest.mark.parametrize("likelihood", ["normal", "student"])
@pytest.mark.parametrize("case", CASES)
def test_a_line_stays_a_line(sample, tmp_path, case, likelihood):
    part, x, y, stated = CASES[case]
    fit, closed = sample(x, y, likelihood=likelihood, **stated), bp.fit(x, y, **stated)
    assert (fit.degree, fit.noise_model.parts) == (1, (part,))
    assert abs(fit.coef[1] - 2) < 2.5 * fit.stderr[1]
    assert not fit.outliers().size
    assert str(fit.noise_model) in " ".join(fit.summary().split())
    assert_allclose(fit.noise(x).median(), closed.noise(x).median(), rtol=0.2)
    new = {"of": "observation"} | ({"weights": 1} if "weights" in stated else {})
    widths = (np.subtract(*each.band(x, **new)) for each in (fit, closed))
    assert_allclose(*widths, rtol=0.25)

    fit.save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert loaded.noise_model == fit.noise_model
    assert_array_equal(loaded.band(x, **new), fit.band(x, **new))


@pytest.mark.parametrize(("seed", "slope"), [*enumerate([0.15, 0.37, 0.73, 1.3, 1.93, 2.13])])
def test_rounded_repeats(sample, seed, slope):
    x = np.repeat(np.arange(10.0), 20)
    y = np.round(1 + slope * x + np.random.default_rng(seed).normal(0, 0.1, 200))
    fit = sample(x, y, likelihood="student")
    assert fit.degree == 1
    assert 0.27 < fit.noise_std < 0.43
    assert abs(fit.coef[1] - slope) < 2.5 * fit.stderr[1]


def test_correlated_noise_against_generalised_least_squares(sample):
    y = 2 * X + DRIFT
    fit = sample(X, y, 1, prior=Flat(), noise="correlated")
    sizes, design = fit.noise_model.sizes, np.vander(X, 2, increasing=True)
    correlation = np.exp(-np.abs(X - X[:, None]) / sizes["correlation_length"])
    correlation = np.where(np.eye(150), 1, sizes["correlated_variance"] * correlation)
    solved = np.linalg.solve(correlation, design)
    unit_cov = np.linalg.inv(design.T @ solved)
    coef = unit_cov @ solved.T @ y
    residuals = y - design @ coef
    stderr = np.sqrt(
        unit_cov.diagonal() * (residuals @ np.linalg.solve(correlation, residuals)) / 146
    )
    assert_allclose((fit.coef - coef) / stderr, 0, atol=0.1)
    assert_allclose(fit.stderr, stderr, rtol=0.06)


@pytest.mark.parametrize("case", ["shared", "drift"])
def test_the_pymc_model_has_the_learnt_noise(sample, case):
    _, x, y, _ = CASES[case]
    fit = sample(x, y, 1, likelihood="student")
    logp = fit.model.compile_fn(fit.model.logp(), mode=Mode("py", None))
    found = [logp({"whitened": z}) for z in fit.idata.posterior["whitened"].values[0, :200:40]]
    assert np.ptp(found - fit.idata.sample_stats["lp"].values[0, :200:40]) < 1e-6


@pytest.mark.parametrize("case", CASES)
def test_idata_has_the_learnt_noise(sample, case):
    part, x, y, stated = CASES[case]
    sampled = sample(x, y, 1, noise=part, **stated).idata
    closed = bp.fit(x, y, 1, noise=part, **stated).to_arviz(seed=0)
    ours, theirs = (each.log_likelihood["y"].mean(["chain", "draw"]) for each in (sampled, closed))
    assert_allclose(ours, theirs, atol=0.15)


def test_blunders_are_named_under_either_likelihood(sample):
    y = 2 * X + DRIFT + 9 * np.isin(np.arange(150), [20, 90])
    for likelihood in ("normal", "student"):
        with pytest.warns(UserWarning, match="rows 20 and 90"):
            fit = sample(X, y, likelihood=likelihood)
        assert (fit.degree, fit.outliers().tolist()) == (1, [20, 90])


def test_the_sampled_model_replaces_the_parts_that_it_describes(sample):
    _, x, y, _ = CASES["fanned"]
    fit = sample(x, y, 1, noise_degree=1)
    assert fit.noise_model.parts == ()
    assert_allclose(fit.noise([0, 10]).median(), 0.05 * np.exp([0, 2.5]), rtol=0.3)


def test_a_new_point_has_the_skew_of_the_noise(sample):
    x, noise = np.linspace(0, 1, 1000), stats.lognorm(0.75)
    y = 5 * x + noise.rvs(1000, random_state=0)
    fit = sample(x, y, 1, noise="skewed")
    assert_allclose(
        noise.cdf(np.subtract(fit.band(0.5, of="observation"), 2.5)), [0.025, 0.975], atol=0.02
    )


def test_a_wrong_exact_point_does_not_raise_the_degree(sample):
    fit = sample(T + 1, 4 + LINE, through=[(0, 0)])
    assert fit.degree == 1
    assert "conflict with through=" in " ".join(fit.summary().split())


@pytest.mark.parametrize(
    ("parts", "noise", "sigma"),
    [((), 0.3 * WHITE, 0.3), ((), 0.3 * WHITE, None), (("excess",), 0.3 * WHITE, 0.01),
     (("correlated",), 2 * DRIFT, None)],
    ids=["stated", "learnt", "small sigma", "drift"],
)  # fmt: skip
def test_errors_in_x_agree_with_the_closed_form(sample, parts, noise, sigma):
    x, y = np.random.default_rng(2).normal(X, 0.05), 0.3 * X**2 + noise
    fit, closed = (method(x, y, sigma=sigma, x_sigma=0.05) for method in (sample, bp.fit))
    assert (fit.degree, fit.noise_model.parts) == (2, parts)
    assert_allclose((fit.coef - closed.coef) / closed.stderr, 0, atol=0.3)
    assert_allclose(fit.stderr, closed.stderr, rtol=0.1)
    assert_allclose(fit.noise_std, closed.noise_std, rtol=0.05)
    assert np.isfinite(fit.idata.log_likelihood["y"]).all()
