"""Derivatives, integrals and curvature."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayespoly._data.options import read_whole
from bayespoly._model.state import State
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.box import find_input
from bayespoly._questions.curve import Curve
from bayespoly._questions.draws import draw_curves, from_draws, generator
from bayespoly._types import Array, Data, Index, Seed


@dataclass(frozen=True, eq=False, repr=False)
class Derivative(Curve):
    """A derivative of the fitted curve. It answers `predict`, `curve` and `band`."""

    def derivative(self, order: int = 1, *, by: str | int | None = None) -> "Derivative":
        """Differentiate further; by another input, that gives a mixed derivative."""
        return differentiate(self, order, by)

    def __repr__(self) -> str:
        variables = self._state.variables
        orders = zip(variables.names, self._orders, strict=True)
        by = " and ".join(f"order {order} by {name}" for name, order in orders if order)
        return f"<Derivative of {variables.response}: {by or 'order 0'}>"


def differentiate(curve: Curve, order: int, by: str | int | None) -> Derivative:
    variables = curve._state.variables
    if by is None and len(variables.axes) > 1:
        raise ValueError(
            f"This fit has {len(variables.axes)} inputs ({', '.join(variables.names)}). Say which "
            f"to differentiate by, as in derivative(by={variables.names[0]!r})."
        )
    orders = list(curve._orders or [0] * len(variables.axes))
    orders[0 if by is None else find_input(variables, by, "by")] += read_whole(order, "order")
    return Derivative(curve._state, tuple(orders))


def integral(state: State, a: Data, b: Data) -> Distribution:
    state.variables.only_axis("integral")
    (starts, of_a), (ends, of_b) = state.variables.points(a, "a"), state.variables.points(b, "b")
    try:
        starts, ends = np.broadcast_arrays(starts.reshape(of_a), ends.reshape(of_b))
    except ValueError as error:
        raise ValueError(
            f"a has shape {of_a} and b has {of_b}. Pass as many of each, or a single one of either."
        ) from error
    average, shape = state.average, starts.shape
    starts, widths = starts.ravel(), (ends - starts).ravel()
    # Gauss's rule is exact here. Unlike an antiderivative, it does not cancel on a short interval.
    nodes, weights = special.roots_sh_legendre(average.design.degree // 2 + 1)

    def rows(index: Index) -> Array:
        points = starts[index] + widths[index] * nodes[:, None]
        matrix = average.design.matrix(points.reshape(-1, 1))
        means = np.tensordot(weights, matrix.reshape(*points.shape, average.design.size), 1)
        return np.asarray(widths[index, None] * means)

    return Distribution(
        lambda index: average.linear(rows(index)),
        shape,
        average.block // len(nodes) + 1,
        _draw=lambda count, rng: average.draw(count, rng).coef @ rows(slice(None)).T,
    )


def curvature(state: State, x: Data, draws: int, seed: Seed) -> Distribution:
    state.variables.only_axis("curvature")
    points, shape = state.variables.points(x)
    design, coef = state.average.design, draw_curves(state.average, draws, generator(seed))
    derive = design.derivative(0)
    slopes = derive @ coef.T
    bends = derive @ slopes

    def values(index: Index) -> Array:
        matrix = design.matrix(points[index])
        with np.errstate(over="ignore"):  # So steep a curve has no curvature left.
            stretch = 1 + (matrix @ slopes) ** 2
        return np.asarray(np.abs(matrix @ bends) / stretch / np.sqrt(stretch))

    return Distribution(shape=shape, **from_draws(values, len(coef)))
