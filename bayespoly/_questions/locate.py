"""The posterior of the x behind each of a batch of readings, on the unit scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayespoly._distributions.piecewise import Piecewise
from bayespoly._posterior.protocol import Posterior
from bayespoly._posterior.student import project
from bayespoly._questions.polynomials import Polynomials, shapes
from bayespoly._questions.readings import Readings
from bayespoly._types import Array, Integers, Mask

#: An x explains a reading that lies inside its central 99.9% interval.
_LEAST_TAIL = 0.0005
#: A stretch that only comes near a reading is a branch from this probability up.
_LEAST_BRANCH = 0.001
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Stretches:
    """The monotone stretches of the plausible degrees' mean curves, the most probable's first."""

    parts: tuple[Posterior, ...]
    curves: Polynomials
    #: For each stretch, which of the curves it belongs to, and its two ends, (2, stretches).
    curve: Integers
    ends: Array

    @classmethod
    def of(cls, readings: Readings, lower: float, upper: float) -> "Stretches":
        average = readings.average
        parts = tuple(average.parts[i] for i in np.argsort(-average.weights))
        coef = np.zeros((average.basis.size, len(parts)))
        curve, ends = [], []
        for number, part in enumerate(parts):
            coef[: len(part.mean), number] = part.mean
            turns = Polynomials(shapes(part.mean[None]).T).turning_points(lower, upper)
            curve += [number] * (len(turns) + 1)
            ends += zip([lower, *turns], [*turns, upper], strict=True)
        return cls(parts, Polynomials(coef), np.array(curve), np.array(ends).T)

    @cached_property
    def count(self) -> int:
        """How many belong to the most probable degree. Those can be branches."""
        return int(np.count_nonzero(self.curve == 0))

    @cached_property
    def edges(self) -> Array:
        return np.append(self.ends[0, : self.count], self.ends[1, -1])

    @cached_property
    def heights(self) -> Array:
        return np.array([self.curves.at(self.curve, end) for end in self.ends])


class Span(NamedTuple):
    """A branch, with the stretches next to it that are none."""

    probability: float
    lower: float
    upper: float
    increasing: bool


@dataclass(frozen=True, eq=False)
class Located:
    stretches: Stretches
    #: The number of each reading's density in `posterior`; −1 if it is out of range.
    number: Integers
    posterior: Piecewise | None
    #: (readings, stretches of the most probable degree)
    probability: Array
    is_branch: Mask

    @classmethod
    def of(cls, readings: Readings, stretches: Stretches) -> "Located":
        count, values = stretches.count, readings.values[:, None]
        crossed = (stretches.heights.min(0) <= values) & (values <= stretches.heights.max(0))
        explains = crossed[:, :count] | _comes_near(readings, stretches, ~crossed[:, :count])
        (in_range,) = np.nonzero(explains.any(axis=1))
        number, probability = np.full(len(values), -1), np.zeros(explains.shape)
        number[in_range] = np.arange(len(in_range))
        posterior = None
        if len(in_range):
            posterior = _integrate(readings[in_range], stretches, crossed[in_range])
            stretch = stretches.edges[1:-1].searchsorted(posterior.lower, side="right")
            np.add.at(probability, (in_range[posterior.owner], stretch), posterior.mass)
        is_branch = crossed[:, :count] | (probability >= np.where(explains, _LEAST_BRANCH, 0.025))
        return cls(stretches, number, posterior, probability, is_branch)

    def spans(self, reading: int) -> list[Span]:
        """The reading's branches. They share out the whole range, and so all the probability."""
        (branches,) = np.nonzero(self.is_branch[reading])
        if not len(branches):
            return []
        starts = np.append(0, (branches[:-1] + branches[1:] + 1) // 2)
        probability = np.add.reduceat(self.probability[reading], starts)
        edges = self.stretches.edges[[*starts, -1]]
        rising = np.less(*self.stretches.heights[:, branches])
        columns = (probability / probability.sum(), edges[:-1], edges[1:], rising)
        return list(map(Span, *(column.tolist() for column in columns)))


def _comes_near(readings: Readings, stretches: Stretches, asked: Mask) -> Mask:
    """Whether some x of a stretch explains a reading, for the pairs that are `asked`."""
    which, stretch = np.nonzero(asked & np.isfinite(readings.values)[:, None])
    near, best = np.zeros_like(asked), stretches.parts[0]
    if not len(which):
        return near
    # The candidates are the ends, and where the curve's doubt brings it nearest to the reading.
    grid = np.linspace(stretches.edges[:-1], stretches.edges[1:], 17, axis=1)
    moments = project(readings.design(grid.ravel()), best.mean, best.root)
    loc, scale = (moment.reshape(grid.shape)[stretch] for moment in moments)
    scale = scale + readings.noise_under(best)[which, None] + 1e-300
    with np.errstate(over="ignore"):
        nearest = (np.abs(readings.values[which, None] - loc) / scale).argmin(axis=1)
    candidates = np.concatenate([grid[stretch, column] for column in (0, nearest, -1)])
    tails = readings.tail(np.tile(which, 3), candidates).reshape(3, -1)
    near[which, stretch] = tails.max(axis=0) >= _LEAST_TAIL
    return near


def _integrate(readings: Readings, stretches: Stretches, crossed: Mask) -> Piecewise:
    """Panels grow geometrically away from each peak, which suits any precision and any tails."""
    anchor, width, scale = _peaks(readings, stretches, crossed)
    # Other degrees add panels only where they cross too sharply for those of the most probable.
    count, needed = stretches.count, np.ones_like(crossed)
    apart = np.abs(anchor[:, count:, None] - anchor[:, None, :count])
    coarseness = (width[:, None, :count] + apart / 2).min(axis=2)
    needed[:, count:] = crossed[:, count:] & (coarseness > 4 * width[:, count:])
    which, stretch = np.nonzero(needed)
    anchor, width = anchor[needed, None], width[needed, None]
    lower, upper = stretches.ends[:, stretch, None]
    steps = int(np.arcsinh(((upper - lower) / width).max() / 2) / 0.9)
    cuts = anchor + 2 * width * np.sinh(0.9 * np.arange(-steps, steps + 1))
    inside = (cuts > lower) & (cuts < upper)
    edges, each = stretches.edges, np.arange(len(crossed))
    edges = np.append(edges, np.clip([-1, 1], edges[0], edges[-1]))
    # No density can be resolved more finely than rounding in the curve's values leaves it.
    rounding = 8 * _EPSILON * (np.abs(stretches.curves.coef[:, 0]).sum() + np.abs(readings.values))
    return Piecewise.between(
        readings.log_density,
        np.concatenate([which.repeat(inside.sum(axis=1)), each.repeat(len(edges))]),
        np.concatenate([cuts[inside], np.tile(edges, len(each))]),
        1e-5 + rounding / np.maximum(scale.min(axis=1), rounding),
    )


def _peaks(readings: Readings, stretches: Stretches, crossed: Mask) -> tuple[Array, Array, Array]:
    """Where each stretch is nearest to each reading, the peak's width there, and its σ in y."""
    curves, values = stretches.curves, readings.values
    nearer_end = np.abs(stretches.heights[:, None] - values[:, None]).argmin(axis=0)
    anchor = np.where(nearer_end, stretches.ends[1], stretches.ends[0])
    which, stretch = np.nonzero(crossed)
    anchor[crossed] = curves.solve(
        stretches.curve[stretch], values[which], *stretches.ends[:, stretch]
    )
    design = readings.design(anchor.ravel()).reshape(*anchor.shape, -1)
    scale = np.empty_like(anchor)
    for number, part in enumerate(stretches.parts):
        own = stretches.curve == number
        spread = project(design[:, own].reshape(-1, design.shape[-1]), part.mean, part.root)[1]
        scale[:, own] = np.hypot(
            spread.reshape(len(values), -1), readings.noise_under(part)[:, None]
        )
    height, slope, bend = (
        np.einsum("rst,ts->rs", design[..., : len(each.coef)], each.coef[:, stretches.curve])
        for each in (curves, curves.slopes, curves.slopes.slopes)
    )
    change = np.maximum(np.hypot(scale, (height - values[:, None]) / 3), 1e-300)
    with np.errstate(over="ignore"):
        sharpness = np.abs(slope) / change + np.sqrt(np.abs(bend) / change)
    # A peak can be sharper than the slope and the bend tell, where both vanish.
    flattest = np.minimum(np.ptp(stretches.ends, axis=0), 2) / 4
    narrowest = 2 * _EPSILON * np.maximum(np.abs(anchor), 1)
    return anchor, np.maximum(1 / np.maximum(sharpness, 1 / flattest), narrowest), scale
