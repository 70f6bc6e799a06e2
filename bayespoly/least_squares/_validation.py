"""The root mean squared error of least-squares fits at rows that they were not fitted to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from bayespoly._engine.factor import Factor
from bayespoly._engine.validation import LinearFits
from bayespoly._model.model import Model
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array, Integers


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Each result has an entry for each of several fits, and weights the rows by precision."""

    rows: Rows
    factor: Factor
    model: Model
    #: Makes the fits, from the factor of all the rows or of some.
    fits_to: Callable[[Factor], LinearFits]

    def on_test(self, test: Rows) -> Array:
        return self._root_mean(self._squares(self._fits, test, np.arange(len(test))), len(test))

    def on_folds(self, folds: Iterable[Integers]) -> Array:
        """Each fold is predicted from all the rows outside it."""
        squares, counts = zip(*((self._held_out(fold), len(fold)) for fold in folds), strict=True)
        return self._root_mean(np.sum(squares, axis=0), sum(counts))

    def leave_one_out(self) -> Array:
        """Only a row whose leverage is so near 1 that the shortcut loses its digits is refitted.

        There are few such rows, since the leverages add up to the number of coefficients.
        """
        fits, count, weight = self._fits, len(self.rows), self.rows.weight
        sizes = np.square(fits.components).sum(axis=1, keepdims=True)
        least_slack = np.clip(1e-8 * np.sqrt(count * fits.gather(sizes)), 1e-7, 1e-2)
        least_slack[np.isnan(fits.curves[:, 0])] = -np.inf
        squares = np.zeros(len(fits.curves))
        with np.errstate(invalid="ignore", over="ignore"):
            for left in fits.leave_one_out(self.rows):
                fragile = (left.slack < least_slack).any(axis=0)
                errors = left.errors * (~fragile * weight[left.positions] / left.weight)
                squares += np.vecdot(errors, errors)
                for row in left.positions[fragile]:
                    squares += self._held_out(np.array([row]))
        return self._root_mean(squares, count)

    @cached_property
    def _fits(self) -> LinearFits:
        return self.fits_to(self.factor)

    def _held_out(self, fold: Integers) -> Array:
        # The other rows' precisions keep their scale, so a penalty keeps its meaning.
        others = self.rows[np.delete(np.arange(len(self.rows)), fold)]
        if not len(others):
            return np.full(1, np.nan)
        fits = self.fits_to(Factor.of(others, self.model.design(others.x)))
        return self._squares(fits, self.rows, fold)

    def _squares(self, fits: LinearFits, rows: Rows, held: Integers) -> Array:
        """The weighted sum of squared errors, in the factor's unit so that it stays in range."""
        squares, weight = np.zeros(len(fits.curves)), rows.weight
        with np.errstate(invalid="ignore", over="ignore"):  # Far outside the data's range.
            for positions, errors in fits.held_out(rows, held):
                errors = errors * (weight[positions] * (fits.problem.unit / self.factor.unit))
                squares += np.vecdot(errors, errors)
        return squares

    def _root_mean(self, squares: Array, count: int) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(self.factor.unit * np.sqrt(squares / count))
