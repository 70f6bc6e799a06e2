"""The posterior of the unknown x behind each reading, on the unit scale.

It peaks where a curve meets the reading, which happens at most once on each monotone piece. The
panels of the quadrature grow geometrically away from each peak, to suit any precision and tails.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.piecewise import Piecewise
from bayespoly._posterior.student import project
from bayespoly._questions.polynomials import Polynomials, monotone_edges
from bayespoly._questions.readings import Readings
from bayespoly._types import Array, Integers, Mask

_EPSILON = np.finfo(float).eps
#: An x explains a reading that lies inside its central 99.9% predictive interval.
_LEAST_TAIL = 0.0005
#: A piece that does not meet a reading is a branch from these probabilities up: the first if it
#: explains the reading, and otherwise the second.
_LEAST_BRANCH = 0.001, 0.025
#: The log of the ratio of neighbouring panels' widths.
_GROWTH = 0.9
_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class MonotonePieces:
    """The candidates' mean curves, split at their turning points. Curve 0 is the most probable."""

    parts: tuple[Posterior, ...]
    curves: Polynomials
    #: For each piece, the curve that it belongs to, and its two ends, (2, pieces).
    curve: Integers
    ends: Array

    @classmethod
    def of(cls, average: Average, lower: float, upper: float) -> "MonotonePieces":
        parts = tuple(average.parts[i] for i in np.argsort(-average.weights))
        coef = np.zeros((average.design.size, len(parts)))
        for number, part in enumerate(parts):
            coef[: len(part.mean), number] = part.mean
        edges = [monotone_edges(part.mean, lower, upper) for part in parts]
        curve = np.arange(len(parts)).repeat([len(each) - 1 for each in edges])
        return cls(parts, Polynomials(coef), curve, np.hstack([[e[:-1], e[1:]] for e in edges]))

    @cached_property
    def edges(self) -> Array:
        """The ends of the most probable curve's pieces, in rising order."""
        return np.append(self.ends[0, self.curve == 0], self.ends[1, -1])

    @cached_property
    def heights(self) -> Array:
        """The curves' values at the `ends`."""
        return np.array([self.curves.at(self.curve, end) for end in self.ends])


class UnitBranch(NamedTuple):
    """A branch on the unit scale. It takes in the neighbouring pieces that are not branches."""

    probability: float
    lower: float
    upper: float
    increasing: bool


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The posteriors for a batch of readings, and how they divide among branches."""

    pieces: MonotonePieces
    #: The number of each reading's density in `posterior`; −1 if it is out of range.
    number: Integers
    posterior: Piecewise | None
    #: Both have shape (readings, pieces of the most probable curve).
    probability: Array
    is_branch: Mask

    @classmethod
    def of(cls, readings: Readings, pieces: MonotonePieces) -> "Unknowns":
        count, values = len(pieces.edges) - 1, readings.values[:, None]
        crossed = (pieces.heights.min(0) <= values) & (values <= pieces.heights.max(0))
        explains = crossed[:, :count] | _comes_near(readings, pieces, ~crossed[:, :count])
        (in_range,) = np.nonzero(explains.any(axis=1))
        number, probability = np.full(len(values), -1), np.zeros(explains.shape)
        number[in_range] = np.arange(len(in_range))
        posterior = None
        if len(in_range):
            posterior = _integrate(readings[in_range], pieces, crossed[in_range])
            piece = pieces.edges[1:-1].searchsorted(posterior.lower, side="right")
            np.add.at(probability, (in_range[posterior.owner], piece), posterior.mass)
        is_branch = crossed[:, :count] | (probability >= np.where(explains, *_LEAST_BRANCH))
        return cls(pieces, number, posterior, probability, is_branch)

    def branches(self, reading: int) -> list[UnitBranch]:
        """The reading's branches. They share out the whole range, and so all the probability."""
        (branches,) = np.nonzero(self.is_branch[reading])
        if not len(branches):
            return []
        starts = np.append(0, (branches[:-1] + branches[1:] + 1) // 2)
        probability = np.add.reduceat(self.probability[reading], starts)
        edges = self.pieces.edges[[*starts, -1]]
        rising = np.less(*self.pieces.heights[:, branches])
        columns = (probability / probability.sum(), edges[:-1], edges[1:], rising)
        return list(map(UnitBranch, *(column.tolist() for column in columns)))


def _comes_near(readings: Readings, pieces: MonotonePieces, asked: Mask) -> Mask:
    """Whether some x of a piece explains a reading, for the pairs that are `asked`."""
    which, piece = np.nonzero(asked & np.isfinite(readings.values)[:, None])
    near, best = np.zeros_like(asked), pieces.parts[0]
    if not len(which):
        return near
    # Only the ends are tried, and the x at which the curve's doubt brings it nearest.
    grid = np.linspace(pieces.edges[:-1], pieces.edges[1:], 17, axis=1)
    rows = readings.matrix(grid.ravel())
    loc, scale = (m.reshape(grid.shape)[piece] for m in project(rows, best.mean, best.root))
    scale = scale + readings.scatter(best, which, grid[piece, 8])[:, None] + 1e-300
    with np.errstate(over="ignore"):
        nearest = (np.abs(readings.values[which, None] - loc) / scale).argmin(axis=1)
    tried = np.concatenate([grid[piece, column] for column in (0, nearest, -1)])
    explained = readings.explained(np.tile(which, 3), tried, _LEAST_TAIL)
    near[which, piece] = explained.reshape(3, -1).any(axis=0)
    return near


class _Peaks(NamedTuple):
    """Where some pieces come nearest to some readings."""

    reading: Integers
    piece: Integers
    position: Array
    width: Array
    #: The reading's scatter about the curve there.
    scale: Array


def _integrate(readings: Readings, pieces: MonotonePieces, crossed: Mask) -> Piecewise:
    """The posteriors, given which of the pieces take each reading's value."""
    peaks, each = _peaks(readings, pieces, crossed), np.arange(len(crossed))
    owners, cuts = _cuts(readings, pieces, peaks, _needed(peaks, len(pieces.edges) - 1))
    # The curve's doubt grows outward from the data, and so do the cuts that all readings share.
    edges = pieces.edges
    outward = 2.0 ** np.arange(np.log2(max(np.abs(edges).max(), 1)))
    shared = np.append(edges, np.clip([-outward, outward], edges[0], edges[-1]))
    # No density can be resolved more finely than rounding in the curve's values leaves it.
    rounding = 8 * _EPSILON * (np.abs(pieces.curves.coef[:, 0]).sum() + np.abs(readings.values))
    finest = np.minimum.reduceat(peaks.scale, peaks.reading.searchsorted(each))
    return Piecewise.between(
        readings.log_density,
        np.append(owners, each.repeat(len(shared))),
        np.append(cuts, np.tile(shared, len(each))),
        _TOLERANCE + rounding / np.maximum(finest, rounding + 1e-300),
    )


def _peaks(readings: Readings, pieces: MonotonePieces, crossed: Mask) -> _Peaks:
    """The peak on every piece of the most probable curve, and on the others' where they cross."""
    which, piece = np.nonzero(crossed | (pieces.curve == 0))
    curves, curve, crosses = pieces.curves, pieces.curve[piece], crossed[which, piece]
    values, ends = readings.values[which], pieces.ends[:, piece]
    gaps = np.abs(pieces.heights[:, piece] - values)
    position = np.where(gaps[0] < gaps[1], ends[0], ends[1])
    position[crosses] = curves.solve(curve[crosses], values[crosses], *ends[:, crosses])
    scale = np.empty(len(which))
    for number, part in enumerate(pieces.parts):
        own = curve == number
        scale[own] = readings.scatter(part, which[own], position[own])
    change = np.maximum(np.hypot(scale, np.where(crosses, 0, gaps.min(axis=0)) / 3), 1e-300)
    slope, bend = (np.abs(c.at(curve, position)) for c in (curves.slopes, curves.slopes.slopes))
    with np.errstate(over="ignore"):
        sharpness = slope / change + np.sqrt(bend / change)
    # Where the slope and the bend both vanish, the cuts start wide and halving finds the peak.
    width = 1 / np.maximum(sharpness, 4 / np.minimum(np.ptp(pieces.edges), 2))
    width = np.maximum(width, 2 * _EPSILON * np.maximum(np.abs(position), 1))
    return _Peaks(which, piece, position, width, scale)


def _needed(peaks: _Peaks, count: int) -> Integers:
    """The most probable degree's peaks, and those of others that its panels would miss."""
    main = peaks.piece < count
    position, width = (a[main].reshape(-1, count)[peaks.reading] for a in peaks[2:4])
    apart, own = np.abs(position - peaks.position[:, None]), peaks.width[:, None]
    resolved = (width + apart / 2 <= 4 * own) & (apart + 6 * own <= 14 * width)
    broad = peaks.width > 0.03 * np.maximum(np.abs(peaks.position), 1)
    return np.flatnonzero(main | ~(resolved.any(axis=1) | broad))


def _cuts(
    readings: Readings, pieces: MonotonePieces, peaks: _Peaks, needed: Integers
) -> tuple[Integers, Array]:
    """The cuts about the needed peaks, with the reading that each belongs to."""
    which, piece = peaks.reading[needed], peaks.piece[needed]
    width, (lower, upper) = peaks.width[needed, None], pieces.ends[:, piece, None]
    steps = 1 + int(np.arcsinh(((upper - lower) / width).max() / 2) / _GROWTH)
    angles = _GROWTH * np.arange(-steps, steps + 1)
    # Rounded to a power of two near their spacing, cuts are shared by readings, and so is work.
    grain = 2 ** np.floor(np.log2(1.2 * width * np.cosh(angles)))
    cuts = np.rint((peaks.position[needed, None] + 2 * width * np.sinh(angles)) / grain) * grain
    inside = (cuts > lower) & (cuts < upper)
    # Once the curve is out of the reading's reach, the rest of its piece needs no more cuts.
    peak, within = np.nonzero(inside)[0], np.zeros_like(inside)
    height = pieces.curves.at(pieces.curve[piece[peak]], cuts[inside])
    reach = readings.reach(1e-9) * peaks.scale[needed][peak]
    within[inside] = np.abs(height - readings.values[which[peak]]) < reach
    within[:, steps] = True
    inside &= within | np.roll(within, 1, axis=1) | np.roll(within, -1, axis=1)
    return which.repeat(inside.sum(axis=1)), cuts[inside]
