import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import bayespoly as bp

FLAT = bp.priors.Flat()
X = np.linspace(0, 1, 30)
NOISE = np.random.default_rng(0).standard_normal(30)
LINE = bp.fit(X, 2 * X + 0.05 * NOISE, 1, prior=FLAT)
SHARES = np.array([0.001, 0.025, 0.3, 0.5, 0.8, 0.975, 0.999])
quietly = pytest.mark.filterwarnings("ignore:.*reading")


def assert_matches_brute_force(fit, reading, grid, atol=2e-5, **noise):
    density = fit.predictive(grid, **noise).pdf(reading)
    cdf = cumulative_trapezoid(density, grid, initial=0)
    found = fit.inverse(reading, bounds=(grid[0], grid[-1]), **noise)
    assert_allclose(np.interp(found.ppf(SHARES), grid, cdf / cdf[-1]), SHARES, atol=atol)
    assert_allclose(found.cdf(grid[::97]), cdf[::97] / cdf[-1], atol=atol)
    assert_allclose(found.pdf(grid[::97]), density[::97] / cdf[-1], rtol=10 * atol, atol=1e-200)
    mean = np.trapezoid(grid * density, grid) / cdf[-1]
    std = np.sqrt(np.trapezoid((grid - mean) ** 2 * density, grid) / cdf[-1])
    assert_allclose([found.mean() - mean, found.std() - std], 0, atol=50 * atol * std)


def test_gum_h3(reference):
    data = pd.read_csv(reference / "real/gum_h3.csv")
    fit = bp.fit(data.t - 20, data.b, 1, prior=FLAT)
    assert (round(fit.coef[0], 4), round(fit.stderr[0], 4)) == (-0.1712, 0.0029)
    assert (round(fit.coef[1], 5), round(fit.stderr[1], 5)) == (0.00218, 0.00067)
    assert (round(fit.cov[0, 1] / fit.stderr.prod(), 3), fit.dof) == (-0.930, 9)
    uncertainty = np.ptp(fit.band(10)) / 2 / stats.t.ppf(0.975, 9)
    assert (round(fit.predict(10), 4), round(uncertainty, 4)) == (-0.1494, 0.0041)


def test_arsenic(reference):
    data = pd.read_csv(reference / "real/arsenic.csv")
    found = bp.fit(data.actual, data.measured, 1, prior=FLAT).inverse(3)
    assert_allclose([found.median(), *found.interval(0.9)], [2.9314, 2.6035, 3.2587], atol=5e-4)


def test_crystal(reference):
    data = pd.read_csv(reference / "real/crystal.csv")
    found = bp.fit(data.time, data.weight, 1, prior=FLAT).inverse(8, exact=True)
    assert_allclose([found.median(), *found.interval()], [15.8882, 14.6590, 17.1596], atol=1e-4)


def test_iso_28037(reference):
    data = pd.read_csv(reference / "real/iso28037_equal_weights.csv")
    fit = bp.fit(data.x, data.y, 1, prior=FLAT, sigma=data.u_y)
    found = fit.inverse(10.5, sigma=0.5)
    # The standard linearises. The posterior is a little skewed, so it agrees only to that order.
    assert_allclose([found.median(), found.std()], [4.913, 0.322], atol=0.01)
    assert found.cdf(4.913) == pytest.approx(0.5, abs=0.01)


@quietly
@pytest.mark.parametrize("reading", [0.0, 0.5, 0.95, 1.15, -1.0])
def test_several_degrees_branches_and_turning_points(wave, reading):
    assert_matches_brute_force(wave, reading, np.linspace(0, 1, 20_001))


@quietly
@pytest.mark.parametrize("noise", [0.1, 1e-3])
@pytest.mark.parametrize("reading", [0.5, 1.5, 4.0])
def test_far_beyond_the_data(reading, noise):
    fit = bp.fit(X, X + noise * (X**2 + NOISE))
    grid = reading + noise * np.sinh(np.linspace(-1, 1, 50_001) * np.arcsinh(6 / noise))
    assert_matches_brute_force(fit, reading, grid)


@pytest.mark.parametrize("reading", [-0.1, 0.0, 2.0, 2.1])
def test_ends_of_the_range(reading):
    assert_matches_brute_force(LINE, reading, np.linspace(0, 1, 50_001))


@pytest.mark.parametrize("noise", [1e-2, 1e-6, 1e-10])
@pytest.mark.parametrize("count", [4, 30])
def test_any_precision_and_heavy_tails(noise, count):
    x = np.linspace(0, 1, count)
    fit = bp.fit(x, x + x**2 + noise * NOISE[:count], 2, prior=FLAT)
    grid = 0.5 + noise * np.sinh(np.linspace(-1, 1, 40_001) * np.arcsinh(0.5 / noise))
    density = fit.predictive(grid).pdf(0.75)
    cdf = cumulative_trapezoid(density, grid, initial=0)
    found = fit.inverse(0.75, bounds=(0, 1))
    assert_allclose(np.interp(found.ppf(SHARES), grid, cdf / cdf[-1]), SHARES, atol=2e-5)


@pytest.mark.parametrize("exact", [False, True])
def test_data_without_noise(exact):
    found = bp.fit(X, X + X**2).inverse([0, 0.75, 2], exact=exact)
    assert_allclose(found.interval(), [[0, 0.5, 1]] * 2, atol=1e-12)


@pytest.mark.filterwarnings("error")
def test_a_constant_says_nothing_about_x():
    fit = bp.least_squares.fit(X, 0 * X, 2)
    assert_allclose(fit.inverse(0).interval(), [0.025, 0.975])


def test_the_printed_answer_tells_its_ends_apart():
    found = bp.fit(1.7e9 + 600 * X, X + 0.01 * NOISE).inverse(0.5)
    printed = [float(word) for word in repr(found).strip(">").split()[-3::2]]
    assert_allclose(printed, found.interval(), rtol=0, atol=0.1)


def test_precise_reading_at_a_turning_point():
    fit = bp.fit(X, (X - 0.4) ** 2 + 1e-10 * NOISE, 2, prior=FLAT)
    near = np.linspace(0.3998, 0.4002, 20_001)
    cdf = cumulative_trapezoid(fit.predictive(near).pdf(0), near, initial=0)
    assert_allclose(fit.inverse(0).cdf(near), cdf / cdf[-1], atol=2e-5)


def test_noise_of_the_reading():
    grid = np.linspace(0, 1, 20_001)
    assert_matches_brute_force(LINE, 1.0, grid, sigma=0.2)
    assert_matches_brute_force(LINE, 1.0, grid, weights=4)
    assert_allclose(LINE.inverse(1, replicates=4).interval(), LINE.inverse(1, weights=4).interval())
    assert_allclose(
        LINE.inverse([1, 1], sigma=0.2, replicates=[1, 4]).std(),
        LINE.inverse([1, 1], sigma=[0.2, 0.1]).std(),
    )


def test_branches_split_the_posterior(wave):
    found = wave.inverse(0.5)
    rising, falling = found.branches
    assert found.ambiguous
    assert (rising.increasing, falling.increasing) == (True, False)
    assert_allclose(rising.probability + falling.probability, 1)
    assert_allclose(rising.probability, found.cdf(rising.bounds.upper))
    assert_allclose(falling.x.interval(), wave.inverse(0.5, bounds=falling.bounds).interval(), 1e-5)
    assert "ambiguous, 2 branches" in repr(found)
    with pytest.warns(UserWarning, match="ambiguous"):
        found.median()


def test_branches_weigh_in_by_their_flatness():
    x = np.linspace(-1, 2, 30)
    branches = bp.fit(x, x**3 - x + 1e-7 * NOISE).inverse(0, bounds=(-1.5, 2)).branches
    assert_allclose([b.x.median() for b in branches], [-1, 0, 1], atol=1e-6)
    assert_allclose([b.probability for b in branches], [0.25, 0.5, 0.25], atol=1e-4)


@pytest.mark.parametrize("level", [0.0, 0.5, 0.95])
def test_crossings_match_the_roots_of_whole_curves(wave, level):
    grid = np.linspace(0, 1, 1001)
    crossings = np.diff(wave.curve(grid).rvs(10_000, seed=1) > level).mean(axis=0)
    found = wave.inverse(level, bounds=(0, 1), exact=True)
    assert_allclose(found.expected_crossings, crossings.sum(), atol=0.03)
    assert_allclose(found.cdf(grid[1:]), crossings.cumsum() / crossings.sum(), atol=0.015)


def test_root_at_an_exact_point():
    fit = bp.fit(X, 2 * X + 0.05 * NOISE, 1, through=[(0, 0)])
    assert_allclose(fit.inverse(0, exact=True).interval(), 0, atol=1e-14)


def test_bad_readings_do_not_fail_the_rest():
    found = LINE.inverse([1.0, 3.0, np.nan, -np.inf, 1e300, 0.5], bounds=(0, 1))
    assert_array_equal(found.out_of_range, [False, True, True, True, True, False])
    with pytest.warns(UserWarning, match="4 of 6 readings are out of range"):
        median = found.median()
    assert_array_equal(np.isnan(median), found.out_of_range)
    assert [len(branches) for branches in found.branches] == [1, 0, 0, 0, 0, 1]
    assert_allclose(found[~found.out_of_range].median(), median[[0, 5]])
    assert repr(found[1]) == "<Inverse: out of range>"
    assert_allclose(LINE.inverse(3, bounds=(0, 2)).median(), 1.5, atol=0.05)


@quietly
@given(st.lists(st.floats(-1.5, 1.5), min_size=1, max_size=5), st.booleans())
def test_together_or_alone_is_the_same(wave, readings, exact):
    alone = [wave.inverse(y, exact=exact).interval() for y in readings]
    assert_allclose(np.transpose(wave.inverse(readings, exact=exact).interval()), alone, atol=1e-9)


def test_shapes_and_draws():
    readings = np.linspace(0.2, 1.8, 2100).reshape(3, 700)
    found = LINE.inverse(readings, bounds=(0, 1))
    assert_allclose(LINE.predict(found.median()), readings, atol=2e-3)
    assert LINE.inverse([]).interval().lower.shape == (0,)
    assert_array_equal(found[0, 0].ppf([0, 1]), [0, 1])
    assert stats.kstest(found[1, 5].rvs(2000, seed=0), found[1, 5].cdf).pvalue > 0.01


@pytest.mark.parametrize("options", [{"exact": True}, {"replicates": 100}, {}])
@pytest.mark.parametrize("slope", [2, -2])
def test_joint_draws_have_the_covariance_of_the_delta_method(options, slope):
    fit, x = bp.fit(X, slope * X + 0.05 * NOISE, 1, prior=FLAT), np.array([0.05, 0.8, 0.82, 1.3])
    rows = np.vander(x, 2, increasing=True)
    noise = 0 if "exact" in options else fit.noise_std**2 / options.get("replicates", 1)
    expected = (rows @ fit.cov @ rows.T + noise * np.eye(4)) / fit.coef[1] ** 2 * 28 / 26
    draws = fit.inverse(fit.predict(x), **options).rvs(10_000, seed=0)
    contrasts = np.vstack([np.eye(4), np.diff(np.eye(4), axis=0)])
    variances = np.diag(contrasts @ expected @ contrasts.T)
    assert_allclose((draws @ contrasts.T).var(axis=0), variances, rtol=0.06)


@quietly
@pytest.mark.parametrize("sampled", [False, True])
def test_joint_draws_keep_each_distribution(wave, as_draws, sampled):
    found = (as_draws(wave, 1000) if sampled else wave).inverse([0.5, np.nan, 1.0, -0.05, 0.5])
    draws = found.rvs(2000, seed=0)
    assert np.isnan(draws[:, 1]).all()
    for entry in (0, 2, 3, 4):
        assert stats.kstest(draws[:, entry], found[entry].cdf).pvalue > 0.002
    assert_array_equal(*found[[2, 2]].rvs(5, seed=0).T)
    assert np.isnan(found[1].rvs())
    assert found.rvs(0).shape == (0, 5)


def test_two_rising_and_falling_roots_move_with_the_curve():
    fit = bp.fit(X, 1 - 4 * (X - 0.5) ** 2 + 0.02 * NOISE, 2, prior=FLAT)
    draws = fit.inverse([0.5, 0.51], exact=True).rvs(4000, seed=0)
    left, right = (draws < 0.5).all(axis=1), (draws > 0.5).all(axis=1)
    assert_allclose([left.mean(), right.mean()], 0.25, atol=0.03)
    assert min(np.corrcoef(draws[side].T)[0, 1] for side in (left, right)) > 0.99


def test_dates_are_drawn_as_dates():
    dates = np.datetime64("2024-01-01") + np.arange(30)
    draws = bp.fit(dates, np.arange(30) + 0.01 * NOISE).inverse([10, 20]).rvs(3, seed=0)
    assert (abs(draws - dates[[10, 20]]) < np.timedelta64(2, "h")).all()


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize("exact", [False, True])
def test_units_change_nothing(size, exact):
    y = np.exp(X) + 0.01 * NOISE
    plain = bp.fit(X, y).inverse(2, exact=exact).interval()
    scaled = bp.fit(1.7e9 + 600 * X, size * y).inverse(2 * size, exact=exact).interval()
    assert_allclose((np.array(scaled) - 1.7e9) / 600, plain, atol=1e-7)


@quietly
def test_dates_come_back_as_dates():
    dates = np.datetime64("2024-01-01") + np.arange(30)
    fit = bp.fit(dates, np.arange(30) + 0.01 * NOISE)
    assert abs(fit.inverse(40).median() - (dates[0] + 40)) < np.timedelta64(1, "h")
    found = fit.inverse([10, 99], bounds=dates[[0, -1]], exact=True)
    assert abs(found.median()[0] - dates[10]) < np.timedelta64(1, "h")
    assert np.isnat(found.median()[1])
    assert found.branches[0][0].bounds == (dates[0], dates[-1])


@quietly
@pytest.mark.parametrize(
    "options", [{}, {"exact": True}, {"sigma": 1e-6}, {"replicates": 3}, {"weights": 100}]
)
def test_sampled_fit_agrees_with_the_closed_form(wave, as_draws, options):
    exact, sampled = (f.inverse(0.5, **options) for f in (wave, as_draws(wave, 2000)))
    assert_allclose(sampled.cdf(exact.ppf(SHARES)), SHARES, atol=0.015)


def test_thinning_keeps_the_answer_of_all_the_draws(wave, as_draws):
    dof = 2 + np.random.default_rng(0).gamma(2, 2, 2000)
    sampled, grid = as_draws(wave, 2000, noise_dof=dof), np.linspace(0.3, 0.7, 401)
    cdf = cumulative_trapezoid(sampled.predictive(grid).pdf(0), grid, initial=0)
    assert_allclose(sampled.inverse(0, bounds=(0.3, 0.7)).cdf(grid), cdf / cdf[-1], atol=0.003)


def test_sampled_noise_that_varies_and_has_outliers(as_draws):
    fit = bp.fit(X, X + 1e-5 * NOISE, 1, prior=FLAT)
    for dof in (3.0, np.inf):
        log_noise = np.tile([np.log(1e-5), 5], (100, 1))
        sampled = as_draws(fit, 100, log_noise=log_noise, noise_dof=np.full(100, dof))
        grid = 0.8 + 1e-4 * np.sinh(np.linspace(-9, 8, 10_001))
        assert_matches_brute_force(sampled, 0.8, grid, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "whole number"),
        ({"replicates": [2.9, 3.1]}, "mean of"),
        ({"replicates": [2, 3]}, "shape"),
        ({"sigma": -1}, "positive"),
        ({"exact": True, "sigma": 1}, "no noise"),
        ({"bounds": (1, 1)}, "needs a range"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        LINE.inverse(1, **options)
