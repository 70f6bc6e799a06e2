"""A curve and its bands along a line of points: their values, their extent and their look."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayespoly._model.state import State
from bayespoly._posterior.distribution import Band
from bayespoly._questions.curve import Curve
from bayespoly._questions.observation import observation_band
from bayespoly._types import Array, Data
from bayespoly.plots._canvas import percent

#: How far a band may widen the view on each side, as a share of the height of the data.
_BAND_ROOM = 0.4


class Fitted(Protocol):
    """A `Fit`, or a derivative of one."""

    @property
    def _curve(self) -> Curve: ...


def checked(fit: Fitted) -> Curve:
    if not hasattr(fit, "_curve"):
        raise TypeError(f"Pass a fit, such as bp.fit(x, y), not a {type(fit).__name__}.")
    return fit._curve


def as_given(state: State, points: Array) -> Data:
    """Rows of floats as the numbers, dates or durations that a fit's calls take."""
    columns = {a.name: a.restore(c) for a, c in zip(state.variables.axes, points.T, strict=True)}
    return columns if len(columns) > 1 else columns.popitem()[1]


def quantity(fit: Curve) -> str:
    """The name of the response, or of its derivative."""
    variables, total = fit.state.variables, sum(fit.orders)
    unit = f" ({fit.axis.unit})" if fit.axis.unit else ""
    if not total:
        return variables.response + unit

    def power(order: int) -> str:
        return str(order).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")) * (order > 1)

    def wrap(name: str) -> str:
        return name if len(name) == 1 else f"({name})"

    by = [(axis, order) for axis, order in zip(variables.axes, fit.orders, strict=False) if order]
    below = " ".join(f"d{wrap(axis.name)}{power(order)}" for axis, order in by)
    days = ", with time in days" * any(axis.kind != "number" for axis, _ in by)
    return f"d{power(total)}{wrap(variables.response)} / {below}{unit or days}"


@dataclass(frozen=True)
class Trace:
    values: Array
    #: By label, the narrowest first. An interpolating fit has none.
    bands: dict[str, Band]

    @classmethod
    def of(
        cls,
        fit: Curve,
        points: Array,
        level: float | None,
        *,
        observations: bool = False,
        simultaneous: bool = False,
    ) -> "Trace":
        x, bands = as_given(fit.state, points), {}
        if level is not None and fit.state.posterior.dof:
            band = fit.band(x, level, simultaneous=simultaneous)
            bands[f"{percent(level)} band of the {'whole ' * simultaneous}curve"] = band
            if observations and not fit.orders:
                noise = _average_noise(fit.state)
                which = "an average point" if noise else "a new point"
                band = observation_band(
                    fit.state, x, level, noise.get("sigma"), noise.get("weights")
                )
                bands[f"{percent(level)} band of {which}"] = band
        return cls(fit.predict(x), bands)

    def extent(self, seen: Array | None = None, room: float = 0.0) -> tuple[float, float]:
        """The y to show: all that was `seen`, and as much of the rest as does not flatten it.

        The curve may add that much `room` on each side, in heights of the data, beyond the bands'.
        """
        if seen is None or seen.min() == seen.max():
            widths = [np.median(upper - lower) / 2 for lower, upper in self.bands.values()]
            typical = max(widths, default=0.0)
            seen = np.array([self.values.min() - typical, self.values.max() + typical])
        lower, upper = float(seen.min()), float(seen.max())
        height = upper - lower
        if height <= 1e-13 * abs(upper):  # Flat but for rounding, which is not worth a close look.
            return upper, upper
        ends = [end for band in self.bands.values() for end in band]
        for shown, share in (([self.values], room), ([self.values, *ends], _BAND_ROOM)):
            lower = float(np.clip(np.nanmin(shown), lower - share * height, lower))
            upper = float(np.clip(np.nanmax(shown), upper, upper + share * height))
        return lower, upper

    def draw(self, ax: Axes, x: Array, color: Any = None, *, label_bands: bool = True) -> Line2D:
        (line,) = ax.plot(x, self.values, color=color, linewidth=1.8, zorder=2.5)
        for (label, band), opacity in zip(self.bands.items(), (0.28, 0.13), strict=False):
            ax.fill_between(
                x,
                *band,
                color=line.get_color(),
                alpha=opacity if label_bands else 0.16,
                linewidth=0,
                label=label if label_bands else None,
            )
        return line


def _average_noise(state: State) -> dict[str, Any]:
    """How to ask for a new point of average precision, where the points' precisions differ."""
    stated = state.noise.stated
    if stated.kind == "weights":
        return {"weights": stated.scale**-2}
    return {"sigma": stated.scale} if stated.kind == "sigmas" else {}
