"""The highest and the lowest point of the curve, and whether it only rises or only falls."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.options import check_choice
from bayespoly._data.variables import Variables
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.box import Box, spread_points
from bayespoly._questions.draws import draw_curves, from_draws, generator
from bayespoly._questions.polynomials import Polynomials, normalised, unit_basis
from bayespoly._terms.design import Design
from bayespoly._types import Array, Data, Integers, Seed

_FEWEST_STARTS = 256
#: How many searches run first, so that their peaks can be starts for the rest.
_PILOTS = 96


@dataclass(frozen=True, eq=False)
class Extremum:
    """The highest or the lowest point of the curve within some bounds.

    Attributes
    ----------
    x : Distribution
        Its position. With several inputs it has shape (inputs,), and `x[name]` is one of them.
    y : Distribution
        The curve's value there.
    probability_interior : float
        The probability that it is a true peak or trough, rather than on the edge of the bounds.
    """

    x: Distribution
    y: Distribution
    probability_interior: float


def extremum(state: State, sign: int, bounds: Data, draws: int, seed: Seed) -> Extremum:
    """The maximum of `sign` times the curve."""
    box, rng = Box.read(state, bounds), generator(seed)
    coef, ends = draw_curves(state.average, draws, rng), box.unit_ends
    design, shape = (
        unit_basis(box.design.inputs, state.average.design.degree),
        normalised(sign * coef),
    )
    if design.inputs == 1:
        found = _highest(shape, *ends[:, 0])[0][:, None]
    else:
        found = highest_on_box(design, shape, ends, rng)
    varies = shape.any(axis=1)
    inside = ((found > ends[0]) & (found < ends[1])) | (ends[0] == ends[1])
    interior = varies & inside.all(axis=1) & (ends[0] < ends[1]).any()
    # A constant is at its highest everywhere.
    found[~varies] = rng.uniform(ends[0], ends[1], found[~varies].shape)
    heights = np.einsum("nt,nt->n", design.matrix(found), coef)[None]
    return Extremum(
        _position_of(box.from_unit(found).T, state.variables),
        Distribution(
            shape=(),
            _axis=state.variables.response_axis(),
            **from_draws(lambda index: heights[index], len(coef)),
        ),
        float(interior.mean()),
    )


def probability_monotone(
    state: State, direction: str, bounds: Data, draws: int, seed: Seed
) -> float:
    state.variables.only_axis("probability_monotone")
    check_choice("direction", direction, ("either", "increasing", "decreasing"))
    lower, upper = Box.read(state, bounds).interval("probability_monotone")
    curves = Polynomials(normalised(draw_curves(state.average, draws, generator(seed))).T)
    rise = np.sign(np.diff(curves.on(np.array([lower, upper])), axis=0)[0])
    wanted = {"either": rise != 0, "increasing": rise > 0, "decreasing": rise < 0}[direction]
    against = -(rise * curves.slopes.coef).T[wanted]
    return float(np.sum(_highest(against, lower, upper)[1] <= 0) / len(rise))


def _highest(coef: Array, lower: float, upper: float) -> Array:
    """The positions and the values of the maxima of the rows' polynomials."""
    result = np.empty((2, len(coef)))
    for block in blocks(len(coef), 2**15 // coef.shape[1]):
        result[:, block] = Polynomials(np.ascontiguousarray(coef[block].T)).highest(lower, upper)
    return result


def highest_on_box(design: Design, coef: Array, ends: Array, rng: np.random.Generator) -> Array:
    """The position of each polynomial's maximum: (polynomials, inputs).

    Each climbs from the best of many starts. Among these are the peaks of the mean polynomial and
    of a few of the others, so that peaks of nearly equal height are told apart.
    """
    newton, starts = _ProjectedNewton(design, ends), _starts(design, ends, rng)
    mean = coef.mean(axis=0)
    best = np.argsort(design.matrix(starts) @ -mean)[:_PILOTS]
    pilots = np.concatenate([np.tile(mean, (len(best), 1)), coef[:_PILOTS]])
    origins = np.concatenate([starts[best], _best_of(starts, design, coef[:_PILOTS])])
    starts = np.concatenate([starts, newton.climb(pilots, origins)])
    parts = blocks(len(coef), 2**22 // max(design.size * design.inputs, len(starts)))
    return np.concatenate([newton.climb(coef[p], _best_of(starts, design, coef[p])) for p in parts])


def _starts(design: Design, ends: Array, rng: np.random.Generator) -> Array:
    count = max(_FEWEST_STARTS, 8 * design.size)
    if (np.abs(ends) <= 1).all():
        return spread_points(ends, count, rng)
    # Bounds far wider than the data would otherwise leave no start among the data.
    among_data = np.clip(np.array([design.lower, design.upper]), *ends)
    return np.concatenate([spread_points(box, count, rng) for box in (ends, among_data)])


def _best_of(starts: Array, design: Design, coef: Array) -> Array:
    return np.asarray(starts[(coef @ design.matrix(starts).T).argmax(axis=1)])


class _ProjectedNewton:
    """Bertsekas's projected Newton method. The last axis of its arrays runs over polynomials."""

    def __init__(self, design: Design, ends: Array) -> None:
        self.design, (self.lower, self.upper) = design, ends[..., None]
        once, twice = (design.up_to(max(design.degree - n, 0)).size for n in (1, 2))
        self.first = np.array([design.derivative(axis)[:once] for axis in range(design.inputs)])
        self.second = self.first[:, None, :twice, :once]

    def climb(self, coef: Array, starts: Array) -> Array:
        result = starts.T.copy()
        active: Integers = np.arange(len(coef))
        here, coef = result.copy(), np.ascontiguousarray(coef.T)
        slopes = self.first @ coef
        bends = self.second @ slopes
        matrix, stride = self._design(here), np.ones_like(here[0])
        for _ in range(200):
            gradient = np.einsum("itn,tn->in", slopes, matrix[: slopes.shape[1]])
            hessian = np.einsum("ijtn,tn->ijn", bends, matrix[: bends.shape[2]])
            trial = np.clip(
                here + stride * self._step(here, gradient, hessian), self.lower, self.upper
            )
            tried, distance = self._design(trial), np.abs(trial - here).max(axis=0)
            # The gain of a very short step is lost in rounding, so that step is taken on trust.
            better = (np.einsum("tn,tn->n", coef, tried - matrix) > 0) | (distance < 1e-7)
            here, matrix = np.where(better, trial, here), np.where(better, tried, matrix)
            stride = np.where(better, np.minimum(2 * stride, 1), stride / 4)
            result[:, active] = here
            (moving,) = np.nonzero(distance >= 1e-7)
            if not len(moving):
                break
            if len(moving) < len(active):
                active, arrays = active[moving], (here, coef, slopes, bends, matrix, stride)
                here, coef, slopes, bends, matrix, stride = (
                    np.asarray(array.take(moving, axis=-1)) for array in arrays
                )
        return result.T

    def _design(self, points: Array) -> Array:
        return self.design.matrix(points.T).T

    def _step(self, here: Array, gradient: Array, hessian: Array) -> Array:
        """Newton's step, with the curvature raised where it would not lead uphill."""
        width, inputs = self.upper - self.lower, len(here)
        room = np.where(gradient > 0, self.upper - here, here - self.lower)
        free = room > 1e-4 * width
        # An input that is pressed against a face moves on its own.
        matrix = -hessian * ((free[:, None] & free) | np.eye(inputs, dtype=bool)[..., None])
        step = gradient.copy()
        for i in range(inputs):
            least = np.abs(step[i]) / max(width[i, 0], 1e-100) + 1e-100
            matrix[i, i] = np.maximum(np.abs(matrix[i, i]), least)
            factors = matrix[i + 1 :, i] / matrix[i, i]
            matrix[i + 1 :, i + 1 :] -= factors[:, None] * matrix[i, i + 1 :]
            step[i + 1 :] -= factors * step[i]
        for i in reversed(range(inputs)):
            step[i] = (step[i] - (matrix[i, i + 1 :] * step[i + 1 :]).sum(axis=0)) / matrix[i, i]
        return step


def _position_of(draws: Array, variables: Variables) -> Distribution:
    """From draws of shape (inputs, draws)."""
    if len(draws) == 1:
        return _coordinate(draws, variables.axes[0])
    return Position(
        shape=(len(draws),),
        _axis=_Axes("position", axes=variables.axes),
        _variables=variables,
        _draws=draws,
        **from_draws(lambda index: draws[index], draws.shape[1]),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Position(Distribution):
    """The distribution of a point, one entry per input. Index it by name or position for one."""

    _variables: Variables = field(kw_only=True)
    _draws: Array = field(kw_only=True)

    def __getitem__(self, key: str | int) -> Distribution:
        return self._entry(self._variables.find(key, "The key"))

    def _entry(self, column: int) -> Distribution:
        return _coordinate(self._draws[column, None], self._variables.axes[column])

    def __iter__(self) -> Any:
        return map(self._entry, range(self.shape[0]))

    def __repr__(self) -> str:
        entries = zip(self._variables.names, self, strict=True)
        return "{" + ", ".join(f"{name!r}: {entry!r}" for name, entry in entries) + "}"

    def _measure(self, value: Data) -> Array:
        points, shape = self._variables.points(value, "value")
        return points.reshape(shape + self.shape)


@dataclass(frozen=True)
class _Axes(Axis):
    """One axis for each entry of the last dimension. Dates among them make an array of objects."""

    axes: tuple[Axis, ...] = ()

    def restore(self, values: Array) -> Any:
        return self._each(Axis.restore, values)

    def restore_length(self, values: Array) -> Any:
        return self._each(Axis.restore_length, values)

    def _each(self, restore: Callable[[Axis, Array], Any], values: Array) -> Any:
        if all(axis.kind == "number" for axis in self.axes):
            return values
        rows = values.reshape(-1, len(self.axes))
        result = np.empty(rows.shape, object)
        for column, axis in enumerate(self.axes):
            result[:, column] = np.fromiter(restore(axis, rows[:, column]), object)
        return result.reshape(values.shape)


def _coordinate(draws: Array, axis: Axis) -> Distribution:
    return Distribution(shape=(), _axis=axis, **from_draws(lambda i: draws[i], draws.shape[1]))
