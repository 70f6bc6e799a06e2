"""The maxima of many polynomials of several inputs, on a box."""

import numpy as np

from bayespoly._distributions.distribution import blocks
from bayespoly._factor.basis import Basis
from bayespoly._model.nets import scatter
from bayespoly._types import Array, Integers

_SCATTERED = 256
_SCOUTS = 96


def highest_on_box(basis: Basis, coef: Array, ends: Array, rng: np.random.Generator) -> Array:
    """The position of each polynomial's maximum: (polynomials, inputs).

    Each climbs from the best of many starts. Among these are the peaks of the mean polynomial and
    of a few of the others, so that peaks of nearly equal height are told apart.
    """
    climber, starts = _Climber(basis, ends), _starts(basis, ends, rng)
    mean = coef.mean(axis=0)
    best = np.argsort(basis.design(starts) @ -mean)[:_SCOUTS]
    scouts = np.concatenate([np.tile(mean, (len(best), 1)), coef[:_SCOUTS]])
    origins = np.concatenate([starts[best], _best_of(starts, basis, coef[:_SCOUTS])])
    starts = np.concatenate([starts, climber.climb(scouts, origins)])
    parts = blocks(len(coef), 2**22 // max(basis.size * basis.inputs, len(starts)))
    return np.concatenate([climber.climb(coef[p], _best_of(starts, basis, coef[p])) for p in parts])


def _starts(basis: Basis, ends: Array, rng: np.random.Generator) -> Array:
    count = max(_SCATTERED, 8 * basis.size)
    if (np.abs(ends) <= 1).all():
        return scatter(ends, count, rng)
    # Bounds far wider than the data would otherwise leave no start among the data.
    among_data = np.clip(np.array([basis.lower, basis.upper]), *ends)
    return np.concatenate([scatter(box, count, rng) for box in (ends, among_data)])


def _best_of(starts: Array, basis: Basis, coef: Array) -> Array:
    return np.asarray(starts[(coef @ basis.design(starts).T).argmax(axis=1)])


class _Climber:
    """Bertsekas's projected Newton method. The last axis of its arrays runs over polynomials."""

    def __init__(self, basis: Basis, ends: Array) -> None:
        self.basis, (self.lower, self.upper) = basis, ends[..., None]
        once, twice = (basis.up_to(max(basis.degree - n, 0)).size for n in (1, 2))
        self.first = np.array([basis.derivative(axis)[:once] for axis in range(basis.inputs)])
        self.second = self.first[:, None, :twice, :once]

    def climb(self, coef: Array, starts: Array) -> Array:
        result = starts.T.copy()
        active: Integers = np.arange(len(coef))
        here, coef = result.copy(), np.ascontiguousarray(coef.T)
        slopes = self.first @ coef
        bends = self.second @ slopes
        design, stride = self._design(here), np.ones_like(here[0])
        for _ in range(200):
            gradient = np.einsum("itn,tn->in", slopes, design[: slopes.shape[1]])
            hessian = np.einsum("ijtn,tn->ijn", bends, design[: bends.shape[2]])
            trial = np.clip(
                here + stride * self._step(here, gradient, hessian), self.lower, self.upper
            )
            tried, distance = self._design(trial), np.abs(trial - here).max(axis=0)
            # The gain of a very short step is lost in rounding, so that step is taken on trust.
            better = (np.einsum("tn,tn->n", coef, tried - design) > 0) | (distance < 1e-7)
            here, design = np.where(better, trial, here), np.where(better, tried, design)
            stride = np.where(better, np.minimum(2 * stride, 1), stride / 4)
            result[:, active] = here
            (moving,) = np.nonzero(distance >= 1e-7)
            if not len(moving):
                break
            if len(moving) < len(active):
                active, arrays = active[moving], (here, coef, slopes, bends, design, stride)
                here, coef, slopes, bends, design, stride = (
                    np.asarray(array.take(moving, axis=-1)) for array in arrays
                )
        return result.T

    def _design(self, points: Array) -> Array:
        return self.basis.design(points.T).T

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
