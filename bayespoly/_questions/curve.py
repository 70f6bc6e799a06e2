"""A polynomial with uncertain coefficients: the fitted curve, or a derivative of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from bayespoly._data.axes import Axis
from bayespoly._data.points import NewPoints
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._posterior.gaps import spread_over
from bayespoly._questions.simultaneous import simultaneous_band
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Data, Integers, Mask

#: The number of points from which a band is interpolated.
_INTERPOLATE_FROM = 2000
_NODES = chebpts1(24)
_UNIT = Polynomial.on_unit_box(1, len(_NODES) - 1)
_FROM_VALUES = np.linalg.inv(_UNIT.matrix(_NODES[:, None])).T
#: The error allowed to the interpolation, as a share of the band's width.
_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A function of x with its uncertainty."""

    state: State
    #: How often the fitted curve is differentiated by each input; empty if by none.
    orders: tuple[int, ...] = ()

    @property
    def axis(self) -> Axis:
        """That of the function's values."""
        return self.state.variables.response_axis(self.orders)

    def predict(self, x: Data) -> Any:
        points = NewPoints.read(self.state.variables, x)
        design = self.state.design
        return points.fill(design.evaluate(points.rows, self._derive(design, self.state.best.mean)))

    def distribution(self, x: Data) -> Distribution:
        points = NewPoints.read(self.state.variables, x)
        return spread_over(points, self._distribution(points.rows))

    def band(self, x: Data, level: float = 0.95, *, simultaneous: bool = False) -> Band:
        points = NewPoints.read(self.state.variables, x)
        if simultaneous:
            ends = simultaneous_band(self.state.average, self.rows, points.rows, level)
            return Band(*map(points.fill, ends))
        return self.pointwise_band(self._distribution, points, level)

    def pointwise_band(
        self, distribution: Callable[[Array], Distribution], points: NewPoints, level: float
    ) -> Band:
        """The interval of `distribution` at each point; for very many, by way of a few."""
        average, rows = self.state.average, points.rows
        many = rows.shape[1] == 1 and len(rows) >= _INTERPOLATE_FROM
        if not (many and len(average.parts) > 1 and average.is_closed_form):
            return Band(*map(points.fill, distribution(rows).interval(level)))

        def exact(x: Array) -> Array:
            return np.array(distribution(x[:, None]).interval(level))

        return Band(*map(points.fill, _interpolated(exact, rows[:, 0])))

    def _distribution(self, points: Array) -> Distribution:
        average = self.state.average

        def draw(count: int, rng: np.random.Generator) -> Array:
            return average.draw_curves(count, rng) @ self.rows(points).T

        return Distribution(
            lambda index: average.linear(self.rows(points[index])),
            (len(points),),
            average.block,
            self.axis,
            draw,
        )

    def rows(self, points: Array) -> Array:
        """The function's values as linear functions of the coefficients of `state.average`."""
        design = self.state.average.design
        matrix = design.matrix(points)
        return matrix @ self._derive(design, np.eye(design.size)) if self.orders else matrix

    def _derive(self, design: Design, coef: Array) -> Array:
        for axis, order in enumerate(self.orders):
            if order:
                coef = design.derivative(axis, order) @ coef
        return coef


def _interpolated(exact: Callable[[Array], Array], x: Array) -> Array:
    """A band's two ends, `exact(x)` of shape (2, points), by piecewise Chebyshev interpolation.

    A mixture's quantile takes an iteration at each point, but is a smooth function of x. So it is
    interpolated on panels, each of which is halved until that is as good as exact.
    """
    order = None if (x[1:] >= x[:-1]).all() else np.argsort(x)
    rising = x if order is None else x[order]
    ends = np.empty((2, len(x)))
    edges = rising.searchsorted(np.linspace(rising[0], rising[-1], 9)[:-1])
    start, stop = edges, np.append(edges[1:], len(x))
    sparse: list[Integers] = []
    while len(start):
        worthwhile = (stop - start > 4 * len(_NODES)) & (rising[stop - 1] > rising[start])
        sparse += map(np.arange, start[~worthwhile], stop[~worthwhile])
        start, stop = start[worthwhile], stop[worthwhile]
        low, half = rising[start], (rising[stop - 1] - rising[start]) / 2
        coef, good = _fit_panels(exact, low, half)
        for k in np.flatnonzero(good):
            panel = slice(start[k], stop[k])
            u, out = (rising[panel, None] - low[k]) / half[k] - 1, ends[:, panel]
            for block in blocks(len(u), 8192):
                out[:, block] = coef[:, k] @ _UNIT.matrix(u[block]).T
        middle = rising.searchsorted((low + half)[~good]).clip(start[~good] + 1)
        start, stop = np.append(start[~good], middle), np.append(middle, stop[~good])
    if sparse:
        rest = np.concatenate(sparse)
        ends[:, rest] = exact(rising[rest])
    if order is not None:
        for end in ends:
            end[order] = end.copy()
    return ends


def _fit_panels(exact: Callable[[Array], Array], low: Array, half: Array) -> tuple[Array, Mask]:
    """Chebyshev coefficients (2, panels, nodes), and whether each panel's have died away."""
    nodes = low[:, None] + half[:, None] * (_NODES + 1)
    values = exact(nodes.ravel()).reshape(2, *nodes.shape)
    coef = values @ _FROM_VALUES
    # Far from x = 0 the nodes themselves are rounded, which moves the values along their slope.
    rounding = np.abs(values).max(axis=(0, 2)) + np.abs(coef[..., 1]).max(axis=0) * abs(low / half)
    allowed = _TOLERANCE * (values[1] - values[0]).min(axis=1) + 4 * np.finfo(float).eps * rounding
    return coef, np.abs(coef[..., -3:]).max(axis=(0, 2)) <= allowed
