"""What belongs to which series: their x, their noise and their labels."""

import astropy.units as u
import cftime
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import QTable
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal
from support.data import Q, T, assert_same_fit

import bayespoly as bp

pytestmark = pytest.mark.filterwarnings("error")
Y = np.column_stack([Q, 2 * Q, -Q])
NOISE = {"c": 3.0, "a": 1.0, "b": 2.0}


def labelled(columns):
    values = np.column_stack(list(columns.values()))
    return xr.DataArray(values, {"t": T, "series": list(columns)}, ("t", "series"))


@pytest.mark.parametrize("make_y", [pd.DataFrame, pl.DataFrame, pa.table, QTable, labelled])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, QTable, labelled])
def test_the_noise_is_matched_by_label(make, make_y):
    y = make_y(dict(zip("abc", Y.T, strict=True)))
    sigma = {name: np.full(12, size) for name, size in NOISE.items()}
    assert_allclose(bp.fit_many(T, y, 2, sigma=make(sigma)).noise_std, [1, 2, 3])
    sigma["d"] = sigma.pop("a")
    with pytest.raises(ValueError, match="different columns"):
        bp.fit_many(T, y, 2, sigma=make(sigma))


def test_the_noise_is_matched_by_dimension():
    y = labelled(dict(zip("abc", Y.T, strict=True)))
    per_series = xr.DataArray(list(NOISE.values()), {"series": list(NOISE)})
    for sigma in (per_series, per_series * xr.ones_like(y.t)):
        assert_allclose(bp.fit_many(y.t, y, 2, sigma=sigma).noise_std, [1, 2, 3])
    with pytest.raises(ValueError, match="different indexes"):
        bp.fit_many(T, y, sigma=(per_series * (1 + y.t))[:, ::-1])


def test_masks_units_and_infinite_sigma():
    hidden, kept = np.outer(T == 3, [True, False, False]), T != 3
    expected = bp.fit(T[kept], Q[kept], sigma=np.full(11, 0.1))
    spoiled = np.where(hidden, -999, Y)
    for y, sigma in (
        (Masked(spoiled * u.Jy, hidden), np.full(12, 100) * u.mJy),
        (spoiled * u.Jy, np.where(hidden, np.inf, 0.1)),
    ):
        fits = bp.fit_many(T * u.m, y, sigma=sigma)
        assert_array_equal(fits.count, [11, 12, 12])
        assert_allclose(fits.predict(500 * u.cm)[0], expected.predict(5))
        band = np.array(fits.band(5, of="observation", sigma=200 * u.mJy))[:, 0]
        assert_allclose(band, expected.band(5, of="observation", sigma=0.2))
        assert "y is in Jy" in fits[0].summary()


@pytest.mark.parametrize("lazy", [False, True])
def test_units_and_calendars_along_a_dimension(lazy):
    q, time = pint.UnitRegistry().Quantity, cftime.num2date(T, "days since 2000-02-25", "360_day")
    bare = xr.DataArray(Y, {"time": time}, ("time", "place"))
    data = bare.copy(data=q((bare.chunk(place=1) if lazy else bare).data, "V"))
    expected = bp.fit_many(T, Y, 2, sigma=0.1, through=[(0, 1)])
    for sigma in (q(100, "mV"), xr.DataArray(q(np.full(3, 100), "mV"), dims="place")):
        found = bp.fit_along(data, "time", 2, sigma=sigma, through=[(time[0], q(1000, "mV"))])
        assert_allclose(found.coef, expected.coef)
        assert_allclose(found.noise_std, 0.1)
        assert found.attrs["y_unit"] == "V"


def test_each_series_may_have_its_own_x():
    x = np.column_stack([T, 2 * T[::-1], T // 2])
    y = np.column_stack([Q, Q, Q[T.astype(int) // 2]])
    x[8:, 1] = np.nan
    fits = bp.fit_many(x, y, missing="drop", x_per_series=True)
    for j, fit in enumerate(fits):
        single = bp.fit(x[:, j], y[:, j], missing="drop")
        assert_same_fit(fit, single, T)
        assert_allclose(fits.coef[j, : single.degree + 1], single.coef)
        assert_allclose(fits.predict(T)[:, j], single.predict(T))
        assert_allclose(np.array(fits.band(T))[..., j], single.band(T))
    with pytest.raises(ValueError, match="x has 4 missing"):
        bp.fit_many(x, y, x_per_series=True)
    with pytest.raises(ValueError, match="shape of Y"):
        bp.fit_many(T, y, x_per_series=True)


def test_own_dates_are_matched_by_name_and_share_day_zero():
    days = pd.date_range("2020-01-01", periods=24)
    x, y = pd.DataFrame({"b": days[12:], "a": days[:12]}), pd.DataFrame({"a": Q, "b": Q})
    fits = bp.fit_many(x, y, 2, x_per_series=True)
    assert_allclose(fits.coef, [bp.fit(T, Q, 2).coef, bp.fit(12 + T, Q, 2).coef])
    assert_allclose(fits["b"].predict("2020-01-14"), fits["a"].predict("2020-01-02"))


def test_columns_of_x_that_could_be_either_are_refused():
    x, y = np.column_stack([T, np.cos(T)]), Y[:, :2]
    names = {"columns": ["a", "b"]}
    for both in (
        (x, y),
        (x.tolist(), y),
        (pd.DataFrame(x), y),
        (pd.DataFrame(x, **names), pd.DataFrame(y, **names)),
    ):
        with pytest.raises(ValueError, match="x_per_series=True"):
            bp.fit_many(*both, 1)
    expected = bp.fit(x, Q, 1).coef
    assert_allclose(bp.fit_many(x, y, 1, x_per_series=False).coef[0], expected)
    assert_allclose(bp.fit_many(pd.DataFrame(x, **names), y, 1).coef[0], expected)


def test_a_number_is_a_label_before_it_is_a_position():
    def find(labels, key):
        fits = bp.fit_many(T, pd.DataFrame(Y, columns=labels), 2)
        assert [round(fit.coef[1] / 2) for fit in fits] == [1, 2, -1]
        return [1, 2, -1].index(round(fits[key].coef[1] / 2))

    assert [find([300, 308, 316.5], key) for key in (308, "316.5", 316.5, 1, -1)] == [1, 2, 2, 1, 2]
    assert [find([1, 2, 3], key) for key in (1, np.int64(2), 3)] == [0, 1, 2]
    assert find(pd.date_range("2020", periods=3), pd.Timestamp("2020-01-02")) == 1
    with pytest.raises(KeyError, match=r"fits\[fits.names\[0\]\]"):
        find([1, 2, 3], 0)
