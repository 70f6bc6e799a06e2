"""A prior after it has met the data, at one degree."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, log_evidence, mix, score
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array

_NEGLIGIBLE = 1e-11
#: The most that a cell's noise variance counts for, as a multiple of a credible one.
_MAX_VARIANCE = 10
#: With more points to spare, the evidence itself rules out the cells that shrink precise data.
_FEW_SPARE = 2


class Moments(NamedTuple):
    """A Student-t over the design's coefficients for each series; normal if dof is infinite."""

    mean: Array  # (series, terms)
    root: Array  # (series, terms, free); root @ rootᵀ is the scale matrix
    dof: Array
    noise: Array


@dataclass(frozen=True, eq=False)
class Conditioned:
    """The posterior of each series, as a mixture over the prior's cells."""

    problem: Problem
    cells: Cells
    #: For each (series, cell), its posterior probability and its least sum of squares.
    weights: Array
    squares: Array
    log_evidence: Array
    hyperparameters: Mapping[str, Array] = field(default_factory=dict)
    #: Under a single cell on the raw powers: the same problem, whose `coefficients` are theirs.
    raw: Problem | None = None

    @property
    def mean(self) -> Array:
        """The posterior mean of the design's coefficients, (series, terms)."""
        return self.problem.coefficients(self._free.mean)

    def moments(self) -> Moments:
        """The Student-t with the mean and covariance of the mixture over the cells."""
        _, root, dof, noise = self._free
        return Moments(self.mean, self.problem.displacements(root), dof, self.problem.unit * noise)

    def in_powers(self) -> tuple[Array, Array]:
        """The mean and the root of `moments`, for the user's coefficients: those of raw powers."""
        if (raw := self.raw) is None:
            return self.problem.in_powers(*self.moments()[:2])
        # Where the prior dominates, its balance with the data's pull keeps tiny values exact.
        free, stiffness = self._free.mean.copy(), self.cells.diagonals[:, 0]
        stiff = stiffness > np.linalg.norm(raw.triangle, axis=(1, 2))[:, None]
        pull = ((raw.target[:, None] - free[:, None] @ raw.triangle.mT) @ raw.triangle)[:, 0]
        free[stiff] = pull[stiff] / stiffness[stiff] / stiffness[stiff]
        return raw.with_exact_intercept(raw.coefficients(free), raw.displacements(self._free.root))

    @cached_property
    def _free(self) -> Moments:
        """The moments of the free coefficients, with the noise in the problem's unit."""
        problem, counts = self.problem, self.weights > _NEGLIGIBLE
        kept = np.flatnonzero(counts.any(axis=0))
        weights, squares = (self.weights * counts)[:, kept], self.squares[:, kept]
        weights /= weights.sum(axis=1, keepdims=True)
        if problem.noise is None:
            dof, share = problem.count - self.cells.flat, weights.copy()
            variances = squares / np.maximum(dof, 1)[:, None]
            if len(kept) > 1:
                weights, share = _restrained(problem, self.cells.flat, weights, variances)
            variances *= share
            # A Student-t's scale matrix is (1 − 2/dof) times its covariance.
            share *= 1 - 2 / np.maximum(dof, 2)[:, None]
        else:
            dof, share = np.full(len(weights), np.inf), weights
            variances = share * problem.noise[:, None] ** 2
        mean, root = mix(problem, self.cells[kept], weights, variances, share)
        return Moments(mean, root, dof, np.sqrt(variances.sum(axis=1)))


def _restrained(
    problem: Problem, flat: int, weights: Array, variances: Array
) -> tuple[Array, Array]:
    """The weight of each (series, cell) in the mean, and in the variance.

    With few points to spare, improbable cells that put the signal down to noise would shrink the
    mean and make up most of the variance, however precise the data. So a cell is weighted down
    where its noise variance is far above that of the likeliest cells, or of least squares.
    """
    likeliest = np.square(weights)
    typical = np.exp(np.vecdot(likeliest, np.log(variances)) / likeliest.sum(axis=1))

    def restraint(variance: Array) -> Array:
        return np.asarray(np.minimum(_MAX_VARIANCE * variance[:, None] / variances, 1))

    # A longer curve could come close to the points by chance.
    size = np.clip(np.minimum(problem.count - 1, problem.count // 2 + 2), flat + 1, problem.size)
    spare = problem.count - size
    if not (few := (spare <= _FEW_SPARE) & (problem.size <= problem.count)).any():
        return weights, weights * restraint(typical)
    rest = problem.target * (np.arange(problem.size) >= size[:, None])
    squares = problem.misfit + problem.rounding + np.vecdot(rest, rest)
    classical = np.where(few, squares / np.maximum(spare, 1), np.inf)
    # The fewer points are spare, the less their scatter rules out; with none, nothing.
    most = np.where(spare > 0, classical * (problem.count - flat) / np.maximum(spare, 1), np.inf)
    central = weights * restraint(classical) ** 2
    central /= central.sum(axis=1, keepdims=True)
    return central, weights * restraint(np.minimum(typical, most))


def condition_on_one(problem: Problem, cell: Cells, **hyperparameters: Array) -> Conditioned:
    """The posterior under a prior of a single cell."""
    scores = score(problem, cell, np.array([problem.size]))
    evidence, squares = log_evidence(problem, cell, scores)[:, 0, 0], scores.squares[:, 0]
    return Conditioned(problem, cell, np.ones_like(squares), squares, evidence, hyperparameters)
