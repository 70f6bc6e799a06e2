"""An input along a plot's axis, be it numbers, dates or durations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis as PlotAxis

from bayespoly._data.axes import Axis, describe, duration_unit
from bayespoly._model.state import State
from bayespoly._types import Array
from bayespoly.plots._canvas import PLAIN

#: matplotlib's dates resolve about a microsecond, so shorter spans are drawn as time elapsed.
_SHORTEST_DATES = 1e-3 / 86_400


@dataclass(frozen=True)
class Ruler:
    """Dates are placed as matplotlib places them, and durations in days."""

    axis: Axis
    lower: float
    upper: float

    @classmethod
    def of(cls, state: State, index: int = 0) -> "Ruler":
        centre, radius = state.design.centre[index], state.design.radius[index]
        return cls(state.variables.axes[index], float(centre - radius), float(centre + radius))

    @property
    def ends(self) -> tuple[float, float]:
        return self.lower + self._shift, self.upper + self._shift

    def grid(self, count: int) -> Array:
        return np.linspace(self.lower, self.upper, count)

    def place(self, values: Array) -> Array:
        """From the fit's own measure of the input to the plot's."""
        return values + self._shift if self._shift else values

    def describe(self, value: float) -> str:
        return describe(self.axis, value, self.upper - self.lower)

    def mark(self, side: PlotAxis) -> None:
        """Put the input's name and ticks on one side of a plot."""
        label = self.axis.name
        if self._dated:
            side.axis_date(self._zone)
            locator = dates.AutoDateLocator(self._zone, 3, 8)  # type: ignore[no-untyped-call]
            side.set_major_locator(locator)
            formatter = dates.ConciseDateFormatter(locator, self._zone)  # type: ignore[no-untyped-call]
            side.set_major_formatter(formatter)
            label += f" ({self.axis.clock.zone})" if self.axis.clock.zone else ""
        elif self.axis.kind != "number":
            unit, per_day = duration_unit(self.upper - self.lower)
            side.set_major_locator(_RoundIn(per_day))
            side.set_major_formatter(lambda days, _: f"{days * per_day:.12g}")
            label += f" ({self.axis.unit.replace('days', unit)})"
        side.set_label_text(label, **PLAIN)

    @property
    def _dated(self) -> bool:
        return self.axis.kind == "date" and self.upper - self.lower > _SHORTEST_DATES

    @property
    def _shift(self) -> float:
        return float(dates.date2num(self.axis.origin)) if self._dated else 0.0  # type: ignore[no-untyped-call]

    @property
    def _zone(self) -> Any:
        return self.axis.restore(np.zeros(1)).tz if self.axis.clock.zone else "UTC"


class _RoundIn(ticker.AutoLocator):
    """Ticks at round numbers of a unit, on an axis that counts days."""

    def __init__(self, per_day: float) -> None:
        super().__init__()
        self._per_day = per_day

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = super().tick_values(vmin * self._per_day, vmax * self._per_day)
        return np.divide(ticks, self._per_day)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        lower, upper = super().nonsingular(v0 * self._per_day, v1 * self._per_day)
        return lower / self._per_day, upper / self._per_day
