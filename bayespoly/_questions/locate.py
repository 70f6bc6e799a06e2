"""The posterior of the x behind each of a batch of readings, on the unit scale."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayespoly._posterior.piecewise import Piecewise
from bayespoly._posterior.student import project
from bayespoly._questions.panels import integrate
from bayespoly._questions.readings import Readings
from bayespoly._questions.stretches import Stretches
from bayespoly._types import Array, Integers, Mask

#: An x explains a reading that lies inside its central 99.9% interval.
_LEAST_TAIL = 0.0005
#: A stretch that only comes near a reading is a branch from this probability up.
_LEAST_BRANCH = 0.001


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
            posterior = integrate(readings[in_range], stretches, crossed[in_range])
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
    rows = readings.matrix(grid.ravel())
    loc, scale = (m.reshape(grid.shape)[stretch] for m in project(rows, best.mean, best.root))
    scale = scale + readings.noise_under(best, which, grid[stretch, 8])[:, None] + 1e-300
    with np.errstate(over="ignore"):
        nearest = (np.abs(readings.values[which, None] - loc) / scale).argmin(axis=1)
    candidates = np.concatenate([grid[stretch, column] for column in (0, nearest, -1)])
    explained = readings.explained(np.tile(which, 3), candidates, _LEAST_TAIL)
    near[which, stretch] = explained.reshape(3, -1).any(axis=0)
    return near
