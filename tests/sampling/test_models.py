"""The models without a closed form, against quadrature, published values and known truths."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

from bayespoly.priors import Flat, Gaussian

X = np.linspace(0, 1, 100)
NOISE = np.random.default_rng(0).standard_normal(100)
CUBIC = 20 * (X - 0.1) * (X - 0.5) * (X - 0.8)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def assert_matches_grid(fit, logs, cell, **quantities):
    """`logs` is the log joint density on a grid whose cells have the volume `cell`."""
    assert_allclose(fit.log_evidence, logsumexp(logs) + np.log(cell), atol=0.05)
    for grid, draws in quantities.values():
        mean = (softmax(logs) * grid).sum()
        std = np.sqrt((softmax(logs) * (grid - mean) ** 2).sum())
        assert_allclose(np.mean(draws), mean, atol=0.1 * std)
        assert_allclose(np.std(draws), std, rtol=0.08)


def test_student_noise_against_quadrature(sample):
    y = np.append(2 + NOISE[:14], 9)
    fit = sample(X[:15], y, 0, likelihood="student", prior=Gaussian(alpha=0.25))
    level, log_scale, log_excess = np.ogrid[-1:5:61j, -3:2:51j, -7:5:61j]
    logs = sum(stats.t.logpdf(one, 1 + np.exp(log_excess), level, np.exp(log_scale)) for one in y)
    logs += stats.norm.logpdf(level, 0, 2) + np.log(2)
    logs += stats.gamma.logpdf(np.exp(log_excess), 2, scale=10) + log_excess
    draws = fit.idata.posterior
    assert_matches_grid(
        fit,
        logs,
        0.1 * 0.1 * 0.2,
        level=(level, draws["coef"].values),
        scale=(log_scale, np.log(draws["sigma"].values)),
        dof=(log_excess, np.log(draws["noise_dof"].values - 1)),
    )


def test_varying_noise_against_quadrature(sample):
    u = np.linspace(-1, 1, 20)
    y = 2 + np.exp(u) * NOISE[:20]
    fit = sample(u, y, 0, noise_degree=1, prior=Gaussian(alpha=0.25))
    level, constant, slope = np.ogrid[0:4:81j, -2:2:81j, -1:3:81j]
    logs = sum(
        stats.norm.logpdf(one, level, np.exp(constant + slope * at))
        for at, one in zip(u, y, strict=True)
    )
    logs += stats.norm.logpdf(level, 0, 2) + np.log(2) + stats.norm.logpdf(slope)
    draws = fit.idata.posterior
    assert_matches_grid(
        fit,
        logs,
        0.05**3,
        level=(level, draws["coef"].values),
        constant=(constant, draws["log_sigma_coef"].values[..., 0]),
        slope=(slope, draws["log_sigma_coef"].values[..., 1]),
    )


@pytest.mark.parametrize(
    ("rows", "size"),
    [
        pytest.param(np.arange(4, 100, 10), 5, id="scattered"),
        pytest.param(np.arange(90, 100), 20, id="at the edge"),
        pytest.param(np.arange(4, 100, 10), 1e12, id="absurd"),
    ],
)
def test_a_tenth_of_gross_outliers_is_listed_and_discounted(sample, rows, size):
    y = CUBIC + 0.1 * NOISE
    y[rows] += size
    robust, normal = sample(X, y, 3, likelihood="student"), sample(X, y, 3, noise="plain")
    assert robust.outliers().tolist() == rows.tolist()
    assert rms(robust.predict(X) - CUBIC) < min(rms(normal.predict(X) - CUBIC) / 4, 0.1)


def test_outliers_do_not_throw_the_degree(sample):
    y = CUBIC + 0.02 * NOISE + 5 * np.isin(np.arange(100), [0, 40, 98, 99])
    assert sample(X, y, likelihood="student").degree == 3


def test_a_high_degree_under_heavy_tails(sample):
    """The modes of neighbouring cells of the prior lie very far apart here."""
    y = [215, 158, 216, 272, 273, 294, 289, 389, 465, 510, 511, 540, 568, 667, 644, 677, 687, 764,
         657, 722, 748, 721, 749, 715, 671, 747, 753, 791, 777, 746, 765, 724, 730, 734, 683, 657,
         669, 732, 744, 561]  # fmt: skip
    fit = sample(np.linspace(0, 10, 40), np.divide(y, 100), range(17), likelihood="student")
    assert np.isfinite(fit.selection.log_evidence).all()
    assert_allclose(fit.predict(7), 7.4, atol=0.4)


def test_clean_data_have_no_outliers(sample):
    fit = sample(X, CUBIC + 0.1 * NOISE, 3, likelihood="student")
    assert not fit.outliers().size
    assert fit.noise_dof > 10


@pytest.mark.parametrize("model", [{}, {"likelihood": "student"}, {"noise_degree": 1}], ids=str)
def test_exact_data(sample, model):
    fit = sample(X, 1 + X - X**2, **model)
    assert_allclose(fit.coef, [1, 1, -1], rtol=1e-12)


def test_three_points(sample):
    lower, upper = sample([0, 1, 2], [0.1, 0.9, 2.2], likelihood="student").band(1)
    assert -10 < lower < 0.9 < upper < 10


def test_the_rejected_lines_of_an_arc_spectrum(sample, reference):
    arc = pd.read_csv(reference / "real" / "arc_lbt_mods1r.csv")
    fit = sample(arc.pixel, arc.wavelength, likelihood="student")
    assert fit.degree == 4
    assert fit.outliers().tolist() == np.flatnonzero(arc.used == 0).tolist()


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_varying_noise_on_lidar(sample, reference):
    x, y = pd.read_csv(reference / "real" / "lidar.csv").to_numpy().T
    fits = {"constant": sample(x, y, 9, noise="plain"), "varying": sample(x, y, 9, noise_degree=2)}
    assert az.compare({name: fit.idata for name, fit in fits.items()}).index[0] == "varying"
    lower, upper = fits["varying"].band(x, of="observation")
    inside, left = (lower < y) & (y < upper), x < (x.min() + x.max()) / 2
    assert_allclose([inside[left].mean(), inside[~left].mean()], 0.95, atol=0.035)


def test_noise_that_varies_with_one_of_two_inputs(sample):
    x = pd.DataFrame({"a": X, "b": np.random.default_rng(1).uniform(size=100)})
    fit = sample(x, 9 * x.a * x.b + 0.01 * 20**X * NOISE, range(4), noise_degree=1)
    assert fit.degree == 2
    slopes = fit.idata.posterior["log_sigma_coef"].mean(["chain", "draw"])
    assert_allclose(slopes.sel(noise_term=["a", "b"]), [np.log(20), 0], atol=0.6)


def test_the_line_of_iso_28037_with_errors_in_x(sample, reference):
    data = pd.read_csv(reference / "real" / "iso28037_errors_in_x.csv")
    fit = sample(data.x, data.y, 1, sigma=data.u_y, x_sigma=data.u_x, prior=Flat())
    published, errors = np.array([0.5788, 2.1597]), np.array([0.4764, 0.1355])
    assert_allclose((fit.coef - published) / errors, 0, atol=0.2)
    assert_allclose(fit.stderr, errors, rtol=0.08)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_errors_in_x_do_not_flatten_the_slope(sample, sigma):
    rng = np.random.default_rng(2)
    true = rng.normal(size=300)
    x, y = true + rng.normal(0, 0.5, 300), 2 * true + rng.normal(0, 0.1, 300)
    fit = sample(x, y, 1, sigma=sigma, x_sigma=0.5)
    assert np.polyfit(x, y, 1)[0] < 1.7
    assert_allclose(fit.coef[1], 2, atol=0.15)


def test_everything_at_once(sample):
    rng = np.random.default_rng(3)
    y = X + 0.02 * 10**X * NOISE + 4 * np.isin(np.arange(100), [20, 70])
    x = X + rng.normal(0, 0.01, 100)
    fit = sample(x, y, [0, 1], likelihood="student", noise_degree=1, x_sigma=0.01, through=[(0, 0)])
    assert fit.degree == 1
    assert_allclose(fit.coef, [0, 1], atol=0.06)
    assert {20, 70} <= set(fit.outliers().tolist())
    narrow, wide = fit.noise([0, 1]).median()
    assert wide > 4 * narrow
    assert fit.summary().count("Noise:") == 1
