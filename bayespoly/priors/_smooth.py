"""The default prior: Chebyshev coefficients that decay geometrically."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._engine.solver import Cells, log_evidence, score, solve
from bayespoly._terms.chosen import Chosen
from bayespoly._types import Array, Integers, Mask
from bayespoly.priors._prior import Prior, WeightedCells
from bayespoly.priors._relevance import Learnt

_STEP = 1.5
#: The log ratio of the linear coefficient's variance to the noise's, up to beyond float64's reach.
LEVELS = np.arange(-6, 90 + _STEP, _STEP)
#: How fast the log variance falls with each degree.
DECAYS = np.array([0.3, 1.2, 2.0, 3.0])
#: Past this degree even the slowest decay leaves the last term under 1/100 of the first, so a
#: decay of zero joins them: the coefficients of a curve with many cycles fall only at the end.
_ALWAYS_DECAYING = 32
#: The scale of the levels' Cauchy prior.
_LEVEL_SCALE = 1.5
#: That of a line, by the number of points. It has only its slope to tell the level by, so on few
#: points a narrow prior would pass a part of that slope off as noise.
_LINE_SCALES = (10, 12), (4.5, _LEVEL_SCALE)
#: The odds of a bent curve that leaves no point to spare, and that a lower degree beats.
_INTERPOLATING_ODDS = 0.05
#: The probability that such a lower degree needs. Where none has it, the data are undecided.
_CLEAR_SHARE = 0.25
#: The odds of a cell that holds the last coefficient too close to zero for the data to see it.
_UNSEEN_ODDS = 1e-3
#: The error in the log evidence at which no more levels are solved.
_TOLERANCE = 1e-8
#: A curve whose values at the data are under this share of its coefficients is lost in rounding.
_RESOLUTION = 1e-12


@dataclass(frozen=True)
class Smooth(Prior):
    """The default prior. It needs no tuning, and ignores the units and origins of x and y.

    With the curve written as Σ c_k T_k(u), for u from −1 to 1 across the data, c_0 is flat and
    c_k ~ N(0, σ² exp(a − b (k − 1))), since a smooth function's Chebyshev coefficients decay
    geometrically. The level a and the decay b are summed over, with little weight on those that
    make the last coefficient too small to see: such a curve is really of a lower degree.

    With several inputs and no `degree`, each input has its own level and decay, and the evidence
    chooses the terms.
    """

    default_noise = "auto"
    chooses_terms = True

    def condition(self, problem: Problem) -> Conditioned:
        if isinstance(problem.design, Chosen):
            return Learnt().condition(problem)
        cells, weights, squares, evidence = _weigh(problem, np.array([problem.design.degree]))
        weights = weights[:, 0] / weights.sum(axis=2)
        return Conditioned(problem, cells, weights, squares[:, 0], evidence[:, 0])

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        if isinstance(problem.design, Chosen):
            return Learnt().log_evidence(problem, degrees)
        return _weigh(problem.up_to(int(degrees.max())), degrees).log_evidence

    def cells(self, problem: Problem, count: float) -> WeightedCells:
        if isinstance(problem.design, Chosen):
            return Learnt().cells(problem, count)
        degree, sizes = problem.design.degree, np.array([problem.size])
        grid, decays = _grid(tuple(problem.orders.tolist()), degree), len(_decays(degree))
        levels = len(LEVELS) if _resolved(problem, sizes).all() else _safe_levels(count)
        falls = _falls(problem, grid, sizes, [count])[0]
        log_weights = _truncated_prior(levels, count, (degree,), tuple(falls))[0]
        log_weights = log_weights + _log_odds(problem, np.array([degree]))[0]
        return WeightedCells(problem, grid[: levels * decays], log_weights, decays)

    @staticmethod
    def log_weights(count: float, degree: int) -> Array:
        """The log prior probability of each of the `cells`, for `count` points."""
        return np.asarray(np.log(_weights(count, (degree,)).ravel()))


def _decays(degree: int) -> Array:
    return DECAYS if degree <= _ALWAYS_DECAYING else np.append(0.0, DECAYS)


def _log_variances(orders: tuple[int, ...], degree: int) -> Array:
    """That of a coefficient over the noise's, for each (order, level, decay) of this degree."""
    return np.asarray(LEVELS[:, None] - _decays(degree) * (np.array(orders)[:, None, None] - 1))


@lru_cache(maxsize=48)
def _grid(orders: tuple[int, ...], degree: int) -> Cells:
    """Every decay at the first level, then at the next."""
    # Far sooner than it overflows, a row holds its coefficient at zero to all digits.
    diagonals = np.exp(np.minimum(-_log_variances(orders, degree) / 2, 600))
    flat = orders.count(0)
    diagonals[:flat] = 0
    return Cells(diagonals.reshape(1, len(orders), len(LEVELS) * len(_decays(degree))).mT, flat)


@lru_cache(maxsize=48)
def _last_precisions(degrees: tuple[int, ...]) -> Array:
    """The square of the last coefficient's prior precision, for each (degree, level, decay)."""
    return np.exp(np.minimum(-2 * _log_variances(degrees, max(degrees)), 600))


def _weights(count: float, degrees: tuple[int, ...]) -> Array:
    """The prior probability of each (degree, level, decay).

    If every cell counted alike, all degrees past the right one would fit equally well, by shrinking
    their last terms away. They would all enter the bands, which would flare beyond the data.
    """
    seen = count**2 / (count**2 + _last_precisions(degrees))
    scales = np.where(np.array(degrees) == 1, np.interp(count, *_LINE_SCALES), _LEVEL_SCALE)
    weights = (_UNSEEN_ODDS + seen) / (1 + (LEVELS[:, None] / scales[:, None, None]) ** 2)
    weights[np.array(degrees) <= _ALWAYS_DECAYING, :, : -len(DECAYS)] = 0
    return np.asarray(weights / weights.sum(axis=(1, 2), keepdims=True))


class _Weighed(NamedTuple):
    #: The cells of the levels that were needed.
    cells: Cells
    #: For each (series, degree, cell): its probability up to a factor, and its sum of squares.
    weights: Array
    squares: Array
    log_evidence: Array


def _weigh(problem: Problem, degrees: Integers) -> _Weighed:
    found = _summed(problem, degrees)
    odds = _log_odds(problem, degrees, found.log_evidence)
    return found._replace(log_evidence=found.log_evidence + odds)


def _summed(problem: Problem, degrees: Integers) -> _Weighed:
    """Sum the evidence of each (series, degree) over the cells.

    Once the prior is so wide that it is flat, each further level lowers the evidence by a known
    factor. So levels are added until that holds, and the last stands for all those above it.
    Where float64 cannot resolve a degree, the last safe level does so.
    """
    grid = _grid(tuple(problem.orders.tolist()), problem.design.degree)
    sizes, decays = problem.sizes(degrees), len(grid) // len(LEVELS)
    if problem.noise is None and problem.count.min() <= grid.flat:
        raise TooFewPoints("One point cannot tell the noise. Pass more points, or a known sigma=.")
    counts = problem.count.tolist()
    counts = counts[:1] if len(set(counts)) == 1 else counts
    falls = _falls(problem, grid, sizes, counts)
    keys = [
        (count, tuple(degrees.tolist()), tuple(fall))
        for count, fall in zip(counts, falls.tolist(), strict=True)
    ]

    def solved(start: int, stop: int) -> tuple[Array, Array]:
        scores = score(problem, grid[start * decays : stop * decays], sizes)
        return log_evidence(problem, grid, scores), scores.squares

    levels = _first_levels(problem)
    evidence, squares = solved(0, levels)
    while True:
        log_prior = np.array([_truncated_prior(levels, *key) for key in keys])
        if levels > _safe_levels(max(counts)):
            safe = np.full_like(log_prior, -np.inf)
            for row, key in zip(safe, keys, strict=True):
                last = min(_safe_levels(key[0]), levels)
                row[:, : last * decays] = _truncated_prior(last, *key)
            log_prior = np.where(_resolved(problem, sizes)[..., None], log_prior, safe)
        weights = evidence + log_prior
        largest = weights.max(axis=2, keepdims=True)
        weights -= largest
        # The floor changes no sum, and spares `exp` its slow path for results that underflow.
        np.exp(np.maximum(weights, -600, out=weights), out=weights)
        fall = evidence[..., -2 * decays : -decays] - evidence[..., -decays:]
        error = (weights[..., -decays:] * abs(fall - falls[..., None])).max()
        if levels == len(LEVELS) or error < _TOLERANCE:
            total = largest[..., 0] + np.log(weights.sum(axis=2))
            return _Weighed(grid[: levels * decays], weights, squares, total)
        # An error that is not yet small will take many more levels to shrink.
        start, levels = levels, min(levels + (5 if error < 1e-4 else 25), len(LEVELS))
        more = zip((evidence, squares), solved(start, levels), strict=True)
        evidence, squares = (np.concatenate(both, axis=2) for both in more)


def _log_odds(problem: Problem, degrees: Integers, evidence: Array | None = None) -> Array:
    """The log odds of each (series, degree), which are even unless it merely interpolates.

    With the noise unknown, a curve with no point to spare fits any data, so no data would make it
    implausible. It is marked down if a lower degree clearly leads. With several inputs, more terms
    than points are usual. `evidence` is that of the `degrees`, if it is at hand.
    """
    sizes, count = problem.sizes(degrees), problem.count[:, None]
    interpolates = (sizes >= count) & (sizes > problem.sizes(1))
    if problem.noise is not None or problem.design.inputs > 1 or not interpolates.any():
        return np.zeros(interpolates.shape)
    every = np.arange(problem.lowest_degree, problem.design.degree + 1)
    if evidence is None or not np.array_equal(degrees, every):
        evidence = _summed(problem, every).log_evidence
    joint = np.where(problem.sizes(every) <= count, evidence - np.log1p(every), -np.inf)
    beaten = problem.sizes(every[joint.argmax(axis=1)])[:, None] < count
    beaten &= softmax(joint, axis=1).max(axis=1, keepdims=True) > _CLEAR_SHARE
    return np.asarray((interpolates & beaten) * math.log(_INTERPOLATING_ODDS))


def _falls(problem: Problem, grid: Cells, sizes: Integers, counts: list[float]) -> Array:
    """The log evidence that each (count, size) loses with each level, once the prior is flat."""
    # A curve that can interpolate keeps its evidence, as the noise shrinks to make room.
    pays = (sizes < np.array(counts)[:, None]) | (problem.noise is not None)
    return np.asarray(pays * (sizes - grid.flat) * (_STEP / 2))


def _resolved(problem: Problem, sizes: Integers) -> Mask:
    """For each (series, size), whether every combination of the terms stands clear of rounding.

    Where points crowd into a corner of their range, some do not. A wide prior would then fit the
    rounding error of the triangle, with huge coefficients that give another curve at the points.
    """
    least = _RESOLUTION * np.sqrt(problem.count)
    nearly_flat = Cells(np.full((1, 1, problem.size), least.min() / 100), 0)
    # The norm of a leading block of the inverse bounds its least singular value from below.
    columns = np.square(solve(problem, nearly_flat).inverses[:, 0]).sum(axis=1)
    # Terms past the number of points add no rows to the triangle, and so no rounding error.
    columns = columns * (np.arange(problem.size) < problem.count[:, None])
    return np.asarray(columns @ (np.arange(problem.size)[:, None] < sizes) < least[:, None] ** -2)


def _safe_levels(count: float) -> int:
    """The number of levels at which the prior alone keeps the coefficients clear of rounding."""
    return int(LEVELS.searchsorted(-math.log(_RESOLUTION**2 * count)))


def _first_levels(problem: Problem) -> int:
    """Enough levels to pass the best ratio of signal to noise that least squares can find."""
    squares = np.square(problem.target)
    signal = (squares @ (problem.orders > 0) + problem.misfit) / problem.count
    if problem.noise is None:
        # Coefficients past the last but one point would only interpolate, as a line may.
        fitted = min(problem.size, max(int(problem.count.min()) - 1, int(problem.sizes(0)) + 1))
        left = problem.misfit + squares[:, fitted:].sum(axis=1) + problem.rounding
        variance = left / np.maximum(problem.count - fitted, 1)
    else:
        variance = problem.noise**2
    top = np.log(max((signal / variance).max(), 1.0)) + 13
    return min(int(LEVELS.searchsorted(top)) + 1, len(LEVELS))


@lru_cache(maxsize=256)
def _truncated_prior(
    levels: int, count: float, degrees: tuple[int, ...], falls: tuple[float, ...]
) -> Array:
    """The log weight of each (degree, cell), with the last level standing for those above it too.

    `falls` is how much log evidence each degree loses with each of those levels.
    """
    weights = _weights(count, degrees)
    remaining = np.exp(-np.outer(falls, np.arange(len(LEVELS) - levels + 1)))
    weights[:, levels - 1 : levels] = remaining[:, None] @ weights[:, levels - 1 :]
    with np.errstate(divide="ignore"):
        return np.log(weights[:, :levels]).reshape(len(degrees), -1)
