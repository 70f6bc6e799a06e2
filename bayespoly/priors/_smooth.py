"""The default prior: Chebyshev coefficients that decay geometrically."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit

from bayespoly._engine.conditioned import Conditioned, Solved
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._engine.solver import Cells, Solution, log_evidence
from bayespoly._engine.spectrum import GridSolution, Spectrum
from bayespoly._types import Array, Integers
from bayespoly.priors._prior import Prior

_STEP = 1.5
#: The log ratio of the linear coefficient's variance to the noise's, up to beyond float64's reach.
LEVELS = np.arange(-6, 90 + _STEP, _STEP)
#: How fast the log variance falls with each degree.
DECAYS = np.array([0.3, 1.2, 2.0, 3.0])
_LEVEL_WEIGHTS = 1 / (1 + (LEVELS[:, None, None] / 1.5) ** 2)
#: The odds of a cell that holds the last coefficient too close to zero for the data to see it.
_UNSEEN_ODDS = 1e-3

_FACTORS = np.exp(LEVELS)[:, None]
_ROOT_FIRST = np.exp(-LEVELS[0] / 2)
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Smooth(Prior):
    """The default prior. It needs no tuning, and ignores the units and origins of x and y.

    With the curve written as Σ c_k T_k(u), for u from −1 to 1 across the data, c_0 is flat and
    c_k ~ N(0, σ² exp(a − b (k − 1))), since a smooth function's Chebyshev coefficients decay
    geometrically. The level a and the decay b are summed over, with little weight on those that
    make the last coefficient too small to see: such a curve is really of a lower degree.
    """

    def condition(self, problem: Problem) -> Conditioned:
        cells = self.cells(problem)
        spectrum = Spectrum.of(problem, _ROOT_FIRST / cells.scales[0, : len(DECAYS), cells.flat :])

        def solve(start: int, stop: int) -> Solved:
            return GridSolution(
                problem, _at_levels(cells, start, stop), spectrum, _FACTORS[start:stop]
            )

        solution, weights, evidence = _weigh_cells(
            problem, np.array([problem.design.degree]), solve
        )
        return Conditioned(solution, weights[..., 0], evidence[:, 0])

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        highest = problem.up_to(int(degrees.max()))

        def solve(start: int, stop: int) -> Solved:
            return Solution(highest, _at_levels(self.cells(highest), start, stop))

        return _weigh_cells(highest, degrees, solve)[2]

    @staticmethod
    def cells(problem: Problem) -> Cells:
        """Every decay at the first level, then at the next."""
        return _grid(tuple(problem.orders.tolist()))

    @staticmethod
    def log_weights(count: float, degree: int) -> Array:
        """The log prior probability of each of the `cells`, for `count` points."""
        return _log_prior(count, (degree,)).ravel()


def _log_prior(count: float, degrees: tuple[int, ...]) -> Array:
    """The log probability of each (level, decay) at each degree.

    If every cell counted alike, all degrees past the right one would fit equally well, by shrinking
    their last terms away. They would all enter the bands, which would flare beyond the data.
    """
    log_variance = LEVELS[:, None, None] - DECAYS[:, None] * (np.array(degrees) - 1)
    weights = _LEVEL_WEIGHTS * (_UNSEEN_ODDS + expit(2 * (log_variance + np.log(count))))
    return np.asarray(np.log(weights / weights.sum(axis=(0, 1))))


@lru_cache(maxsize=48)
def _grid(orders: tuple[int, ...]) -> Cells:
    degree = np.array(orders)
    log_variance = LEVELS[:, None, None] - DECAYS[:, None] * (degree - 1)
    scales = np.exp(-log_variance / 2).reshape(1, len(LEVELS) * len(DECAYS), len(degree))
    return Cells(np.diag((degree > 0).astype(float)), scales)


def _at_levels(cells: Cells, start: int, stop: int) -> Cells:
    return cells[start * len(DECAYS) : stop * len(DECAYS)]


def _weigh_cells(
    problem: Problem, degrees: Integers, solve: Callable[[int, int], Solved]
) -> tuple[Solved, Array, Array]:
    """The probability of each (series, cell, degree), and the evidence of each (series, degree).

    Once the prior is so wide that it is flat, each further level lowers the evidence by a known
    factor. So levels are added until that holds, and the last stands for all those above it.
    """
    cells, sizes, counts = Smooth.cells(problem), problem.sizes(degrees), problem.count.tolist()
    if problem.noise is None and min(counts) <= cells.flat:
        raise TooFewPoints("One point cannot tell the noise. Pass more points, or a known sigma=.")
    penalised, decays = sizes - cells.flat, len(DECAYS)
    if problem.noise is None:
        # A curve that can interpolate keeps its evidence, as the noise shrinks to make room.
        penalised *= sizes < min(counts)
    levels = _first_levels(problem)
    solution = solve(0, levels)
    evidence = log_evidence(problem, cells, solution.scores(sizes))
    while True:
        key = levels, tuple(degrees.tolist()), tuple(penalised.tolist())
        priors = [
            _truncated_prior(n, *key) for n in (counts if len(set(counts)) > 1 else counts[:1])
        ]
        weights = evidence + np.array(priors)
        largest = weights.max(axis=1, keepdims=True)
        weights -= largest
        np.exp(weights, out=weights)
        fall = evidence[:, -2 * decays : -decays] - evidence[:, -decays:]
        error = weights[:, -decays:] * abs(fall - penalised * (_STEP / 2))
        if levels == len(LEVELS) or error.max() < _TOLERANCE:
            break
        # An error that is not yet small will take many more levels to shrink.
        levels = min(levels + (5 if error.max() < 1e-4 else 25), len(LEVELS))
        more = solve(evidence.shape[1] // decays, levels)
        evidence = np.hstack([evidence, log_evidence(problem, cells, more.scores(sizes))])
        solution = solve(0, levels)
    total = weights.sum(axis=1, keepdims=True)
    weights /= total
    return solution, weights, (largest + np.log(total))[:, 0]


def _first_levels(problem: Problem) -> int:
    """Enough levels to pass the best ratio of signal to noise that least squares can find."""
    squares = np.square(problem.target)
    signal = (squares @ (problem.orders > 0) + problem.misfit) / problem.count
    if problem.noise is None:
        # Coefficients past the last but one point would only interpolate.
        fitted = min(problem.size, int(problem.count.min()) - 1)
        left = problem.misfit + squares[:, fitted:].sum(axis=1) + problem.rounding
        variance = left / (problem.count - fitted)
    else:
        variance = problem.noise**2
    top = np.log(max((signal / variance).max(), 1.0)) + 13
    return min(int(LEVELS.searchsorted(top)) + 1, len(LEVELS))


@lru_cache(maxsize=256)
def _truncated_prior(
    count: float, levels: int, degrees: tuple[int, ...], penalised: tuple[int, ...]
) -> Array:
    """Log weights of (cell, degree), with the last level standing for those above it too."""
    weights = _log_prior(count, degrees)
    rise = LEVELS[levels - 1 :, None, None] - LEVELS[levels - 1]
    weights[levels - 1] = np.log(np.exp(weights[levels - 1 :] - rise * penalised / 2).sum(axis=0))
    return weights[:levels].reshape(-1, len(degrees))
