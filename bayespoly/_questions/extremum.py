"""The highest and the lowest point of the curve, and whether it only rises or only falls."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.options import check_choice
from bayespoly._data.variables import Variables
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.compiler import in_threads
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.box import Box, spread_points
from bayespoly._questions.draws import draw_curves, from_draws, generator
from bayespoly._questions.polynomials import Polynomials, normalised
from bayespoly._questions.surfaces import Feasible, Surfaces
from bayespoly._terms.design import Design
from bayespoly._types import Array, Data, Mask, Seed

_FEWEST_STARTS, _MOST_STARTS = 256, 2048
#: How many searches run first, so that their peaks can be starts for the rest.
_PILOTS = 96


@dataclass(frozen=True, eq=False)
class Extremum:
    """The highest or the lowest point of the curve within some bounds.

    Attributes
    ----------
    x : Distribution
        Its position. With several inputs it has shape (inputs,), and `x[name]` is one of them.
    y : Distribution
        The curve's value there.
    probability_interior : float
        The probability that it is a true peak or trough, rather than on the edge of the bounds
        or of the data.
    """

    x: Distribution
    y: Distribution
    probability_interior: float


def extremum(state: State, sign: int, bounds: Data, draws: int, seed: Seed) -> Extremum:
    """The maximum of `sign` times the curve."""
    box, rng = Box.read(state, bounds), generator(seed)
    coef, ends = draw_curves(state.average, draws, rng), box.unit_ends
    design, shape = state.average.design.on_unit_scale(), normalised(sign * coef)
    if design.inputs == 1:
        found, free = _highest(shape, *ends[:, 0])[0][:, None], np.ones(len(coef), bool)
    else:
        within = _feasible(state, box)
        (found, free), ends = highest_within(design, shape, within, rng), within.ends
    varies = shape.any(axis=1)
    inside = ((found > ends[0]) & (found < ends[1])) | (ends[0] == ends[1])
    interior = varies & free & inside.all(axis=1) & (ends[0] < ends[1]).any()
    # A constant is at its highest everywhere.
    anywhere = rng.uniform(box.unit_ends[0], box.unit_ends[1], found[~varies].shape)
    found[~varies] = anywhere if design.inputs == 1 else within.towards(anywhere)
    return Extremum(
        position_of(box.from_unit(found).T, state.variables),
        height_of(design, coef, found, state.variables),
        float(interior.mean()),
    )


def height_of(design: Design, coef: Array, points: Array, variables: Variables) -> Distribution:
    """From draws of the curve, each with its own point."""
    heights = np.einsum("nt,nt->n", design.matrix(points), coef)[None]
    drawn = from_draws(lambda index: heights[index], len(coef))
    return Distribution(shape=(), _axis=variables.response_axis(), **drawn)


def probability_monotone(
    state: State, direction: str, bounds: Data, draws: int, seed: Seed
) -> float:
    state.variables.only_axis("probability_monotone")
    check_choice("direction", direction, ("either", "increasing", "decreasing"))
    lower, upper = Box.read(state, bounds).interval("probability_monotone")
    curves = Polynomials(normalised(draw_curves(state.average, draws, generator(seed))).T)
    rise = np.sign(np.diff(curves.on(np.array([lower, upper])), axis=0)[0])
    wanted = {"either": rise != 0, "increasing": rise > 0, "decreasing": rise < 0}[direction]
    against = -(rise * curves.slopes.coef).T[wanted]
    return float(np.sum(_highest(against, lower, upper)[1] <= 0) / len(rise))


def _highest(coef: Array, lower: float, upper: float) -> Array:
    """The positions and the values of the maxima of the rows' polynomials."""
    result = np.empty((2, len(coef)))
    for block in blocks(len(coef), 2**15 // coef.shape[1]):
        result[:, block] = Polynomials(np.ascontiguousarray(coef[block].T)).highest(lower, upper)
    return result


def _feasible(state: State, box: Box) -> Feasible:
    """The bounds, within the region of the data.

    Bounds on every input replace that region, and an input whose bounds pass the data leaves it.
    """
    from scipy.optimize import lsq_linear

    design, ends, region = box.design, box.unit_ends.copy(), state.region
    inputs, centre = design.inputs, np.zeros(design.inputs)
    whitener = np.zeros((inputs, inputs))
    if region is not None:
        centre = (region.centre - design.centre) / design.radius
        tied = np.asarray((np.abs(ends) <= 1).all(axis=0) & ~box.stated.any(axis=0).all())
        if tied.any():
            # The margin keeps the outermost of the data inside.
            own = region.whitener(tied) * design.radius[tied, None] * (1 - 1e-6)
            whitener[np.ix_(tied, tied)] = own
    # An input that does not matter would wander with the doubtful terms, so it stays at its mean.
    idle = ~design.exponents.any(axis=0) & ~box.stated.any(axis=0) & (design.degree > 0)
    ends[:, idle] = centre[idle].clip(*ends[:, idle])
    margin = 0.01 * np.minimum(np.ptp(ends, axis=0), 2)
    lower, upper, moves = ends[0] + margin, ends[1] - margin, margin > 0
    inner = centre.clip(lower, upper)
    if moves.any() and (away := (centre - inner) @ whitener).any():
        limits = (lower - inner)[moves], (upper - inner)[moves]
        inner[moves] += lsq_linear(whitener[moves].T, away, limits, method="bvls").x
    # Where the bounds miss the region, it grows until it meets them.
    whitener /= max(1.05 * float(np.linalg.norm((inner - centre) @ whitener)), 1)
    return Feasible(ends, centre, whitener, inner)


def highest_within(
    design: Design, coef: Array, within: Feasible, rng: np.random.Generator
) -> tuple[Array, Mask]:
    """The position of each polynomial's maximum, and whether it is clear of the ellipsoid's edge.

    Each climbs from the best of many starts. Among these are the peaks of the mean polynomial and
    of a few of the others, so that peaks of nearly equal height are told apart.
    """
    surfaces, starts, mean = Surfaces(design), _starts(design, within, rng), coef.mean(axis=0)
    matrix = design.matrix(starts)
    best = np.argsort(matrix @ -mean)[:_PILOTS]
    pilots = np.concatenate([np.tile(mean, (len(best), 1)), coef[:_PILOTS]])
    origins = starts[np.append(best, (coef[:_PILOTS] @ matrix.T).argmax(axis=1))]
    peaks = within.towards(surfaces.climb(pilots, origins, within)[0])
    starts, matrix = np.vstack([starts, peaks]), np.vstack([matrix, design.matrix(peaks)])

    def climb(part: slice) -> tuple[Array, Array]:
        return surfaces.climb(coef[part], starts[(coef[part] @ matrix.T).argmax(axis=1)], within)

    parts = blocks(len(coef), min(2**18 // design.inputs**2 + 1, 1024))
    found, pressure = map(np.concatenate, zip(*in_threads(climb, parts), strict=True))
    return found, pressure < 1e-4


def _starts(design: Design, within: Feasible, rng: np.random.Generator) -> Array:
    count, ends = min(max(_FEWEST_STARTS, 8 * design.size), _MOST_STARTS), within.ends
    starts = [spread_points(ends, count, rng)]
    if (np.abs(ends) > 1).any():
        # Bounds far wider than the data would otherwise leave no start among the data.
        among_data = np.clip(np.array([design.lower, design.upper]), *ends)
        starts.append(spread_points(among_data, count, rng))
    # Few points of the box lie in a thin ellipsoid.
    ball = rng.normal(0, design.inputs**-0.5, (count, design.inputs))
    starts.append(within.inner + ball @ np.linalg.pinv(within.whitener))
    return within.towards(np.concatenate(starts))


def position_of(draws: Array, variables: Variables) -> Distribution:
    """From draws of shape (inputs, draws)."""
    if len(draws) == 1:
        return _coordinate(draws, variables.axes[0])
    return Position(
        shape=(len(draws),),
        _axis=_Axes("position", axes=variables.axes),
        _variables=variables,
        _draws=draws,
        **from_draws(lambda index: draws[index], draws.shape[1]),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Position(Distribution):
    """The distribution of a point, one entry per input. Index it by name or position for one."""

    _variables: Variables = field(kw_only=True)
    _draws: Array = field(kw_only=True)

    def __getitem__(self, key: str | int) -> Distribution:
        return self._entry(self._variables.find(key, "The key"))

    def _entry(self, column: int) -> Distribution:
        return _coordinate(self._draws[column, None], self._variables.axes[column])

    def __iter__(self) -> Any:
        return map(self._entry, range(self.shape[0]))

    def __repr__(self) -> str:
        entries = zip(self._variables.names, self, strict=True)
        return "{" + ", ".join(f"{name!r}: {entry!r}" for name, entry in entries) + "}"

    def _measure(self, value: Data) -> Array:
        points, shape = self._variables.points(value, "value")
        return points.reshape(shape + self.shape)


@dataclass(frozen=True)
class _Axes(Axis):
    """One axis for each entry of the last dimension. Dates among them make an array of objects."""

    axes: tuple[Axis, ...] = ()

    def restore(self, values: Array) -> Any:
        return self._each(Axis.restore, values)

    def restore_length(self, values: Array) -> Any:
        return self._each(Axis.restore_length, values)

    def _each(self, restore: Callable[[Axis, Array], Any], values: Array) -> Any:
        if all(axis.kind == "number" for axis in self.axes):
            return values
        rows = values.reshape(-1, len(self.axes))
        result = np.empty(rows.shape, object)
        for column, axis in enumerate(self.axes):
            result[:, column] = np.fromiter(restore(axis, rows[:, column]), object)
        return result.reshape(values.shape)


def _coordinate(draws: Array, axis: Axis) -> Distribution:
    return Distribution(shape=(), _axis=axis, **from_draws(lambda i: draws[i], draws.shape[1]))
