"""Many polynomials of several inputs side by side, on the scale where the data span −1 to 1."""

from dataclasses import dataclass

import numpy as np

from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.compiler import kernel, reads, writes
from bayespoly._terms.design import Design
from bayespoly._types import Array

_MOST_STEPS = 150
#: The barrier's last weight, and the factor by which each weight is less than the one before.
_LAST_WEIGHT, _EASING = 1e-12, 20


@dataclass(frozen=True, eq=False)
class Feasible:
    """A box, cut down to the points with |(x − centre) @ whitener| ≤ 1."""

    ends: Array
    centre: Array
    whitener: Array
    #: A point well inside.
    inner: Array

    def slacks(self, points: Array) -> Array:
        """How far inside each lower end, each upper end and the ellipsoid. Held inputs get 1."""
        white, held = (points - self.centre) @ self.whitener, self.ends[0] == self.ends[1]
        sides = points - self.ends[0] + held, self.ends[1] - points + held
        return np.column_stack([*sides, 1 - np.vecdot(white, white)])

    def room(self, points: Array, steps: Array) -> Array:
        """The multiple of each step that reaches the boundary."""
        slacks, along = self.slacks(points), steps @ self.whitener
        outward = np.vecdot((points - self.centre) @ self.whitener, along)
        curved = outward + np.sqrt(outward**2 + np.vecdot(along, along) * slacks[:, -1])
        return np.asarray(
            1 / (np.column_stack([-steps, steps, curved]) / slacks).max(1, initial=1e-9)
        )

    def towards(self, points: Array) -> Array:
        """The points, each drawn towards the inner one until it is just inside."""
        steps = (points - self.inner) * (self.ends[0] < self.ends[1])
        room = self.room(np.broadcast_to(self.inner, steps.shape), steps)
        return np.asarray(self.inner + np.minimum(0.999 * room, 1)[:, None] * steps)


@dataclass(frozen=True, eq=False)
class Surfaces:
    design: Design

    def at(self, coef: Array, points: Array) -> tuple[Array, Array, Array]:
        """The value, the gradient and the Hessian of each row's polynomial at its own point."""
        count, inputs = points.shape
        found = np.zeros(count), np.zeros((count, inputs)), np.zeros((count, inputs, inputs))
        table = np.zeros((inputs, int(self.design.exponents.max()) + 2, 3))
        coef, points = np.ascontiguousarray(coef), np.ascontiguousarray(points)
        _derivatives(self._factors, coef, points, table, *found)
        return found

    def climb(self, coef: Array, starts: Array, within: Feasible) -> tuple[Array, Array]:
        """A local maximum of each polynomial, and how hard it presses against the ellipsoid.

        It is the primal-dual interior-point method (Nocedal and Wright, 2006, chapter 19).
        """
        result, pressure, active = starts.copy(), np.zeros(len(coef)), np.arange(len(coef))
        inputs, held = starts.shape[1], within.ends[0] == within.ends[1]
        bend, diagonal = 2 * within.whitener @ within.whitener.T, np.arange(inputs)
        here, (value, gradient, hessian) = starts, self.at(coef, starts)
        weight = 3e-3 * np.abs(gradient * ~held).max(axis=1) + 1e-7
        slacks, stride = within.slacks(here), np.ones(len(coef))
        forces = weight[:, None] / np.maximum(slacks, 1e-2)
        for _ in range(_MOST_STEPS):
            normal = 2 * (here - within.centre) @ within.whitener @ within.whitener.T
            push, stiffness = weight[:, None] / slacks, forces / slacks
            ascent = gradient + push[:, :inputs] - push[:, inputs:-1] - push[:, -1:] * normal
            matrix = forces[:, -1, None, None] * bend - hessian
            matrix += (stiffness[:, -1:] * normal)[:, None] * normal[..., None]
            walls = stiffness[:, :inputs] + stiffness[:, inputs:-1]
            matrix[:, diagonal, diagonal] += walls + 1e200 * held
            step = ascent.copy()
            _solve_uphill(matrix, step)
            step *= ~held
            gain = np.vecdot(step, ascent)
            length = np.minimum(0.99 * within.room(here, step), 1) * stride
            trial = here + length[:, None] * step
            tried, left = self.at(coef[active], trial), within.slacks(trial)
            rise = tried[0] - value + weight * np.log(np.maximum(left / slacks, 1e-300)).sum(axis=1)
            # The gain of a very short step is lost in rounding, so that step is taken on trust.
            better = (left > 0).all(axis=1) & (rise > -1e-14 * (1 + np.abs(value)))
            change = np.column_stack([step, -step, -np.vecdot(normal, step)])
            wanted = np.maximum(push - stiffness * change, forces / 100)
            here, slacks, forces = (
                np.where(better[:, None], new, old)
                for new, old in ((trial, here), (left, slacks), (wanted, forces))
            )
            forces = np.clip(
                forces, 1e-3 * weight[:, None] / slacks, 1e3 * weight[:, None] / slacks
            )
            for old, new in zip((value, gradient, hessian), tried, strict=True):
                new[~better] = old[~better]
            value, gradient, hessian = tried
            stride = np.where(better, np.minimum(2 * stride, 1), stride / 4)
            result[active], pressure[active] = here, forces[:, -1]
            settled = gain < weight * (1 + inputs / 4)
            going = ~(settled & (weight < _LAST_WEIGHT)) & (stride > 1e-6)
            weight = np.where(settled, weight / _EASING, weight)
            if not going.any():
                break
            if not going.all():
                state = active, here, value, gradient, hessian, weight, slacks, forces, stride
                active, here, value, gradient, hessian, weight, slacks, forces, stride = (
                    array[going] for array in state
                )
        for end in within.ends:
            result = np.where(np.abs(result - end) < 1e-7 * (1 + np.abs(end)), end, result)
        return result, pressure

    @cached_property
    def _factors(self) -> Array:
        """For each term, the (input, power) of its factors, padded with power 0."""
        exponents = self.design.exponents
        most = max(int(np.count_nonzero(exponents, axis=1).max()), 1)
        axes = np.argsort(exponents == 0, axis=1, kind="stable")[:, :most]
        powers = np.take_along_axis(exponents, axes, axis=1)
        return np.ascontiguousarray(np.stack([axes, powers], axis=-1), float)


@kernel(reads(3), reads(2), reads(2), writes(3), writes(1), writes(2), writes(3))
def _derivatives(
    factors: Array, coef: Array, points: Array, table: Array,
    values: Array, gradients: Array, hessians: Array,
) -> None:  # fmt: skip
    """Add up each term's value and derivatives. `table` is room for T_k, T_k' and T_k''."""
    terms, most, _ = factors.shape
    own = np.empty((most, 3))
    for n in range(len(points)):
        for j in range(points.shape[1]):
            u, row = points[n, j], table[j]
            row[0, 0], row[1, 0], row[1, 1] = 1.0, u, 1.0
            for k in range(2, len(row)):
                row[k, 0] = 2 * u * row[k - 1, 0] - row[k - 2, 0]
                row[k, 1] = 2 * u * row[k - 1, 1] - row[k - 2, 1] + 2 * row[k - 1, 0]
                row[k, 2] = 2 * u * row[k - 1, 2] - row[k - 2, 2] + 4 * row[k - 1, 1]
        for t in range(terms):
            value, count = coef[n, t], 0
            while count < most and factors[t, count, 1] > 0:
                for order in range(3):
                    own[count, order] = table[
                        int(factors[t, count, 0]), int(factors[t, count, 1]), order
                    ]
                value *= own[count, 0]
                count += 1
            values[n] += value
            for a in range(count):
                i = int(factors[t, a, 0])
                for b in range(a + 1):
                    rest, j = coef[n, t], int(factors[t, b, 0])
                    for c in range(count):
                        if c != a and c != b:
                            rest *= own[c, 0]
                    if a == b:
                        gradients[n, i] += rest * own[a, 1]
                        hessians[n, i, i] += rest * own[a, 2]
                    else:
                        hessians[n, i, j] += rest * own[a, 1] * own[b, 1]
                        hessians[n, j, i] = hessians[n, i, j]


@kernel(writes(3), writes(2), reorder_sums=True)
def _solve_uphill(matrices: Array, steps: Array) -> None:
    """Solve each symmetric system in place, with the diagonal raised until it is positive definite.

    Cholesky's factor is built below the diagonal, so the entries above it stay for another try.
    """
    count, size = steps.shape
    pivots = np.empty(size)
    for n in range(count):
        matrix, step, shift, i = matrices[n], steps[n], 0.0, 0
        while i < size:
            square = matrix[i, i] + shift
            for j in range(i):
                total = matrix[j, i]
                for k in range(j):
                    total -= matrix[i, k] * matrix[j, k]
                matrix[i, j] = total / pivots[j]
                square -= matrix[i, j] * matrix[i, j]
            if square <= 0:
                shift, i = max(3 * shift, min(-1.2 * square, 0.3), 1e-14), 0
            else:
                pivots[i] = np.sqrt(square)
                i += 1
        for i in range(size):
            for k in range(i):
                step[i] -= matrix[i, k] * step[k]
            step[i] /= pivots[i]
        for i in range(size - 1, -1, -1):
            step[i] /= pivots[i]
            for k in range(i):
                step[k] -= matrix[i, k] * step[i]
