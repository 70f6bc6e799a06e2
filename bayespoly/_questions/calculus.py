"""Derivatives, integrals and curvature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayespoly._data.options import read_whole
from bayespoly._data.points import NewPoints
from bayespoly._model.state import State
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._posterior.gaps import spread_over
from bayespoly._questions.curve import Curve
from bayespoly._questions.draws import draw_curves, from_draws, generator
from bayespoly._types import Array, Data, Index, Seed


@dataclass(frozen=True, eq=False, repr=False)
class Derivative:
    """A derivative of the fitted curve. It answers `predict`, `curve` and `band`."""

    _curve: Curve

    def predict(self, x: Data) -> Any:
        """The values of the most probable degree's polynomial, one for each point of `x`."""
        return self._curve.predict(x)

    def curve(self, x: Data) -> Distribution:
        """The distribution of the function at `x`, over all plausible degrees."""
        return self._curve.distribution(x)

    def band(self, x: Data, level: float = 0.95, *, simultaneous: bool = False) -> Band:
        """The band that holds the function with probability `level`, as `(lower, upper)`.

        By default that is so at each point taken alone. With `simultaneous`, the band holds the
        whole function over the span of `x`.
        """
        return self._curve.band(x, level, simultaneous=simultaneous)

    def derivative(self, order: int = 1, *, by: str | int | None = None) -> "Derivative":
        """Differentiate further; by another input, that gives a mixed derivative."""
        return differentiate(self._curve, order, by)

    def __repr__(self) -> str:
        variables = self._curve.state.variables
        orders = zip(variables.names, self._curve.orders, strict=True)
        by = " and ".join(f"order {order} by {name}" for name, order in orders if order)
        return f"<Derivative of {variables.response}: {by or 'order 0'}>"


def differentiate(curve: Curve, order: int, by: str | int | None) -> Derivative:
    variables = curve.state.variables
    if by is None and len(variables.axes) > 1:
        raise ValueError(
            f"This fit has {len(variables.axes)} inputs ({', '.join(variables.names)}). Say which "
            f"to differentiate by, as in derivative(by={variables.names[0]!r})."
        )
    orders = list(curve.orders or [0] * len(variables.axes))
    orders[0 if by is None else variables.find(by, "by")] += read_whole(order, "order")
    return Derivative(Curve(curve.state, tuple(orders)))


def integral(state: State, a: Data, b: Data) -> Distribution:
    state.variables.only_axis("integral")
    ends = (NewPoints.read(state.variables, *given) for given in ((a, "a"), (b, "b")))
    lower, upper = (np.asarray(end.fill(end.rows[:, 0])) for end in ends)
    try:
        limits = NewPoints.of([lower, upper])
    except ValueError as error:
        raise ValueError(
            f"a has shape {lower.shape} and b has {upper.shape}. Pass as many of each, or a single "
            "one of either."
        ) from error
    average, starts, widths = state.average, limits.rows[:, 0], np.diff(limits.rows)[:, 0]
    # Gauss's rule is exact here. Unlike an antiderivative, it does not cancel on a short interval.
    nodes, weights = special.roots_sh_legendre(average.design.degree // 2 + 1)

    def rows(index: Index) -> Array:
        points = starts[index] + widths[index] * nodes[:, None]
        matrix = average.design.matrix(points.reshape(-1, 1))
        means = np.tensordot(weights, matrix.reshape(*points.shape, average.design.size), 1)
        return np.asarray(widths[index, None] * means)

    areas = Distribution(
        lambda index: average.linear(rows(index)),
        starts.shape,
        average.block // len(nodes) + 1,
        state.variables.response_axis([-1]),
        lambda count, rng: average.draw_curves(count, rng) @ rows(slice(None)).T,
    )
    return spread_over(limits, areas)


def curvature(state: State, x: Data, draws: int, seed: Seed) -> Distribution:
    state.variables.only_axis("curvature")
    points = NewPoints.read(state.variables, x)
    design, coef = state.average.design, draw_curves(state.average, draws, generator(seed))
    derive = design.derivative(0)
    slopes = derive @ coef.T
    bends = derive @ slopes

    def values(index: Index) -> Array:
        matrix = design.matrix(points.rows[index])
        with np.errstate(over="ignore"):  # So steep a curve has no curvature left.
            stretch = 1 + (matrix @ slopes) ** 2
        return np.asarray(np.abs(matrix @ bends) / stretch / np.sqrt(stretch))

    return spread_over(
        points, Distribution(shape=(len(points.rows),), **from_draws(values, len(coef)))
    )
