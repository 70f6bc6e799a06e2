"""The maxima of many polynomials of several inputs, on a box."""

import numpy as np

from bayespoly._numerics.arrays import blocks
from bayespoly._questions.nets import scatter
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers

_SCATTERED = 256
_SCOUTS = 96


def highest_on_box(design: Design, coef: Array, ends: Array, rng: np.random.Generator) -> Array:
    """The position of each polynomial's maximum: (polynomials, inputs).

    Each climbs from the best of many starts. Among these are the peaks of the mean polynomial and
    of a few of the others, so that peaks of nearly equal height are told apart.
    """
    climber, starts = _Climber(design, ends), _starts(design, ends, rng)
    mean = coef.mean(axis=0)
    best = np.argsort(design.matrix(starts) @ -mean)[:_SCOUTS]
    scouts = np.concatenate([np.tile(mean, (len(best), 1)), coef[:_SCOUTS]])
    origins = np.concatenate([starts[best], _best_of(starts, design, coef[:_SCOUTS])])
    starts = np.concatenate([starts, climber.climb(scouts, origins)])
    parts = blocks(len(coef), 2**22 // max(design.size * design.inputs, len(starts)))
    return np.concatenate(
        [climber.climb(coef[p], _best_of(starts, design, coef[p])) for p in parts]
    )


def _starts(design: Design, ends: Array, rng: np.random.Generator) -> Array:
    count = max(_SCATTERED, 8 * design.size)
    if (np.abs(ends) <= 1).all():
        return scatter(ends, count, rng)
    # Bounds far wider than the data would otherwise leave no start among the data.
    among_data = np.clip(np.array([design.lower, design.upper]), *ends)
    return np.concatenate([scatter(box, count, rng) for box in (ends, among_data)])


def _best_of(starts: Array, design: Design, coef: Array) -> Array:
    return np.asarray(starts[(coef @ design.matrix(starts).T).argmax(axis=1)])


class _Climber:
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
