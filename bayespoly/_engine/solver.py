"""The one solver: a Gaussian prior is a triangle of rows stacked under the problem's.

A prior may be a mixture of such triangles, its cells. Least squares is the cell of zero rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bayespoly._engine.problem import Problem
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.qr import rotate_with_diagonals, rotate_with_triangles
from bayespoly._types import Array, Index, Integers

#: The most numbers that one batch of cells may hold, which bounds memory on large problems.
_BATCH = 2**22


@dataclass(frozen=True)
class Cells:
    """Priors under which rows @ free ~ N(0, σ² I), where rows = diag(scales) @ shape.

    A row of zeros in `shape` leaves its coefficient flat.
    """

    shape: Array  # (free, free), upper triangular
    scales: Array  # (series or 1, cells, free or 1)

    def __getitem__(self, cells: Index) -> "Cells":
        return Cells(self.shape, self.scales[:, cells])

    @cached_property
    def flat(self) -> int:
        return int(self.shape.diagonal().tolist().count(0))


class Scores(NamedTuple):
    """What the evidence needs of each (series, cell, size)."""

    #: log(posterior volume / prior volume), for unit noise.
    log_occam: Array
    #: The least sum of squares, of the data's rows and the prior's together.
    squares: Array


class Solution:
    """For each cell, the triangle of data and prior together, and the target rotated with it.

    Iterating gives `(cells, triangles, rotated)` in batches. A solution too large to keep is
    computed afresh on each pass.
    """

    def __init__(self, problem: Problem, cells: Cells) -> None:
        self.problem, self.cells = problem, cells
        size, count = problem.size, cells.scales.shape[1]
        designs = max(len(problem.triangle), len(cells.scales))
        step = _BATCH // (2 * (size + 1) * (designs * size + len(problem.target)))
        self._batches = blocks(count, step)
        self._kept: tuple[Array, Array] | None = None

    def __iter__(self) -> Iterator[tuple[slice, Array, Array]]:
        if len(self._batches) > 1:
            return ((batch, *self._rotate(self.cells[batch])) for batch in self._batches)
        self._kept = self._kept or self._rotate(self.cells)
        return iter([(slice(None), *self._kept)])

    @cached_property
    def squares(self) -> Array:
        tails = [rotated[..., self.problem.size :] for _, _, rotated in self]
        return self.problem.sum_of_squares(np.hstack([np.vecdot(tail, tail) for tail in tails]))

    @property
    def means(self) -> Array:
        return self._inverted[0]

    def spread(self, variances: Array) -> Array:
        return np.asarray(np.sqrt(variances)[..., None] * self._inverted[1])

    @cached_property
    def _inverted(self) -> tuple[Array, Array]:
        """The means, and the transposed inverse of the triangle. There must be a single cell."""
        ((_, triangles, rotated),) = self
        designs, _, size, _ = triangles.shape
        series = len(rotated)
        # Series that share a triangle are so many right-hand sides of one system.
        sides = np.empty((designs, size, size + series // designs))
        sides[..., :size] = np.eye(size)
        sides[..., size:] = rotated[:, 0, :size].reshape(designs, series // designs, size).mT
        solved = np.linalg.solve(triangles[:, 0], sides).mT
        return solved[:, size:].reshape(series, 1, size), solved[:, :size]

    def scores(self, sizes: Integers) -> Scores:
        """Scores for the leading `sizes` coefficients: each lower degree is a leading block."""
        problem = self.problem
        prior = np.abs(self.cells.scales * self.cells.shape.diagonal())
        prior += prior == 0
        parts = []
        for batch, triangles, rotated in self:
            included, left_out = _leading(problem.size, rotated.shape[-1], tuple(sizes.tolist()))
            shrinkage = prior[:, batch] / np.abs(triangles.diagonal(0, 2, 3))
            parts.append((np.log(shrinkage) @ included, np.square(rotated) @ left_out))
        log_occam, total = parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))
        return Scores(log_occam, problem.sum_of_squares(total))

    def _rotate(self, cells: Cells) -> tuple[Array, Array]:
        problem, diagonal = self.problem, cells.shape.diagonal()
        own_designs = len(problem.triangle) == len(problem.target) and len(cells.scales) == 1
        many_small = own_designs and cells.scales.shape[1] > 8 and problem.size < 48
        if many_small and np.count_nonzero(cells.shape) == np.count_nonzero(diagonal):
            diagonals = cells.scales[0] * diagonal
            sizes = np.abs(diagonals[:, cells.flat :])
            if sizes.min(initial=1) > 1e-100 and sizes.max(initial=1) < 1e100:  # It squares them.
                return rotate_with_diagonals(problem.triangle, diagonals, problem.target)
        rows = cells.scales[..., None] * cells.shape
        return rotate_with_triangles(problem.triangle, rows, problem.target)


@lru_cache(maxsize=256)
def _leading(size: int, rows: int, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """Matrices that sum the leading `sizes` of `size` entries, and the rest of `rows` entries."""
    left_out = (np.arange(rows)[:, None] >= sizes).astype(float)
    return 1 - left_out[:size], left_out


def score(problem: Problem, cells: Cells, sizes: Integers) -> Scores:
    return Solution(problem, cells).scores(sizes)


def log_evidence(problem: Problem, cells: Cells, scores: Scores) -> Array:
    """log p(y) for each (series, cell, size). An unknown σ has the prior 1/σ²."""
    half_dof = (problem.count - cells.flat) / 2
    constant = problem.log_precision / 2 - half_dof * (math.log(math.pi) + 2 * np.log(problem.unit))
    if problem.noise is None:
        constant += gammaln(half_dof)
        penalty = half_dof[:, None, None] * np.log(scores.squares)
    else:
        constant -= half_dof * (math.log(2) + 2 * np.log(problem.noise))
        penalty = scores.squares / (2 * problem.noise**2)[:, None, None]
    return np.asarray(scores.log_occam - penalty + constant[:, None, None])
