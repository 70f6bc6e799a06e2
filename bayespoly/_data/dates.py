"""Dates of every library as NumPy's, with the zone, calendar or time scale that they are told in.

A date of a model's calendar, such as 30 February, is held as the time since that calendar's
1970-01-01. So all dates subtract alike, and the calendar matters only to read and to show them.
"""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayespoly._data.containers import comes_from, is_pandas
from bayespoly._types import Array

_EPOCH = "microseconds since 1970-01-01"
_JULIAN_DAY_OF_EPOCH = 2_440_587.5
_NANOSECOND_REACH_IN_DAYS = 100_000
_REAL_CALENDARS = (None, "standard", "proleptic_gregorian")
CALENDARS = (*_REAL_CALENDARS, "julian", "noleap", "all_leap", "360_day", "tai")
TIME_SCALES = (None, "utc", "tai", "tt", "tdb", "tcb", "tcg", "ut1", "local")


@dataclass(frozen=True)
class Clock:
    """How dates are told."""

    #: The name of their time zone; "" if they could have one but do not; else None.
    zone: str | None = None
    #: That of cftime's dates.
    calendar: str | None = None
    #: That of astropy's times.
    time_scale: str | None = None

    def check(self, other: "Clock", argument: str) -> None:
        """Refuse dates that cannot be placed among those of this clock."""
        calendars = self.calendar, other.calendar
        if len(set(calendars)) > 1 and not set(calendars) <= set(_REAL_CALENDARS):
            mine, theirs = (calendar or "standard" for calendar in calendars)
            raise ValueError(
                f"The dates of {argument} are in the {theirs} calendar, and those of the fit in "
                f"the {mine}. Pass dates of that calendar, or text such as '2000-01-30'."
            )
        # NumPy's dates cannot have a zone; they are in UTC where pandas made them from zoned ones.
        either = other.zone is None or self.time_scale == "utc"
        if bool(other.zone) != bool(self.zone) and not either:
            has, lacks = (argument, "the fit") if other.zone else ("the fit", argument)
            raise ValueError(
                f"The dates of {has} have a time zone, and those of {lacks} have none. "
                "Make them alike with tz_localize."
            )

    def parse(self, item: object) -> Any:
        """Text in ISO 8601 as a date; anything else as it is."""
        if not isinstance(item, str):
            return item
        text = item + {4: "-01-01", 7: "-01"}.get(len(item), "")
        try:
            if self.calendar is None:
                return dt.datetime.fromisoformat(text)
            import cftime

            return cftime.num2date(0, f"days since {text}", self.calendar)
        except ValueError:
            return item

    def show(self, dates: NDArray[Any]) -> Any:
        """NumPy's dates as the kind that the user passed."""
        if self.calendar is not None:
            import cftime

            shown, known = np.full(dates.shape, None), ~np.isnat(dates)
            ticks = dates[known].astype("datetime64[us]").astype(np.int64)
            shown[known] = cftime.num2date(ticks, _EPOCH, self.calendar)
            return shown[()]
        if not self.zone or dates.ndim > 1:
            return dates[()]
        import pandas as pd

        return pd.to_datetime(dates[()], utc=True).tz_convert(self.zone)

    def text(self, date: np.datetime64, resolution: Any = None) -> str:
        """ISO 8601, in UTC if zoned: to a unit of NumPy's, or for "auto" as far as is needed."""
        text = str(np.datetime_as_string(date, unit=resolution))
        if self.calendar is None or np.isnat(date):
            return text
        _, separator, time = text.partition("T")
        return f"{self.show(np.asarray(date)).isoformat().partition('T')[0]}{separator}{time}"


def is_time(item: object) -> bool:
    """Whether this is astropy's `Time` or `TimeDelta`."""
    return comes_from(item, "astropy.time", "TimeBase")


def from_astropy(time: Any, clock: Clock | None) -> tuple[NDArray[Any], Clock]:
    """Times stay in their own scale, since UTC leaps; new ones take that of the fit's `clock`."""
    is_date = comes_from(time, "astropy.time", "Time")
    if is_date and clock is not None:
        time = getattr(time, clock.time_scale or "utc")
    # Its own `datetime64` fails on a leap second, and wraps around beyond the years 1678 to 2262.
    whole, rest = (np.where(time.mask, 0, np.asarray(part)) for part in (time.jd1, time.jd2))
    whole = whole - _JULIAN_DAY_OF_EPOCH * is_date
    unit = "ns" if np.abs(whole).max(initial=0) < _NANOSECOND_REACH_IN_DAYS else "us"
    half_days = np.rint(2 * whole)
    values = _counted(rest + (whole - half_days / 2), unit)
    values = values + half_days.astype(np.int64) * np.timedelta64(12, "h")
    if not is_date:
        return np.ma.array(values, mask=time.mask), Clock()
    dates = np.datetime64(0, "D") + values
    return np.ma.array(dates, mask=time.mask), Clock(time_scale=time.scale)


def from_objects(items: list[Any]) -> tuple[NDArray[Any], Clock]:
    """Dates of one kind, or durations, of Python's, NumPy's, pandas' or cftime's."""
    first = items[0]
    if comes_from(first, "cftime", "datetime"):
        import cftime

        ticks = cftime.date2num(items, _EPOCH, first.calendar, first.has_year_zero)
        return np.asarray(ticks, np.int64).astype("datetime64[us]"), Clock("", first.calendar)
    zone = zone_name(first) if isinstance(first, dt.datetime) and first.tzinfo else ""
    return np.array([_numpy_time(item) for item in items]), Clock(zone)


def zone_name(date: Any) -> str:
    """A name that pandas knows the zone by: its key, or else this date's offset from UTC."""
    zone = date.tzinfo
    if zone is None:
        return "UTC"
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return str(name or dt.timezone(date.utcoffset()))


def days_between(start: np.datetime64, dates: NDArray[Any] | np.datetime64) -> Array:
    # Whole days and the rest apart, since the finer resolution may not reach the other's year.
    first, whole = start.astype("datetime64[D]"), dates.astype("datetime64[D]")
    day = np.timedelta64(1, "D")
    return np.asarray((whole - first) / day + ((dates - whole) - (start - first)) / day)


def durations(days: Array, days_from_epoch: float = 0) -> NDArray[Any]:
    """In nanoseconds if they are short enough to need them and stay in reach, else microseconds."""
    longest = np.abs(days).max(where=np.isfinite(days), initial=0.0)
    fine = longest < 2 and days_from_epoch < _NANOSECOND_REACH_IN_DAYS
    return _counted(days, "ns" if fine else "us")


def _counted(days: Array, unit: str) -> NDArray[Any]:
    ticks = np.rint(days * {"ns": 86_400e9, "us": 86_400e6}[unit])
    valid = np.abs(ticks) < 2.0**62
    counted = np.where(valid, ticks, 0).astype(np.int64).astype(f"timedelta64[{unit}]")
    return np.where(valid, counted, np.timedelta64("NaT", unit))  # type: ignore[call-overload]


def _numpy_time(item: Any) -> Any:
    if is_pandas(item, "Period"):
        item = item.to_timestamp()
    if is_pandas(item, "Timestamp", "Timedelta"):
        return item.to_numpy()
    if isinstance(item, dt.time):
        item = dt.datetime.combine(dt.date.min, item.replace(tzinfo=None)) - dt.datetime.min
    if isinstance(item, dt.datetime) and item.tzinfo is not None:
        item = item.astimezone(dt.UTC).replace(tzinfo=None)
    is_duration = isinstance(item, dt.timedelta | np.timedelta64)
    return np.timedelta64(item) if is_duration else np.datetime64(item)
