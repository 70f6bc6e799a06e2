"""Least squares with a penalty on the coefficients of raw powers."""

import math
import numbers
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayespoly._data.observations import Observations, observe
from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells
from bayespoly._engine.validation import LinearFits
from bayespoly._fit import Fit, solve
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.parts import NoiseOption
from bayespoly._numerics.maximum import refine_maximum
from bayespoly._types import Array, Data, Missing
from bayespoly.least_squares._ordinary import one_degree, rows_to_fit
from bayespoly.least_squares._refine import refined
from bayespoly.least_squares._validation import CrossValidation
from bayespoly.priors import Ridge
from bayespoly.priors._powers import effective_parameters, log_penalty_range, on_powers


@dataclass(frozen=True, eq=False)
class RidgeRegression(Method):
    name = "ridge"
    bayesian = False


@dataclass(frozen=True, eq=False, repr=False)
class RidgeFit(Fit):
    """A ridge regression. Its error bars are those of the posterior under w ~ N(0, σ²/λ)."""

    @property
    def penalty(self) -> float:
        """λ, as it was given or chosen."""
        return self.hyperparameters["penalty"]


def ridge(
    x: Data,
    y: Data,
    degree: int,
    penalty: float | None = None,
    *,
    penalize_intercept: bool = False,
    noise: NoiseOption = "plain",
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    through: Data = None,
    missing: Missing = "raise",
) -> RidgeFit:
    """Minimise Σ(h(x) − y)² + λ‖w‖², where w are the coefficients of the raw powers of x.

    The coefficients are the posterior mean under `bp.priors.Gaussian` with λ = α/β. The error
    bars are those of the posterior under w ~ N(0, σ²/λ), with σ learnt unless it is stated.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    y : array_like, shape (n,)
    degree : int
    penalty : float, optional
        λ; zero gives least squares. By default, the λ of least exact leave-one-out error.
    penalize_intercept : bool
        Whether ‖w‖² includes the constant term, as it does in PRML eq. 1.4.
    noise : str or list of str
        As for `bp.fit`, but "plain" by default. Other noise is learnt first, and then held.
    sigma, weights, noise_cov, through, missing
        As for `bp.fit`. The squares are weighted by precisions that are scaled to a mean of 1.

    Returns
    -------
    RidgeFit
        A `Fit` that also has `penalty`.

    Examples
    --------
    >>> import bayespoly as bp
    >>> bp.least_squares.ridge([-1, 0, 1], [1, 3, 5], 1, penalty=2).coef.round(6)
    array([3., 1.])
    """
    stated = {"sigma": sigma, "weights": weights, "noise_cov": noise_cov}
    prior = Ridge(1.0 if penalty is None else _read_penalty(penalty), bool(penalize_intercept))
    model, notes = one_degree(prior, degree, noise), {}
    if penalty is None:
        data = observe(x, y, missing=missing, **stated)
        model = model.passing(through, data.variables)
        chosen, error = _choose_penalty(data, model, prior.penalize_intercept)
        prior = replace(prior, penalty=chosen)
        state = State.solve(data, replace(model, prior=prior))
        notes["Penalty"] = f"chosen by leave-one-out, whose RMS error is {error:.4g}."
    else:
        state = solve(x, y, model, through=through, missing=missing, **stated)
    state.warn()
    if not prior.penalty:
        state = refined(state)
    return RidgeFit(replace(state, method=RidgeRegression(notes)))


def _read_penalty(penalty: float) -> float:
    if not (isinstance(penalty, numbers.Real) and 0 <= penalty < math.inf):
        raise ValueError(
            f"penalty must be a number, zero or more, not {penalty!r}. It is λ itself, not ln λ; "
            "None chooses it by leave-one-out."
        )
    return float(penalty)


def _choose_penalty(
    data: Observations, model: Model, penalize_intercept: bool
) -> tuple[float, float]:
    """The penalty of least leave-one-out error, and that error."""
    if len(data.y) < 2:
        raise ValueError("One point cannot choose a penalty. Pass more points, or give penalty.")
    rows = rows_to_fit(data, model)
    factor = Factor.of(rows, model.design(data.x))
    problem, shape, _ = on_powers(Problem.of(factor, model.through), penalize_intercept)
    at_a_time = max(2**20 // max(problem.size, 1) ** 2, 1)

    def errors(log_penalties: Array) -> Array:
        batches = np.array_split(log_penalties, math.ceil(len(log_penalties) / at_a_time))
        families = (partial(_ridge_fits, np.exp(b / 2), penalize_intercept, model) for b in batches)
        return np.concatenate(
            [CrossValidation(rows, factor, model, f).leave_one_out() for f in families]
        )

    grid = _log_penalties(problem, shape)
    coarse = errors(grid)
    # Of penalties that do equally well, the strongest.
    start = grid[coarse <= np.nanmin(coarse) * (1 + 1e-10)][-1:]
    best = refine_maximum(lambda trials: -errors(trials[0])[None], start, np.ones(1))
    return math.exp(best[0]), float(errors(best)[0])


def _log_penalties(problem: Problem, shape: Array) -> Array:
    """Whole steps of ln λ. A direction takes about four of them to shrink, so no dip is missed."""
    lowest, highest = (end[0] for end in log_penalty_range(problem, shape))
    grid = np.arange(lowest, highest + 1)
    rank = np.linalg.matrix_rank(problem.triangle[0], rtol=1e-13) if problem.size else 0
    if rank == problem.size:
        return grid

    # Once the directions that the data determine are free, less penalty only frees rounding error.
    def shrinks(log_penalty: float) -> bool:
        return bool(effective_parameters(problem, shape, np.exp([log_penalty / 2])) < rank - 1e-8)

    return grid[bisect_left(grid.tolist(), True, hi=len(grid) - 1, key=shrinks) :]


def _ridge_fits(
    scales: Array, penalize_intercept: bool, model: Model, factor: Factor
) -> LinearFits:
    """One fit for each √λ, each of which is a cell of the prior."""
    problem, shape, _ = on_powers(Problem.of(factor, model.through), penalize_intercept)
    return LinearFits.of_cells(problem, Cells.scaled(shape, scales[None]))
