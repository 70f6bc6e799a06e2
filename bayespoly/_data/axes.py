"""One variable's name and scale: its unit, or how its dates or durations map to days and back."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespoly._data.columns import KINDS, Column, Kind, read_column
from bayespoly._data.dates import CALENDARS, TIME_SCALES, Clock, days_between, durations
from bayespoly._data.units import DAY, Unit, is_quantity
from bayespoly._types import Array, Data

_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Axis:
    name: str
    kind: Kind = "number"
    #: Day zero, for dates: the first of them.
    origin: np.datetime64 | None = None
    clock: Clock = field(default_factory=Clock)
    #: The unit of numbers that came as quantities.
    physical: Unit = field(default_factory=Unit)

    @classmethod
    def of(cls, column: Column, name: str) -> "Axis":
        kind = column.kind
        if kind != "date":
            return cls(name, kind, physical=column.unit if kind == "number" else Unit())
        clock = replace(column.clock, zone=column.clock.zone or None)
        return cls(name, kind, np.nanmin(column.values), clock)

    def restarted(self, column: Column) -> "Axis":
        """This axis for other data, whose dates count from their own first."""
        own = Axis.of(column, self.name)
        return replace(self, origin=own.origin) if own.kind == self.kind else self

    @property
    def step(self) -> Unit:
        """The unit of the floats on this axis."""
        return self.physical if self.kind == "number" else DAY

    @property
    def unit(self) -> str:
        """What one step of this input is, in words; empty for plain numbers."""
        if self.origin is None:
            return "days" if self.kind == "duration" else str(self.physical)
        clock = self.clock
        start = clock.text(self.origin, "auto").replace("T", " ")
        scale = "UTC" if clock.zone else (clock.time_scale or "").upper()
        calendar = f"in the {clock.calendar} calendar" if clock.calendar else ""
        return f"days since {start} {scale or calendar}".strip()

    def column(self, data: Data, argument: str) -> Column:
        """The user's values for this axis: in its unit, and where it holds dates, text as dates."""
        if self.kind == "date":
            return read_column(data, argument, clock=self.clock)
        if self.kind == "duration" and is_quantity(data):
            column = read_column(data, argument, DAY)
            return replace(column, values=durations(column.values))
        return read_column(data, argument, self.physical)

    def read(self, data: Data, argument: str) -> Array:
        """The user's values as floats on this axis, all of them present."""
        return self.measure(self.column(data, argument).complete())

    def measure(self, column: Column) -> Array:
        """The column as floats on this axis."""
        values, kind = column.values, column.kind
        if kind != self.kind:
            if np.isnan(values).all():  # A gap is of no kind.
                return np.full(values.shape, np.nan)
            raise TypeError(
                f"{column.argument} holds {kind}s, but the fit's {self.name} is in {self.kind}s. "
                f"Pass {self.kind}s."
            )
        if kind == "number":
            return values
        if self.origin is None:
            return np.asarray(values / _DAY)
        self.clock.check(column.clock, column.argument)
        return days_between(self.origin, values)

    def restore(self, values: Array) -> Any:
        """Floats on this axis as what the user passed: numbers, dates or durations."""
        if self.origin is None:
            return self.restore_length(values)
        start = self.origin.astype("datetime64[D]")
        days = np.asarray(values) + days_between(start, self.origin)
        return self.clock.show(np.asarray(start + durations(days, abs(start.astype(int)))))

    def restore_length(self, values: Array) -> Any:
        """Distances along this axis, which for dates are durations."""
        values = np.asarray(values)
        return (values if self.kind == "number" else durations(values))[()]

    def save(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "origin": None if self.origin is None else self.clock.text(self.origin),
            "zone": self.clock.zone,
            "calendar": self.clock.calendar,
            "time_scale": self.clock.time_scale,
            "unit": str(self.physical) or None,
        }

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> "Axis":
        """The reverse of `save`. Files of version 1 have no calendar, time scale or unit."""
        name, kind = saved_as(str, saved, "name"), saved_as(str, saved, "kind")
        origin, zone, calendar, scale, unit = (
            saved_as(str | None, saved, key)
            for key in ("origin", "zone", "calendar", "time_scale", "unit")
        )
        if kind not in KINDS.values() or calendar not in CALENDARS or scale not in TIME_SCALES:
            raise ValueError(f"the kind, calendar or time scale of {name!r} is unknown")
        if kind != "date":
            if origin or zone or calendar or scale:
                raise ValueError(f"{name!r} is told like a date, but holds {kind}s")
            return cls(name, kind, physical=Unit.named(unit))
        clock = Clock(zone, calendar, scale)
        if not re.match(r"-?\d+-\d\d-\d\d", origin or ""):
            raise ValueError(f"the dates of {name!r} have no origin")
        if calendar:
            origin = read_column(origin, "origin", clock=clock).values[()]
        axis = cls(name, kind, np.datetime64(origin), clock)
        if zone:
            axis.restore(np.zeros(1))  # An unknown zone fails here, not at the first question.
        return axis


def saved_as(kind: Any, saved: Mapping[str, Any], key: str) -> Any:
    """A field of a saved document, checked for its type. It may be absent if it may be None."""
    if not isinstance(saved, Mapping):
        raise TypeError(f"{key} must lie in an object, not in a {type(saved).__name__}")
    value = saved.get(key) if isinstance(None, kind) else saved[key]
    if not isinstance(value, kind):
        raise TypeError(f"{key} must not be of type {type(value).__name__}")
    return value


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
        date = replace(axis, clock=Clock()).restore(np.array(value))
        if axis.clock.zone:
            date = axis.restore(np.array(value)).tz_localize(None).to_numpy()
        return axis.clock.text(date.astype(f"datetime64[{unit}]")).replace("T", " ")
    value = 0.0 if abs(value) < 1e-12 * span < math.inf else value
    ratio = abs(value) / span if math.isfinite(value) and span > 0 else 100
    digits = 4 + int(math.log10(np.clip(ratio, 1, 1e10)))
    name, per_day = str(axis.physical), 1.0
    if axis.kind == "duration":
        name, per_day = duration_unit(max(abs(value), span))
    return f"{value * per_day:.{digits}g} {name}".strip()
