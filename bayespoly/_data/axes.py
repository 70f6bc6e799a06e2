"""One input's name and scale: how its dates or durations map to days, and back."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayespoly._data.columns import Column, read_column
from bayespoly._types import Array, Data

Kind = Literal["number", "date", "duration"]
_KINDS: dict[str, Kind] = {"f": "number", "M": "date", "m": "duration"}
_DAY = np.timedelta64(1, "D")
_NANOSECOND_REACH_IN_DAYS = 100_000


@dataclass(frozen=True)
class Axis:
    name: str
    kind: Kind = "number"
    #: Day zero, for dates: the first of them.
    origin: np.datetime64 | None = None
    zone: str | None = None

    @classmethod
    def of(cls, column: Column, name: str) -> "Axis":
        kind = _KINDS[column.values.dtype.kind]
        if kind != "date":
            return cls(name, kind)
        return cls(name, kind, np.nanmin(column.values), column.zone or None)

    def restarted(self, column: Column) -> "Axis":
        """This axis for other data, whose dates count from their own first."""
        own = Axis.of(column, self.name)
        return replace(self, origin=own.origin) if own.kind == self.kind else self

    @property
    def unit(self) -> str:
        """What one step of this input is, in words; empty for plain numbers."""
        if self.origin is None:
            return "days" if self.kind == "duration" else ""
        start = str(np.datetime_as_string(self.origin, unit="auto")).replace("T", " ")
        return f"days since {start}" + (" UTC" if self.zone else "")

    def column(self, data: Data, argument: str) -> Column:
        """The user's values for this axis; where it holds dates, text is read as dates."""
        return read_column(data, argument, dated=self.kind == "date")

    def measure(self, column: Column) -> Array:
        """The column as floats on this axis."""
        values, kind = column.values, _KINDS[column.values.dtype.kind]
        if kind != self.kind and values.size:
            raise TypeError(
                f"{column.argument} holds {kind}s, but the fit's {self.name} is in {self.kind}s. "
                f"Pass {self.kind}s."
            )
        if kind == "number":
            return values
        if self.origin is None:
            return np.asarray(values / _DAY)
        # NumPy's dates cannot have a zone; they are in UTC where pandas made them from zoned ones.
        if bool(column.zone) != bool(self.zone) and column.zone is not None:
            has, lacks = (
                (column.argument, "the fit") if column.zone else ("the fit", column.argument)
            )
            raise ValueError(
                f"The dates of {has} have a time zone, and those of {lacks} have none. "
                "Make them alike with tz_localize."
            )
        return days_between(self.origin, values)

    def restore(self, values: Array) -> Any:
        """Floats on this axis as what the user passed: numbers, dates or durations."""
        if self.origin is None:
            return self.restore_length(values)
        start = self.origin.astype("datetime64[D]")
        days = np.asarray(values) + days_between(start, self.origin)
        dates = start + _durations(days, abs(start.astype(int)))
        if self.zone is None or dates.ndim > 1:
            return dates[()]
        import pandas as pd

        return pd.to_datetime(dates[()], utc=True).tz_convert(self.zone)

    def restore_length(self, values: Array) -> Any:
        """Distances along this axis, which for dates are durations."""
        values = np.asarray(values)
        return (values if self.kind == "number" else _durations(values))[()]


def in_days(data: Data, argument: str) -> Data:
    """Durations as days; numbers as they are."""
    column = read_column(data, argument)
    return Axis.of(column, argument).measure(column) if column.values.dtype.kind == "m" else data


def days_between(start: np.datetime64, dates: NDArray[Any] | np.datetime64) -> Array:
    # Whole days and the rest apart, since the finer resolution may not reach the other's year.
    first, whole = start.astype("datetime64[D]"), dates.astype("datetime64[D]")
    return np.asarray((whole - first) / _DAY + ((dates - whole) - (start - first)) / _DAY)


def _durations(days: Array, days_from_epoch: float = 0) -> NDArray[Any]:
    """In nanoseconds if they are short enough to need them and stay in reach, else microseconds."""
    finite = np.isfinite(days)
    longest = np.abs(days).max(where=finite, initial=0.0)
    fine = longest < 2 and days_from_epoch < _NANOSECOND_REACH_IN_DAYS
    unit, per_day = ("ns", 86_400e9) if fine else ("us", 86_400e6)
    ticks = np.rint(days * per_day)
    valid = np.abs(ticks) < 2.0**62
    counted = np.where(valid, ticks, 0).astype(np.int64).astype(f"timedelta64[{unit}]")
    return np.where(valid, counted, np.timedelta64("NaT", unit))  # type: ignore[call-overload]


_PER_DAY = {"days": 1.0, "hours": 24.0, "minutes": 1440.0, "s": 86_400.0, "ms": 86_400e3}
_PER_DAY |= {"microseconds": 86_400e6, "ns": 86_400e9}
#: The span, in days, from which each resolution of dates is fine enough.
_DATE_UNITS = {"D": 30, "m": 0.02, "s": 3e-4, "us": 1e-9}


def duration_unit(days: float) -> tuple[str, float]:
    """The unit that suits a span of time, and how many of it make a day."""
    name = next((name for name, per_day in _PER_DAY.items() if days * per_day >= 3), "ns")
    return name, _PER_DAY[name]


def describe(axis: Axis, value: float, span: float) -> str:
    """A value of an input, finely enough to place it within a `span` of its values."""
    if axis.kind == "date":
        unit = next((unit for unit, least in _DATE_UNITS.items() if span > least or not span), "ns")
        date = axis.restore(np.array(value))
        local = date.tz_localize(None).to_numpy() if axis.zone else date
        return str(local.astype(f"datetime64[{unit}]")).replace("T", " ")
    value = 0.0 if abs(value) < 1e-12 * span < math.inf else value
    ratio = abs(value) / span if math.isfinite(value) and span > 0 else 100
    digits = 4 + int(math.log10(np.clip(ratio, 1, 1e10)))
    name, per_day = duration_unit(max(abs(value), span)) if axis.kind == "duration" else ("", 1.0)
    return f"{value * per_day:.{digits}g} {name}".strip()
