"""The powers that each input's tails can support.

The evidence judges a curve only at the data. Where an input is skewed, the next point may lie far
past the last, and a power that helps in the bulk runs wild there. So a power must gain more in
leave-one-out error than it risks at such points.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayespoly._data.options import MAX_DEGREE
from bayespoly._engine.problem import Problem
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import spread_sample
from bayespoly._numerics.qr import triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask
from bayespoly.priors._relevance import Shrunk

#: A quadrature of the exponential distribution: how far a new record passes the last, in units of
#: the tail's log scale, and how often.
_RECORDS, _CHANCES = np.array([0.5, 2.0, 4.0]), np.array([0.7, 0.25, 0.05])
#: How many of the outermost values give a tail's scale, and how many rows are moved out along it.
_OUTERMOST, _PROBES = 6, 6
#: The multiple of a curve's variance past the data that its squared error there may be.
_DISTRUST = 100
_CLEARLY = 9
#: The most rows to take the leave-one-out error of.
_SAMPLE = 4096
_POWERS = 1, 2, 3, 4, 6, 9
#: A risk under this share of the error at the data, or of a plane's, is not worth a search.
_SMALL_RISK, _SMALL_BESIDE_PLANE = 0.3, 0.02


class _Judged(NamedTuple):
    """The fit of some of the terms."""

    kept: Mask
    found: Shrunk
    #: The leave-one-out mean squared error.
    error: float
    #: By (input, probe), how far the curve moves past the data, and the variance of that.
    moves: Array
    doubt: Array


def supported_powers(
    rows: Rows, design: Design, problem: Problem, log_variances: Array, count: int
) -> Integers:
    """The highest power of each input, for rows that are a sample of `count`."""
    limits, exponents = np.full(design.inputs, MAX_DEGREE), design.exponents
    probes = (_probes(rows.x, axis) for axis in range(design.inputs))
    edges, beyond = (design.matrix(np.concatenate(each)) for each in zip(*probes, strict=True))
    if not (steps := beyond - edges).any():
        return limits
    chances = np.tile(np.repeat(_CHANCES, _PROBES), 2) / (_PROBES * count)
    rows = rows.uncorrelated[:: len(rows) // _SAMPLE + 1]
    matrix, y = design.matrix(rows.x), (rows.y - problem.origin[0, 0]) / problem.unit

    def judged(kept: Mask) -> _Judged:
        reduced = triangle(np.column_stack([problem.triangle[0][:, kept], problem.target[0]]))
        misfit = problem.misfit + reduced[-1, -1] ** 2
        fewer = replace(
            problem, triangle=reduced[None, :-1, :-1], target=reduced[None, :-1, -1], misfit=misfit
        )
        found = Shrunk.of(fewer, log_variances[kept[1:]])
        leverage = np.square(matrix[:, kept] @ found.root).sum(axis=1) * rows.weight**2
        misses = (y - matrix[:, kept] @ found.mean) / np.maximum(1 - leverage, 1e-9)
        doubt = found.noise * np.square(steps[:, kept] @ found.root).sum(axis=1)
        past = np.reshape([steps[:, kept] @ found.mean, doubt], (2, design.inputs, -1))
        return _Judged(kept, found, float(np.mean(misses**2)), *past)

    best, plane = judged(np.ones(design.size, bool)), judged(design.orders <= 1)
    doubt = _DISTRUST * best.doubt
    # The highest power of each input whose coefficient the data show.
    shown = best.found.mean**2 > 4 * best.found.noise * np.square(best.found.root).sum(axis=1)
    needed = exponents[shown].max(axis=0, initial=1)

    def risks(fit: _Judged) -> Array:
        """By input. A curve that swerves past the data is trusted only as far as it is certain."""
        return np.asarray(np.minimum((fit.moves - plane.moves) ** 2, doubt) @ chances)

    def ends_at(axis: int, power: int) -> bool:
        """Whether the curve ends at this power: the next would hardly move its swerve."""
        own, more = (judged(best.kept & (exponents[:, axis] <= p)) for p in (power, power + 1))
        change = ((more.moves - own.moves) ** 2 + more.doubt)[axis] @ chances
        sure = _CLEARLY * change < (own.moves - plane.moves)[axis] ** 2 @ chances
        return bool(sure and own.found.log_evidence > best.found.log_evidence - _CLEARLY)

    for axis in np.argsort(-risks(best)).tolist() * 2:
        small = max(_SMALL_RISK * best.error, _SMALL_BESIDE_PLANE * plane.error) / design.inputs
        if risks(best)[axis] < small:
            continue
        highest = int(exponents[best.kept, axis].max())
        if power := next((p for p in range(2, min(highest, 5)) if ends_at(axis, p)), 0):
            best = judged(best.kept & (exponents[:, axis] <= power))
            limits[axis], doubt[axis] = power, 0
            continue
        for power in (p for p in _POWERS[::-1] if p < highest):
            fit = judged(best.kept & (exponents[:, axis] <= power))
            if fit.error + risks(fit)[axis] < best.error + risks(best)[axis]:
                best, limits[axis] = fit, power
    # What the limits leave out would otherwise be mimicked by wilder powers of the other inputs.
    return np.minimum(limits, needed) if (limits < MAX_DEGREE).any() else limits


def _probes(x: Array, axis: int) -> tuple[Array, Array]:
    """Some rows with one input at each end of its range, and the same at new records past it."""
    sample, values = x[spread_sample(len(x), _PROBES)], np.sort(x[:, axis])
    middle, ends = np.median(values), values[[0, -1]]
    scales = np.array([_tail_scale(middle - values), _tail_scale(values[::-1] - middle)])
    records = middle + (ends - middle)[:, None] * np.exp(np.outer(scales, _RECORDS))
    edges, beyond = np.tile(sample, (2, records.size, 1))
    edges[:, axis] = np.repeat(ends, len(_RECORDS) * _PROBES)
    beyond[:, axis] = np.repeat(records, _PROBES)
    return edges, beyond


def _tail_scale(distances: Array) -> float:
    """The log ratio by which a new record passes the last, from falling distances to the median.

    It is that of a Pareto tail, less what evenly spread values could show. The estimate of Hill
    (1975) from the outermost few bounds it, since tied ends are limits that nothing passes.
    """
    logs = np.log(distances[distances > 0])
    if len(logs) < _OUTERMOST:
        return 0.0
    excess = logs[0] - np.median(logs) - np.log(2) - 3 * len(logs) ** -0.5
    hill = logs[: _OUTERMOST - 1].mean() - logs[_OUTERMOST - 1]
    return float(np.clip(min(excess / np.log(len(logs)) * 1.3, 5 * hill), 0, 1))
