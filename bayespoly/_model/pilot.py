"""A pilot: a sample of the rows that is small enough to learn the noise from.

It is made of runs of neighbours, in which correlation and repeats show. The runs are those with
the lowest hashes of their positions, so the pilots of parts merge into the pilot of the whole.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayespoly._engine.factor import CONTEXT
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import levels
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Integers

PILOT = 4096
_RUN = 32
#: The windows of x that stand in for runs, where the rows are in another order.
_WINDOWS = 64


@dataclass(frozen=True, eq=False)
class Memory:
    """What a stream keeps of its rows, as they were stated, to go on learning their noise."""

    #: How many rows it stands for.
    count: int
    pilot: Rows
    #: The last rows, with which the next may be correlated.
    recent: Rows
    #: The mean at each x, while x takes few values. The repeats at one x may span batches.
    means: Rows | None

    @classmethod
    def of(cls, rows: Rows, discounted: Integers) -> "Memory":
        pilot, means = pilot_of(rows), None
        if len(rows) <= PILOT or 2 * levels(pilot.x).max() < len(pilot):
            means = _means(rows[np.flatnonzero(~np.isin(rows.labels, discounted))])
        last = np.arange(max(len(rows) - CONTEXT, 0), len(rows))
        return cls(len(rows), pilot[np.arange(len(pilot))], rows[last], means)

    @property
    def is_whole(self) -> bool:
        return len(self.pilot) == self.count

    def moved(self, x: Array) -> "Memory":
        means = None if self.means is None else self.means.moved(x)
        return Memory(self.count, self.pilot.moved(x), self.recent.moved(x), means)

    def relabelled(self, label: Callable[[Integers], Integers]) -> "Memory":
        def of(rows: Rows) -> Rows:
            return replace(rows, _labels=label(rows.labels))

        return Memory(self.count, of(self.pilot), of(self.recent), self.means and of(self.means))

    def merge(self, later: "Memory") -> "Memory":
        means = None
        if self.means is not None and later.means is not None:
            means = _means(Rows.joined([self.means, later.means]))
        pilot = pilot_of(Rows.joined([self.pilot, later.pilot]))
        recent = Rows.joined([self.recent, later.recent])[-CONTEXT:]
        return Memory(self.count + later.count, pilot, recent, means)


def _means(rows: Rows) -> Rows | None:
    means = rows.pooled(levels(rows.x)) if len(rows) else rows
    return means if len(means) <= PILOT else None


def pilot_of(rows: Rows) -> Rows:
    if len(rows) <= PILOT:
        return rows
    first, last = int(rows[:1].labels[0]), int(rows[-1:].labels[0])
    if last - first + 1 == len(rows):  # Then the runs can be chosen without reading every label.
        runs = np.arange(first // _RUN, last // _RUN + 1)
        index = (_RUN * _lowest(runs)[:, None] + np.arange(_RUN)).ravel() - first
        return rows[index[(index >= 0) & (index < len(rows))]]
    run = rows.labels // _RUN
    return rows[np.flatnonzero(np.isin(run, _lowest(np.unique(run))))]


def with_neighbours(pilot: Rows, rows: Rows) -> Rows:
    """Where the runs are not neighbours in x, half of them give way to rows that are."""
    along = pilot.x[:, 0]
    if rows.x.shape[1] > 1 or np.abs(np.diff(along)).sum() < 4 * np.ptp(along):
        return pilot
    lowest, width = along.min(), np.ptp(along) / _WINDOWS or 1.0
    near = []
    for block in blocks(len(rows), 2**15):
        phase = (rows.x[block, 0] - lowest) / width + 0.37
        phase -= np.floor(phase)
        near.append(block.start + np.flatnonzero(phase < PILOT / 2 / len(rows)))
    own = rows.labels.searchsorted(pilot.labels[::2]) if rows.is_labelled else pilot.labels[::2]
    return rows[np.union1d(own, np.concatenate(near)[:PILOT])]


def _lowest(runs: Integers) -> Integers:
    """Fibonacci hashing spreads them evenly."""
    hashes, count = runs.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15), PILOT // _RUN
    return runs if len(runs) <= count else np.sort(runs[hashes.argpartition(count)[:count]])
