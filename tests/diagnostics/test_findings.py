"""What the summary says of data that contradict the model, and that it spares those that do not."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bayespoly as bp
from bayespoly._diagnostics import findings

pytestmark = pytest.mark.filterwarnings("ignore:The fit discounts")
plain = partial(bp.fit, noise="plain")


def line(n=100, seed=0):
    x = np.linspace(0, 1, n)
    return x, 1 + 2 * x, 0.1 * np.random.default_rng(seed).standard_normal(n)


def only_finding(fit):
    (finding,) = fit.diagnostics().findings
    assert finding in " ".join(fit.summary().split())
    assert fit.summary().isascii()
    return finding


@pytest.mark.parametrize("n", [8, 25, 200])
@pytest.mark.parametrize("noise", ["unknown", "weights", "sigma"])
@pytest.mark.parametrize("fitter", [bp.fit, plain], ids=["auto", "plain"])
def test_clean_data_pass(n, noise, fitter):
    rng, warned = np.random.default_rng(n), 0
    for _ in range(200):
        x, sigma = (
            rng.uniform(size=n) ** 2,
            0.1 * np.exp(rng.uniform(-1, 1, n) * (noise != "unknown")),
        )
        options = {"unknown": {}, "weights": {"weights": sigma**-2}, "sigma": {"sigma": sigma}}
        fit = fitter(x, x**2 + sigma * rng.standard_normal(n), range(4), **options[noise])
        warned += bool(findings(fit._state))
    assert warned <= 10


@pytest.mark.parametrize("n", [5, 40, 30_000])
@pytest.mark.parametrize("origin", [0, 2010])
def test_exact_data_pass(n, origin):
    x = np.linspace(0, 3, n)
    for y in (0 * x, 0 * x + 7.1, 1 - x + x**3, (0.3 + x**2).astype(np.float32)):
        assert "Warning" not in repr(bp.fit(x + origin, y))
        assert "Warning" not in repr(bp.least_squares.fit(x + origin, y, 3, sigma=0.1))


def test_zeros_have_finite_diagnostics():
    found = bp.least_squares.fit(np.arange(9), np.zeros(9), 2).diagnostics()
    assert not found.studentized.any()
    assert np.isfinite(found.elpd)


def test_outliers_are_named_by_the_users_rows():
    x, y, noise = line()
    y, weights = y + noise, np.ones(100)
    y[[3, 10]], weights[20] = np.nan, 0
    y[[40, 77]] += 1.5
    fit = plain(x, y, weights=weights, missing="drop")
    assert "rows 40 and 77 (counting from 0)" in only_finding(fit)
    assert 'noise="outliers"' in only_finding(fit)
    assert fit.diagnostics().outliers.tolist() == [40, 77]
    assert fit.diagnostics().rows.tolist() == [i for i in range(100) if i not in (3, 10, 20)]


def test_outliers_do_not_hide_each_other():
    x, y, noise = line(200)
    rows = np.arange(3, 200, 7)
    noise[rows] = 1
    fit = plain(x, y + noise)
    assert fit.diagnostics().outliers.tolist() == rows.tolist()
    assert f"and {len(rows) - 8} more" in only_finding(fit)


@pytest.mark.parametrize("size", [1.0, 1e9])
def test_an_outlier_is_found_anywhere_among_many_points(size):
    x, y, noise = line(100_000)
    noise[54_321] = size
    assert "row 54321 " in only_finding(plain(x, y + noise, 1))


@pytest.mark.parametrize(("n", "row"), [(12, 0), (30, 1), (30, 29), (100, 0), (100, 98)])
@pytest.mark.filterwarnings("ignore:The evidence is still rising")
def test_an_outlier_that_the_curve_bends_to_meet(n, row):
    x, y, noise = line(n)
    noise[row] = 30
    fit = plain(x, y + noise)
    assert fit.diagnostics().leverage[row] > 0.9
    assert fit.diagnostics().outliers.tolist() == [row]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree_prior": np.ones(8)},
        {"degree": [3, 0, 2]},
        {"weights": np.ones(8)},
        {"weights": np.arange(5, 13)},
        {"sigma": 0.01},
        {"sigma": np.linspace(0.01, 0.02, 8)},
        {"through": [(0, 0)]},
    ],
)
def test_an_outlier_that_makes_a_few_points_look_like_noise(options):
    x, _, noise = line(8)
    y = x * (2 - x) + 0.1 * noise
    assert not plain(x, y, **options).diagnostics().findings
    y[2] += 2
    assert bp.fit(x, y, **options).diagnostics().outliers.tolist() == [2]
    assert plain(x, y, **options).diagnostics().outliers.tolist() == [2]


def test_an_outlier_among_few_points_is_named_even_if_the_default_keeps_it():
    named = 0
    for seed in range(30):
        x, y, noise = line(20, seed)
        noise[11] = 0.7
        found = plain(x, y + noise).diagnostics().outliers.tolist() == [11]
        named += found and 11 in bp.fit(x, y + noise, noise="outliers").diagnostics().outliers
    assert named >= 26


def test_a_single_standard_among_blanks_is_no_outlier():
    assert not bp.fit([0, 0, 0, 0, 0, 9], [0.01, -0.02, 0, 0.02, -0.01, 50]).diagnostics().findings


def test_an_outlier_among_exact_data():
    x, y, _ = line(20)
    y[5] += 1
    assert "row 5 (counting from 0) lies off" in only_finding(plain(x, y, 1))


def test_an_outlier_under_correlated_noise_does_not_implicate_its_neighbour():
    x, y, noise = line()
    cov = 0.9 ** np.abs(np.subtract.outer(np.arange(100), np.arange(100)))
    y += np.linalg.cholesky(cov) @ noise
    y[30] += 1
    assert "row 30 " in only_finding(plain(x, y, 1, noise_cov=0.01 * cov))


def test_noise_that_varies():
    x, y, noise = line(200)
    dates = pd.Series(pd.date_range("2020", periods=200, tz="Asia/Tokyo"), name="day")
    y += noise * 8**x
    finding = only_finding(plain(dates, y))
    assert "near day = 2020-0" in finding
    assert 'noise="varying"' in finding
    assert not plain(dates, y, weights=64**-x).diagnostics().findings


def test_proportional_noise_is_seldom_taken_for_outliers():
    x, rng = np.repeat([1, 2, 5, 10, 20, 50, 100.0], 6), np.random.default_rng(0)
    found = [plain(x, x * rng.normal(1, 0.02, 42), 1).diagnostics() for _ in range(30)]
    assert sum("The noise varies" in repr(each) for each in found) >= 27
    assert sum(len(each.outliers) > 0 for each in found) <= 3


def test_weights_given_the_wrong_way_round():
    x, y, noise = line(200)
    sigma = np.random.default_rng(1).uniform(1, 4, 200)
    assert "1/variance" in only_finding(plain(x, y + sigma * noise, weights=sigma))


@pytest.mark.parametrize("order", ["sorted", "shuffled", "drift", "negative"])
def test_serial_correlation(order):
    x, y, noise = line(300)
    noise = lfilter([1], [1, 0.7 if order == "negative" else -0.7], noise)
    rows = np.random.default_rng(1).permutation(300) if order in ("shuffled", "drift") else ...
    y = y[rows] + (noise if order == "drift" else noise[rows])
    finding = only_finding(plain(x[rows], y, range(4)))
    assert finding.startswith("Serial correlation")
    assert ("consecutive rows" if order == "drift" else " in x") in finding
    assert ("noise_cov=" if order in ("drift", "negative") else 'noise="correlated"') in finding


def test_the_order_of_a_table_is_no_correlation():
    x, y, noise = line(300)
    x, y = np.round(x, 1), 1 + 2 * np.round(x, 1) + noise
    for rows in (np.argsort(y), np.lexsort((y, x))):
        assert not plain(x[rows], y[rows]).diagnostics().findings


def test_a_degree_that_is_too_low_is_not_taken_for_other_faults():
    x, _, noise = line()
    assert "degree 1 cannot follow" in only_finding(
        bp.least_squares.fit(x, np.exp(5 * x) + noise, 1)
    )


@pytest.mark.filterwarnings("ignore:The evidence is still rising")
def test_repeats_that_share_an_error():
    x, y, noise = line(40)
    y = (y + 3 * noise).repeat(4) + line(160, seed=1)[2]
    assert "repeated x" in only_finding(plain(x.repeat(4), y))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"sigma": 0.04}, "Leave sigma= out"),
        ({"sigma": np.full(100, 0.04)}, "weights=1/sigma**2"),
        ({"noise_cov": 0.04**2 * np.eye(100)}, "Multiply noise_cov"),
        ({"prior": bp.priors.Gaussian(beta=0.04**-2)}, "Leave beta out"),
    ],
)
def test_stated_noise_that_is_too_small(options, remedy):
    x, y, noise = line()
    finding = only_finding(plain(x, y + noise, 1, **options))
    assert "2.4 times" in finding
    assert remedy in finding


def faulty(fault):
    x, y, noise = line(160)
    if fault == "outliers":
        noise[[40, 77]] = 2
    elif fault == "varying":
        noise *= 8**x
    elif fault == "correlated":
        noise = lfilter([1], [1, -0.7], noise)
    elif fault == "shared":
        x, y, noise = x[::4].repeat(4), y[::4].repeat(4), noise + 3 * line(40, 1)[2].repeat(4)
    elif fault == "skewed":
        noise = 0.1 * np.exp(6 * noise)
    return x, y + noise, {"sigma": 0.04} if fault == "excess" else {}


FAULTS = ["outliers", "varying", "correlated", "shared", "skewed", "excess"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "fitter",
    [plain, partial(bp.fit, prior=bp.priors.Flat()), partial(bp.fit, prior=bp.priors.Gaussian())],
    ids=["plain", "flat", "gaussian"],
)
def test_the_advice_of_a_warning_removes_it(fault, fitter):
    x, y, options = faulty(fault)
    assert f'noise="{fault}"' in only_finding(fitter(x, y, 1, **options))
    for advised in (fault, "auto"):
        assert not fitter(x, y, 1, noise=advised, **options).diagnostics().findings


@pytest.mark.parametrize("fault", FAULTS)
def test_the_default_is_not_warned_of_what_it_has_learnt(fault):
    x, y, options = faulty(fault)
    fit = bp.fit(x, y, **options)
    assert fault in fit.noise_model.parts
    assert not fit.diagnostics().findings
    assert fit.diagnostics().outliers.tolist() == [40, 77] * (fault == "outliers")


def test_the_default_is_warned_of_what_it_cannot_learn():
    x, y, noise = line(300)
    rows = np.random.default_rng(1).permutation(300)
    drifting = y[rows] + lfilter([1], [1, -0.7], noise)
    drifting[5] += 9
    assert "in consecutive rows" in only_finding(bp.fit(x[rows], drifting))
    assert "degree 1 cannot follow" in only_finding(bp.fit(x, x**2 + noise * 4**x / 9, 1))


def test_a_degree_that_has_absorbed_the_excess_does_not_hide_it():
    t = np.arange(12.0)
    fit = plain(t, 1 + 2 * t + 0.1 * np.cos(2.4 * t), sigma=0.01)
    assert fit.degree > 8
    assert "stated noise is too small" in only_finding(fit)


def test_a_prior_that_the_data_contradict():
    x, y, noise = line()

    def with_slope(slope):
        prior = bp.priors.Gaussian(mean=[1, slope], cov=0.01 * np.eye(2))
        return bp.fit(x, y + noise, prior=prior, sigma=0.1)

    assert "conflict with the prior" in only_finding(with_slope(3))
    assert not with_slope(2.1).diagnostics().findings


def test_real_data(reference):
    def read(name):
        return pd.read_csv(reference / "real" / f"{name}.csv")

    arc, lidar, mcycle = map(read, ("arc_lbt_mods1r", "lidar", "mcycle"))
    for degree in (4, None):
        found = plain(arc.pixel, arc.wavelength, degree).diagnostics()
        assert found.outliers.tolist() == np.flatnonzero(arc.used == 0).tolist()
    assert 'noise="varying"' in only_finding(plain(lidar["range"], lidar.logratio))
    assert 'noise="varying"' in only_finding(plain(mcycle.times, mcycle.accel))


def test_a_loaded_fit_keeps_its_warnings_but_has_no_diagnostics(tmp_path):
    x, y, noise = line()
    fit = plain(x, y + noise, 1, sigma=0.04)
    fit.save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert findings(loaded._state) == findings(fit._state) != ()
    assert findings(fit.update(x, y + noise)._state) == ()
    with pytest.raises(ValueError, match="needs the observations"):
        loaded.diagnostics()
