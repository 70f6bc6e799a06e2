"""Points that lie too far from the curve of the others, even where they would hide each other."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayespoly._diagnostics.classical import chi_square
from bayespoly._diagnostics.projection import Projection
from bayespoly._diagnostics.scatter import BLOCK, Scatter
from bayespoly._types import Array, Integers, Mask

#: The chance of naming any point at all in clean data.
_LEVEL = 0.008
_SUSPECT = 3 / 0.6745  # Three standard deviations, in median absolute residuals.
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Outliers:
    scatter: Scatter
    #: Those of the scatter's sample; which of its rows are not outliers; and the fit to these.
    matrix: Array
    values: Array
    clean: Mask
    fitted: Projection

    @classmethod
    def find(cls, scatter: Scatter, matrix: Array, values: Array) -> "Outliers":
        clean, fitted = np.ones(len(values), dtype=bool), Projection.of(matrix, values)
        if not scatter.heavy_tailed and fitted.dof > 1:
            clean[_convict(scatter, *_suspects(matrix, values, fitted))] = False
        # A point that seemed far off while its neighbours were out may not be, once they are back.
        while len(out := np.flatnonzero(~clean)):
            rest = Projection.of(matrix[clean], values[clean])
            noise, limit = _yardstick(scatter, rest)
            near = np.abs(rest.surprise(matrix[out], values[out])) <= limit * noise
            if not near.any():
                return cls(scatter, matrix, values, clean, rest)
            clean[out[near]] = True
        return cls(scatter, matrix, values, clean, fitted)

    def everywhere(self, degree: int, widest: float | None) -> tuple[Integers, Array]:
        """The outliers among all rows, and their distances in standard deviations.

        Where the noise varies, they must lie well beyond even the `widest` of it.
        """
        scatter, fitted, out = self.scatter, self.fitted, ~self.clean
        sampled = scatter.count > BLOCK and not scatter.heavy_tailed
        if not (sampled or out.any()):
            return np.empty(0, int), np.empty(0)
        noise, limit = _yardstick(scatter, fitted)
        if widest is not None:
            noise, limit = max(noise, widest), 1.5 * limit
        found = [(scatter.sample[out], fitted.surprise(self.matrix[out], self.values[out]))]
        if scatter.data.noise.root is not None:
            found = [_causes(scatter, self.matrix, self.values, found[0][0], limit * noise)]
        if sampled:
            found += [_among(scatter, b, degree, fitted, limit * noise) for b in scatter.blocks]
        rows, distances = (np.concatenate(part) for part in zip(*found, strict=True))
        distances = np.abs(distances) / noise
        beyond = distances > (0 if widest is None else limit)
        return rows[beyond], distances[beyond]


def _suspects(
    matrix: Array, values: Array, fitted: Projection
) -> tuple[Integers, Array, Projection]:
    """The rows that stand out, the furthest first; their distances; and the fit to the rest."""
    most, suspects = max(fitted.dof // 4, 1), np.empty(0, int)
    distances = np.abs(fitted.standardised(matrix, values))
    for _ in range(_ROUNDS):
        typical = np.median(distances[distances > 0]) if distances.any() else 0
        count = min(max(int(np.count_nonzero(distances > _SUSPECT * typical)), 1), most)
        furthest = np.argsort(-distances)[:count]
        if set(furthest) == set(suspects):
            break
        suspects = furthest
        fitted = Projection.of(np.delete(matrix, suspects, axis=0), np.delete(values, suspects))
        distances = np.abs(fitted.standardised(matrix, values))
        distances[suspects] = np.abs(fitted.surprise(matrix[suspects], values[suspects]))
    suspects = suspects[np.argsort(-distances[suspects])]
    return suspects, distances[suspects], fitted


def _convict(scatter: Scatter, suspects: Integers, distances: Array, rest: Projection) -> Integers:
    """Readmit suspects from the nearest outwards, until one is too far from those admitted."""
    squares, dof = rest.squares, rest.dof
    for place in range(len(suspects), 0, -1):
        distance = float(distances[place - 1])
        noise, noise_dof = _noise(scatter, squares, dof)
        # Leaving out several of few points flatters the rest, and there are many ways to do it.
        ways = scatter.count * (1 if place == 1 else 4 * place)
        if 2 * special.stdtr(noise_dof, -distance / noise) * ways < _LEVEL:
            return suspects[:place]
        squares, dof = squares + distance**2, dof + 1
    return suspects[:0]


def _yardstick(scatter: Scatter, fitted: Projection) -> tuple[float, float]:
    """The noise of the fitted points, and how many times that it takes to be an outlier."""
    noise, dof = _noise(scatter, fitted.squares, fitted.dof)
    return noise, -float(special.stdtrit(dof, _LEVEL / scatter.count / 2))


def _noise(scatter: Scatter, squares: float, dof: int) -> tuple[float, float]:
    """The stated noise, if these points bear it out, or else their own; with its dof."""
    if (stated := scatter.stated) is not None:
        test = chi_square(squares, dof, stated)
        if test is None or test.p_value > 0.05:
            return max(stated, scatter.rounding), math.inf
    return max(math.sqrt(squares / dof), scatter.least_noise), dof


def _among(
    scatter: Scatter, block: slice, degree: int, fitted: Projection, least: float
) -> tuple[Integers, Array]:
    """The outliers in a block of rows, apart from those of the sample."""
    matrix, values = scatter.matrix(block, degree), scatter.values(block)
    far = np.flatnonzero(np.abs(fitted.residuals(matrix, values)) > least)
    far = far[~np.isin(far + block.start, scatter.sample)] if len(far) else far
    distances = fitted.surprise(matrix[far], values[far])
    return far[np.abs(distances) > least] + block.start, distances[np.abs(distances) > least]


def _causes(
    scatter: Scatter, matrix: Array, values: Array, rows: Integers, least: float
) -> tuple[Integers, Array]:
    """Whitening correlated noise smears an outlier over later rows. Keep those that explain it."""
    spikes = scatter.whiten((np.arange(len(values))[:, None] == rows) * 1.0, slice(None))
    fitted = Projection.of(np.column_stack([matrix, spikes]), values)
    distances = (fitted.coef / np.linalg.norm(fitted.axes, axis=1))[matrix.shape[1] :]
    kept = np.abs(distances) >= min(least, np.abs(distances).max())
    return rows[kept], distances[kept]
