import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bayespoly as bp


@pytest.fixture
def field():
    rng = np.random.default_rng(0)
    time = pd.date_range("2000-01-01", periods=30, freq="MS")
    values = rng.normal(size=(3, 30, 4)) + np.arange(30)[:, None] * np.arange(4)
    values[rng.uniform(size=values.shape) < 0.2] = np.nan
    values[0, :, 0] = np.nan
    coords = {"time": time, "lat": [10, 20, 30], "lon": [1, 2, 3, 4]}
    return xr.DataArray(values, coords, ("lat", "time", "lon"), name="rain")


@pytest.mark.parametrize("degree", [None, 1])
def test_labelled_results_equal_single_fits(field, degree):
    result = bp.fit_along(field, "time", degree, missing="drop")
    cell, y = result.sel(lat=20, lon=3), field.sel(lat=20, lon=3)
    single = bp.fit(field.time, y, degree, missing="drop")
    assert cell.degree == single.degree == 1
    assert_allclose(cell.coef.sel(power=1), single.coef[1])
    assert_allclose(cell.stderr.sel(power=1), single.stderr[1])
    assert_allclose(cell.fitted, single.predict(field.time))
    assert cell["count"] == y.count()
    assert result.fitted.dims == field.dims
    assert result.attrs["x_unit"] == "days since 2000-01-01"
    assert result.status[0, 0] == "too few points"
    assert result.coef[0, 0].isnull().all()


def test_chunked_input_stays_lazy_and_gives_the_same(field):
    def refuse(*args, **kwargs):
        raise AssertionError("computed too early")

    with dask.config.set(scheduler=refuse):
        lazy = bp.fit_along(field.chunk(lat=1, time=7), "time", missing="drop")
    assert lazy.coef.chunks is not None
    xr.testing.assert_allclose(lazy.compute(), bp.fit_along(field, "time", missing="drop"))


@pytest.mark.parametrize("dims", [(), ("time",), ("lon",), ("time", "lat")])
def test_sigma_broadcasts_by_name(field, dims):
    shape = [field.sizes[d] for d in dims]
    sigma = xr.DataArray(np.random.default_rng(1).uniform(1, 2, shape), dims=dims)
    result = bp.fit_along(field, "time", 1, sigma=sigma, missing="drop")
    own = sigma.broadcast_like(field).isel(lat=2, lon=1)
    single = bp.fit(field.time, field.isel(lat=2, lon=1), 1, sigma=own, missing="drop")
    assert_allclose(result.stderr.isel(lat=2, lon=1, power=1), single.stderr[1])


def test_a_single_series_and_a_coordinate_that_is_no_dimension():
    data = xr.DataArray([1.0, 3, 5, 7], dims="row", coords={"depth": ("row", [0, 2, 4, 6])})
    assert_allclose(bp.fit_along(data, "depth", 1).coef, [1, 1])


def test_bad_input(field):
    with pytest.raises(ValueError, match=r"one of \['lat', 'lon', 'time'\]"):
        bp.fit_along(field, "year")
    with pytest.raises(TypeError, match="pick one variable"):
        bp.fit_along(field.to_dataset(), "time")


def test_a_time_zone_is_kept():
    days = pd.date_range("2000-01-01", periods=9, tz="Asia/Tokyo")
    found = bp.fit_along(xr.DataArray(np.arange(9.0), {"t": days}, "t"), "t", 1)
    assert found.attrs["x_unit"] == "days since 1999-12-31 15:00 UTC"
    assert_allclose(found["fitted"], np.arange(9), atol=1e-9)


def test_labels_that_clash():
    data = xr.DataArray(np.arange(9.0), {"t": np.arange(9)}, "t")
    with pytest.raises(ValueError, match="reindex_like"):
        bp.fit_along(data, "t", sigma=1 + data[::-1])
    with pytest.raises(ValueError, match="Rename"):
        bp.fit_along(data.expand_dims(power=2), "t")
