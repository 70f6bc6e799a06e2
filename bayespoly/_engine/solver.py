"""The one solver: a normal prior is a diagonal matrix of rows stacked under the problem's triangle.

QR turns the two into one triangle U, the root of the posterior precision for unit noise. A prior
may be a mixture of such matrices, its cells. Least squares is the cell whose rows are zero.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import gammaln

from bayespoly._engine import kernels
from bayespoly._engine.problem import Problem
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.qr import stack_triangles, triangle
from bayespoly._types import Array, Index, Integers

#: Up to this many coefficients the kernels take all cells at once. Past it their work no longer
#: fits the cache, and LAPACK's blocked routines, on one cell at a time, are faster.
_NARROW = 64
#: The most numbers that the rotated targets of one batch of cells may hold.
_BATCH = 2**22


@dataclass(frozen=True)
class Cells:
    """Priors under which diagonal · free ~ N(0, σ² I). A zero leaves its coefficient flat."""

    diagonals: Array  # (series or 1, cells, free), none negative
    #: The number of flat coefficients, which come first.
    flat: int

    @classmethod
    def scaled(cls, diagonal: Array, scales: Array) -> "Cells":
        """One diagonal, times a scale for each (series, cell)."""
        return cls(scales[..., None] * diagonal, int(np.count_nonzero(diagonal == 0)))

    def __len__(self) -> int:
        return int(self.diagonals.shape[1])

    def __getitem__(self, cells: Index) -> "Cells":
        return Cells(self.diagonals[:, cells], self.flat)


class Scores(NamedTuple):
    """What the evidence needs of each (series, size, cell)."""

    #: log(posterior volume / prior volume), for unit noise; one for all series that share it.
    log_occam: Array
    #: The least sum of squares, of the data's rows and the prior's together.
    squares: Array


class Solution(NamedTuple):
    """Each cell's posterior over the free coefficients: N(mean, σ² inverse @ inverseᵀ)."""

    means: Array  # (series, cells, free)
    inverses: Array  # (series or 1, cells, free, free), upper triangular


def score(problem: Problem, cells: Cells, sizes: Integers) -> Scores:
    """The scores of the leading `sizes` coefficients: each lower degree is a leading block of U."""
    included, left_out = _leading(problem.size, tuple(sizes.tolist()))
    parts = []
    for batch in blocks(len(cells), _BATCH // (problem.target.size + len(problem.target))):
        pivots, _, rotated = _rotate(problem, cells[batch], keep=False)
        prior = cells.diagonals[:, batch].mT
        log_shrinkage = np.log(np.where(prior == 0, 1, prior) / pivots)
        rotated[:, :-1] *= rotated[:, :-1]
        parts.append((included @ log_shrinkage, left_out @ rotated))
    log_occam, squares = parts[0] if len(parts) == 1 else map(np.dstack, zip(*parts, strict=True))
    return Scores(log_occam, problem.sum_of_squares(squares))


def log_evidence(problem: Problem, cells: Cells, scores: Scores) -> Array:
    """log p(y) for each (series, size, cell). An unknown σ has the prior 1/σ²."""
    half_dof = (problem.count - cells.flat) / 2
    constant = problem.log_precision / 2 - half_dof * (math.log(math.pi) + 2 * np.log(problem.unit))
    if problem.noise is None:
        constant += gammaln(half_dof)
        evidence = np.log(scores.squares)
        evidence *= -half_dof[:, None, None]
    else:
        constant -= half_dof * (math.log(2) + 2 * np.log(problem.noise))
        evidence = scores.squares / (-2 * problem.noise**2)[:, None, None]
    evidence += scores.log_occam
    evidence += constant[:, None, None]
    return np.asarray(evidence)


def solve(problem: Problem, cells: Cells) -> Solution:
    """The posterior under each cell, at the problem's own size."""
    _, reduced, rotated = _rotate(problem, cells, keep=True)
    (designs, size, _, count), series = reduced.shape, len(rotated)
    rotated = rotated.reshape(designs, series // designs, size + 1, count)
    inverses, means = np.zeros(reduced.shape), np.empty((designs, series // designs, size, count))
    if size <= _NARROW:
        kernels.back_substitute(reduced, rotated, inverses, means)
    else:
        for design, cell in np.ndindex(designs, count):
            upper, targets = reduced[design, ..., cell].T, rotated[design, :, :size, cell].T
            inverses[design, ..., cell] = lapack.dtrtri(upper)[0].T
            means[design, ..., cell] = lapack.dtrtrs(upper, targets)[0].T
    return Solution(means.reshape(series, size, count).mT, inverses.transpose(0, 3, 2, 1))


def mix(
    problem: Problem, cells: Cells, weights: Array, within: Array, between: Array
) -> tuple[Array, Array]:
    """The cells' mean under `weights`, and a root of their spread; all are by (series, cell).

    The spread sums each cell's inverse @ inverseᵀ times `within`, and the outer product of its
    mean's distance from the overall mean times `between`.
    """
    size, deviations = problem.size, np.sqrt(within)
    if len(cells) == 1:
        means, inverses = solve(problem, cells)
        return means[:, 0], deviations[..., None] * inverses[:, 0]
    roots = np.zeros((len(weights), size, size))
    if size <= _NARROW:
        means, inverses = solve(problem, cells)
    else:
        # The inverses may not all fit in memory. Reversed and transposed, they stack as triangles.
        means = np.empty((*weights.shape, size))
        for cell in range(len(cells)):
            means[:, cell : cell + 1], inverses = solve(problem, cells[cell : cell + 1])
            for series in np.flatnonzero(deviations[:, cell]):
                rows = deviations[series, cell] * inverses[series % len(inverses), 0, ::-1, ::-1].T
                roots[series] = stack_triangles(roots[series], rows, np.empty(0))[0]
    mean = weights[:, None] @ means
    distances = (means - mean) * np.sqrt(between)[..., None]
    if size <= _NARROW:
        parts = inverses.transpose(0, 3, 2, 1), deviations, distances.mT
        kernels.mixture_root(*map(np.ascontiguousarray, parts), roots)  # type: ignore[call-arg]
        return mean[:, 0], roots
    reversed_rows = triangle(np.concatenate([roots, distances[..., ::-1]], axis=1))
    return mean[:, 0], reversed_rows[:, ::-1, ::-1].mT


def _rotate(problem: Problem, cells: Cells, keep: bool) -> tuple[Array, Array, Array]:
    """The pivots, triangles and rotated targets of `kernels.rotate`, the targets by series.

    Series that share their triangle and their cells are so many right-hand sides of one design.
    Unless `keep` is true, the triangles are not to be read.
    """
    (series, size), count = problem.target.shape, len(cells)
    designs = max(len(problem.triangle), len(cells.diagonals))
    triangles, diagonals = np.empty((designs, size, size)), np.empty((designs, size, count))
    triangles[:], diagonals[:] = problem.triangle, cells.diagonals.mT
    targets = np.ascontiguousarray(problem.target).reshape(designs, series // designs, size)
    pivots = np.empty((designs, size, count))
    reduced = np.empty((designs if keep else int(size <= _NARROW), size, size, count))
    rotated = np.empty((designs, series // designs, size + 1, count))
    if size <= _NARROW:
        kernels.rotate(triangles, diagonals, targets, pivots, reduced, rotated)
        return pivots, reduced, rotated.reshape(series, size + 1, count)
    for design, top in enumerate(map(np.asfortranarray, triangles)):
        for cell in range(count):
            rows = np.diag(diagonals[design, :, cell]).T
            upper, fitted, rest = stack_triangles(top, rows, targets[design].T)
            pivots[design, :, cell] = np.abs(upper.diagonal())
            rotated[design, ..., cell] = np.vstack([fitted, np.square(rest).sum(axis=0)]).T
            if keep:
                reduced[design, ..., cell] = upper.T
    return pivots, reduced, rotated.reshape(series, size + 1, count)


@lru_cache(maxsize=256)
def _leading(size: int, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """Matrices that sum the leading `sizes` of `size` entries, and the rest of `size` + 1."""
    left_out = (np.arange(size + 1) >= np.array(sizes)[:, None]).astype(float)
    return 1 - left_out[:, :size], left_out
