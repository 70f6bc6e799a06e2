"""Time zones, model calendars and astronomers' time scales."""

import astropy.units as u
import cftime
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.time import Time, TimeDelta
from numpy.testing import assert_allclose
from support.data import Q, T

import bayespoly as bp

pytestmark = pytest.mark.filterwarnings("error")
BASE = bp.fit(T, Q)
ZONED = pd.date_range("2021-03-25", periods=12, freq="24h", tz="Europe/Paris")


def reloaded(fit, folder):
    fit.save(folder / "fit.json")
    return bp.load(folder / "fit.json")


@pytest.mark.parametrize(
    "dates",
    [
        pl.Series(ZONED),
        pl.DataFrame({"x": pl.Series(ZONED)}),
        pa.array(ZONED),
        pa.table({"x": ZONED}),
        pd.Series(pa.array(ZONED), dtype=pd.ArrowDtype(pa.array(ZONED).type)),
        xr.DataArray(Q, {"x": ZONED}, "x").x,
    ],
    ids=lambda dates: type(dates).__name__,
)
def test_a_zone_is_kept_as_for_pandas(dates):
    fit, expected = bp.fit(dates, Q), bp.fit(ZONED, Q)
    assert fit.summary() == expected.summary()
    assert fit.maximum().x.median().isoformat() == expected.maximum().x.median().isoformat()
    assert_allclose(fit.predict("2021-03-26T00:00+01:00"), BASE.predict(1))
    assert_allclose(expected.predict(dates), BASE.predict(T))
    with pytest.raises(ValueError, match="time zone"):
        fit.predict("2021-03-26")
    with pytest.raises(ValueError, match="time zone"):
        bp.fit(ZONED.tz_localize(None), Q).predict(dates)
    with pytest.raises(ValueError, match="time zone"):
        fit.predict(pl.Series(ZONED.tz_localize(None)))


@pytest.mark.parametrize("year", [1, 2000, 9000])
@pytest.mark.parametrize(
    ("calendar", "february"), [("noleap", 28), ("360_day", 30), ("all_leap", 29)]
)
def test_a_calendar_counts_its_own_days(calendar, february, year, tmp_path):
    dates = cftime.num2date(T, f"days since {year:04}-02-27", calendar)
    series = xr.DataArray(Q, {"time": dates}, "time")
    fresh = bp.fit(series.time, series)
    updated = bp.fit(dates[6:], Q[6:]).update(dates[:6], Q[:6])
    for fit in (fresh, reloaded(fresh, tmp_path), updated):
        assert_allclose(fit.coef, BASE.coef)
        assert f"days since {year:04}-02-27 in the {calendar} calendar" in fit.summary()
        assert_allclose(fit.predict(f"{year:04}-03-01T12:00"), BASE.predict(february - 25.5))
        assert_allclose(fit.predict(dates[::-1]), BASE.predict(T[::-1]))
    peak = fresh.maximum().x.median()
    assert (peak - dates[0]).total_seconds() == pytest.approx(86400 * BASE.maximum().x.median())
    assert f"median {peak.isoformat()[:10]}" in repr(fresh.maximum().x)
    with pytest.raises(
        ValueError, match=f"standard calendar, and those of the fit in the {calendar}"
    ):
        fresh.predict(np.datetime64("2000-03-01"))


def test_calendars_do_not_mix_unless_they_are_the_real_one():
    dates = cftime.num2date(T, "days since 2000-02-27", "standard")
    assert_allclose(bp.fit(dates, Q).predict(pd.Timestamp("2000-03-01")), BASE.predict(3))
    with pytest.raises(ValueError, match="mixes"):
        bp.fit([*dates[:-1], cftime.DatetimeNoLeap(2001, 1, 1)], Q)
    fit = bp.fit(cftime.num2date(T, "days since 2000-02-27", "360_day"), Q)
    assert_allclose(fit.predict("2000-02-30"), BASE.predict(3))


@pytest.mark.parametrize("scale", ["utc", "tt", "tdb"])
def test_astropys_times_keep_their_scale(scale, tmp_path):
    times = Time(59000 + T, format="mjd", scale=scale)
    fresh = bp.fit(times, Q)
    for fit in (fresh, reloaded(fresh, tmp_path), bp.fit(list(times), Q)):
        assert_allclose(fit.coef, BASE.coef)
        assert f"days since 2020-05-31 {scale.upper()}" in fit.summary()
        assert_allclose(fit.predict(times.tai), BASE.predict(T), rtol=1e-10)
        assert_allclose(fit.predict("2020-06-02"), BASE.predict(2))
        assert_allclose(fit.integral(times[0], times[3].tcb).mean(), BASE.integral(0, 3).mean())


def test_times_across_a_leap_second_long_ago_and_masked():
    seconds = Time("2016-12-31T23:59:55") + T * u.s
    assert_allclose(bp.fit(seconds.tai, Q).predict(seconds), BASE.predict(T), atol=1e-7)
    assert_allclose(bp.fit(seconds, Q).predict(seconds), BASE.predict(T), atol=1e-3)
    old = Time(2_000_000.5 + T, format="jd", scale="tt")
    assert "days since 0763-09-19 TT" in bp.fit(old, Q).summary()
    old[3] = np.ma.masked
    assert_allclose(bp.fit(old, Q).coef, bp.fit(T[T != 3], Q[T != 3]).coef)


def test_durations_of_astropy():
    fit = bp.fit(TimeDelta(24 * T * u.h), Q)
    assert_allclose(fit.coef, BASE.coef)
    for new in (np.timedelta64(36, "h"), 36 * u.h, TimeDelta(36 * u.h)):
        assert_allclose(fit.predict(new), BASE.predict(1.5))
