"""Values in words, with no more digits than a reader can use."""

import math

import numpy as np

from bayespoly._input.axis import Axis

_PER_DAY = {"days": 1.0, "hours": 24.0, "minutes": 1440.0, "s": 86_400.0, "ms": 86_400e3}
_PER_DAY |= {"microseconds": 86_400e6, "ns": 86_400e9}


def duration_unit(days: float) -> tuple[str, float]:
    """The unit that suits a span of time, and how many of it make a day."""
    name = next((name for name, per_day in _PER_DAY.items() if days * per_day >= 3), "ns")
    return name, _PER_DAY[name]


def describe(axis: Axis, value: float, span: float) -> str:
    """A value of an input, finely enough to place it within the `span` of the data."""
    if axis.kind == "date":
        unit = "D" if span > 30 else "m" if span > 0.02 else "s" if span > 3e-4 else "us"
        date = axis.restore(np.array(value))
        local = np.datetime64(date.tz_localize(None) if axis.zone else date)
        return str(local.astype(f"datetime64[{unit}]")).replace("T", " ")
    digits = 4 + int(math.log10(max(abs(value) / span, 1)))
    name, per_day = duration_unit(span) if axis.kind == "duration" else ("", 1.0)
    return f"{value * per_day:.{digits}g} {name}".strip()


def chance(p_value: float) -> str:
    return f"p = {p_value:.1g}" if p_value >= 1e-4 else "p < 0.0001"


def rough(value: float) -> str:
    return f"{value:.0f}" if 10 <= value < 1e4 else f"{value:.2g}"
