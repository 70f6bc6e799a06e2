"""A Gaussian prior, or a penalty, on the raw powers of x, as rows on the free coefficients."""

import numpy as np
from scipy.linalg import solve_triangular

from bayespoly._factor.triangles import rotate
from bayespoly._posterior.problem import Problem
from bayespoly._types import Array

_MAX_DIGITS = 140


def on_powers(
    problem: Problem, penalize_intercept: bool, mean: Array | None = None, root: Array | None = None
) -> tuple[Problem, Array]:
    """The problem centred on the prior's mean, and the shape of the prior's rows.

    The prior is w ~ N(mean, root @ rootᵀ) on the coefficients w of raw powers, up to a scale;
    by default N(0, I). Exact points condition it.
    """
    basis = problem.basis
    reach = np.maximum(np.abs(basis.centre) + basis.radius, 1)
    if basis.degree * np.log10((reach * np.maximum(2 / basis.radius, 1)).max()) > _MAX_DIGITS:
        raise ValueError(
            f"Raw powers of this x overflow at degree {basis.degree}. Pass lower degrees, centre "
            "and scale x, or use the default prior, which works in any units."
        )
    skipped = 0 if penalize_intercept else 1
    rows = basis.to_powers()[skipped:]
    target = (0 if mean is None else mean[skipped:]) - problem.origin @ rows.T
    target /= problem.unit[:, None]
    if root is not None:
        rows, target = (solve_triangular(root, part, lower=True) for part in (rows, target.T))
        target = target.T
    if problem.directions is None:
        rows = rows[:, skipped:]  # Only the constant term holds the constant coefficient.
    else:
        rows, skipped = rows @ problem.directions, 0
    if root is not None or problem.directions is not None:
        triangles, rotated = rotate(rows[None, None], target)
        rows, target = triangles[0, 0], rotated[:, 0, : rows.shape[1]]

    shape, centre = np.zeros((problem.size, problem.size)), np.zeros_like(problem.target)
    shape[skipped:, skipped:] = rows
    centre[:, skipped:] = np.linalg.solve(rows, target.T).T
    return problem.centred_on(centre), shape


def effective_parameters(problem: Problem, shape: Array, scale: Array) -> Array:
    """How many coefficients the data determine, rather than the prior: γ of PRML eq. 3.91."""
    prior = scale[:, None, None] * shape
    rows = np.concatenate([np.broadcast_to(problem.triangle, prior.shape), prior], axis=1)
    return np.asarray(np.square(np.linalg.qr(rows)[0][:, : problem.size]).sum(axis=(1, 2)))


def log_penalty_range(problem: Problem, shape: Array) -> tuple[Array, Array]:
    """For each series, log penalties so low that they change nothing, and so high that the
    penalised coefficients vanish."""
    proper = shape.diagonal() != 0
    if not proper.any():
        return np.zeros_like(problem.unit), np.ones_like(problem.unit)
    data, rows = problem.triangle[:, proper][..., proper], shape[proper][:, proper]
    lifted = data + np.eye(len(rows)) * 1e-16 * (np.abs(data.diagonal(0, 1, 2)) < 1e-16)[..., None]
    widest = np.abs(data @ np.linalg.inv(rows)).max(axis=(1, 2), initial=1e-150)
    with np.errstate(all="ignore"):
        narrowest = 1 / np.abs(rows @ np.linalg.inv(lifted)).max(axis=(1, 2))
    noise_share = (problem.misfit + problem.rounding) / (total_squares(problem) * problem.count)
    lowest = 2 * np.log(np.fmax(narrowest, 1e-140)) + np.log(noise_share) - 10
    return lowest, np.maximum(2 * np.log(widest) + 20, lowest + 1)


def total_squares(problem: Problem) -> Array:
    """The sum of squares with every free coefficient at zero."""
    return np.asarray(np.vecdot(problem.target, problem.target) + problem.misfit + problem.rounding)
