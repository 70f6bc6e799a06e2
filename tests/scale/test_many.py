import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from support.data import assert_same_fit

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian

NEW = np.array([-0.1, 0.2, 0.5, 1.0])


def series(points=40, count=12, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, points)
    curves = np.column_stack([np.sin(k * x / 2) for k in range(count)])
    noise = rng.normal(size=curves.shape) * rng.uniform(0.02, 0.2, count)
    return x, (curves + noise) * 10.0 ** rng.integers(-2, 3, count)


def with_gaps(Y, share=0.2):
    return np.where(np.random.default_rng(1).uniform(size=Y.shape) < share, np.nan, Y)


def assert_equals_single_fits(fits, singles, new=NEW, rtol=1e-7, **new_noise):
    curve, observation = fits.band(new), fits.band(new, 0.8, of="observation", **new_noise)
    for i, single in enumerate(singles):
        size = len(single.coef)
        assert fits.degree[i] == single.degree
        assert fits.dof[i] == single.dof
        assert_allclose(fits.coef[i, :size], single.coef, rtol=rtol, atol=rtol * single.noise_std)
        assert_allclose(fits.stderr[i, :size], single.stderr, rtol=rtol, atol=1e-12)
        assert not fits.coef[i, size:].any()
        assert_allclose(fits.noise_std[i], single.noise_std, rtol=rtol)
        assert_allclose(fits.log_evidence[i], single.log_evidence, rtol=rtol)
        close = {"rtol": 10 * rtol, "atol": rtol * single.noise_std}
        assert_allclose(fits.predict(new)[:, i], single.predict(new), **close)
        assert_allclose(np.array(curve)[..., i], single.band(new), **close)
        expected = single.band(new, 0.8, of="observation", **new_noise)
        assert_allclose(np.array(observation)[..., i], expected, **close)
        assert_same_fit(fits[i], single, new, rtol)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 3},
        {"degree": 2, "prior": Flat()},
        {"degree": range(4), "prior": Gaussian(0.1, 2.0)},
        {"degree": [3, 1], "degree_prior": [1, 5]},
        {"degree": range(1, 6), "through": [(0, 0)]},
        {"sigma": 0.1},
    ],
    ids=str,
)
def test_each_series_gets_the_fit_that_it_would_get_alone(options, gaps):
    x, Y = series()
    Y = with_gaps(Y) if gaps else Y
    Y = Y / abs(np.nanmax(Y, axis=0)).clip(1) if "sigma" in options else Y
    if "sigma" in options:
        options = options | {"degree": range(8)}
    fits = bp.fit_many(x, Y, missing="drop", **options)
    assert_equals_single_fits(fits, [bp.fit(x, y, missing="drop", **options) for y in Y.T])


def test_alpha_and_beta_are_found_for_each_series():
    x, Y = series(count=5)
    fits = bp.fit_many(x, Y[:, 2:], 3, prior=Gaussian())
    assert_equals_single_fits(fits, [bp.fit(x, y, 3, prior=Gaussian()) for y in Y.T[2:]], rtol=1e-6)


@pytest.mark.parametrize("name", ["sigma", "weights"])
@pytest.mark.parametrize("shape", [(40,), (1, 4), (40, 4)])
def test_noise_by_row_by_series_or_by_value(name, shape):
    x, Y = series(count=4)
    values = np.random.default_rng(2).uniform(0.5, 3, shape)
    each = np.broadcast_to(values.reshape(len(values), -1), Y.shape).T
    if shape[0] == 1:
        each = values[0]
    singles = [bp.fit(x, y, range(5), **{name: own}) for y, own in zip(Y.T, each, strict=True)]
    fits = bp.fit_many(x, Y, range(5), **{name: values})
    assert_equals_single_fits(fits, singles, **{name: 2.0})


def test_several_inputs_and_repeated_x():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5, (60, 2))
    Y = with_gaps(
        np.column_stack([x[:, 0], x.prod(axis=1), x[:, 1] ** 2]) + rng.normal(0, 0.1, (60, 3))
    )
    fits = bp.fit_many(x, Y, range(5), missing="drop")
    assert fits.terms[:4] == ("1", "x0", "x1", "x0^2")
    assert_equals_single_fits(
        fits, [bp.fit(x, y, range(5), missing="drop") for y in Y.T], new=x[:3]
    )


def test_long_series():
    x, Y = series(points=20_000, count=3)
    Y[:5, 1] = np.nan
    fits = bp.fit_many(x, Y, range(6), missing="drop")
    assert_equals_single_fits(fits, [bp.fit(x, y, range(6), missing="drop") for y in Y.T])


def test_error_bars_with_gaps_match_statsmodels():
    x, Y = series()
    Y = with_gaps(Y, 0.5)
    fits = bp.fit_many(x, Y, 2, prior=Flat(), missing="drop")
    for i, y in enumerate(Y.T):
        expected = sm.OLS(y, np.vander(x, 3, increasing=True), missing="drop").fit()
        assert_allclose(fits.stderr[i], expected.bse, rtol=1e-10)
        assert fits.count[i] == expected.nobs


def test_a_series_with_too_few_points_does_not_fail_the_rest():
    x, Y = series(count=5)
    Y[:, 0] = Y[1:, 1] = Y[2:, 2] = Y[3:, 3] = np.nan
    fits = bp.fit_many(x, Y, 2, prior=Flat(), missing="drop")
    assert fits.status.tolist() == ["too few points"] * 3 + ["no error bars", "ok"]
    assert_array_equal(fits.degree, [-1, -1, -1, 2, 2])
    assert_array_equal(np.isnan(fits.coef).all(axis=1), [1, 1, 1, 0, 0])
    assert_array_equal(np.isnan(fits.predict(0.5)), [1, 1, 1, 0, 0])
    assert_array_equal(np.isnan(fits.stderr).all(axis=1), [1, 1, 1, 1, 0])
    assert_array_equal(np.isnan(fits.band(0.5).lower), [1, 1, 1, 1, 0])
    with pytest.raises(ValueError, match="Series 1 has too few points"):
        fits[1]
    default = bp.fit_many(x, Y, missing="drop")
    assert default.status.tolist() == ["too few points"] * 2 + ["ok"] * 3
    assert "2 with too few points" in repr(default)


def test_one_collinear_series_does_not_fail_its_batch():
    x = np.array([[0, 0], [1, 1], [2, 2], [3, 3], [0, 3], [3, 0], [1, 2]])
    Y = np.random.default_rng(0).normal(size=(7, 3))
    Y[4:, 0] = Y[1, 1] = Y[2, 2] = np.nan
    fits = bp.fit_many(x, Y, 1, prior=Flat(), missing="drop")
    assert fits.status.tolist() == ["too few points", "ok", "ok"]


def test_dataframes_dates_masks_and_float32():
    x, Y = series(count=3)
    dates = pd.Timestamp("2020") + pd.to_timedelta(x, unit="D")
    frame = pd.DataFrame(Y, columns=["a", "b", "c"]).astype("Float64")
    frame.iloc[3, 1] = pd.NA
    fits = bp.fit_many(dates, frame, missing="drop")
    assert_allclose(fits["b"].predict(dates), fits.predict(dates)[:, 1])
    assert "b = " in fits["b"].summary()
    masked = np.ma.masked_equal(frame.fillna(-999).to_numpy(np.float32), -999)
    assert_allclose(bp.fit_many(x, masked).predict(x), fits.predict(dates), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, Y: {"x": x, "Y": Y.T}, "Transpose Y"),
        (lambda x, Y: {"x": x, "Y": Y[:, 0]}, "use bp.fit"),
        (lambda x, Y: {"x": x, "Y": with_gaps(Y)}, r"Y has \d+ missing"),
        (lambda x, Y: {"x": x, "Y": Y * np.inf, "missing": "drop"}, "480 infinite"),
        (lambda x, Y: {"x": x, "Y": Y, "sigma": np.ones(12)}, r"\(1, 12\)"),
        (lambda x, Y: {"x": x, "Y": Y, "sigma": 0}, "zero or negative"),
        (lambda x, Y: {"x": x, "Y": Y, "prior": Flat()}, "cannot choose a degree"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        bp.fit_many(**change(*series()))


def test_memory_stays_below_that_of_large_input_and_overwriting_it_is_noticed(capsys):
    x = np.linspace(0, 1, 500)
    Y = np.random.default_rng(0).normal(size=(500, 30_000))
    tracemalloc.start()
    fits = bp.fit_many(x, Y, 1, noise="plain", progress=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Y.nbytes
    assert "30000/30000" in capsys.readouterr().err
    assert_allclose(fits[-1].coef, fits.coef[-1], atol=1e-9)
    Y[7, -1] += 1
    with pytest.raises(ValueError, match="overwritten"):
        fits[-1]


def test_names_intervals_and_iteration_past_a_series_that_is_too_short():
    x = np.arange(12.0)
    table = pd.DataFrame({"a": np.sin(x / 3), "short": np.nan, "b": x + np.cos(9 * x)})
    fits = bp.fit_many(x, table, 2, missing="drop")
    first, short, _ = fits
    assert (fits.names, short) == (("a", "short", "b"), None)
    assert_allclose(np.array(fits.coef_interval(0.9))[:, 0], first.coef_interval(0.9))
    assert np.isnan(fits.coef_interval().lower[1]).all()
    with pytest.raises(ValueError, match="'short' has too few"):
        fits["short"]
