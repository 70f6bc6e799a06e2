import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import dense
from support.data import wave, worked

import bayespoly as bp


def assert_matches_dense(x, y, degrees, **noise):
    fit = bp.fit(x, y, degrees, noise="plain", **noise)
    for degree, log_evidence in zip(degrees, fit.selection.log_evidence, strict=True):
        expected, own = dense.smooth(x, y, degree, **noise), fit.at_degree(degree)
        assert_allclose(log_evidence, expected.log_evidence, atol=1e-7, rtol=0)
        assert_allclose(own.polynomial.coef, expected.mean, atol=1e-7)
        assert_allclose(own.noise_std, expected.noise, rtol=1e-7)
        half_width = (own.band(x).upper - own.predict(x)) / stats.t.ppf(0.975, own.dof)
        assert_allclose(half_width, expected.curve_scale, rtol=1e-6)


def test_prml_points_match_the_dense_computation(reference):
    assert_matches_dense(*np.loadtxt(reference / "prml/curvefitting.txt").T, range(9))


@pytest.mark.parametrize(
    "noise",
    [{}, {"sigma": 0.1}, {"sigma": np.linspace(0.1, 1, 30)}, {"weights": np.arange(1.0, 31)}],
)
def test_every_kind_of_noise_matches_the_dense_computation(noise):
    assert_matches_dense(*wave(30), [0, 1, 4, 9], **noise)


@pytest.mark.parametrize("degree", [20, 60])
def test_high_degrees_match_the_dense_computation(degree):
    x = np.cos(np.linspace(0, np.pi, 70))
    assert_matches_dense(x, np.sin(9 * x) + np.random.default_rng(0).normal(0, 1e-3, 70), [degree])


def test_the_degrees_of_published_data(reference):
    assert bp.fit(*np.loadtxt(reference / "prml/curvefitting.txt").T).degree == 3
    for name, degree in (("Pontius", 2), ("Norris", 1), ("Wampler1", 5), ("Wampler2", 5)):
        y, x = np.loadtxt(reference / f"nist/{name}.dat", skiprows=60).T
        assert bp.fit(x, y).degree == degree


def test_the_degree_of_the_temperature_data():
    data = worked("temperature")
    assert bp.fit(data["temperature"], data["yield"]).degree == 2


def test_a_noisy_line_stays_straight_beyond_its_data():
    x, beyond = np.linspace(0, 1, 50), np.array([-0.5, 1.5])
    errors, half_widths = [], []
    for seed in range(40):
        fit = bp.fit(x, 2 * x + np.random.default_rng(seed).normal(0, 0.1, 50))
        errors.append(abs(fit.predict(beyond) - 2 * beyond).max() / 0.1)
        half_widths.append(np.diff(fit.band(beyond), axis=0).max() / 0.2)
    assert np.quantile(errors, 0.9) < 2
    assert np.median(half_widths) < 3


def test_the_prior_on_the_degree():
    x, y = wave()
    default = bp.fit(x, y, range(7)).selection
    odds = np.exp(default.log_evidence) / np.arange(1, 8)
    assert_allclose(default.probability, odds / odds.sum())
    fit = bp.fit(x, y, [5, 1, 3], degree_prior=[0, 1, 0])
    assert fit.degree == 1
    assert fit.selection.degrees.tolist() == [1, 3, 5]


def test_it_warns_when_the_evidence_is_still_rising():
    x = np.linspace(0, 1, 400)
    y = np.sin(70 * x) + np.random.default_rng(0).normal(0, 0.01, 400)
    with pytest.warns(UserWarning, match=r"still rising at degree 32.*range\(65\)") as caught:
        assert "still rising" in bp.fit(x, y).summary()
    assert caught[0].filename == __file__
    assert 38 < bp.fit(x, y, range(65)).degree < 55


@pytest.mark.parametrize("curve", [lambda x: (x - 0.3) ** 2, lambda x: np.exp(2 * x)])
def test_degrees_that_add_nothing_stay_out_of_the_bands(curve):
    x, highest = np.linspace(0, 1, 40), []
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(0, curve(x).std() / 10, 40)
        selection = bp.fit(x, curve(x) + noise).selection
        highest.append(selection.degrees[selection.plausible].max())
    assert np.quantile(highest, 0.9) < 10


def test_five_precise_standards_get_honest_bands():
    x, rng, covered, widths = np.linspace(0, 1, 5), np.random.default_rng(0), [], []
    for _ in range(200):
        y = x**2 + rng.normal(0, 0.001, 5)
        lower, upper = bp.fit(x, y).band(x)
        covered.append((lower < x**2) & (x**2 < upper))
        widths.append((upper - lower) / np.diff(bp.least_squares.fit(x, y, 2).band(x), axis=0))
    assert np.mean(covered) > 0.92
    assert np.median(widths) < 1.5


@pytest.mark.parametrize("degree", [110, range(201)])
@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_a_curve_of_many_cycles_is_followed_as_least_squares_does(degree, noise):
    x = np.linspace(0, 1, 1000)
    curve = np.sin(200 * x)
    y = curve + np.random.default_rng(0).normal(0, noise, 1000)
    fit, classical = bp.fit(x, y, degree), np.polynomial.Chebyshev.fit(x, y, 110)
    assert np.std(fit.predict(x) - curve) < 1.05 * np.std(classical(x) - curve)
    assert_allclose(fit.noise_std, noise, rtol=0.05)


def test_higher_candidates_leave_the_evidence_of_each_degree_as_it_is():
    x, y = wave(100)
    together = bp.fit(x, y, [3, 32, 33, 70]).selection
    alone = [bp.fit(x, y, degree).log_evidence for degree in together.degrees.tolist()]
    assert_allclose(together.log_evidence, alone, atol=1e-7, rtol=0)


@pytest.mark.filterwarnings("ignore:The evidence is still rising")
@pytest.mark.parametrize("degree", [20, 32, None])
@pytest.mark.parametrize("seed", [1, 3, 6])
def test_crowded_x_do_not_fit_the_rounding_error(degree, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1.5, 3000)
    y = np.log(x) + rng.normal(0, 0.1, 3000)
    fit = bp.fit(x, y, degree)
    assert_allclose(np.std(y - fit.predict(x)), fit.noise_std, rtol=0.02)
    updated = bp.fit(x[:1500], y[:1500], degree).update(x[1500:], y[1500:])
    assert (abs(updated.predict(x) - fit.predict(x)) < 0.01 * fit.curve(x).std()).all()
    assert_allclose(updated.noise_std, fit.noise_std, rtol=1e-4)


def test_exact_data_on_crowded_x_keep_their_digits():
    x = np.random.default_rng(1).lognormal(0, 1.5, 3000)
    fit = bp.fit(x, 1 + 2 * x - 0.01 * x**2)
    assert_allclose(fit.coef, [1, 2, -0.01], rtol=1e-11)
    assert fit.noise_std < 1e-11
