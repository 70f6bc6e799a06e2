"""How far beyond the data to look for the x behind a reading. Positions are on the unit scale.

A prior that stops at the last standard pushes every reading near it inward, so that a blank seems
to hold analyte. One without any end would be swamped by the far reaches of uncertain polynomials,
which come back to every value. So the search goes outward until the curve has left the reading
behind, and never past the horizon at which the curve says nothing.
"""

from dataclasses import replace

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._posterior.average import Average
from bayespoly._questions.polynomials import unit_basis
from bayespoly._questions.readings import Readings
from bayespoly._types import Array, Integers, Mask

#: Distances from an end of the data, in half ranges.
_DISTANCES = np.append(0, 2 ** np.arange(-10, 11.5, 0.5))
#: The tails of the predictive distribution in which a reading is unlikely, and negligible.
_UNLIKELY, _NEGLIGIBLE = 0.025, 1e-5


def steps_to_horizon(average: Average, end: float) -> Array:
    """Points outward from the `end` −1 or 1, as far as the most probable curve says anything.

    That is, until two standard errors of a new reading have grown by as much as the curve varies
    among the data.
    """
    best, points = average.most_probable, end * (1 + _DISTANCES[:, None])
    basis = unit_basis(1, average.design.degree)
    among_data = basis.matrix(np.linspace(-1, 1, 65)[:, None])[:, : len(best.mean)] @ best.mean
    typical = NewNoise(np.full(len(points), best.noise_model.scale))
    x = average.design.centre + average.design.radius * points
    with np.errstate(over="ignore", invalid="ignore"):
        error = best.observed(basis.matrix(points), typical.at(x)).width()
        is_known = np.logical_and.accumulate(2 * (error[1:] - error[0]) < np.ptp(among_data))
    return np.asarray(points[: 1 + is_known.sum(), 0])


def search_outward(readings: Readings, steps: Array) -> tuple[Array, Mask]:
    """The step at which each reading's search ends, and whether the curve passes it by then.

    To pass a reading, the most probable curve must cross it and then make it unlikely. For a line,
    that is where the classical interval closes.
    """
    # Most readings lie well inside the range, and the first step settles them.
    last, passes = _search(readings, steps[:2])
    (unsettled,) = np.nonzero(last)
    if len(unsettled):
        last[unsettled], passes[unsettled] = _search(readings[unsettled], steps)
    return steps[last], passes


def log_prior(readings: Readings, ends: Array, which: Integers, at: Array) -> Array:
    """The log prior density of x: uniform between the `ends`, and falling off beyond them.

    There it falls in proportion to the reading's sensitivity to x, as Jeffreys' prior does. A flat
    one would favour the curves that level off, and push the answer outward. This one leaves as much
    probability beyond an end as the classical interval does.
    """
    logs, nearest = np.zeros(len(at)), at.clip(*ends)
    (beyond,) = np.nonzero(at != nearest)
    if len(beyond) and not readings.exact:  # The density of crossings has the slope in it already.
        both = np.tile(which[beyond], 2), np.append(at[beyond], nearest[beyond])
        there, at_end = np.split(np.log(readings.sensitivity(*both) + 1e-300), 2)
        logs[beyond] = np.minimum(there - at_end, 0)
    return logs


def _search(readings: Readings, steps: Array) -> tuple[Integers, Mask]:
    average, best = readings.average, readings.average.most_probable
    heights = readings.matrix(steps)[:, : len(best.mean)] @ best.mean
    side = np.sign(heights - readings.values[:, None])

    def tails(of: Average, asked: Mask) -> Array:
        which, step = np.nonzero(asked)
        found = np.ones(asked.shape)
        found[asked] = replace(readings, average=of).tail(which, steps[step], _NEGLIGIBLE)
        return found

    alone = Average(average.design, (best,), np.ones(1))
    unlikely = tails(alone, np.ones(side.shape, bool)) < _UNLIKELY
    tail = tails(average, unlikely)
    # A tail that grows while the curve recedes comes only from the doubt about far-off x.
    recedes = side[:, :-1] * np.diff(heights) >= 0
    spent = (tail[:, :-1] < _NEGLIGIBLE) | (np.diff(tail) >= 0)
    stops = np.column_stack([recedes & unlikely[:, :-1] & spent, np.ones(len(side), bool)])
    last = stops.argmax(axis=1)
    passed = unlikely & (side != side[:, :1]) & (np.arange(len(steps)) <= last[:, None])
    return last, passed.any(axis=1)
