"""The default prior: Chebyshev coefficients that decay geometrically."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayespoly._posterior.problem import Problem
from bayespoly._posterior.solver import Cells, Conditioned, log_evidence, score
from bayespoly._types import Array, Integers
from bayespoly.priors._prior import Prior

_STEP = 1.5
#: The log ratio of the linear coefficient's variance to the noise's, up to beyond float64's reach.
LEVELS = np.arange(-6, 90 + _STEP, _STEP)
#: How fast the log variance falls with each degree.
DECAYS = np.array([0, 0.35, 0.7, 1.1])
_weights = 1 / (1 + (LEVELS / 4) ** 2)
#: The log prior probability of a cell, at each level.
LOG_WEIGHTS = np.log(_weights / _weights.sum() / len(DECAYS))

_TOLERANCE = 1e-8
_LEVELS_AT_A_TIME = 10


@dataclass(frozen=True)
class Smooth(Prior):
    """The default prior. It needs no tuning, and ignores the units and origins of x and y.

    With the curve written as Σ c_k T_k(u), for u from −1 to 1 across the data, c_0 is flat and
    c_k ~ N(0, σ² exp(a − b (k − 1))), since a smooth function's Chebyshev coefficients decay
    geometrically. The level a and the decay b are summed over.
    """

    def condition(self, problem: Problem) -> Conditioned:
        joint = _log_joint(problem, np.array([problem.size]))[..., 0]
        weights, evidence = _normalise(joint)
        return Conditioned(problem, self.cells(problem, joint.shape[1]), weights, evidence)

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        return _normalise(_log_joint(problem.up_to(degrees.max()), problem.sizes(degrees)))[1]

    @staticmethod
    def cells(problem: Problem, count: int | None = None) -> Cells:
        """The first `count` cells: every decay at the first level, then at the next."""
        shape, scales = _grid(tuple(problem.orders.tolist()))
        return Cells(shape, scales[:, :count])


@lru_cache(maxsize=64)
def _grid(orders: tuple[int, ...]) -> tuple[Array, Array]:
    degree = np.array(orders)
    log_variance = LEVELS[:, None, None] - DECAYS[:, None] * (degree - 1)
    scales = np.exp(-log_variance / 2).reshape(1, len(LEVELS) * len(DECAYS), len(degree))
    return np.diag((degree > 0).astype(float)), scales


def _log_joint(problem: Problem, sizes: Integers) -> Array:
    """log p(y, cell) for each (series, cell, size), over as many levels as the data need.

    Once the prior is so wide that it is flat, each further level lowers the evidence by a known
    factor. From there on, the last level computed stands for all those above it.
    """
    cells = Smooth.cells(problem)
    if problem.noise is None and (problem.count <= cells.flat).any():
        raise ValueError("One point cannot tell the noise. Pass more points, or a known sigma=.")
    penalised, decays = sizes - cells.flat, len(DECAYS)
    done, levels = 0, _first_levels(problem)
    evidence = np.empty((len(problem.target), 0, len(sizes)))
    while True:
        batch = cells[done * decays : levels * decays]
        new = log_evidence(problem, batch, score(problem, batch, sizes))
        evidence = np.concatenate([evidence, new], axis=1) if done else new
        joint = evidence + _log_weights(levels, tuple(penalised.tolist()))
        share = np.exp(joint[:, -decays:] - joint.max(axis=1, keepdims=True))
        fall = evidence[:, -2 * decays : -decays] - evidence[:, -decays:]
        if levels == len(LEVELS) or (share * abs(fall - penalised * _STEP / 2)).max() < _TOLERANCE:
            return joint
        done, levels = levels, min(levels + _LEVELS_AT_A_TIME, len(LEVELS))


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
def _log_weights(levels: int, penalised: tuple[int, ...]) -> Array:
    """Prior weights of (cell, size), with the last level standing for those above it too."""
    rise = LEVELS[levels - 1 :] - LEVELS[levels - 1]
    above = LOG_WEIGHTS[levels - 1 :, None] - np.outer(rise, penalised) / 2
    weights = np.tile(LOG_WEIGHTS[:levels, None], len(penalised))
    weights[-1] = np.logaddexp.reduce(above)
    return np.repeat(weights, len(DECAYS), axis=0)


def _normalise(joint: Array) -> tuple[Array, Array]:
    """The posterior over the cells (axis 1), and the log of the sum that it was divided by."""
    largest = joint.max(axis=1, keepdims=True)
    weights = np.exp(joint - largest)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, (largest + np.log(total))[:, 0]
