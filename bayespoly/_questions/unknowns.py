"""The posterior of the unknown x behind each reading, on the unit scale.

It peaks where a curve meets the reading, which happens at most once on each monotone piece. The
panels of the quadrature grow geometrically away from each peak, to suit any precision and tails.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.piecewise import Piecewise
from bayespoly._posterior.student import project
from bayespoly._questions.box import Box
from bayespoly._questions.extrapolation import log_prior, search_outward, steps_to_horizon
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
        parts = tuple(average.parts[i] for i in np.argsort(-average.weights, kind="stable"))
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

    def heights(self, edges: Array) -> Array:
        """The most probable curve's values."""
        return self.curves.at(np.zeros(len(edges), int), edges)


@dataclass(frozen=True, eq=False)
class Domain:
    """Where x may lie: between two ends, and beyond those that the user left open."""

    #: For the lower and the upper side, the end and then the steps outward from it.
    steps: tuple[Array, Array]
    #: These reach as far as the steps.
    pieces: MonotonePieces

    @classmethod
    def of(cls, average: Average, box: Box) -> "Domain":
        ends = zip(box.interval("inverse"), box.stated[:, 0], strict=True)
        lower, upper = (
            np.array([e]) if stated else steps_to_horizon(average, e) for e, stated in ends
        )
        return cls((lower, upper), MonotonePieces.of(average, lower[-1], upper[-1]))

    @cached_property
    def edges(self) -> Array:
        """The two ends, and the most probable curve's turning points between them."""
        return np.unique(self.pieces.edges.clip(self.steps[0][0], self.steps[1][0]))

    @cached_property
    def heights(self) -> Array:
        """That curve's values at the edges."""
        return self.pieces.heights(self.edges)


class UnitBranch(NamedTuple):
    """A branch on the unit scale. It takes in the neighbouring pieces that are not branches."""

    probability: float
    lower: float
    upper: float
    increasing: bool


@dataclass(frozen=True, eq=False)
class Unknowns:
    """The posteriors for a batch of readings, and how they divide among branches."""

    domain: Domain
    #: The ends of each reading's uniform prior, (2, readings).
    bounds: Array
    #: The number of each reading's density in `posterior`; −1 if it is out of range.
    number: Integers
    posterior: Piecewise | None
    #: Both have shape (readings, pieces between the domain's edges).
    probability: Array
    is_branch: Mask

    @classmethod
    def of(cls, readings: Readings, domain: Domain) -> "Unknowns":
        crossed = _between(readings.values[:, None], domain.heights[:-1], domain.heights[1:])
        explains = crossed | _comes_near(readings, domain, ~crossed)
        # The search goes on past an end if its piece explains the reading, or if no piece does.
        unexplained = ~explains.any(axis=1) & np.isfinite(readings.values)
        bounds = domain.edges[[0, -1], None].repeat(len(crossed), axis=1)
        for side, steps in zip((0, -1), domain.steps, strict=True):
            (which,) = np.nonzero(explains[:, side] | unexplained)
            if len(which) and len(steps) > 1:
                end, passes = search_outward(readings[which], steps)
                bounds[side, which] = np.where(passes | explains[which, side], end, steps[0])
                crossed[which, side] |= passes
        (in_range,) = np.nonzero((explains | crossed).any(axis=1))
        number, probability = np.full(len(crossed), -1), np.zeros(explains.shape)
        number[in_range] = np.arange(len(in_range))
        posterior = None
        if len(in_range):
            posterior = _integrate(readings[in_range], domain, bounds[:, in_range])
            piece = domain.edges[1:-1].searchsorted(posterior.lower, side="right")
            np.add.at(probability, (in_range[posterior.owner], piece), posterior.mass)
        is_branch = crossed | (probability >= np.where(explains, *_LEAST_BRANCH))
        return cls(domain, bounds, number, posterior, probability, is_branch)

    def branches(self, reading: int) -> list[UnitBranch]:
        """The reading's branches. They share out the whole range, and so all the probability."""
        (branches,) = np.nonzero(self.is_branch[reading])
        if not len(branches):
            return []
        starts = np.append(0, (branches[:-1] + branches[1:] + 1) // 2)
        probability = np.add.reduceat(self.probability[reading], starts)
        edges = self.domain.edges[[*starts, -1]]
        edges[[0, -1]] = self.bounds[:, reading]
        rising = np.diff(self.domain.heights)[branches] > 0
        columns = (probability / probability.sum(), edges[:-1], edges[1:], rising)
        return list(map(UnitBranch, *(column.tolist() for column in columns)))


def _between(values: Array, first: Array, second: Array) -> Mask:
    return (np.minimum(first, second) <= values) & (values <= np.maximum(first, second))


def _comes_near(readings: Readings, domain: Domain, asked: Mask) -> Mask:
    """Whether some x of a piece explains a reading, for the pairs that are `asked`."""
    which, piece = np.nonzero(asked & np.isfinite(readings.values)[:, None])
    near, best = np.zeros_like(asked), readings.average.most_probable
    if not len(which):
        return near
    # Only the ends are tried, and the x at which the curve's doubt brings it nearest.
    grid = np.linspace(domain.edges[:-1], domain.edges[1:], 17, axis=1)
    rows = readings.matrix(grid.ravel())
    loc, scale = (m.reshape(grid.shape)[piece] for m in project(rows, best.mean, best.root))
    scale = scale + readings.scatter(best, which, grid[piece, 8])[:, None] + 1e-300
    with np.errstate(over="ignore"):
        nearest = (np.abs(readings.values[which, None] - loc) / scale).argmin(axis=1)
    tried = np.concatenate([grid[piece, column] for column in (0, nearest, -1)])
    explained = readings.tail(np.tile(which, 3), tried, _LEAST_TAIL) >= _LEAST_TAIL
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
    #: The piece's ends within the reading's bounds, (2, peaks).
    ends: Array


def _integrate(readings: Readings, domain: Domain, bounds: Array) -> Piecewise:
    """The posteriors, each between its own bounds."""
    pieces, ends = domain.pieces, domain.edges[[0, -1]]
    peaks, each = _peaks(readings, pieces, bounds), np.arange(len(readings.values))
    owners, cuts = _cuts(readings, pieces, peaks, _needed(peaks, len(pieces.edges) - 1))
    # The curve's doubt grows outward from the data, and so do the cuts that all readings share.
    outward = 2.0 ** np.arange(np.log2(max(np.abs(bounds).max(), 1)))
    shared = np.concatenate([pieces.edges, -outward, outward]).clip(*bounds[..., None])
    # No density can be resolved more finely than rounding in the curve's values leaves it.
    rounding = 8 * _EPSILON * (np.abs(pieces.curves.coef[:, 0]).sum() + np.abs(readings.values))
    finest = np.minimum.reduceat(peaks.scale, peaks.reading.searchsorted(each))
    return Piecewise.between(
        lambda which, at: readings.log_density(which, at) + log_prior(readings, ends, which, at),
        np.append(owners, each.repeat(shared.shape[1])),
        np.append(cuts, shared),
        _TOLERANCE + rounding / np.maximum(finest, rounding + 1e-300),
    )


def _peaks(readings: Readings, pieces: MonotonePieces, bounds: Array) -> _Peaks:
    """The peak on every piece of the most probable curve, and on the others' where they cross."""
    curves, ends = pieces.curves, pieces.ends[:, None].clip(*bounds[..., None])
    heights = curves.at(np.resize(pieces.curve, ends.size), ends.ravel()).reshape(ends.shape)
    crossed = _between(readings.values[:, None], *heights) & (ends[0] < ends[1])
    which, piece = np.nonzero(crossed | (pieces.curve == 0))
    curve, crosses = pieces.curve[piece], crossed[which, piece]
    values, ends = readings.values[which], ends[:, which, piece]
    gaps = np.abs(heights[:, which, piece] - values)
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
    width = 1 / np.maximum(sharpness, 4 / np.minimum(np.ptp(bounds, axis=0)[which], 2))
    width = np.maximum(width, 2 * _EPSILON * np.maximum(np.abs(position), 1))
    return _Peaks(which, piece, position, width, scale, ends)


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
    width, (lower, upper) = peaks.width[needed, None], peaks.ends[:, needed, None]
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
