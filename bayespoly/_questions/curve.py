"""A polynomial with uncertain coefficients: the fitted curve, or a derivative of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.points import NewPoints
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._posterior.gaps import spread_over
from bayespoly._posterior.student import StudentT
from bayespoly._questions import interpolation
from bayespoly._questions.simultaneous import simultaneous_band
from bayespoly._terms.design import Design
from bayespoly._types import Array, Data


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
        design, values = self.state.design, np.empty(len(points.rows))
        coef = self._derive(design, self.state.best.mean)
        for block in blocks(len(values), 2**17 // design.size):
            values[block] = design.matrix(points.rows[block]) @ coef
        return points.fill(values)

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
        parts, rows = self.state.average.parts, points.rows
        smooth_mixture = len(parts) > 1 and isinstance(parts[0], StudentT)
        if not smooth_mixture or rows.shape[1] > 1 or len(rows) < interpolation.MIN_POINTS:
            return Band(*map(points.fill, distribution(rows).interval(level)))

        def exact(x: Array) -> Array:
            return np.array(distribution(x[:, None]).interval(level))

        return Band(*map(points.fill, interpolation.interpolated(exact, rows[:, 0])))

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
