"""Batch gradient descent, run on the factor so that a step's cost does not grow with the data."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.linalg import solve_triangular

from bayespoly._data.options import read_positive, read_whole
from bayespoly._engine.factor import Factor
from bayespoly._fit import Fit, solve
from bayespoly._model.method import Method
from bayespoly._noise.parts import NoiseOption
from bayespoly._posterior.student import Interpolant, StudentT
from bayespoly._types import Array, Data, Missing
from bayespoly.least_squares._extended import near_one
from bayespoly.least_squares._ordinary import one_degree
from bayespoly.priors import Flat


@dataclass(frozen=True, eq=False, kw_only=True)
class Descent(Method):
    name = "gradient descent"
    bayesian = from_factor = False

    cost_history: list[float]
    converged: bool
    rate: float


@dataclass(frozen=True, eq=False, repr=False)
class DescentFit(Fit):
    """The curve that gradient descent reached, with the error bars of least squares around it."""

    @property
    def cost_history(self) -> Array:
        """The cost Σ(h(x) − y)² / 2n at the start, and then after each iteration."""
        return np.array(self._descent.cost_history, dtype=float)

    @property
    def converged(self) -> bool:
        """Whether the curve came within `tol` of the least-squares curve."""
        return self._descent.converged

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return len(self._descent.cost_history) - 1

    @property
    def rate(self) -> float:
        """The learning rate, as it was given or chosen."""
        return self._descent.rate

    @property
    def _descent(self) -> Descent:
        return cast(Descent, self._state.method)


def gradient_descent(
    x: Data,
    y: Data,
    degree: int,
    *,
    rate: float | None = None,
    max_iter: int = 200_000,
    tol: float = 1e-7,
    standardize: bool = True,
    noise: NoiseOption = "plain",
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    missing: Missing = "raise",
) -> DescentFit:
    """Minimise J = Σ(h(x) − y)² / 2n by the steps θ ← θ − rate · ∇J, starting from θ = 0.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    y : array_like, shape (n,)
    degree : int
    rate : float, optional
        By default 1/L, where L is the largest curvature of J. A rate of 2/L or more diverges,
        and is refused.
    max_iter : int
        The most steps to take. Running out of them warns.
    tol : float
        Stop once the curve's RMS distance from the least-squares curve, at the data, is below this
        share of the standard deviation of y. Zero asks for all that rounding allows.
    standardize : bool
        Descend on the z-scores of the powers of x, rather than on the powers themselves.
    noise : str or list of str
        As for `bp.fit`, but "plain" by default. Other noise is learnt first, and then held.
    sigma, weights, noise_cov, missing
        As for `bp.fit`. Precisions, scaled to a mean of 1, weight both J and the z-scores.

    Returns
    -------
    DescentFit
        A `Fit`, in the user's units, that also has `cost_history`, `converged`, `iterations` and
        `rate`.

    Examples
    --------
    >>> import bayespoly as bp
    >>> fit = bp.least_squares.gradient_descent([0, 1, 2, 3], [1, 2, 5, 10], 2)
    >>> fit.converged, fit.predict([4, 5]).round(3)
    (True, array([17., 26.]))
    """
    max_iter = read_whole(max_iter, "max_iter", least=1)
    tol = 0.0 if tol == 0 else read_positive(tol, "tol")
    stated = {"sigma": sigma, "weights": weights, "noise_cov": noise_cov}
    state = solve(x, y, one_degree(Flat(), degree, noise), missing=missing, **stated)
    state.warn()
    factor = state.factor
    to_chebyshev, to_powers = _features(factor, standardize)
    matrix = factor.triangle @ to_chebyshev
    rate = _safe_rate(rate, float(np.linalg.norm(matrix, 2)) ** 2 / factor.count)

    # The factor counts y from `offset`. So does θ here, which keeps the digits of a large y.
    origin = np.append(factor.offset, np.zeros(len(matrix) - 1))
    spread = math.hypot(*factor.projection[1:], factor.residual)
    goal = max((tol * spread) ** 2, state.problem.rounding[0])
    start, step = -origin / factor.unit, rate / factor.count
    reached, excess = _descend(matrix, factor.projection, start, step, goal, max_iter)

    converged, steps = bool(excess[-1] <= goal), len(excess) - 1
    outcome = f"converged in {steps:,} iteration{'s' * (steps != 1)} at rate {rate:.4g}."
    if not converged:
        gap = factor.unit * math.sqrt(excess[-1] / factor.count)
        outcome = (
            f"did not converge in {steps:,} iterations at rate {rate:.4g}: the curve is still "
            f"{gap:.3g} (RMS) from that of least squares."
        )
        remedy = "centre x" if standardize else "pass standardize=True"
        warnings.warn(
            f"Gradient descent {outcome} Raise max_iter, {remedy}, or use bp.least_squares.fit.",
            stacklevel=2,
        )
    with np.errstate(over="ignore", invalid="ignore"):  # As they must, for x or y of size 1e200.
        costs = (excess + factor.residual**2) / (2 * factor.count) * factor.unit * factor.unit
        powers = origin + factor.unit * (to_powers @ reached)
    mean = origin + factor.unit * (to_chebyshev @ reached)
    posterior = replace(cast(StudentT | Interpolant, state.posterior), mean=mean)
    method = Descent(
        {"Descent": outcome}, cost_history=costs.tolist(), converged=converged, rate=rate
    )
    return DescentFit(state.with_posterior(posterior, method=method, powers=powers))


def _features(factor: Factor, standardize: bool) -> tuple[Array, Array]:
    """The matrices from θ to Chebyshev coefficients, and to those of raw powers."""
    design = factor.design
    # A z-score ignores the unit of x, so one is taken in which the powers stay in range.
    scaled, units = near_one(design)
    expansion = (scaled if standardize else design).to_powers()
    if not (np.abs(expansion).max() < 1e140 and expansion.diagonal().min() > 1e-140):
        raise ValueError(
            f"Powers of this x leave the range of float64 at degree {design.degree}. Centre and "
            "scale x, or use bp.least_squares.fit."
        )
    scoring = np.eye(design.size)
    powers = solve_triangular(expansion, scoring)
    if not standardize:
        return powers, scoring
    # The factor's first row holds each column's mean, and the other rows its variation.
    columns = factor.triangle @ powers
    deviation = np.linalg.norm(columns[1:, 1:], axis=0) / math.sqrt(factor.count)
    scoring[0, 1:] = -columns[0, 1:] / columns[0, 0]
    scoring[:, 1:] /= deviation
    # Centring by subtraction would cancel where x is far from zero.
    scores = powers.copy()
    scores[:, 1:] /= deviation
    scores[0, 1:] = -(factor.triangle[0, 1:] @ scores[1:, 1:]) / factor.triangle[0, 0]
    with np.errstate(over="ignore", invalid="ignore"):
        return scores, scoring * np.prod((1 / units) ** design.exponents, axis=1)[:, None]


def _safe_rate(rate: float | None, curvature: float) -> float:
    if rate is None:
        return 1 / curvature
    if read_positive(rate, "rate") * curvature >= 2:
        raise ValueError(
            f"Gradient descent diverges at rate={rate:g}: on these data the cost falls only at "
            f"rates below {2 / curvature:.4g}. A safe one is rate={1 / curvature:.3g}; or leave "
            "rate out."
        )
    return float(rate)


def _descend(
    matrix: Array, target: Array, start: Array, step: float, goal: float, max_iter: int
) -> tuple[Array, Array]:
    """The last θ, and |matrix @ θ − target|² on the way: the sum of squares above its minimum."""
    theta, pull = start, step * matrix.T
    residual = matrix @ theta - target
    excess = [residual @ residual]
    while excess[-1] > goal and len(excess) <= max_iter:
        theta = theta - pull @ residual
        residual = matrix @ theta - target
        excess.append(residual @ residual)
    return theta, np.array(excess)
