import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from support.data import assert_same_fit, wave

import bayespoly as bp

X, Y = wave(3000)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(client):
    # By name, since a worker that restarts is sent the configuration, and a client cannot be.
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


def test_arrays_with_unlike_and_empty_chunks(cluster):
    x, y = da.from_array(X, 700), da.from_array(Y, ((0, 1, 999, 0, *[100] * 20),))
    assert_same_fit(bp.fit(x, y), bp.fit(X, Y), X)
    assert_same_fit(bp.least_squares.fit(x, y, 4), bp.least_squares.fit(X, Y, 4), X)
    assert bp.fit(x, y, 1).terms == ("1", "x")


def test_a_bad_value_in_one_chunk_is_named_by_its_row(cluster):
    y = Y.copy()
    y[2345] = np.nan
    with pytest.raises(ValueError, match=r"chunk 4: y has 1 missing .* at row 2345\."):
        bp.fit(da.from_array(X, 500), da.from_array(y, 500))
    dropped = bp.fit(da.from_array(X, 500), da.from_array(y, 500), missing="drop")
    assert_same_fit(dropped, bp.fit(X, y, missing="drop"), X)


def test_a_worker_lost_midway(cluster, tmp_path):
    def die_once(block, marker, block_id=None):
        if block_id == (12,) and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    marker = tmp_path / "died"
    y = da.from_array(Y, 100).map_blocks(die_once, str(marker), meta=np.empty(0))
    fit = bp.fit(da.from_array(X, 100), y)
    assert marker.exists()
    assert_same_fit(fit, bp.fit(X, Y), X)


def test_dataframes_with_dates_names_and_empty_partitions(cluster):
    frame = pd.DataFrame(
        {"when": pd.Timestamp("2020") + pd.to_timedelta(X * 99, "D"), "a": Y, "level": X + Y**2}
    )
    frame["level"] += np.random.default_rng(0).normal(0, 0.1, len(X))
    lazy = dd.from_pandas(frame.assign(row=frame.index), npartitions=10)
    lazy, frame = lazy[lazy.row >= 700], frame[700:]
    fit = bp.fit(lazy[["when", "a"]], lazy.level, range(4))
    assert_same_fit(fit, bp.fit(frame[["when", "a"]], frame.level, range(4)), frame)
    assert "level = " in fit.summary()
    assert bp.fit(lazy.a, lazy.level, 1).terms == ("1", "a")


def test_each_chunk_is_computed_once():
    calls = []

    def load(rows):
        calls.append(len(rows))
        return rows

    with dask.config.set(scheduler="synchronous"):
        x = da.from_array(X, 500).map_blocks(load, meta=np.empty(0))
        bp.fit(x, 2 * x + da.from_array(Y, 500))
        assert calls == [500] * 6
        frame = pd.DataFrame({"x": X, "y": Y})
        lazy = dd.from_pandas(frame, npartitions=6).map_partitions(load, meta=frame[:0])
        bp.fit(lazy.x, lazy.y)
        assert calls == [500] * 12


def test_noise_exact_points_and_plain_arrays_beside_chunked_ones():
    sigma = 0.1 + X
    y = da.from_array(Y, 400)
    assert_same_fit(bp.fit(X, y, sigma=sigma), bp.fit(X, Y, sigma=sigma), X)
    options = {"sigma": 0.1, "through": [(0, 0)]}
    assert_same_fit(bp.fit(X, y, **options), bp.fit(X, Y, **options), X)
    lazy = bp.fit(X, y, weights=da.from_array(sigma, 1000))
    assert_same_fit(lazy, bp.fit(X, Y, weights=sigma), X)


def test_chunked_xarray_keeps_its_names():
    data = xr.DataArray(Y, {"depth": X}, name="salt").chunk(500)
    assert "salt = " in (fit := bp.fit(data.depth, data, 2)).summary()
    assert fit.terms[1] == "depth"


def test_bad_input():
    x, y = da.from_array(X, 500), da.from_array(Y, 500)
    with pytest.raises(ValueError, match="differs in length"):
        bp.fit(x, y[1:])
    with pytest.raises(ValueError, match="no rows"):
        bp.fit(x, y * np.nan, missing="drop")
    with pytest.raises(ValueError, match="noise_cov"):
        bp.fit(x, y, noise_cov=np.eye(2))
    with pytest.raises(ValueError, match="do not line up"):
        bp.fit(dd.from_pandas(pd.Series(X), npartitions=2), y)


def test_pandas_beside_dask_keeps_its_labels():
    x = pd.DataFrame({"p": X, "day": pd.date_range("2020", periods=len(X), freq="h", tz="UTC")})
    y = da.from_array(Y, 700)
    fit, whole = bp.fit(x, y, 2, sigma=y.std()), bp.fit(x, Y, 2, sigma=Y.std())
    assert fit.terms == whole.terms
    np.testing.assert_allclose(fit.band(x[["day", "p"]]), whole.band(x))
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit(x, y, weights=pd.Series(np.ones(len(X)))[::-1])
    with pytest.raises(TypeError, match="DataFrame"):
        bp.fit({"p": y, "q": y}, y)
