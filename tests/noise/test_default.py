"""Data whose noise the degree used to absorb, and the right answer for each."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import noise_study
from support.data import T, assert_same_curve, wave

import bayespoly as bp

pytestmark = pytest.mark.filterwarnings("ignore:The fit discounts")
LINE = 1 + 2 * T + 0.1 * np.cos(2.4 * T)
LEVELS = np.repeat([0.0, 10, 20, 30, 40, 50], 3)
READINGS = (
    2 * LEVELS + np.repeat([0.3, -0.5, 0.6, -0.4, 0.5, -0.6], 3) + np.tile([-0.05, 0, 0.05], 6)
)


def held(band, values):
    return np.mean((band.lower <= values) & (values <= band.upper))


def words(fit):
    return " ".join(fit.summary().split())


def test_repeats_that_share_an_error_are_fitted_as_their_means():
    fit, means = bp.fit(LEVELS, READINGS), bp.fit(LEVELS[::3], READINGS.reshape(6, 3).mean(axis=1))
    assert (fit.degree, fit.noise_model.parts) == (1, ("shared",))
    assert fit.noise_model.probability["shared"] > 0.95
    assert held(fit.inverse(10).interval(), 5)
    assert_allclose(fit.coef, means.coef, rtol=0, atol=1e-3 * means.stderr.min())
    assert "Repeats at one x share an error" in words(fit)


def test_replicates_average_only_the_noise_that_is_not_shared():
    rng = np.random.default_rng(0)
    x = np.arange(400.0).repeat(4)
    fit = bp.fit(x, x + rng.normal(0, 0.6, 400).repeat(4) + rng.normal(0, 0.8, 1600))
    assert_allclose(fit.noise_model.sizes["shared_variance"], 0.36, atol=0.06)
    spreads = fit.inverse([200, 200], replicates=[1, 100]).std()
    assert_allclose(spreads, [1, np.sqrt(0.36 + 0.0064)], rtol=0.1)


@pytest.mark.parametrize(("in_x", "in_y"), [(0, 0), (0, 1e-6), (1e-6, 1e-6)])
def test_points_entered_twice_count_once(in_x, in_y):
    x_jitter, y_jitter = np.random.default_rng(0).normal(size=(2, 12))
    twice = bp.fit(np.append(T, T + in_x * x_jitter), np.append(LINE, LINE + in_y * y_jitter))
    assert_same_curve(twice, bp.fit(T, LINE), T, rtol=1e-3)


@pytest.mark.parametrize("slope", [0.37, 0.61, 0.83, 1.3, 2.45, 7.7])
def test_rounded_repeats_give_a_line(slope):
    x = np.arange(10.0).repeat(20)
    fit = bp.fit(x, np.round(0.2 + slope * x + np.random.default_rng(1).normal(0, 0.1, 200)))
    assert fit.degree == 1
    assert held(fit.band(x), 0.2 + slope * x) > 0.85
    assert not len(fit.outliers())


def test_a_sigma_that_is_too_small_is_reported_and_not_met_by_the_degree():
    fit = bp.fit(T, LINE, sigma=0.01)
    assert_same_curve(fit, bp.fit(T, LINE), T)
    assert_allclose(fit.noise_model.sizes["excess_ratio"], fit.noise_std / 0.01)
    assert "7.91 times as much as was stated" in words(fit)


def test_excess_variance_is_added_to_error_bars_that_differ():
    rng = np.random.default_rng(0)
    x, sigma = np.linspace(0, 1, 300), rng.choice([0.02, 0.5], 300)
    fit = bp.fit(x, x + rng.normal(0, np.hypot(sigma, 0.2)), sigma=sigma)
    assert (fit.degree, fit.noise_model.parts) == (1, ("excess",))
    assert_allclose(fit.noise_model.sizes["excess_std"], 0.2, rtol=0.15)
    new = fit.predictive([0.5, 0.5], sigma=[0.02, 0.5]).std()
    assert_allclose(new, np.hypot([0.02, 0.5], 0.2), rtol=0.15)


@pytest.mark.parametrize("sigma", [0.1, 0.3, 10])
def test_a_sigma_that_the_data_do_not_exceed_stands(sigma):
    for seed in range(10):
        x, y = wave(seed=seed)
        fit = bp.fit(x, y, sigma=sigma)
        assert (fit.noise_std, fit.dof) == (pytest.approx(sigma), np.inf)
        assert_allclose(fit.coef, bp.fit(x, y, sigma=sigma, noise="plain").coef)


@pytest.mark.parametrize("weight", [1e-4, 1e-10, 1e-200])
def test_rows_of_next_to_no_weight_are_as_if_dropped(weight):
    off = T % 3 == 1
    fit = bp.fit(T, LINE, weights=np.where(off, weight, 1))
    assert_same_curve(fit, bp.fit(T[~off], LINE[~off]), T)


def test_weights_that_span_decades_rightly_all_count():
    x = np.repeat([1.0, 100, 1e4, 1e6], 3)
    y = x * np.random.default_rng(0).normal(1, 0.01, 12)
    assert bp.fit(x, y, 1, weights=x**-2).dof == 11


def test_a_line_under_autoregressive_noise():
    x, rng = np.linspace(0, 1, 150), np.random.default_rng(0)
    fits = [bp.fit(x, 20 * x + noise_study.autoregressive(0.8)(x, rng)) for _ in range(100)]
    assert np.mean([fit.degree == 1 for fit in fits]) >= 0.9
    assert 0.92 <= np.mean([held(fit.band(x), 20 * x) for fit in fits]) <= 0.995
    lengths = [fit.noise_model.sizes.get("correlation_length", 0) for fit in fits]
    assert_allclose(np.median(lengths), -1 / 149 / np.log(0.8), rtol=0.5)


def test_the_band_of_an_observation_follows_noise_that_grows_tenfold():
    x, rng, shares = np.linspace(0, 1, 200), np.random.default_rng(0), []
    for _ in range(20):
        fit = bp.fit(x, 300 * x + 10**x * rng.standard_normal(200))
        ends = np.array([0.02, 0.98])
        lower, upper = fit.band(ends, of="observation")
        new = 300 * ends + 10**ends * rng.standard_normal((2000, 2))
        shares.append(((lower < new) & (new < upper)).mean(axis=0))
    assert_allclose(np.mean(shares, axis=0), 0.95, atol=0.02)
    assert_allclose(fit.noise(ends).median(), 10**ends, rtol=0.3)
    spreads = np.ptp(fit.inverse([60, 240]).interval(0.683), axis=0) / 2
    assert_allclose(spreads, 10 ** np.array([0.2, 0.8]) / 300, rtol=0.3)


@pytest.mark.parametrize("size", [1, 1e6, 1e150])
def test_blunders_are_discounted_and_named(size):
    x, y = wave(100)
    rows = [3, 20, 41, 77, 99]
    y[rows] += size * np.array([1.5, -2, 3, 1, -4])
    with pytest.warns(UserWarning, match=r"rows 3, 20, 41, 77 and 99 \(counting") as warned:
        fit = bp.fit(x, y)
    assert (len(warned), fit.outliers().tolist()) == (1, rows)
    assert_same_curve(fit, bp.fit(np.delete(x, rows), np.delete(y, rows)), x, rtol=1e-6)
    assert "rows 3, 20, 41, 77 and 99" in words(fit)


@pytest.mark.parametrize(("n", "row"), [(12, 0), (12, 5), (30, 29), (100, 0), (400, 398)])
def test_a_typo_is_found_where_the_curve_could_bend_to_meet_it(n, row):
    x = np.linspace(0, 1, n)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.01, n)
    y[row] *= 10
    fit = bp.fit(x, y)
    assert (fit.degree, fit.outliers().tolist()) == (1, [row])


def test_a_burst_of_stuck_readings_is_discounted():
    x = np.linspace(0, 1, 400)
    y = np.sin(5 * x) + np.random.default_rng(0).normal(0, 0.05, 400)
    y[130:155] = 5
    assert bp.fit(x, y).outliers().tolist() == list(range(130, 155))


@pytest.mark.parametrize("seed", range(4))
def test_very_heavy_tails_do_not_spoil_the_curve(seed):
    x = np.linspace(0, 1, 400)
    fit = bp.fit(x, np.sin(5 * x) + 0.05 * np.random.default_rng(seed).standard_cauchy(400))
    assert np.std(fit.predict(x) - np.sin(5 * x)) < 0.03


def test_rare_events_among_zeros_are_no_outliers():
    rng = np.random.default_rng(0)
    x, y = np.arange(400.0), (rng.random(400) < 0.15) * rng.exponential(1, 400)
    fit = bp.fit(x, y)
    assert not len(fit.outliers())
    assert held(fit.band(200), 0.15)


def test_a_typo_beside_a_sigma_that_is_too_small():
    x, y = wave(60)
    y[7] += 3
    fit = bp.fit(x, y, sigma=0.03)
    assert (fit.noise_model.parts, fit.outliers().tolist()) == (("outliers", "excess"), [7])


def test_outliers_are_named_by_the_users_rows():
    x, y = wave(100)
    y[[3, 10]], y[40] = np.nan, 9
    assert bp.fit(x, y, missing="drop").outliers().tolist() == [40]


def test_each_tail_of_skewed_noise_has_its_weight():
    x, rng, tails = np.linspace(0, 1, 1000), np.random.default_rng(0), []
    for _ in range(3):
        fit = bp.fit(x, 5 * x + noise_study.lognormal(x, rng))
        assert "skewed" in fit.noise_model.parts
        assert held(fit.band(x, 0.999), 5 * x) == 1
        lower, upper = fit.band(x, of="observation")
        new = 5 * x + np.array([noise_study.lognormal(x, rng) for _ in range(30)])
        tails.append([np.mean(new < lower), np.mean(new > upper)])
    assert ((np.array(tails) > 0.01) & (np.array(tails) < 0.04)).all()
    distribution = fit.predictive(0.5)
    draws = distribution.rvs(20_000, seed=0)
    assert_allclose(np.mean(draws > distribution.ppf(0.95)), 0.05, atol=0.006)
    assert_allclose(distribution.mean(), fit.curve(0.5).mean())


@pytest.mark.parametrize("x", [T, T + 1, np.linspace(1, 10, 40)])
def test_an_exact_point_that_the_data_contradict_does_not_raise_the_degree(x):
    noise = np.random.default_rng(0).normal(0, 0.1, len(x))
    fit = bp.fit(x, 5 + 2 * x + noise, through=[(0, 0)])
    assert (fit.degree, fit.predict(0)) == (1, pytest.approx(0, abs=1e-12))
    assert "conflict with through=" in words(fit)
    assert "conflict" not in words(bp.fit(x, 2 * x + noise, through=[(0, 0)]))


def test_a_subtracted_blank_is_no_evidence_that_the_noise_is_nil():
    x, y = np.array([0, 1, 2, 5, 10]), np.array([0, 0.11, 0.19, 0.52, 0.98])
    fit = bp.fit(x, y, through=[(0, 0)])
    assert fit.degree == 1
    assert_allclose(fit.band(x), bp.fit(x[1:], y[1:], through=[(0, 0)]).band(x), atol=1e-9)


@pytest.mark.parametrize(
    "curve",
    [
        lambda x: np.exp(-(((x - 0.4) / 0.03) ** 2)),
        lambda x: np.sin(70 * x) / 2,
        lambda x: np.log(x + 1e-3) / 5,
        lambda x: 1.0 * (x > 0.4),
    ],
)
@pytest.mark.parametrize("noise", [0.1, 0.003])
@pytest.mark.filterwarnings("ignore:The evidence is still rising")
def test_a_feature_of_the_curve_does_not_pass_for_noise(curve, noise):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 300)
    y = curve(x) + rng.normal(0, noise, 300)
    learnt, plain = (bp.fit(x, y, noise=name).predict(x) - curve(x) for name in ("auto", "plain"))
    assert np.median(np.abs(learnt)) < 1.5 * np.median(np.abs(plain))


def test_a_degree_that_is_too_low_is_not_taken_for_noise():
    x, y = wave(100)
    assert_same_curve(bp.fit(x, y, 1), bp.fit(x, y, 1, noise="plain"), x)


@pytest.mark.parametrize("n", [10, 15, 30])
def test_clean_data_stay_plain(n):
    error, _, fits = noise_study.cell(bp.fit, "clean", n)
    plain, _, _ = noise_study.cell(lambda x, y: bp.fit(x, y, noise="plain"), "clean", n)
    assert error < 1.05 * plain
    assert np.mean([not fit.noise_model.parts for fit in fits]) >= 0.95


@pytest.mark.parametrize("kind", noise_study.NOISES)
def test_the_band_holds_under_every_kind_of_noise(kind):
    _, coverage, _ = noise_study.cell(bp.fit, kind, 120, repeats=2)
    assert 0.92 <= coverage <= 0.98


def read(reference, name):
    return pd.read_csv(reference / "real" / f"{name}.csv")


def test_global_temperature(reference):
    data = read(reference, "global_temperature")
    fit = bp.fit(data.year, data.temp_anomaly)
    assert (fit.degree, fit.noise_model.parts) == (2, ("correlated",))
    assert_allclose(fit.derivative().predict(2018), 0.017, atol=0.001)


def test_massart_needs_shared_and_varying_noise_together(reference):
    data = read(reference, "massart")
    fit = bp.fit(data.x, data.y)
    assert (fit.degree, fit.noise_model.parts) == (1, ("varying", "shared"))


def test_the_lines_that_an_arc_calibration_rejected(reference):
    data = read(reference, "arc_lbt_mods1r")
    fit = bp.fit(data.pixel, data.wavelength)
    assert (fit.degree, fit.outliers().tolist()) == (4, np.flatnonzero(data.used == 0).tolist())


def test_wages_have_a_long_tail(reference):
    data = read(reference, "wage")
    fit = bp.fit(data.age, data.wage)
    assert not len(fit.outliers())
    expected, observed = (1 - fit.predictive(data.age).cdf(250)).sum(), (data.wage > 250).sum()
    assert abs(expected - observed) < 3 * np.sqrt(observed)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("mcycle", ["times", "accel"]),
        ("lidar", ["range", "logratio"]),
        ("auto", ["horsepower", "mpg"]),
        ("toluene", ["amount", "peak_area"]),
    ],
)
def test_held_out_points_are_better_predicted(reference, name, columns):
    x, y = read(reference, name)[columns].to_numpy(float).T
    error, density = noise_study.held_out(bp.fit, x, y)
    plain_error, plain_density = noise_study.held_out(lambda *xy: bp.fit(*xy, noise="plain"), x, y)
    assert density > plain_density
    assert error < 1.05 * plain_error


@pytest.mark.filterwarnings("ignore:The fit discounts")
@pytest.mark.parametrize("start", [9, 23, 44, 70])
def test_a_run_of_offset_readings_on_a_slope_is_discounted(start):
    x = np.linspace(0, 10, 100)
    y = 1 + 2 * x + np.random.default_rng(start).normal(0, 0.3, 100)
    y[start : start + 10] += 5
    fit = bp.fit(x, y)
    assert (fit.degree, list(fit.outliers())) == (1, list(range(start, start + 10)))


def test_drift_is_found_where_the_steps_in_x_are_uneven():
    held = []
    for seed in range(100, 130):
        rng = np.random.default_rng(seed)
        x = np.arange(120) + rng.normal(0, 0.25, 120)
        lower, upper = bp.fit(x, x / 10 + noise_study.autoregressive(0.8)(x, rng)).band(x)
        held.append((lower < x / 10) & (x / 10 < upper))
    assert np.mean(held) > 0.9


@pytest.mark.parametrize("slope", [0.83, 0.86, 1.16, 2.12])
def test_repeats_that_agree_within_their_rounding_share_it(slope):
    x = np.repeat(np.arange(10.0), 20)
    y = np.round(0.3 + slope * x + np.random.default_rng(0).normal(0, 0.1, 200))
    fit = bp.fit(x, y)
    assert (fit.degree, fit.noise_model.parts) == (1, ("shared",))


@pytest.mark.parametrize("curve", [np.sqrt, lambda x: x / (x + 0.05), lambda x: 0.05 / (x + 0.05)])
def test_the_first_point_of_a_steep_start_is_no_outlier(curve):
    x = np.linspace(0, 1, 30)
    for seed in range(5):
        fit = bp.fit(x, curve(x) + np.random.default_rng(seed).normal(0, 0.003, 30))
        assert abs(fit.predict(0.0) - curve(0.0)) < 0.03
