"""An input along a plot's axis, be it numbers, dates or durations."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis as PlotAxis

from bayespoly._data.axes import Axis, describe, duration_unit
from bayespoly._data.dates import days_between
from bayespoly._model.state import State
from bayespoly._types import Array
from bayespoly.plots._canvas import PLAIN

#: matplotlib's dates resolve about a microsecond, so shorter spans are drawn as time elapsed.
_SHORTEST_DATES = 1e-3 / 86_400
_DAYS_IN_YEAR = {"noleap": 365, "all_leap": 366, "360_day": 360, "julian": 365.25}


@dataclass(frozen=True, eq=False)
class Ruler:
    """Dates are placed as matplotlib places them, and durations in days."""

    axis: Axis
    lower: float
    upper: float
    #: Some of the input's values in the data.
    seen: Array
    #: The side of the plot, if pandas has drawn a regular series there in units of its own.
    _pandas: Any = None

    @classmethod
    def of(cls, state: State, index: int = 0) -> "Ruler":
        centre, radius = state.design.centre[index], state.design.radius[index]
        ends, data = np.array([centre - radius, centre + radius]), state.data
        seen = ends if data is None else data.x[:1000, index]
        return cls(state.variables.axes[index], float(ends[0]), float(ends[1]), seen)

    @property
    def ends(self) -> tuple[float, float]:
        lower, upper = self.place(np.array([self.lower, self.upper]))
        return lower, upper

    def grid(self, count: int) -> Array:
        return np.linspace(self.lower, self.upper, count)

    def place(self, values: Array) -> Array:
        """From the fit's own measure of the input to the plot's."""
        if self._pandas is None:
            return values + self._shift if self._shift else values
        if self.axis.kind == "duration":
            tick = getattr(self._pandas.get_major_formatter(), "unit", "ns")
            return values * (np.timedelta64(1, "D") / np.timedelta64(1, tick))  # type: ignore
        # pandas puts a date at the start of its period, even if the series is of month ends.
        phase = self._in_periods(self.seen) % 1
        return self._in_periods(values) - (phase.mean() if np.ptp(phase) < 0.15 else 0)

    def describe(self, value: float) -> str:
        return describe(self.axis, value, self.upper - self.lower)

    def mark(self, side: PlotAxis) -> "Ruler":
        """Put the input's name and ticks on one side of a plot. Returns the ruler for that side."""
        axis, label, span = self.axis, self.axis.name, self.upper - self.lower
        if axis.kind != "number" and not axis.clock.calendar and getattr(side, "freq", None):
            side.set_label_text(label, **PLAIN)
            ruler = replace(self, _pandas=side)
            # pandas fixes the view on its series. Limits that the user has set since then stay.
            if np.array_equal(side.get_view_interval(), side.get_data_interval()):
                side.set_view_interval(*ruler.ends)
            return ruler
        if axis.clock.calendar:
            year = _DAYS_IN_YEAR.get(axis.clock.calendar, 365.2425)
            if span > 3 * year:
                side.set_major_locator(_RoundIn(1 / year, 1970, integer=True))
                side.set_major_formatter(lambda days, _: f"{1970 + days / year:.0f}")
            else:
                side.set_major_locator(ticker.MaxNLocator(4, integer=True))
                side.set_major_formatter(lambda days, _: self._date(days - self._shift))
            label += f" ({axis.clock.calendar} calendar)"
        elif self._dated:
            side.axis_date(self._zone)
            locator = dates.AutoDateLocator(self._zone, 3, 8)  # type: ignore[no-untyped-call]
            side.set_major_locator(locator)
            formatter = dates.ConciseDateFormatter(locator, self._zone)  # type: ignore[no-untyped-call]
            side.set_major_formatter(formatter)
            told = axis.clock.zone or (axis.clock.time_scale or "").upper()
            label += f" ({told})" if told else ""
        elif axis.kind != "number":
            unit, per_day = duration_unit(span)
            side.set_major_locator(_RoundIn(per_day))
            side.set_major_formatter(lambda days, _: f"{days * per_day:.12g}")
            label += f" ({axis.unit.replace('days', unit)})"
        elif axis.unit:
            label += f" ({axis.unit})"
        side.set_label_text(label, **PLAIN)
        return self

    def _date(self, value: float) -> str:
        return self.describe(value).removesuffix(" 00:00")

    def _in_periods(self, values: Array) -> Array:
        """The ordinals of pandas' periods, which its converter would round to whole ones."""
        import pandas as pd

        local = pd.DatetimeIndex(self.axis.restore(np.ravel(values))).tz_localize(None)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Business days.
            own = local.to_period(self._pandas.freq).unique()
            periods = own.append([own - 1, own + 1]).unique().sort_values()
            starts, ordinals = periods.start_time, periods.asi8
        passed, knots = ((times - starts[0]) / pd.Timedelta(days=1) for times in (local, starts))
        return np.reshape(np.interp(passed, knots, ordinals), np.shape(values))

    @property
    def _dated(self) -> bool:
        return self.axis.kind == "date" and self.upper - self.lower > _SHORTEST_DATES

    @property
    def _shift(self) -> float:
        if self.axis.clock.calendar and self.axis.origin is not None:
            return float(days_between(np.datetime64(0, "D"), self.axis.origin))
        return float(dates.date2num(self.axis.origin)) if self._dated else 0.0  # type: ignore[no-untyped-call]

    @property
    def _zone(self) -> Any:
        return self.axis.restore(np.zeros(1)).tz if self.axis.clock.zone else "UTC"


class _RoundIn(ticker.MaxNLocator):
    """Ticks at round numbers of a unit that counts from `zero`, on an axis that counts days."""

    def __init__(self, per_day: float, zero: float = 0, integer: bool = False) -> None:
        super().__init__("auto", steps=[1, 2, 2.5, 5, 10], integer=integer)
        self._per_day, self._zero = per_day, zero

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = super().tick_values(*(self._zero + end * self._per_day for end in (vmin, vmax)))
        return np.subtract(ticks, self._zero) / self._per_day

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        lower, upper = super().nonsingular(v0 * self._per_day, v1 * self._per_day)
        return lower / self._per_day, upper / self._per_day
