"""A Gaussian prior, or a penalty, on the raw powers of x, as rows on the free coefficients."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from bayespoly._engine.conditioned import Conditioned, condition_on_one
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells
from bayespoly._terms.design import Design
from bayespoly._types import Array

_MAX_DIGITS = 140


class OnPowers(NamedTuple):
    #: Centred on the prior's mean, in free coefficients that the prior leaves independent. They
    #: no longer nest by degree.
    problem: Problem
    #: The diagonal of the prior's rows, which is zero for a flat constant.
    shape: Array
    #: The same problem, whose `coefficients` are those of raw powers. It keeps the digits of small
    #: ones, which cancel on the way from Chebyshev coefficients.
    raw: Problem

    def conditioned(self, scale: Array, **hyperparameters: Array) -> Conditioned:
        """The posterior with the rows times `scale`, which is √λ for each series."""
        gamma = effective_parameters(self.problem, self.shape, scale)
        cell = Cells.scaled(self.shape, scale[:, None])
        found = condition_on_one(self.problem, cell, **hyperparameters, gamma=gamma)
        return replace(found, raw=self.raw)


def on_powers(
    problem: Problem, penalize_intercept: bool, mean: Array | None = None, root: Array | None = None
) -> OnPowers:
    """The problem under the prior w ~ N(mean, root @ rootᵀ) on the coefficients of raw powers.

    That is up to a scale, and by default N(0, I). Exact points condition it.
    """
    design = problem.design
    if design.degree > highest_power(design):
        raise ValueError(
            f"Raw powers of this x overflow at degree {design.degree}. Pass lower degrees, centre "
            "and scale x, or use the default prior, which works in any units."
        )
    to_powers, size = design.to_powers(), problem.size
    directions = np.eye(size) if problem.directions is None else problem.directions
    skipped = 0 if penalize_intercept else 1
    flat = skipped if problem.directions is None else 0  # Only w₀ holds the constant coefficient.
    rows = (to_powers @ directions)[skipped:, flat:]
    mean = np.zeros(design.size) if mean is None else mean
    target = (mean - problem.origin @ to_powers.T)[:, skipped:] / problem.unit[:, None]
    if root is not None:
        rows, target = (solve_triangular(root, part, lower=True) for part in (rows, target.T))
        target = target.T

    change, scales, centre = np.eye(size), np.zeros(size), np.zeros_like(problem.target)
    rotation, scales[flat:], change[flat:, flat:] = _diagonalise(rows)
    centre[:, flat:] = target @ rotation / scales[flat:]
    problem = problem.along(change).centred_on(centre)

    moves, origin = to_powers @ (directions @ change), problem.origin @ to_powers.T
    moves[skipped:, flat:] = (rotation if root is None else root @ rotation) * scales[flat:]
    if len(rows) == size - flat:  # No exact point holds the prior away from its mean.
        origin[:, skipped:] = mean[skipped:]
    return OnPowers(problem, np.abs(scales), replace(problem, directions=moves, origin=origin))


def highest_power(design: Design) -> int:
    """The basis's degree, or the last one at which raw powers of its x stay well within range."""
    reach = np.maximum(np.abs(design.centre) + design.radius, 1)
    digits = (np.log10(reach) + np.maximum(np.log10(2 / design.radius), 0)).max()
    return min(int(_MAX_DIGITS / digits), design.degree)


def _diagonalise(rows: Array) -> tuple[Array, Array, Array]:
    """Orthonormal columns, their scales and a well-conditioned change: rows @ change = q · scales.

    For x far from zero the rows span hundreds of digits. Stacked under the data's as they are, the
    large would wipe out the small; QR keeps both only with rows sorted and columns pivoted.
    """
    if not rows.size:
        return rows, np.empty(0), np.empty((0, 0))
    order = np.argsort(-np.abs(rows).max(axis=1))
    rotation, upper, pivots = qr(rows[order], mode="economic", pivoting=True)
    scales = upper.diagonal()
    change = solve_triangular(upper / scales[:, None], np.eye(len(upper)))
    return rotation[order.argsort()], scales, change[pivots.argsort()]


def effective_parameters(problem: Problem, shape: Array, scale: Array) -> Array:
    """How many coefficients the data determine, rather than the prior: γ of PRML eq. 3.91."""
    prior = scale[:, None, None] * np.diag(shape)
    rows = np.concatenate([np.broadcast_to(problem.triangle, prior.shape), prior], axis=1)
    return np.asarray(np.square(np.linalg.qr(rows)[0][:, : problem.size]).sum(axis=(1, 2)))


def log_penalty_range(problem: Problem, shape: Array) -> tuple[Array, Array]:
    """For each series, log penalties so low that they change nothing, and so high that the
    penalised coefficients vanish."""
    proper = shape != 0
    if not proper.any():
        return np.zeros_like(problem.unit), np.ones_like(problem.unit)
    data, rows = problem.triangle[:, proper][..., proper], shape[proper]
    lifted = data + np.eye(len(rows)) * 1e-16 * (np.abs(data.diagonal(0, 1, 2)) < 1e-16)[..., None]
    widest = np.abs(data / rows).max(axis=(1, 2), initial=1e-150)
    with np.errstate(all="ignore"):
        narrowest = 1 / np.abs(rows[:, None] * np.linalg.inv(lifted)).max(axis=(1, 2))
    noise_share = (problem.misfit + problem.rounding) / (total_squares(problem) * problem.count)
    lowest = 2 * np.log(np.fmax(narrowest, 1e-140)) + np.log(noise_share) - 10
    return lowest, np.maximum(2 * np.log(widest) + 20, lowest + 1)


def total_squares(problem: Problem) -> Array:
    """The sum of squares with every free coefficient at zero."""
    return np.asarray(np.vecdot(problem.target, problem.target) + problem.misfit + problem.rounding)
