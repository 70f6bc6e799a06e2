"""Where to cut the range so that the posterior of each reading's x is resolved.

Panels grow geometrically away from each peak, which suits any precision and any tails.
"""

from typing import NamedTuple

import numpy as np

from bayespoly._posterior.piecewise import Piecewise
from bayespoly._posterior.student import project
from bayespoly._questions.readings import Readings
from bayespoly._questions.stretches import Stretches
from bayespoly._types import Array, Integers, Mask

_EPSILON = np.finfo(float).eps
_GROWTH = 0.9
_TOLERANCE = 1e-5


class _Peaks(NamedTuple):
    """Where some stretches come nearest to some readings."""

    reading: Integers
    stretch: Integers
    position: Array
    width: Array
    #: The reading's scatter about the curve there.
    scale: Array


def integrate(readings: Readings, stretches: Stretches, crossed: Mask) -> Piecewise:
    """The posteriors, given which of the stretches take each reading's value."""
    peaks, each = _peaks(readings, stretches, crossed), np.arange(len(crossed))
    owners, cuts = _cuts(readings, stretches, peaks, _needed(peaks, stretches.count))
    # The curve's doubt grows outward from the data, and so do the cuts that all readings share.
    edges = stretches.edges
    outward = 2.0 ** np.arange(np.log2(max(np.abs(edges).max(), 1)))
    shared = np.append(edges, np.clip([-outward, outward], edges[0], edges[-1]))
    # No density can be resolved more finely than rounding in the curve's values leaves it.
    rounding = 8 * _EPSILON * (np.abs(stretches.curves.coef[:, 0]).sum() + np.abs(readings.values))
    finest = np.minimum.reduceat(peaks.scale, peaks.reading.searchsorted(each))
    return Piecewise.between(
        readings.log_density,
        np.append(owners, each.repeat(len(shared))),
        np.append(cuts, np.tile(shared, len(each))),
        _TOLERANCE + rounding / np.maximum(finest, rounding + 1e-300),
    )


def _peaks(readings: Readings, stretches: Stretches, crossed: Mask) -> _Peaks:
    """For every stretch of the most probable degree, and for the others' where they cross."""
    which, stretch = np.nonzero(crossed | (stretches.curve == 0))
    curves, curve, crosses = stretches.curves, stretches.curve[stretch], crossed[which, stretch]
    values, ends = readings.values[which], stretches.ends[:, stretch]
    gaps = np.abs(stretches.heights[:, stretch] - values)
    position = np.where(gaps[0] < gaps[1], ends[0], ends[1])
    position[crosses] = curves.solve(curve[crosses], values[crosses], *ends[:, crosses])
    scale = np.empty(len(which))
    for number, part in enumerate(stretches.parts):
        own = curve == number
        rows = readings.matrix(position[own])
        spread = project(rows, part.mean, part.root)[1]
        scale[own] = np.hypot(spread, readings.noise_under(part, which[own], position[own]))
    change = np.maximum(np.hypot(scale, np.where(crosses, 0, gaps.min(axis=0)) / 3), 1e-300)
    slope, bend = (np.abs(c.at(curve, position)) for c in (curves.slopes, curves.slopes.slopes))
    with np.errstate(over="ignore"):
        sharpness = slope / change + np.sqrt(bend / change)
    # Where the slope and the bend both vanish, the cuts start wide and halving finds the peak.
    width = 1 / np.maximum(sharpness, 4 / np.minimum(np.ptp(stretches.edges), 2))
    width = np.maximum(width, 2 * _EPSILON * np.maximum(np.abs(position), 1))
    return _Peaks(which, stretch, position, width, scale)


def _needed(peaks: _Peaks, count: int) -> Integers:
    """The most probable degree's peaks, and those of others that its panels would miss."""
    main = peaks.stretch < count
    position, width = (a[main].reshape(-1, count)[peaks.reading] for a in peaks[2:4])
    apart, own = np.abs(position - peaks.position[:, None]), peaks.width[:, None]
    resolved = (width + apart / 2 <= 4 * own) & (apart + 6 * own <= 14 * width)
    broad = peaks.width > 0.03 * np.maximum(np.abs(peaks.position), 1)
    return np.flatnonzero(main | ~(resolved.any(axis=1) | broad))


def _cuts(
    readings: Readings, stretches: Stretches, peaks: _Peaks, needed: Integers
) -> tuple[Integers, Array]:
    """The cuts about the needed peaks, with the reading that each belongs to."""
    which, stretch = peaks.reading[needed], peaks.stretch[needed]
    width, (lower, upper) = peaks.width[needed, None], stretches.ends[:, stretch, None]
    steps = 1 + int(np.arcsinh(((upper - lower) / width).max() / 2) / _GROWTH)
    angles = _GROWTH * np.arange(-steps, steps + 1)
    # Rounded to a power of two near their spacing, cuts are shared by readings, and so is work.
    grain = 2 ** np.floor(np.log2(1.2 * width * np.cosh(angles)))
    cuts = np.rint((peaks.position[needed, None] + 2 * width * np.sinh(angles)) / grain) * grain
    inside = (cuts > lower) & (cuts < upper)
    # Once the curve is out of the reading's reach, the rest of its stretch needs no more cuts.
    peak, within = np.nonzero(inside)[0], np.zeros_like(inside)
    height = stretches.curves.at(stretches.curve[stretch[peak]], cuts[inside])
    reach = readings.reach(1e-9) * peaks.scale[needed][peak]
    within[inside] = np.abs(height - readings.values[which[peak]]) < reach
    within[:, steps] = True
    inside &= within | np.roll(within, 1, axis=1) | np.roll(within, -1, axis=1)
    return which.repeat(inside.sum(axis=1)), cuts[inside]
