"""A prior after it has met the data, at one degree."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, Scores, Solution, log_evidence
from bayespoly._numerics.qr import triangle
from bayespoly._types import Array, Integers

_NEGLIGIBLE = 1e-11
#: The most that a cell's noise variance counts for, as a multiple of the likeliest cells'.
_MAX_VARIANCE = 10


class Moments(NamedTuple):
    """A Student-t over the Chebyshev coefficients of each series; normal if dof is infinite."""

    mean: Array  # (series, terms)
    root: Array  # (series, terms, free); root @ rootᵀ is the scale matrix
    dof: Array
    noise: Array


class Solved(Protocol):
    problem: Problem
    cells: Cells

    @property
    def squares(self) -> Array:
        """The least sum of squares of each (series, cell)."""

    def scores(self, sizes: Integers) -> Scores: ...

    @property
    def means(self) -> Array:
        """Each cell's posterior mean, (series, cells, free)."""

    def spread(self, variances: Array) -> Array:
        """Rows, (series, any, free), whose squares add up to the sum of the cells' covariances at
        these noise variances."""


@dataclass(frozen=True)
class Conditioned:
    solution: Solved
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

    @property
    def mean(self) -> Array:
        """That of the `moments` alone, at a fraction of their cost."""
        return self.problem.coefficients(self._mixed[1][:, 0])

    def moments(self) -> Moments:
        """The Student-t with the mean and covariance of the mixture over the cells."""
        problem, (weights, mean) = self.problem, self._mixed
        if problem.noise is None:
            dof, squares = problem.count - self.cells.flat, self.solution.squares
            share = weights * _restraint(weights, squares)
            variances = share * squares / np.maximum(dof, 1)[:, None]
        else:
            dof, share = np.full(len(weights), np.inf), weights
            variances = share * problem.noise[:, None] ** 2
        rows = self.solution.spread(variances)
        if weights.shape[1] > 1:
            # A Student-t's scale matrix is (1 − 2/dof) times its covariance.
            share = share * np.maximum(1 - 2 / dof, 0)[:, None]
            between = self.solution.means - mean
            between *= np.sqrt(share)[..., None]
            rows = triangle(np.concatenate([rows, between], axis=1))
        noise = problem.unit * np.sqrt(variances.sum(axis=1))
        return Moments(self.mean, problem.displacements(rows.mT), dof, noise)

    @cached_property
    def _mixed(self) -> tuple[Array, Array]:
        """The weights of the cells that count, and the mean of their free coefficients."""
        weights = self.weights * (self.weights > _NEGLIGIBLE)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights, weights[:, None] @ self.solution.means


def _restraint(weights: Array, squares: Array) -> Array | float:
    """The factor that keeps each cell's variance within `_MAX_VARIANCE`.

    With few points to spare, very improbable cells that put the signal down to noise would
    otherwise make up most of the variance, though they move no quantile of interest.
    """
    if weights.shape[1] == 1:
        return 1.0
    likeliest = np.square(weights)
    typical = np.exp(np.vecdot(likeliest, np.log(squares)) / likeliest.sum(axis=1))
    return np.asarray(np.minimum(_MAX_VARIANCE * typical[:, None] / squares, 1))


def condition_on_one(problem: Problem, cell: Cells, **hyperparameters: Array) -> Conditioned:
    """The posterior under a prior of a single cell."""
    solution = Solution(problem, cell)
    evidence = log_evidence(problem, cell, solution.scores(np.array([problem.size])))[:, 0, 0]
    return Conditioned(solution, np.ones((len(evidence), 1)), evidence, hyperparameters)
