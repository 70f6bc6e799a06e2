"""The error of a smoothers of linear fits at points that they have not seen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, lapack

from bayespoly._data.observations import Observations
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._engine.factor import Factor
from bayespoly._model.model import Model
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks
from bayespoly._terms.design import Design
from bayespoly._types import Array, Index, Integers

#: Numbers per block of rows, few enough to stay in the cache and off the slow path of malloc.
_BLOCK = 15_000


@dataclass(frozen=True)
class Smoothers:
    """Linear fits to the same data: one for each degree, or for each penalty."""

    design: Design
    #: Chebyshev coefficients, (fits, terms); NaN for a fit that the data do not determine.
    curves: Array
    #: At a design's row, the squares of components @ row add up to each fit's leverage...
    components: Array
    #: ...in this way, which maps (components, points) to (fits, points).
    gather: Callable[[Array], Array]


@dataclass(frozen=True)
class Validation:
    """Root mean squared errors, one per fit, with each point weighted by its precision."""

    data: Observations
    factor: Factor
    model: Model
    smoothers_of: Callable[[Factor], Smoothers]

    def on_test(self, test: Observations) -> Array:
        return self._root_mean(self._squares(self.smoothers_of(self.factor), test), len(test.y))

    def on_folds(self, folds: Iterable[Integers]) -> Array:
        """Each fold is predicted from all the rows outside it."""
        squares, counts = zip(*((self._held_out(fold), len(fold)) for fold in folds), strict=True)
        return self._root_mean(np.sum(squares, axis=0), sum(counts))

    def leave_one_out(self) -> Array:
        """From the leverages h, as residual / (1 − h), without refitting.

        Where h is so near 1 that this would lose its digits, the point is left out in earnest.
        There are few such points, since the leverages add up to the number of coefficients.
        """
        data, smoothers = self.data, self.smoothers_of(self.factor)
        count = len(data.y)
        sizes = np.square(smoothers.components).sum(axis=1, keepdims=True)
        least_slack = np.clip(1e-8 * np.sqrt(count * smoothers.gather(sizes)), 1e-7, 1e-2)
        least_slack[np.isnan(smoothers.curves[:, 0])] = -np.inf

        squares = np.zeros(len(smoothers.curves))
        correlated = data.noise.root is not None
        for rows in blocks(count, count if correlated else _rows_at_a_time(smoothers)):
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                errors, slack = self._shortcut(smoothers, rows)
                fragile = np.flatnonzero((slack < least_slack).any(axis=0))
                errors[:, fragile] = 0
                squares += _weighted_squares(errors, _precision(data.noise, rows))
            for row in fragile + rows.start:
                squares += self._held_out(np.array([row]))
        return self._root_mean(squares, count)

    def _shortcut(self, smoothers: Smoothers, rows: slice) -> tuple[Array, Array]:
        """The errors on leaving out each of the rows, and 1 − h; both (fits, rows)."""
        noise, matrix = self.data.noise, smoothers.design.matrix(self.data.x[rows]).T
        residuals, parts = (
            self._errors(smoothers, matrix, self.data.y[rows]),
            smoothers.components @ matrix,
        )
        if noise.root is None:
            leverage = smoothers.gather(np.square(parts, out=parts))
            slack = 1 - (leverage if noise.precision is None else leverage * noise.precision[rows])
            return residuals / slack, slack
        # To leave a point out is to give it a parameter of its own, which moves the curve by this.
        pulls, weighted = (
            cho_solve((noise.root, True), a.T, check_finite=False).T for a in (residuals, parts)
        )
        inverse = lapack.dtrtri(noise.root, lower=True)[0]
        alone = np.einsum("ij,ij->j", inverse, inverse)
        slack = 1 - smoothers.gather(weighted**2) / alone
        return residuals + smoothers.gather(parts * weighted) * pulls / (alone * slack), slack

    def _held_out(self, rows: Integers) -> Array:
        others = np.delete(np.arange(len(self.data.y)), rows)
        if not len(others):
            return np.full(1, np.nan)
        rest = Rows.of(_part(self.data, others))
        smoothers = self.smoothers_of(Factor.of(rest, self.model.design(rest.x)))
        return self._squares(smoothers, _part(self.data, rows))

    def _squares(self, smoothers: Smoothers, data: Observations) -> Array:
        squares = np.zeros(len(smoothers.curves))
        for rows in blocks(len(data.y), _rows_at_a_time(smoothers)):
            with np.errstate(invalid="ignore", over="ignore"):  # Far outside the data's range.
                errors = self._errors(
                    smoothers, smoothers.design.matrix(data.x[rows]).T, data.y[rows]
                )
                squares += _weighted_squares(errors, _precision(data.noise, rows))
        return squares

    def _errors(self, smoothers: Smoothers, matrix: Array, y: Array) -> Array:
        """In the factor's unit, so that their squares stay in range."""
        unit = self.factor.unit
        return np.asarray(y / unit - (smoothers.curves / unit) @ matrix)

    def _root_mean(self, squares: Array, count: int) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(self.factor.unit * np.sqrt(squares / count))


def _rows_at_a_time(smoothers: Smoothers) -> int:
    return max(_BLOCK // max(*smoothers.components.shape, len(smoothers.curves)), 256)


def _weighted_squares(errors: Array, precision: Array | None) -> Array:
    return np.asarray(np.vecdot(errors, errors if precision is None else errors * precision))


def _precision(noise: Uncertainty, rows: Index) -> Array | None:
    return None if noise.precision is None else noise.precision[rows]


def _part(data: Observations, rows: Integers) -> Observations:
    """Some of the rows. Their precisions keep their scale, so a penalty keeps its meaning."""
    root = data.noise.root
    if root is not None:
        root = np.linalg.cholesky(root[rows] @ root[rows].T)
    noise = replace(data.noise, precision=_precision(data.noise, rows), root=root)
    return Observations(data.variables, data.x[rows], data.y[rows], noise)
