"""The one solver: a Gaussian prior is a triangle of rows stacked under the problem's.

A prior may be a mixture of such triangles, its cells. Least squares is the cell of zero rows.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from bayespoly._factor.triangles import rotate, stack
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

    @property
    def flat(self) -> int:
        return len(self.shape) - int(np.count_nonzero(self.shape.diagonal()))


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


def _solve(problem: Problem, cells: Cells) -> Iterator[tuple[slice, Array, Array]]:
    """For batches of cells: the triangles of data and prior together, and the rotated target."""
    size, count = problem.size, cells.scales.shape[1]
    designs = max(len(problem.triangle), len(cells.scales))
    step = max(1, _BATCH // (2 * (size + 1) * (designs * size + len(problem.target))))
    for start in range(0, count, step):
        batch = slice(start, start + step)
        scales = cells.scales[:, batch]
        columns = np.empty((designs, scales.shape[1], size, 2 * size))
        columns[..., :size] = problem.triangle.mT[:, None]
        np.multiply(scales[..., None, :], cells.shape.T, out=columns[..., size:])
        yield batch, *rotate(columns.mT, problem.target)


def score(problem: Problem, cells: Cells, sizes: Integers) -> Scores:
    """Scores for the leading `sizes` coefficients: each lower degree is a leading block."""
    prior = cells.scales * cells.shape.diagonal()
    log_prior = np.log(np.abs(prior) + (prior == 0))
    occam, squares = [], []
    for batch, triangles, rotated in _solve(problem, cells):
        left_out = np.arange(rotated.shape[-1])[:, None] >= sizes
        log_posterior = np.log(np.abs(triangles.diagonal(axis1=-2, axis2=-1)))
        occam.append((log_prior[:, batch] - log_posterior) @ (1.0 - left_out[: problem.size]))
        tails = np.square(rotated).reshape(-1, len(left_out)) @ left_out.astype(float)
        squares.append(tails.reshape(*rotated.shape[:2], -1))
    total = np.concatenate(squares, axis=1) + problem.misfit[:, None, None]
    # Below rounding level a smaller residual is no evidence; without this, exact data overfit.
    np.maximum(total, problem.rounding[:, None, None], out=total)
    return Scores(np.concatenate(occam, axis=1), total)


def log_evidence(problem: Problem, cells: Cells, scores: Scores) -> Array:
    """log p(y) for each (series, cell, size). An unknown σ has the prior 1/σ²."""
    half_dof = (problem.count - cells.flat) / 2
    constant = problem.log_precision / 2 - half_dof * (np.log(np.pi) + 2 * np.log(problem.unit))
    if problem.noise is None:
        constant += gammaln(half_dof)
        penalty = half_dof[:, None, None] * np.log(scores.squares)
    else:
        constant -= half_dof * (np.log(2) + 2 * np.log(problem.noise))
        penalty = scores.squares / (2 * problem.noise**2)[:, None, None]
    return np.asarray(scores.log_occam - penalty + constant[:, None, None])


@dataclass(frozen=True)
class Conditioned:
    """A prior after it has met the data, at one degree."""

    problem: Problem
    cells: Cells
    #: The posterior probability of each (series, cell).
    weights: Array
    log_evidence: Array
    hyperparameters: Mapping[str, Array] = field(default_factory=dict)

    def moments(self) -> Moments:
        """The Student-t with the mean and covariance of the mixture over the cells."""
        problem, size = self.problem, self.problem.size
        weights = np.where(self.weights > _NEGLIGIBLE, self.weights, 0)
        with_mass = np.flatnonzero(weights.any(axis=0))
        weights = weights[:, with_mass] / weights.sum(axis=1, keepdims=True)
        dof = problem.count - self.cells.flat
        if problem.noise is not None:
            dof = np.full_like(dof, np.inf)
        means, variances = np.empty((*weights.shape, size)), np.empty(weights.shape)

        def spreads() -> Iterator[Array]:
            """Rows whose squares add up to the scale matrix: within cells, then between them."""
            for batch, triangles, rotated in _solve(problem, self.cells[with_mass]):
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
        squares = np.einsum("...i,...i", residuals, residuals) + problem.misfit[:, None]
        return np.maximum(squares, problem.rounding[:, None]) / np.maximum(dof, 1)[:, None]


def condition_on_one(problem: Problem, cell: Cells, **hyperparameters: Array) -> Conditioned:
    """The posterior under a prior of a single cell."""
    evidence = log_evidence(problem, cell, score(problem, cell, np.array([problem.size])))[:, 0, 0]
    return Conditioned(problem, cell, np.ones((len(evidence), 1)), evidence, hyperparameters)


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
