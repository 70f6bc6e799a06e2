"""Learnt noise through long data, streams, Dask, many series, files and the estimator."""

import json
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support.data import assert_same_fit
from support.noise_study import NOISES

import bayespoly as bp
from bayespoly.sklearn import BayesianPolynomialRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The fit.* discount")
KINDS = {
    "clean": (),
    "AR(1), 0.8": ("correlated",),
    "growing": ("varying",),
    "blunders": ("outliers",),
    "lognormal": ("skewed",),
    "triplicates": ("shared",),
}
NEW = np.linspace(0, 1, 9)


def data(kind, n, seed=0):
    x = np.linspace(0, 1, n // 3).repeat(3) if kind == "triplicates" else np.linspace(0, 1, n)
    return x, 20 * (x - 0.3) ** 2 + NOISES[kind](x, np.random.default_rng(seed))


def assert_agrees(fit, whole):
    """Within sampling error, with bands of about the same width."""
    assert fit.noise_model.parts == whole.noise_model.parts
    assert (abs(fit.predict(NEW) - whole.predict(NEW)) < whole.curve(NEW).std()).all()
    for of in ("curve", "observation"):
        assert_allclose(*(np.ptp(f.band(NEW, of=of), axis=0) for f in (fit, whole)), rtol=0.25)
    assert len(np.setxor1d(fit.outliers(), whole.outliers())) <= len(whole.outliers()) / 50


def streamed(x, y, batches):
    first, *rest = np.array_split(np.arange(len(y)), batches)
    fit = bp.fit(x[first], y[first])
    for rows in rest:
        fit = fit.update(x[rows], y[rows])
    return fit


@pytest.fixture(scope="module", params=KINDS)
def long(request):
    x, y = data(request.param, 30_000)
    return request.param, x, y, bp.fit(x, y)


def test_long_data_learn_on_a_pilot_in_any_order(long):
    kind, x, y, whole = long
    assert (whole.degree, whole.noise_model.parts) == (2, KINDS[kind])
    assert (abs(whole.predict(NEW) - 20 * (NEW - 0.3) ** 2) < 3.5 * whole.curve(NEW).std()).all()
    order = np.random.default_rng(1).permutation(len(x))
    shuffled = bp.fit(x[order], y[order])
    assert shuffled.noise_model.parts == KINDS[kind]
    assert_allclose(shuffled.stderr, whole.stderr, rtol=0.25)


def test_a_long_stream_agrees_with_one_array(long):
    _, x, y, whole = long
    assert_agrees(streamed(x, y, 10), whole)


def test_dask_agrees_with_one_array(long):
    _, x, y, whole = long
    with dask.config.set(scheduler="synchronous"):
        assert_agrees(bp.fit(da.from_array(x, 6000), da.from_array(y, 6000)), whole)


@pytest.mark.parametrize("kind", KINDS)
def test_a_short_stream_is_the_fit_of_one_array(kind):
    x, y = data(kind, 150)
    assert_same_fit(streamed(x, y, 6), bp.fit(x, y), NEW)


def test_one_typo_among_many_rows_is_found_by_every_route():
    x, y = data("clean", 30_000)
    y[23_456] = 1e9
    frame = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=7)
    expected = bp.fit(np.delete(x, 23_456), np.delete(y, 23_456))
    with dask.config.set(scheduler="synchronous"):
        for fit in (bp.fit(x, y), streamed(x, y, 5), bp.fit(frame.x, frame.y)):
            assert fit.outliers().tolist() == [23_456]
            assert_allclose(fit.coef, expected.coef, rtol=1e-8)


def test_clean_chunks_are_read_once():
    x, y = data("clean", 30_000)
    calls = []
    lazy = da.from_array(y, 5000).map_blocks(lambda b: calls.append(1) or b, meta=np.empty(0))
    with dask.config.set(scheduler="synchronous"):
        assert_same_fit(bp.fit(da.from_array(x, 5000), lazy), bp.fit(x, y), NEW)
    assert len(calls) == 6


def test_an_error_that_is_shared_across_batches_counts_once():
    rng = np.random.default_rng(0)
    x = np.tile(np.linspace(0, 1, 12), 1000)
    y = 20 * x + np.tile(rng.normal(0, 0.5, 12), 1000) + rng.normal(0, 0.5, len(x))
    whole, fit = bp.fit(x, y), streamed(x, y, 8)
    assert fit.dof == whole.dof == 11
    assert_agrees(fit, whole)


def test_the_memory_of_a_stream_is_bounded():
    x, y = data("growing", 60_000)
    sizes = [len(pickle.dumps(streamed(x[:n], y[:n], n // 5000))) for n in (15_000, 60_000)]
    assert sizes[1] < 1.1 * sizes[0] < 300_000


def test_an_update_warns_only_of_new_outliers(recwarn):
    x, y = data("clean", 60)
    y[[5, 50]] += 30
    fit = bp.fit(x[:40], y[:40])
    with pytest.warns(UserWarning, match=r"discounts row 50 \("):
        assert fit.update(x[40:], y[40:]).outliers().tolist() == [5, 50]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_fit_keeps_its_noise_and_carries_it_forward(kind, tmp_path):
    x, y = data(kind, 300)
    fit = bp.fit(x, y)
    fit.save(tmp_path / "fit.json")
    loaded = bp.load(tmp_path / "fit.json")
    assert (loaded.noise_model, loaded.summary()) == (fit.noise_model, fit.summary())
    assert_array_equal(loaded.band(NEW, of="observation"), fit.band(NEW, of="observation"))
    assert_array_equal(loaded.inverse(5).interval(), fit.inverse(5).interval())
    more = loaded.update(*data(kind, 300, seed=1))
    assert more.noise_model.parts == fit.noise_model.parts
    assert_allclose(more.noise_std, fit.noise_std, rtol=0.25)
    assert (more.outliers() >= 300).sum() == len(fit.outliers())


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("AR(1), 0.8", "length", -1),
        ("AR(1), 0.8", "axis", 3),
        ("growing", "coef", [1]),
        ("blunders", "rows", [-1]),
        ("lognormal", "scales", None),
        ("triplicates", "share", 2),
        ("triplicates", "name", "os.system"),
    ],
)
def test_an_edited_part_is_refused(kind, field, value, tmp_path):
    bp.fit(*data(kind, 300)).save(path := tmp_path / "fit.json")
    document = json.loads(path.read_text())
    document["parts"][0][field] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        bp.load(path)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_each_of_many_series_learns_its_own_noise(gaps):
    x = np.linspace(0, 1, 120)
    Y = np.column_stack([data(k, 120, s)[1] for k in list(KINDS)[:5] for s in range(3)])
    Y[np.random.default_rng(0).uniform(size=Y.shape) < gaps] = np.nan
    with pytest.warns(UserWarning, match="series discount some rows"):
        fits = bp.fit_many(x, Y, missing="drop")
    singles = [bp.fit(x, y, missing="drop") for y in Y.T]
    assert fits.outlier_count.tolist() == [len(fit.outliers()) for fit in singles]
    assert_allclose(fits.predict(NEW).T, [fit.predict(NEW) for fit in singles], atol=1e-8)
    expected = [fit.band(NEW, of="observation").upper for fit in singles]
    assert_allclose(fits.band(NEW, of="observation").upper.T, expected, atol=1e-8)
    along = bp.fit_along(xr.DataArray(Y, {"x": x}, ("x", "series")), "x", missing="drop")
    assert_allclose(along["noise_std"], [fit.noise_std for fit in singles])
    assert not bp.fit_many(x, Y, noise="plain", missing="drop").outlier_count.any()


def test_several_inputs_and_the_estimator():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(400, 2))
    y = 9 * x.prod(axis=1) + 0.1 * 8 ** x[:, 0] * rng.standard_normal(400)
    y[[7, 200]] += 15
    fit = BayesianPolynomialRegressor().fit(x, y).fit_
    assert (fit.noise_model.parts, fit.outliers().tolist()) == (("outliers", "varying"), [7, 200])
    assert_allclose(fit.noise([[0.1, 0.5], [0.9, 0.5]]).median(), [0.123, 0.65], rtol=0.2)
    assert not BayesianPolynomialRegressor(noise="plain").fit(x, y).fit_.noise_model.parts


def test_earlier_dates_move_the_learnt_noise_with_them():
    x, y = data("growing", 12_000)
    dates = pd.Timestamp("2020") + pd.to_timedelta(x * 900, "D")
    fit = bp.fit(dates[6000:], y[6000:]).update(dates[:6000], y[:6000])
    assert_allclose(fit.noise(dates[[0, -1]]).median(), np.exp([0, 2.3]) / 4.6, rtol=0.15)
