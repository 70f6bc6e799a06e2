"""One fit with its data and bands, or several on top of each other."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayespoly._data.options import read_whole
from bayespoly._questions.curve import Curve
from bayespoly._types import Array, Data, Seed
from bayespoly.plots._canvas import ALERT, PLAIN, add_legend, axes_or_new, framing
from bayespoly.plots._inputs import draw_profiles, surface
from bayespoly.plots._points import MAX_MARKERS, Points, draw_points, mark_discounted
from bayespoly.plots._ruler import Ruler
from bayespoly.plots._trace import Fitted, Trace, as_given, checked, quantity


def fit(
    fit: Fitted,
    ax: Axes | None = None,
    *,
    level: float | None = 0.95,
    span: Data = None,
    samples: int = 0,
    seed: Seed = 0,
    simultaneous: bool = False,
    data: bool = True,
    color: Any = "C0",
    label: str | None = None,
    legend: bool = True,
) -> Axes:
    """Draw the data, the curve, and the bands of the curve and of a new observation.

    With two inputs this draws the `surface`. With more, it draws one slice per input through the
    mean of the data. Of the options, those take only `level`, `data` and `legend`.

    Parameters
    ----------
    fit : Fit, or a derivative of one
    ax : Axes, optional
        By default, those of a new figure.
    level : float or None
        The probability of the bands; None leaves them out.
    span : pair of x, optional
        From where to where to draw the curve. By default, the range of the data.
    samples : int
        How many curves to draw from the posterior.
    seed : int or Generator
        For those curves.
    simultaneous : bool
        Draw the band that holds the whole curve, rather than each point taken alone.
    data : bool
        Draw the observations, if the fit holds them. A stated σ shows as error bars, and
        the rows that the fit discounts as rings.
    color : matplotlib colour
    label : str, optional
        The curve's name in the legend. By default, its degree.
    legend : bool

    Returns
    -------
    Axes
    """
    curve = checked(fit)
    state, samples = curve.state, read_whole(samples, "samples")
    if state.design.inputs > 1:
        if span is not None or samples or simultaneous:
            state.variables.only_axis("A plot with span, samples or simultaneous")
        if state.design.inputs == 2:
            return surface(fit, ax, level=level, data=data, legend=legend)
        return draw_profiles(curve, ax, level, legend)

    ruler = _ruler(curve, span)
    grid = _grid(curve, ruler)
    trace = Trace.of(curve, grid, level, observations=True, simultaneous=simultaneous)
    draws = curve.distribution(as_given(state, grid)).rvs(samples, seed) if samples else []
    held = _observations(curve)
    ax = axes_or_new(ax)
    ruler = ruler.mark(ax.xaxis)
    x = ruler.place(grid[:, 0])
    with framing(ax, ruler.ends, _extent(curve, trace, ruler, held)):
        if data and held is not None:
            _draw_data(ax, ruler, held)
        line = trace.draw(ax, x, color)
        if data and held is not None and len(held.data.y) > MAX_MARKERS:
            for edges in list(trace.bands.values())[1:]:  # A light band is lost on a density.
                ax.plot(x, np.transpose(edges), color=line.get_color(), linewidth=0.6)
        for index, draw in enumerate(draws):
            name = None if index else "curves from the posterior"
            opacity = min(0.6, 1.6 / samples**0.5)
            ax.plot(x, draw, color=color, linewidth=0.7, alpha=opacity, label=name)
        _draw_exact_points(ax, ruler, curve, color)
    if data and held is not None:
        _mark_discounted(ax, ruler, held)
    ax.set_ylabel(quantity(curve), **PLAIN)
    if legend:
        add_legend(ax, {line: _describe(curve) if label is None else str(label)})
    return ax


def overlay(
    fits: Mapping[Any, Fitted] | Iterable[Fitted],
    ax: Axes | None = None,
    *,
    level: float | None = None,
    span: Data = None,
    data: bool = True,
) -> Axes:
    """Draw several fits of one input over their data, with a legend.

    Parameters
    ----------
    fits : mapping of name to Fit, or iterable of Fit
        Without names, the legend gives each one's degree and method.
    ax : Axes, optional
    level : float, optional
        Add each curve's band of this probability.
    span : pair of x, optional
        By default, each curve covers the range of its own data.
    data : bool

    Returns
    -------
    Axes
    """
    if isinstance(fits, Mapping):
        named = [(str(name), checked(each)) for name, each in fits.items()]
    else:
        named = [(_describe(each), each) for each in map(checked, fits)]
    axes = [(each.state.variables.only_axis("overlay"), each.axis) for _, each in named]
    if len({(x.kind, x.clock.calendar) for x, _ in axes}) != 1:
        raise ValueError("Pass at least one fit, all with x of one kind: numbers, dates or times.")
    for side in zip(*axes, strict=True):
        if len(units := {str(axis.physical) for axis in side} - {""}) > 1:
            raise ValueError(
                f"The fits have {side[0].name} in {' and '.join(sorted(units))}. "
                "Convert the data to one unit, and fit them again."
            )

    ax, lines = axes_or_new(ax), dict[Line2D, str]()
    observed = [_observations(each) for _, each in named]
    # The first fit is marked last, so that it names the axis.
    rulers = [_ruler(each, span).mark(ax.xaxis) for _, each in named[::-1]][::-1]
    for index, ((name, each), ruler, held) in enumerate(zip(named, rulers, observed, strict=True)):
        grid = _grid(each, ruler)
        trace = Trace.of(each, grid, level)
        with framing(ax, ruler.ends, _extent(each, trace, ruler, held)):
            line = trace.draw(ax, ruler.place(grid[:, 0]), label_bands=False)
            sharing = [
                j for j, other in enumerate(observed) if held and other and _same(held, other)
            ]
            if data and held is not None and sharing[0] == index:
                # Points that belong to one fit among several take its colour.
                own = len(sharing) == 1 and len(named) > 1
                unused = np.all([cast(Points, observed[j]).discounted for j in sharing], axis=0)
                _draw_data(ax, ruler, Points(held.data, unused), line.get_color() if own else None)
            lines[line] = name
    for drawn, ruler, held in zip(lines, rulers, observed, strict=True):
        if data and held is not None:
            _mark_discounted(ax, ruler, held, drawn.get_color())
    ax.set_ylabel(quantity(named[0][1]), **PLAIN)
    add_legend(ax, lines)
    return ax


def _describe(fit: Curve) -> str:
    return fit.state.method.describe(fit.state.degree)


def _ruler(fit: Curve, span: Data) -> Ruler:
    ruler = Ruler.of(fit.state)
    if span is None:
        return ruler
    ends = fit.state.variables.points(span, "span")[0]
    if len(ends) < 2 or ends.min() == ends.max():
        raise ValueError(f"span must hold two different x, as (first, last), not {span!r}.")
    return replace(ruler, lower=float(ends.min()), upper=float(ends.max()))


def _grid(fit: Curve, ruler: Ruler) -> Array:
    return ruler.grid(max(301, 12 * fit.state.degree))[:, None]


def _observations(fit: Curve) -> Points | None:
    return None if fit.orders else Points.of(fit.state)


def _extent(fit: Curve, trace: Trace, ruler: Ruler, held: Points | None) -> tuple[float, float]:
    own = Ruler.of(fit.state)
    beyond = max(own.lower - ruler.lower, ruler.upper - own.upper, 0) / (own.upper - own.lower)
    if held is None:
        seen = np.array(Trace.of(fit, _grid(fit, own), 0.95).extent()) if beyond else None
    else:
        x, y, bars = held.data.x[:, 0], held.data.y, held.error_bars
        counted, shown = y[held.counted], ~held.discounted
        middle, height = counted.min() / 2 + counted.max() / 2, np.ptp(counted)
        # A discounted point may double the view. One further off would flatten the others.
        shown[held.discounted] = np.abs(y[held.discounted] - middle) <= height
        if ruler.lower > own.lower or ruler.upper < own.upper:
            shown &= (x >= ruler.lower) & (x <= ruler.upper)
        seen = (y if shown.all() else y[shown]) if shown.any() else None
        if seen is not None and bars is not None:
            # Nor may one vague point.
            bars = np.minimum(bars, max(height, np.median(bars)))[shown]
            seen = np.concatenate([seen - bars, seen + bars])
        at, exact = fit.state.model.through.T
        if seen is not None:
            seen = np.append(seen, exact[(at >= ruler.lower) & (at <= ruler.upper)])
    return trace.extent(seen, room=min(beyond, 1.0))


def _same(one: Points, other: Points) -> bool:
    return np.array_equal(one.data.y, other.data.y) and np.array_equal(one.data.x, other.data.x)


def _draw_data(ax: Axes, ruler: Ruler, held: Points, color: Any = None) -> None:
    data, counted = held.data, held.counted
    x, bars = ruler.place(data.x[counted, 0]), held.error_bars
    if (x_bars := data.extra.get("x_sigma")) is not None:
        x_bars = ruler.place((data.x[:, 0] + x_bars)[counted]) - x
    label = "data" if bars is None else "data ± σ"
    bars = None if bars is None else bars[counted]
    draw_points(ax, x, data.y[counted], None if color else label, bars, x_bars, color)


def _mark_discounted(ax: Axes, ruler: Ruler, held: Points, color: Any = ALERT) -> None:
    x, y = held.data.x[held.discounted, 0], held.data.y[held.discounted]
    if (inside := (x >= ruler.lower) & (x <= ruler.upper)).any():
        mark_discounted(ax, ruler.place(x[inside]), y[inside], color)


def _draw_exact_points(ax: Axes, ruler: Ruler, fit: Curve, color: Any) -> None:
    through = fit.state.model.through
    if len(through) and not fit.orders:
        x, y = ruler.place(through[:, 0]), through[:, 1]
        ax.plot(x, y, "D", color=color, markerfacecolor="white", zorder=4, label="exact point")
