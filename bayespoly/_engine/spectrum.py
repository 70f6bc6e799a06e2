"""A grid of diagonal priors that differ by a common factor, solved for every factor at once.

In the singular vectors of triangle @ diag(spread), the data and the prior are both diagonal. So
stacking a cell's rows under the data's is a matter of scalars, and one SVD for each shape of the
prior serves all its levels. It serves only one degree, though: weighing all degrees takes QR.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, Scores
from bayespoly._types import Array, Integers


class Spectrum(NamedTuple):
    """For each (series or 1, shape), with one entry or row per singular direction."""

    singular: Array
    #: The target's component in each direction, for each series.
    target: Array
    #: Each direction as a change in the free coefficients.
    directions: Array

    @classmethod
    def of(cls, problem: Problem, spreads: Array) -> "Spectrum":
        """`spreads` (shapes, penalised) are prior deviations; the first coefficient may be flat."""
        flat, triangle = problem.size - spreads.shape[1], problem.triangle[:, None]
        left, singular, right = np.linalg.svd(triangle[..., flat:, flat:] * spreads[:, None])
        directions = right * spreads[:, None]
        if flat:
            # A flat constant term takes whatever value fits the first row.
            constant = directions @ (triangle[..., :1, 1:] / -triangle[..., :1, :1]).mT
            directions = np.concatenate([constant, directions], axis=-1)
        return cls(singular[..., None, :], problem.target[:, None, None, flat:] @ left, directions)


@dataclass(eq=False)
class GridSolution:
    """The cells are each shape at the first level, then at the next."""

    problem: Problem
    cells: Cells
    spectrum: Spectrum
    #: The factor on the prior variances at each level, as a column.
    levels: Array

    def __post_init__(self) -> None:
        #: Posterior over prior variance: (series or 1, shapes, levels, directions).
        self._shrinkage = 1 / (1 + self.levels * self.spectrum.singular**2)

    @cached_property
    def squares(self) -> Array:
        unexplained = self._shrinkage @ self.spectrum.target.mT**2
        return self.problem.sum_of_squares(_by_cell(unexplained[..., 0]))

    def scores(self, sizes: Integers) -> Scores:
        """Those of the problem's own size, which is all that `sizes` may hold."""
        log_occam = _by_cell(np.log(self._shrinkage).sum(axis=-1)) / 2
        if self.cells.flat:
            log_occam -= np.log(abs(self.problem.triangle[:, 0, :1]))
        return Scores(log_occam[..., None], self.squares[..., None])

    @cached_property
    def means(self) -> Array:
        (singular, target, directions), problem = self.spectrum, self.problem
        # The directions go with the target first, since there are fewer of them than of levels.
        means = (self.levels * self._shrinkage * singular) @ (target.mT * directions)
        series, shapes, levels, size = means.shape
        means = means.transpose(0, 2, 1, 3).reshape(series, levels * shapes, size)
        if self.cells.flat:
            means[..., 0] += problem.target[:, :1] / problem.triangle[:, 0, :1]
        return np.asarray(means)

    def spread(self, variances: Array) -> Array:
        series, size, flat = len(variances), self.problem.size, self.cells.flat
        by_shape = variances.reshape(series, len(self.levels), 1, -1).transpose(0, 3, 2, 1)
        within = np.sqrt(by_shape @ (self.levels * self._shrinkage)).mT * self.spectrum.directions
        rows = np.zeros((series, within.shape[1] * (size - flat) + flat, size))
        rows[:, flat:] = within.reshape(rows[:, flat:].shape)
        if flat:
            rows[:, 0, 0] = np.sqrt(variances.sum(axis=1)) / self.problem.triangle[:, 0, 0]
        return rows


def _by_cell(values: Array) -> Array:
    """From (series, shapes, levels) to (series, cells)."""
    return values.mT.reshape(len(values), -1)
