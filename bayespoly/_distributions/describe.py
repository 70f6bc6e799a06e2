"""Numbers, dates and durations in words, with no more digits than a reader can use."""

import math

import numpy as np

from bayespoly._input.axis import Axis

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
