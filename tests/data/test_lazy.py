"""Rows that Dask holds are paired as rows in memory are."""

import astropy.units as u
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pint
import polars as pl
import pytest
import xarray as xr
from astropy.utils.masked import Masked
from dask.callbacks import Callback
from numpy.testing import assert_allclose
from support.data import Q, T, assert_same_fit, wave

import bayespoly as bp


def test_chunked_data_arrays_must_share_their_coordinate():
    y = xr.DataArray(Q, {"t": T}, "t")
    assert_same_fit(bp.fit(y.t, y.chunk(5)), bp.fit(T, Q), T)
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit(y.t, y[::-1].chunk(5))


def test_zones_units_and_masks_survive_the_chunks():
    zoned, chunked = pd.date_range("2020", periods=12, tz="Asia/Tokyo"), da.from_array(Q, 5)
    for x in (pl.Series(zoned), xr.DataArray(Q, {"t": zoned}, "t").t):
        assert bp.fit(x, chunked).maximum().x.median().isoformat().endswith("+09:00")
    fit = bp.fit(
        da.from_array(T, 5), Masked(np.where(T == 3, -999, Q) * u.V, T == 3), sigma=100 * u.mV
    )
    assert_same_fit(fit, bp.fit(T[T != 3], Q[T != 3], sigma=0.1), T)
    q = pint.UnitRegistry().Quantity
    fit = bp.fit(q(T, "m"), q(chunked, "V"), sigma=q(100, "mV"))
    assert_allclose(fit.band(q(500, "cm")), bp.fit(T, Q, sigma=0.1).band(5))


def test_only_the_columns_used_are_read(tmp_path):
    x, y = wave(300)
    frame = pd.DataFrame({"x": x, "y": y, "w": 1 + x, **{f"other{j}": x for j in range(9)}})
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path)
    lazy, seen = dd.read_parquet(tmp_path), set()

    def note(key, result, *_):
        seen.update(result.columns if isinstance(result, pd.DataFrame) else ())

    with Callback(posttask=note):
        fit = bp.fit(lazy.x, lazy.y, weights=lazy.w)
    assert seen == {"x", "y", "w"}
    assert_same_fit(fit, bp.fit(x, y, weights=1 + x), x)


def test_rows_stay_paired_after_a_merge_as_the_error_advises():
    x, y = wave(300)
    left = dd.from_pandas(pd.DataFrame({"key": range(300), "x": x}), npartitions=4)
    right = dd.from_pandas(
        pd.DataFrame({"key": range(300), "y": y}).sample(frac=1, random_state=0),
        npartitions=3,
        sort=False,
    )
    with pytest.raises(ValueError, match="with assign or merge"):
        bp.fit(left.x, right.y)
    merged = left.merge(right, on="key")
    assert_same_fit(bp.fit(merged.x, merged.y), bp.fit(x, y), x)
    assert_allclose(np.sort(bp.fit(x, y).predict(left[["x"]])), np.sort(bp.fit(x, y).predict(x)))
