"""The one solver: a Gaussian prior is a triangle of rows stacked under the problem's.

A prior may be a mixture of such triangles, its cells. Least squares is the cell of zero rows.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bayespoly._distributions.distribution import blocks
from bayespoly._factor.triangles import rotate_with_diagonals, rotate_with_triangles, stack
from bayespoly._posterior.problem import Problem
from bayespoly._types import Array, Index, Integers

#: The most numbers that one batch of cells may hold, which bounds memory on large problems.
_BATCH = 2**22
_NEGLIGIBLE = 1e-11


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


class Moments(NamedTuple):
    """A Student-t over the Chebyshev coefficients of each series; normal if dof is infinite."""

    mean: Array  # (series, terms)
    root: Array  # (series, terms, free); root @ rootᵀ is the scale matrix
    dof: Array
    noise: Array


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

    def up_to(self, degree: int) -> "Solution":
        """The solution at a lower degree, whose triangles are the leading blocks of these."""
        if degree == self.problem.basis.degree:
            return self
        problem = self.problem.up_to(degree)
        size, scales = problem.size, self.cells.scales
        lower = Solution(problem, Cells(self.cells.shape[:size, :size], scales[..., :size]))
        if len(self._batches) == 1:
            ((_, triangles, rotated),) = self
            # What the dropped coefficients had explained is in the rest of `rotated` already.
            lower.problem = replace(problem, misfit=self.problem.misfit)
            lower._kept = triangles[..., :size, :size], rotated
        return lower

    def only(self, cells: Integers) -> Iterable[tuple[slice, Array, Array]]:
        if self._kept is None:
            return Solution(self.problem, self.cells[cells])
        return [(slice(None), self._kept[0].take(cells, axis=1), self._kept[1].take(cells, axis=1))]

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
        total += problem.misfit[:, None, None]
        # Below rounding level a smaller residual is no evidence; without this, exact data overfit.
        return Scores(log_occam, np.maximum(total, problem.rounding[:, None, None], out=total))

    def _rotate(self, cells: Cells) -> tuple[Array, Array]:
        problem, diagonal = self.problem, cells.shape.diagonal()
        own_designs = len(problem.triangle) == len(problem.target) and len(cells.scales) == 1
        many_small = own_designs and cells.scales.shape[1] > 8 and problem.size < 48
        if many_small and np.count_nonzero(cells.shape) == np.count_nonzero(diagonal):
            diagonals = cells.scales[0] * diagonal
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


@dataclass(frozen=True)
class Conditioned:
    """A prior after it has met the data, at one degree."""

    solution: Solution
    #: The posterior probability of each (series, cell).
    weights: Array
    log_evidence: Array
    hyperparameters: Mapping[str, Array] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.solution.problem

    @property
    def cells(self) -> Cells:
        return self.solution.cells

    def moments(self) -> Moments:
        """The Student-t with the mean and covariance of the mixture over the cells."""
        problem, size = self.problem, self.problem.size
        weights = self.weights * (self.weights > _NEGLIGIBLE)
        with_mass = weights.any(axis=0).nonzero()[0]
        weights = weights.take(with_mass, axis=1) / weights.sum(axis=1, keepdims=True)
        dof = problem.count - self.cells.flat
        if problem.noise is not None:
            dof = np.full_like(dof, np.inf)
        means, variances = np.empty((*weights.shape, size)), np.empty(weights.shape)

        def spreads() -> Iterator[Array]:
            """Rows whose squares add up to the scale matrix: within cells, then between them."""
            for batch, triangles, rotated in self.solution.only(with_mass):
                means[:, batch], inverses = _back_substitute(triangles, rotated[..., :size])
                variances[:, batch] = self._variances(rotated[..., size:], dof)
                rows = (
                    np.sqrt(weights[:, batch] * variances[:, batch])[..., None, None] * inverses.mT
                )
                yield rows.reshape(len(weights), rows.shape[1] * size, size)
            if len(with_mass) > 1:
                # A Student-t's scale matrix is (1 − 2/dof) times its covariance.
                share = weights * np.maximum(1 - 2 / dof, 0)[:, None]
                yield np.sqrt(share)[..., None] * (means - weights[:, None] @ means)

        root = problem.displacements(stack(spreads()).mT)
        mean = problem.coefficients((weights[:, None] @ means)[:, 0])
        return Moments(mean, root, dof, problem.unit * np.sqrt(np.vecdot(weights, variances)))

    def _variances(self, residuals: Array, dof: Array) -> Array:
        problem = self.problem
        if problem.noise is not None:
            return problem.noise[:, None] ** 2
        squares = np.vecdot(residuals, residuals) + problem.misfit[:, None]
        return np.maximum(squares, problem.rounding[:, None]) / np.maximum(dof, 1)[:, None]


def condition_on_one(problem: Problem, cell: Cells, **hyperparameters: Array) -> Conditioned:
    """The posterior under a prior of a single cell."""
    solution = Solution(problem, cell)
    evidence = log_evidence(problem, cell, solution.scores(np.array([problem.size])))[:, 0, 0]
    return Conditioned(solution, np.ones((len(evidence), 1)), evidence, hyperparameters)


def _back_substitute(triangles: Array, targets: Array) -> tuple[Array, Array]:
    """The solutions and the inverse triangles. Series that share a triangle go in one call."""
    designs, cells, size, _ = triangles.shape
    series = len(targets)
    sides = np.empty((designs, cells, size, size + series // designs))
    sides[..., :size] = np.eye(size)
    sides[..., size:] = targets.reshape(designs, series // designs, cells, size).transpose(
        0, 2, 3, 1
    )
    solved = np.linalg.solve(triangles, sides)
    return solved[..., size:].transpose(0, 3, 1, 2).reshape(targets.shape), solved[..., :size]
