"""Each point as predicted from all the others, exactly, for a closed-form fit.

A cell of the prior is a linear model, in which leaving a point out is an update of rank one. The
cells are then weighed again without the point, by dividing out the density that each gave it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import softmax

from bayespoly._diagnostics.scatter import BLOCK, Scatter
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, log_evidence, score, solve
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.qr import stack, triangle
from bayespoly._posterior.mixture import log_average, t_logpdf
from bayespoly._types import Array, Index, Integers, Mask

#: Cells times points, or a like cost in terms. Past it only the most probable cells are kept.
_BUDGET = 2**21
#: A subtraction that leaves less than this share has lost too many digits.
_FRAGILE = 1e-6


class LeftOut(NamedTuple):
    """For each point, in the unit of y. NaN where the other points cannot tell."""

    leverage: Array
    residuals: Array
    studentized: Array
    log_density: Array


def leave_out(scatter: Scatter, chosen: Integers | None = None) -> LeftOut:
    """Of every point, or of the `chosen` ones if the noise is independent."""
    chosen = np.arange(scatter.count) if chosen is None else chosen
    models, result = _Models.of(scatter, len(chosen)), np.empty((4, len(chosen)))
    for block in blocks(len(chosen), BLOCK):
        rows, weight = models.rows(chosen[block])
        for part in blocks(len(rows), 2**21 // models.cost):
            with np.errstate(divide="ignore", invalid="ignore"):
                found, fragile = models.downdated(rows[part])
                for index in np.flatnonzero(fragile):
                    found[1:, index] = models.refitted(
                        chosen[block][part][index], rows[part][index]
                    )
            result[:, block][:, part] = found
        scale = scatter.state.factor.unit / weight
        result[1, block] *= scale
        result[3, block] -= np.log(scale)
    return LeftOut(*result)


@dataclass(frozen=True, eq=False)
class _Models:
    """The cells, solved. Arrays run over cells first."""

    scatter: Scatter
    problem: Problem
    cells: Cells
    #: The log posterior probability of each cell, up to a constant.
    log_weight: Array
    #: Whether the prior has several cells, however many of them are kept.
    is_mixture: bool

    @classmethod
    def of(cls, scatter: Scatter, points: int) -> "_Models":
        state = scatter.state
        problem, prior = state.problem.up_to(state.degree), state.model.prior
        # Without an outlier the data may favour cells that have no weight with it, so take all.
        problem, cells, log_weights, _ = prior.cells(problem, max(scatter.count - 1, 1))
        if len(cells) == 1:
            return cls(scatter, problem, cells, np.zeros((1, 1)), is_mixture=False)
        evidence = log_evidence(problem, cells, score(problem, cells, np.array([problem.size])))
        log_weight = (evidence[0] + log_weights).T
        affordable = _BUDGET // max(points, problem.size**2 // 8)
        kept = np.argsort(-log_weight[:, 0])[: max(affordable, 1)]
        return cls(scatter, problem, cells[kept], log_weight[kept], is_mixture=True)

    @property
    def cost(self) -> int:
        return len(self.log_weight) * (self.problem.size + 8)

    def rows(self, block: Index) -> tuple[Array, Array]:
        """What each point adds to the whitened [design | y], and its weight in that.

        Under correlated noise, that is its part which the other points do not explain.
        """
        rows, root = self._whitened(block), self.scatter.data.noise.root
        if root is None:
            weight = self.scatter.weight(block)
            return rows, np.ones(1) if weight is None else weight
        inverse = lapack.dtrtri(root, lower=True)[0]
        weight = np.sqrt(np.einsum("ij,ij->j", inverse, inverse))
        return inverse.T @ rows / weight[:, None], weight

    def downdated(self, rows: Array) -> tuple[Array, Mask]:
        """The fields of `LeftOut` by the shortcut, and the points for which it is not safe."""
        solved = self._solved
        leverage, residuals = solved.at(rows)
        slack = np.maximum(1 - leverage, 1e-14)
        squares = np.maximum(solved.squares - residuals**2 / slack, 1e-14 * solved.squares)
        errors = residuals / slack
        scale, log_density = self._predictive(errors, 1 / slack, squares)
        log_weight = self.log_weight - np.nan_to_num(log_density)
        unsafe = slack < _FRAGILE
        if self.problem.noise is None and self._dof > 0:
            unsafe |= squares * slack < _FRAGILE**1.5 * solved.squares
        fragile = (unsafe & (log_weight > log_weight.max(axis=0) - 40)).any(axis=0)
        mean_leverage = np.minimum(softmax(self.log_weight[:, 0]) @ leverage, 1)
        return np.array([mean_leverage, *_mixed(log_weight, errors, scale, log_density)]), fragile

    def refitted(self, index: int, row: Array) -> Array:
        """All but the leverage, by solving without the point. Few points can need it."""
        reduced, size = stack(self._without(index, b) for b in self.scatter.blocks), len(row) - 1
        strengths = np.linalg.svd(reduced[: self.cells.flat, : self.cells.flat], compute_uv=False)
        if self._dof < 0 or (strengths <= 1e-14 * self.scatter.count**0.5).any():
            return np.full(3, np.nan)
        problem = replace(
            self.problem,
            triangle=reduced[None, :size, :size],
            target=reduced[None, :size, size],
            misfit=reduced[size, size:] ** 2,
            count=self.problem.count - 1,
        )
        rest, prior = replace(self, problem=problem), self.scatter.state.model.prior
        if self.is_mixture and (self._dof or problem.noise is not None):
            conditioned = prior.condition(problem)
            rest = replace(rest, cells=conditioned.cells, log_weight=np.log(conditioned.weights.T))
        spread, errors = rest._solved.at(row[None])
        predictive = self._predictive(errors, 1 + spread, rest._solved.squares)
        return np.ravel(_mixed(rest.log_weight, errors, *predictive))

    @property
    def _dof(self) -> int:
        return self.scatter.count - 1 - self.cells.flat

    @cached_property
    def _solved(self) -> "_Solved":
        means, inverses = solve(self.problem, self.cells)
        squares = score(self.problem, self.cells, np.array([self.problem.size])).squares
        return _Solved(np.ascontiguousarray(inverses[0]), means[0], squares[0].T)

    def _predictive(self, errors: Array, spread: Array, squares: Array) -> tuple[Array, Array]:
        """The scale of each cell's prediction, and the log density of its error."""
        if self.problem.noise is not None:
            scale, dof = self.problem.noise * np.sqrt(spread), np.inf
        else:
            dof = self._dof if self._dof > 0 else np.nan
            rounding = self.scatter.state.problem.rounding  # A flat prior's own problem has none.
            scale = np.sqrt(spread * np.maximum(squares, rounding) / dof)
        return scale, t_logpdf(errors / scale, np.array(dof)) - np.log(scale)

    def _whitened(self, block: Index) -> Array:
        problem, data = self.problem, self.scatter.data
        matrix, origin = problem.design.matrix(data.x[block]), problem.origin[0]
        y = (data.y[block] - origin[0] - matrix[:, 1:] @ origin[1:]) / problem.unit
        free = matrix if problem.directions is None else matrix @ problem.directions
        return self.scatter.whiten(np.column_stack([free, y]), block)

    def _without(self, index: int, block: slice) -> Array:
        """The triangle of a block's rows, less one point."""
        rows, root = self._whitened(block), self.scatter.data.noise.root
        alone = np.arange(block.start, block.start + len(rows)) == index
        if root is None:
            return triangle(rows[~alone])
        own = solve_triangular(root, alone * 1.0, lower=True, check_finite=False)
        return triangle(rows - np.outer(own, own @ rows / (own @ own)))


class _Solved(NamedTuple):
    inverses: Array
    means: Array
    squares: Array

    def at(self, rows: Array) -> tuple[Array, Array]:
        """For each (cell, row): the curve's variance over the noise's, and the residual."""
        matrix = rows[:, :-1].T
        parts = self.inverses.mT @ matrix
        return np.einsum("cij,cij->cj", parts, parts), rows[:, -1] - self.means @ matrix


def _mixed(log_weight: Array, errors: Array, scale: Array, log_density: Array) -> list[Array]:
    """Over the cells: the mean error, that over its scale, and the log density."""
    if len(errors) == 1:
        return [errors[0], errors[0] / scale[0], log_density[0]]
    log_weight = log_weight - log_average(log_weight, 1)
    weights = np.exp(log_weight)
    error = (weights * errors).sum(axis=0)
    variance = (weights * (scale**2 + (errors - error) ** 2)).sum(axis=0)
    return [error, error / np.sqrt(variance), log_average(log_weight + log_density, 1)]
