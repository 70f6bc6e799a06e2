"""A polynomial with uncertain coefficients: the fitted curve, or a derivative of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Band, Distribution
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

    def predict(self, x: Data) -> Any:
        points, shape = self.state.variables.points(x)
        design, values = self.state.design, np.empty(len(points))
        coef = self._derive(design, self.state.best.mean)
        for block in blocks(len(points), 2**17 // design.size):
            values[block] = design.matrix(points[block]) @ coef
        return values.reshape(shape)[()]

    def distribution(self, x: Data) -> Distribution:
        return self._distribution(*self.state.variables.points(x))

    def band(self, x: Data, level: float = 0.95, *, simultaneous: bool = False) -> Band:
        points, shape = self.state.variables.points(x)
        if simultaneous:
            ends = simultaneous_band(self.state.average, self.rows, points, level)
            return Band(*(end.reshape(shape)[()] for end in ends))
        return self.pointwise_band(self._distribution, points, shape, level)

    def pointwise_band(
        self,
        distribution: Callable[[Array, tuple[int, ...]], Distribution],
        points: Array,
        shape: tuple[int, ...],
        level: float,
    ) -> Band:
        """The interval of `distribution` at each point; for very many, by way of a few."""
        parts = self.state.average.parts
        smooth_mixture = len(parts) > 1 and isinstance(parts[0], StudentT)
        if not smooth_mixture or points.shape[1] > 1 or len(points) < interpolation.MIN_POINTS:
            return distribution(points, shape).interval(level)

        def exact(x: Array) -> Array:
            return np.array(distribution(x[:, None], x.shape).interval(level))

        return Band(*interpolation.interpolated(exact, points[:, 0]).reshape(2, *shape))

    def _distribution(self, points: Array, shape: tuple[int, ...]) -> Distribution:
        average = self.state.average

        def draw(count: int, rng: np.random.Generator) -> Array:
            return average.draw_curves(count, rng) @ self.rows(points).T

        return Distribution(
            lambda index: average.linear(self.rows(points[index])),
            shape,
            average.block,
            _draw=draw,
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
