"""Fits of several inputs: a surface over two of them, slices along each, and their ranking."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bayespoly._model.state import State
from bayespoly._questions.curve import Curve
from bayespoly._questions.draws import DRAWS
from bayespoly._questions.sobol import sobol as sobol_table
from bayespoly._types import Array, Data
from bayespoly.plots._canvas import (
    ALERT,
    PLAIN,
    add_legend,
    axes_or_new,
    framing,
    ink,
    label_y_once,
    panels_or_new,
    percent,
)
from bayespoly.plots._points import Points
from bayespoly.plots._ruler import Ruler
from bayespoly.plots._trace import Fitted, Trace, checked, quantity

_SIDE = 61
_ALONG = 151
_MAX_MARKERS = 1_000
_MAX_BARS = 20


def surface(
    fit: Fitted,
    ax: Axes | None = None,
    *,
    inputs: Sequence[str | int] | None = None,
    at: Mapping[str | int, Data] | None = None,
    level: float | None = 0.95,
    data: bool = True,
    legend: bool = True,
) -> Axes:
    """Draw the fit over two inputs in colour, and its uncertainty as labelled contour lines.

    Parameters
    ----------
    fit : Fit of two or more inputs, or a derivative of one
    ax : Axes, optional
    inputs : pair of names or positions, optional
        The inputs along the horizontal and the vertical. By default, the first two.
    at : mapping of input to value, optional
        Where to hold the other inputs. By default, at the mean of the data.
    level : float or None
        The lines give half the width of the band of this probability; None leaves them out.
    data : bool
        Mark the observations, at most 1,000. With only two inputs, they take the colour of their y.
    legend : bool

    Returns
    -------
    Axes
    """
    curve = checked(fit)
    state = curve.state
    if state.design.inputs < 2:
        raise ValueError("A surface needs two inputs, and this fit has one. Use plots.fit.")
    pair = [0, 1] if inputs is None else [state.variables.find(n, "Each of inputs") for n in inputs]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"inputs must name two different inputs, not {inputs!r}.")
    across, up = (Ruler.of(state, index) for index in pair)
    anchor = _anchor(state, at)
    points = np.tile(anchor, (_SIDE**2, 1))
    points[:, pair] = np.stack(np.meshgrid(across.grid(_SIDE), up.grid(_SIDE)), -1).reshape(-1, 2)
    trace = Trace.of(curve, points, level)
    held = Points.of(state) if data else None
    coloured = held is not None and not curve.orders and state.design.inputs == 2
    lower, upper = Trace(trace.values, {}).extent(
        held.data.y[held.counted] if held and coloured else None
    )
    if np.ptp(trace.values) > 1e-3 * (upper - lower):  # Spend the colours on the surface itself.
        lower, upper = np.clip([trace.values.min(), trace.values.max()], lower, upper)

    ax = axes_or_new(ax)
    across, up = across.mark(ax.xaxis), up.mark(ax.yaxis)
    mesh = across.place(across.grid(_SIDE)), up.place(up.grid(_SIDE))
    locator = ticker.MaxNLocator(16, steps=[1, 2, 2.5, 5, 10])
    levels = locator.tick_values(*locator.nonsingular(lower, upper))
    below, above = bool(trace.values.min() < levels[0]), bool(trace.values.max() > levels[-1])
    extend = ("neither", "min", "max", "both")[below + 2 * above]
    filled = ax.contourf(*mesh, trace.values.reshape(_SIDE, -1), levels, extend=extend)
    ax.figure.colorbar(filled, ax=ax).set_label(quantity(curve), **PLAIN)
    for band in trace.bands.values():
        assert level is not None
        _draw_uncertainty(ax, mesh, (band.upper - band.lower).reshape(_SIDE, -1) / 2, level)
    if held is not None:
        shown = np.linspace(0, len(held.data.y) - 1, min(len(held.data.y), _MAX_MARKERS)).astype(
            int
        )
        fill: dict[str, Any] = {"color": "white"}
        if coloured:
            fill = {"c": held.data.y[shown], "cmap": filled.cmap, "norm": filled.norm}
        x, y = across.place(held.data.x[shown, pair[0]]), up.place(held.data.x[shown, pair[1]])
        size = 36 * max(len(shown) / 30, 1) ** -0.5
        ax.scatter(x, y, size, edgecolors="black", linewidths=0.5, clip_on=False, zorder=3, **fill)
        if len(far := held.data.x[held.discounted][:_MAX_MARKERS]):
            x, y = across.place(far[:, pair[0]]), up.place(far[:, pair[1]])
            style: dict[str, Any] = {"fillstyle": "none", "markersize": 11, "clip_on": False}
            ax.plot(x, y, "o", color=ALERT, markeredgewidth=1.5, label="discounted", **style)
    if others := [index for index in range(len(anchor)) if index not in pair]:
        ax.set_title(_held_at(state, anchor, others), fontsize="small", loc="left", **PLAIN)
    if legend and (trace.bands or (held and held.discounted.any())):
        # No place inside is empty.
        add_legend(ax, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0.2, frameon=False)
    return ax


def slices(
    fit: Fitted,
    axes: Any = None,
    *,
    at: Mapping[str | int, Data] | None = None,
    level: float | None = 0.95,
) -> NDArray[Any]:
    """Draw a panel per input: the fit and its bands along that input, with the others held.

    Parameters
    ----------
    fit : Fit, or a derivative of one
    axes : sequence of Axes, optional
        One per input.
    at : mapping of input to value, optional
        The point that the slices pass through, marked by a dotted line. By default, the mean of
        the data.
    level : float or None

    Returns
    -------
    ndarray of Axes
    """
    curve = checked(fit)
    state = curve.state
    anchor = _anchor(state, at)
    panels = panels_or_new(axes, len(anchor))
    for index, ax in enumerate(panels):
        ruler = Ruler.of(state, index)
        trace = Trace.of(curve, _line(ruler, anchor, index), level, observations=True)
        ruler = ruler.mark(ax.xaxis)
        with framing(ax, ruler.ends, trace.extent()):
            trace.draw(ax, ruler.place(ruler.grid(_ALONG)), "C0")
            ax.axvline(float(ruler.place(anchor[index])), color="0.5", linestyle=":", linewidth=1)
        ax.set_ylabel(quantity(curve), **PLAIN)
    label_y_once(panels)
    if trace.bands:
        add_legend(panels[0])
    return panels


def sobol(fit: Fitted, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Draw each input's Sobol indices as bars with their intervals, the largest at the top.

    Parameters
    ----------
    fit : Fit
    ax : Axes, optional
    level : float
        The probability of the intervals.

    Returns
    -------
    Axes
    """
    if (curve := checked(fit)).orders:
        raise TypeError("plots.sobol takes a fit, not a derivative of one.")
    table = sobol_table(curve.state, level, DRAWS, None)
    shown = table.sort_values("total", ascending=False, kind="stable")[:_MAX_BARS]
    ax, places = axes_or_new(ax), -np.arange(len(shown))
    for kind, label, offset in (("first", "alone", 0.2), ("total", "with interactions", -0.2)):
        value, lower, upper = (shown[kind + end].to_numpy() for end in ("", "_lower", "_upper"))
        errors = [value - lower, upper - value]
        ax.barh(places + offset, value, 0.4, xerr=errors, ecolor=ink(), label=f"{label} ({kind})")
    ax.set_yticks(places, shown.index, **PLAIN)
    ax.set_xlim(left=0)
    ax.set_xlabel(f"share of the variance of {curve.state.variables.response}", **PLAIN)
    if len(shown) < len(table):
        ax.set_ylabel(f"the first {len(shown)} of {len(table)} inputs")
    add_legend(ax, title=f"with {percent(level)} intervals", loc="lower right")
    return ax


def draw_profiles(fit: Curve, ax: Axes | None, level: float | None, legend: bool) -> Axes:
    """All the slices on one Axes, each input running over its own range."""
    state, lines = fit.state, dict[Artist, str]()
    ax, anchor = axes_or_new(ax), _anchor(state, None)
    for index in range(len(anchor)):
        ruler = Ruler.of(state, index)
        trace = Trace.of(fit, _line(ruler, anchor, index), level)
        with framing(ax, (0, 1), trace.extent()):
            line = trace.draw(ax, np.linspace(0, 1, _ALONG), label_bands=False)
        line.set_linestyle(("-", "--", ":", "-.")[index // 10 % 4])  # The colours come round again.
        lines[line] = (
            f"{ruler.axis.name}: {ruler.describe(ruler.lower)} to {ruler.describe(ruler.upper)}"
        )
    ax.set_xticks([0, 0.5, 1], ["lowest", "middle", "highest"])
    ax.set_xlabel("each input over its range, with the others at their mean")
    ax.set_ylabel(quantity(fit), **PLAIN)
    if legend:
        add_legend(
            ax, lines, title=f"with {percent(level)} bands" if level and trace.bands else None
        )
    return ax


def _draw_uncertainty(ax: Axes, mesh: tuple[Array, Array], width: Array, level: float) -> None:
    # Quantiles spread the lines over the plot, however steeply the band flares in a corner.
    levels: list[float] = []
    for quantile in np.quantile(width, [0.93, 0.75, 0.45, 0.15]):
        rounded = float(f"{quantile:.2g}")
        if width.min() < rounded < (levels[0] / 1.25 if levels else width.max()):
            levels.insert(0, rounded)
    outline = [patheffects.withStroke(linewidth=2, foreground="black", alpha=0.55)]
    label = f"± half the {percent(level)} band"
    if levels:
        lines = ax.contour(*mesh, width, levels, colors="white", linewidths=0.9)
        lines.set_path_effects(list(outline))
        for text in ax.clabel(lines, fmt=lambda value: f"±{value:g}", fontsize="small"):
            text.set_path_effects(list(outline))
    else:
        label += f": {np.median(width):.2g}"
    ax.plot([], [], color="white", linewidth=0.9, path_effects=outline, label=label)


def _anchor(state: State, at: Mapping[str | int, Data] | None) -> Array:
    """The mean of the inputs, or the middle of their box if that is unknown; or `at`."""
    anchor = np.array(state.design.centre if state.region is None else state.region.centre)
    for name, value in (at or {}).items():
        index = state.variables.find(name, "A key of at")
        held = state.variables.axes[index].read(value, f"at[{name!r}]")
        if held.size != 1:
            raise ValueError(f"at[{name!r}] must be one value, not {held.size}.")
        anchor[index] = held.item()
    return np.asarray(anchor)


def _line(ruler: Ruler, anchor: Array, index: int) -> Array:
    points = np.tile(anchor, (_ALONG, 1))
    points[:, index] = ruler.grid(_ALONG)
    return points


def _held_at(state: State, anchor: Array, indexes: list[int]) -> str:
    names = state.variables.names
    held = (f"{names[i]} = {Ruler.of(state, i).describe(anchor[i])}" for i in indexes)
    return textwrap.fill(f"at {', '.join(held)}", 36)
