"""Observations: as markers while they can be told apart, and beyond that as a density."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from scipy import ndimage

from bayespoly._data.observations import Observations
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Integers, Mask
from bayespoly.plots._canvas import ALERT, framing, ink

MAX_MARKERS = 20_000
_MAX_ERROR_BARS = 2_000
_CELLS = 240, 180


@dataclass(frozen=True, eq=False)
class Points:
    """A fit's observations, as they are drawn."""

    data: Observations
    #: Which of them the fit discounts as outliers.
    discounted: Mask

    @classmethod
    def of(cls, state: State) -> "Points | None":
        if (data := state.data) is None:
            return None
        discounted = np.zeros(len(data.y), bool)
        if len(rows := state.noise.discounted):
            discounted[data.rows.searchsorted(rows)] = True
        return cls(data, discounted)

    @property
    def counted(self) -> Mask | slice:
        """An index of the others, which copies nothing if they are all."""
        return ~self.discounted if self.discounted.any() else slice(None)

    @property
    def error_bars(self) -> Array | None:
        """Each point's stated σ, if there are few enough to show."""
        noise, count = self.data.noise, len(self.data.y)
        if not noise.known or count > _MAX_ERROR_BARS:
            return None
        precision = np.ones(count) if noise.precision is None else noise.precision
        return np.asarray(noise.scale / np.sqrt(precision))


def mark_discounted(ax: Axes, x: Array, y: Array, color: Any = ALERT) -> None:
    """Ring the points. For one that lies beyond the view, an arrowhead at the edge points to it."""
    x, y, (lower, upper) = x[:MAX_MARKERS], y[:MAX_MARKERS], ax.dataLim.intervaly
    style = {"color": color, "linestyle": "none", "fillstyle": "none", "markersize": 7, "zorder": 4}
    with framing(ax, ax.dataLim.intervalx, (lower, upper)):
        shown = (y >= lower) & (y <= upper)
        ax.plot(x, y, marker="o", label="discounted" if shown.any() else None, **style)
        for beyond, edge, marker in ((y > upper, upper, "^"), (y < lower, lower, "v")):
            if beyond.any():
                at = np.full(beyond.sum(), edge)
                ax.plot(x[beyond], at, marker=marker, label="discounted, off the scale", **style)


def draw_points(
    ax: Axes,
    x: Array,
    y: Array,
    label: str | None = None,
    sigma: Array | None = None,
    x_sigma: Array | None = None,
    color: Any = None,
) -> None:
    color = color or ink()
    if len(y) > MAX_MARKERS:
        _draw_density(ax, x, y, color)
        return
    crowding = max(len(y) / 40, 1)
    opacity = max(0.85 * crowding**-0.18, 0.25)
    # Many points would hide the curve, so they go under it.
    style = {"color": color, "alpha": opacity, "zorder": 3 if len(y) <= 200 else 1.5}
    if len(y) <= _MAX_ERROR_BARS and (sigma is not None or x_sigma is not None):
        ax.errorbar(x, y, sigma, x_sigma, fmt="none", elinewidth=0.8, **style)
    size = max(22 * crowding**-0.45, 2)
    ax.scatter(x, y, size, linewidths=0, label=label, rasterized=len(y) > _MAX_ERROR_BARS, **style)


def _draw_density(ax: Axes, x: Array, y: Array, color: Any) -> None:
    """Counts on a log scale, on which a cell with a single point still shows."""
    x_edges, y_edges = map(_edges, (x, y), _CELLS)
    counts: Array = np.zeros(_CELLS[0] * _CELLS[1])
    for block in blocks(len(y), 2**17):
        cells = _cell(y[block], y_edges) * _CELLS[0] + _cell(x[block], x_edges)
        counts += np.bincount(cells, minlength=len(counts))
    counts = counts.reshape(_CELLS[::-1])
    # One faint cell is easily missed, and a point so far from the rest is the one to see.
    up, across = np.nonzero((counts > 0) & (ndimage.convolve(counts, np.ones((7, 7))) <= 3))
    x, y = (edges[i] / 2 + edges[i + 1] / 2 for edges, i in ((x_edges, across), (y_edges, up)))
    ax.scatter(x, y, 5, color=color, alpha=0.6, linewidths=0)
    shades = LinearSegmentedColormap.from_list("", [to_rgba(color, a) for a in (0.2, 0.5)])
    mesh = ax.pcolormesh(
        x_edges,
        y_edges,
        np.ma.masked_equal(counts, 0),
        cmap=shades,
        norm=LogNorm(1, float(counts.max(initial=2))),
        rasterized=True,
        zorder=0.9,
    )
    sticky: Any = mesh.sticky_edges  # A mesh would take away the margins.
    sticky.x[:] = sticky.y[:] = []


def _edges(values: Array, cells: int) -> Array:
    lower, upper = values.min(), values.max()
    margin = 0 if upper > lower else 0.05 * (abs(lower) or 1)
    return np.linspace(lower - margin, upper + margin, cells + 1)


def _cell(values: Array, edges: Array) -> Integers:
    position = (values - edges[0]) / (edges[-1] - edges[0]) * (len(edges) - 1)
    return np.asarray(np.minimum(position.astype(np.intp), len(edges) - 2))
