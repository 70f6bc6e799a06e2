"""Each observation as predicted from the others: exactly in closed form, and else by reweighting.

Each cell of a prior is a linear fit. Without a row the cells are weighed again, by dividing out the
density that each gave to it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy.linalg import norm
from scipy.special import logsumexp, softmax

from bayespoly._data.observations import Observations
from bayespoly._diagnostics.classical import Regression
from bayespoly._diagnostics.residuals import normal_rows, relative_noise, residuals
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, log_evidence, score
from bayespoly._engine.validation import LeftOut, LinearFits, columns_of, stretches
from bayespoly._model.inference import measured
from bayespoly._model.state import State
from bayespoly._noise.outliers import blunder_log_density
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.qr import stack, triangle
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.mixture import log_average, t_logpdf
from bayespoly._posterior.pointwise import Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._types import Array, Integers, Mask

#: Cells times points, or a like cost in terms. Past it only the most probable cells are kept.
_BUDGET = 2**21
#: A subtraction that leaves less than this share has lost too many digits.
_FRAGILE = 1e-6


class Predictions(NamedTuple):
    """For each observation, in the unit of y. NaN where the other points cannot tell."""

    leverage: Array
    errors: Array
    #: The errors over the scale of their prediction.
    studentized: Array
    log_density: Array
    pareto_k: Array | None = None


def leave_one_out(state: State, data: Observations) -> Predictions:
    return _by_importance(state, data) if state.method.sampled else _exactly(state, Rows.of(data))


def rms_error(state: State, data: Observations, errors: Array) -> float:
    """The root mean square over the rows that count, each weighted by its stated precision."""
    weight = np.ones(len(errors)) if data.noise.precision is None else np.sqrt(data.noise.precision)
    weight[data.rows.searchsorted(state.noise.discounted)] = 0
    return float(norm(errors * weight, check_finite=False) / norm(weight))


def _exactly(state: State, observed: Rows) -> Predictions:
    rows = state.noise.apply(measured(observed, state.model))
    leverage, errors, scale, log_density, noise = _CellMixture.of(state, rows).predictions()
    if rows.place is None and state.noise.shape is None:
        return Predictions(leverage, errors, errors / scale, log_density)

    # From the rows that were fitted back to the observations.
    place = np.arange(len(rows)) if rows.place is None else rows.place
    leverage, errors, scale, log_density, noise = (
        each[place] for each in (leverage, errors, scale, log_density, noise)
    )
    own, absent = relative_noise(state, observed), place < 0
    members = np.bincount(place + 1)[place + 1] * ~absent
    leverage *= _shares(place, own)
    # A repeat is predicted as the mean at its x is, and has its own scatter about that mean.
    scatter = np.maximum(own**2 - rows.weight[place] ** -2, 0) * (members > 1)
    errors += observed.y - rows.y[place]
    scale = np.hypot(scale, noise * np.sqrt(scatter))
    if absent.any():
        errors[absent], scale[absent], noise[absent] = _unseen(state, observed, absent)
    dof = np.where(absent, state.posterior.dof, state.posterior.dof - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        log_density = np.where(members == 1, log_density, _t_density(errors, scale, dof))
    if (shape := state.noise.shape) is not None:
        sigma = np.minimum(noise * own, scale)
        blur = np.sqrt((scale / sigma) ** 2 - 1)
        log_density = logsumexp(shape.log_densities(errors / sigma, blur), axis=0) - np.log(sigma)
    if (blunder := np.isin(observed.labels, state.noise.discounted)).any():
        as_blunder = blunder_log_density((errors / scale)[blunder], scale[blunder])
        log_density[blunder] = as_blunder + math.log(blunder.mean())
    return Predictions(leverage, errors, errors / scale, log_density)


def _shares(place: Integers, noise: Array) -> Array:
    """Each observation's weight in the row that holds it; zero if none does."""
    return np.asarray((place >= 0) * noise**-2 / np.bincount(place + 1, noise**-2)[place + 1])


def _unseen(state: State, observed: Rows, absent: Mask) -> tuple[Array, Array, float]:
    """The errors of observations that the fit left out, their scales, and the posterior's noise."""
    rows, posterior = observed.uncorrelated[np.flatnonzero(absent)], state.posterior
    errors = residuals(state, rows.x, rows.y)
    if not posterior.dof:
        return errors, np.full(len(errors), np.nan), np.nan
    unit = state.factor.unit
    doubt = unit * np.linalg.norm(state.design.matrix(rows.x) @ (posterior.root / unit), axis=1)
    return errors, np.hypot(doubt, posterior.noise * relative_noise(state, rows)), posterior.noise


def _t_density(errors: Array, scale: Array, dof: Array | float) -> Array:
    return np.asarray(t_logpdf(errors / scale, np.asarray(dof)) - np.log(scale))


@dataclass(frozen=True, eq=False)
class _CellMixture:
    """The posterior of the most probable candidate, as a mixture over the prior's cells."""

    state: State
    rows: Rows
    problem: Problem
    cells: Cells
    #: The log posterior probability of each cell, up to a constant, as a column.
    log_weight: Array
    #: Whether the prior has several cells, however many of them are kept.
    is_mixture: bool

    @classmethod
    def of(cls, state: State, rows: Rows) -> "_CellMixture":
        problem, prior = state.problem.up_to(state.degree), state.model.prior
        # Without an outlier the data may favour cells that have no weight with it, so take all.
        problem, cells, log_weights, _ = prior.cells(problem, max(len(rows) - 1, 1))
        if len(cells) == 1:
            return cls(state, rows, problem, cells, np.zeros((1, 1)), is_mixture=False)
        evidence = log_evidence(problem, cells, score(problem, cells, np.array([problem.size])))
        log_weight = (evidence[0] + log_weights).T
        affordable = _BUDGET // max(len(rows), problem.size**2 // 8)
        kept = np.argsort(-log_weight[:, 0])[: max(affordable, 1)]
        return cls(state, rows, problem, cells[kept], log_weight[kept], is_mixture=True)

    def predictions(self) -> Array:
        """Each row's leverage, error, scale and log density, and the noise of the other rows."""
        result, unit = np.empty((5, len(self.rows))), self.problem.unit[0]
        for left in self._fits.leave_one_out(self.rows, 2**17):
            with np.errstate(divide="ignore", invalid="ignore"):
                found, fragile = self._downdated(left)
                for i in np.flatnonzero(fragile):
                    found[1:, i] = self._refitted(left.positions[i], left.columns[[i]])
            found[1:3] *= unit / left.weight
            found[3] -= np.log(unit / left.weight)
            found[4] *= unit
            result[:, left.positions] = found
        return result

    def _downdated(self, left: LeftOut) -> tuple[Array, Mask]:
        """The predictions by the shortcut, and the rows for which that has lost too many digits."""
        whole, slack = self._squares, left.slack
        squares = np.maximum(whole - left.errors**2 * slack, 1e-14 * whole)
        each = self._each_cell(left.errors, 1 / slack, squares)
        log_weight = self.log_weight - np.nan_to_num(each[2])
        unsafe = slack < _FRAGILE
        if self.problem.noise is None and self._dof > 0:
            unsafe |= squares * slack < _FRAGILE**1.5 * whole
        fragile = (unsafe & (log_weight > log_weight.max(axis=0) - 40)).any(axis=0)
        leverage = np.clip(1 - softmax(self.log_weight[:, 0]) @ slack, 0, 1)
        return np.array([leverage, *_mixed(log_weight, *each)]), fragile

    def _refitted(self, index: int, columns: Array) -> Array:
        """All but the leverage, by solving without the row. Few rows can need it."""
        if self._dof < 0 or len(self.rows) < 2:
            return np.full(4, np.nan)
        problem, flat = self._without(index), self.cells.flat
        strengths = np.linalg.svd(problem.triangle[0, :flat, :flat], compute_uv=False)
        if (strengths <= 1e-14 * len(self.rows) ** 0.5).any():
            return np.full(4, np.nan)
        rest = replace(self, problem=problem)
        if self.is_mixture and (self._dof or problem.noise is not None):
            conditioned = self.state.model.prior.condition(problem)
            rest = replace(rest, cells=conditioned.cells, log_weight=np.log(conditioned.weights.T))
        errors, spread = rest._fits.residuals(columns), 1 + rest._fits.leverage(columns)
        return np.ravel(_mixed(rest.log_weight, *self._each_cell(errors, spread, rest._squares)))

    def _without(self, index: int) -> Problem:
        """The same problem, in the same coefficients, for all the rows but one."""
        problem, size = self.problem, self.problem.size

        def reduced(part: Rows, own: slice) -> Array:
            columns = part.whiten(columns_of(problem, part))[own]
            if problem.directions is not None:
                columns = np.column_stack([columns[:, :-1] @ problem.directions, columns[:, -1]])
            return triangle(columns)

        others = self.rows[np.delete(np.arange(len(self.rows)), index)]
        whole = stack(reduced(part, own) for _, part, own in stretches(others))
        return replace(
            problem,
            triangle=whole[None, :size, :size],
            target=whole[None, :size, size],
            misfit=whole[size, size:] ** 2,
            count=problem.count - 1,
        )

    def _each_cell(self, errors: Array, spread: Array, squares: Array) -> list[Array]:
        """The errors, their scale, their log density and the noise, for each (cell, row)."""
        if self.problem.noise is not None:
            noise, dof = np.full_like(errors, self.problem.noise[0]), np.inf
        else:
            dof = self._dof if self._dof > 0 else np.nan
            rounding = self.state.problem.rounding  # A flat prior's own problem has none.
            noise = np.sqrt(np.maximum(squares, rounding) / dof)
        scale = noise * np.sqrt(spread)
        return [errors, scale, _t_density(errors, scale, dof), noise]

    @property
    def _dof(self) -> int:
        return int(self.state.factor.count - 1 - self.cells.flat)

    @cached_property
    def _fits(self) -> LinearFits:
        return LinearFits.of_cells(self.problem, self.cells)

    @cached_property
    def _squares(self) -> Array:
        return np.asarray(score(self.problem, self.cells, np.array([self.problem.size]))[1][0].T)


def _mixed(log_weight: Array, *each_cell: Array) -> list[Array]:
    """From the errors, scales, log densities and noise of each cell to those of their mixture."""
    if len(log_weight) == 1:
        return [each[0] for each in each_cell]
    errors, scale, log_density, noise = each_cell
    log_weight = log_weight - log_average(log_weight, 1)
    weights = np.exp(log_weight)
    error = (weights * errors).sum(axis=0)
    variance = (weights * (scale**2 + (errors - error) ** 2)).sum(axis=0)
    noise = np.sqrt((weights * noise**2).sum(axis=0))
    return [error, np.sqrt(variance), log_average(log_weight + log_density, 1), noise]


def _by_importance(state: State, data: Observations) -> Predictions:
    """Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).

    Weighting each draw by the inverse of a point's likelihood removes that point's influence.
    """
    from bayespoly._numerics.arviz import psis

    draws = cast(Sample, state.posterior)
    pointwise = Pointwise(draws, state.average.design, data, nodes_of(data), state.noise)
    result, unit = np.empty((4, len(data.y))), state.factor.unit
    for block in blocks(len(data.y), 2**20 // len(draws.coef)):
        log_likelihood = pointwise.log_likelihood(block).T
        errors, z = (each.T for each in pointwise.conditional_residuals(block))
        errors = errors / unit
        log_weights, pareto_k = psis(-log_likelihood)
        weights = np.exp(log_weights)
        result[:, block] = (
            unit * np.vecdot(weights, errors),
            np.vecdot(weights, z) / np.sqrt(1 + _curve_variance(weights, errors, z)),
            logsumexp(log_weights + log_likelihood, axis=1),
            pareto_k,
        )
    observed = normal_rows(state, data)
    rows = state.noise.apply(observed)
    leverage = Regression.of(rows, state.design, state.model.through).leverage()
    if rows.place is not None:
        leverage = leverage[rows.place] * _shares(rows.place, relative_noise(state, observed))
    return Predictions(leverage, *result)


def _curve_variance(weights: Array, errors: Array, z: Array) -> Array:
    """The variance of the left-out curve over that of the noise, whose scale is errors / z."""
    deviations = errors - np.vecdot(weights, errors)[:, None]
    sizes = np.vecdot(weights, errors**2)
    share = np.vecdot(weights, deviations**2) / np.where(sizes > 0, sizes, np.inf)
    return np.asarray(share * np.vecdot(weights, z**2))
