"""The band that holds a whole function over a span: the pointwise band at a stricter level.

The level is found by spherical-radial integration. A Student-t is a random direction times a
random length. Along each of many directions the curve leaves the band at a length that follows
from the band, and the chance of so great a length is known exactly. So rare escapes need no more
directions than common ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np
from scipy import special

from bayespoly._data.options import read_level
from bayespoly._numerics.roots import rising_roots
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.distribution import Distribution
from bayespoly._posterior.mixture import Mixture
from bayespoly._questions.box import spread_points
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers

#: Gives one row for each of some points.
RowsAt: TypeAlias = Callable[[Array], Array]

_DIRECTIONS = 4096
#: Past this many dimensions the errors' lengths vary little, so fewer directions serve, and a
#: random projection on this many is enough to search by.
_MANY = 256
#: The widest angle between the error directions of neighbouring points of a grid.
_ANGLE = 0.4
_FEWEST_STEPS = 24
#: Where groups of directions start, by rank. They are finest among those that reach farthest.
_GROUPS = 1 - np.linspace(1, 0, 64, endpoint=False) ** 2
_TINY = np.finfo(float).tiny


def simultaneous_band(
    average: Average, rows: RowsAt, points: Array, level: float
) -> tuple[Array, Array]:
    """The band at `points` that holds the function on their whole box with probability `level`."""
    level, smooth = read_level(level), average.moment_matched
    tail = (1 - level) / 2
    if (points != points[:1]).any():
        ends = np.array([points.min(axis=0), points.max(axis=0)])
        tail = _Exceedance.of(smooth, rows, ends).tail_for(1 - level)

    def band(of: Average) -> Array:
        curve = Distribution(lambda index: of.linear(rows(points[index])), (len(points),), of.block)
        return np.array(curve.interval(1 - 2 * tail))

    lower, upper = band(average)
    if not average.is_closed_form and tail * sum(part.cost for part in average.parts) < 10:
        # Too few draws lie this far out to mark the edge by themselves.
        lower_smooth, upper_smooth = band(smooth)
        return np.minimum(lower, lower_smooth), np.maximum(upper, upper_smooth)
    return lower, upper


@dataclass(frozen=True)
class _Exceedance:
    """The chance that the function leaves a band, judged on a grid that stands in for the span."""

    curve: Mixture
    #: For each candidate, the standardised error on the grid is shapes @ direction * length.
    #: The shapes are enlarged by the overshoot: how much farther a curve strays between the points.
    shapes: list[Array]
    directions: list[Array]

    @classmethod
    def of(cls, average: Average, rows: RowsAt, ends: Array) -> "_Exceedance":
        rng = np.random.default_rng(0)

        def errors(part: Posterior) -> RowsAt:
            return lambda points: _errors(part, rows(points))

        is_line = ends.shape[1] == 1
        if is_line:
            widest = max(average.parts, key=lambda part: len(part.mean))
            grid = _line_grid(average.design, errors(widest), ends)
        else:
            grid = spread_points(ends, min(max(12 * average.design.size, 512), 2048), rng)
        grid_rows = rows(grid)
        curve = cast(Mixture, average.linear(grid_rows))
        on_grid = (_errors(part, grid_rows) for part in average.parts)
        shapes = [_unit_rows(each @ _principal_axes(each)) for each in on_grid]
        if is_line:
            shapes = [shape * _line_overshoot(shape) for shape in shapes]
        else:
            overshoot = _box_overshoot(average.most_probable, rows, grid, rng)
            shapes = [shape * overshoot for shape in shapes]
        count = _DIRECTIONS * min(_MANY / max(shape.shape[1] for shape in shapes), 1)
        directions = [
            _unit_rows(rng.standard_normal((int(count * weight) + 64, shape.shape[1])))
            for weight, shape in zip(average.weights, shapes, strict=True)
        ]
        return cls(curve, shapes, [d.T.astype(np.float32) for d in directions])

    @property
    def rank(self) -> float:
        """In how many dimensions the function can err, on average over the degrees."""
        return float(self.curve.weights[:, 0] @ [shape.shape[1] for shape in self.shapes])

    def tail_for(self, allowed: float) -> float:
        """The pointwise tail at which the chance is `allowed`, by the secant method."""
        # On log scales, the chance rises with the tail almost as a line of slope 1.
        tried: list[Array] = []

        def secant(_: Integers, at: Array) -> tuple[Array, Array]:
            excess = np.log([max(self.chance(np.exp(at[0])), _TINY) / allowed])
            slope = (excess - tried[1]) / (at - tried[0]) if tried else 0.85
            tried[:] = at, excess
            return excess, excess / np.clip(slope, 0.5, 1.5)

        lowest, highest = np.log([[1e-16], [allowed / 2]])
        start = highest - np.log(2.2 * self.rank - 1.2)
        tolerance = min(0.35, 0.018 / allowed)  # The last step leaves a tenth of this.
        return float(np.exp(rising_roots(secant, lowest, highest, start, tolerance, 0.003)[0]))

    def chance(self, tail: float) -> float:
        """The probability that the function leaves the pointwise band with this tail anywhere."""
        curve = self.curve
        lower, upper = (curve.ppf(p, error=1e-3) for p in (tail, 1 - tail))
        # A degree that is exact at a point may lie on the band's very edge, which is inside.
        slack = 1e-6 * (upper - lower) + 4 * np.spacing(np.abs(upper)) + 1e-290
        room = np.stack([upper - curve.loc, curve.loc - lower], axis=1) + slack
        chances = np.ones(len(room))
        for part in np.flatnonzero((room > 0).all(axis=(1, 2))):
            tightness = np.minimum(curve.scale[part] / room[part], 1e9) * [[1], [-1]]
            walls = (tightness[..., None] * self.shapes[part]).reshape(2 * len(lower), -1)
            nearness = walls.astype(np.float32) @ self.directions[part]
            reach = np.append(nearness.max(axis=0), -nearness.min(axis=0))  # There, and back.
            chances[part] = _mean_survival(reach, walls.shape[1], curve.dof[part, 0])
        return float(curve.weights[:, 0] @ chances)


def _errors(part: Posterior, rows: Array) -> Array:
    """Each point's error direction: a unit vector, nearly parallel for points that err together.

    The function's error there, over its scale, is that vector times a standard Student-t.
    """
    root = part.root / np.abs(part.root).max(initial=_TINY)
    return _unit_rows(rows[:, : len(root)] @ root)


def _mean_survival(reach: Array, rank: int, dof: float) -> float:
    """The mean chance that a standard Student-t of `rank` dimensions is longer than 1 / reach."""
    # Neighbours are averaged first, which saves most of the special functions.
    ranked = np.sort(reach).astype(float)
    starts = np.unique((len(ranked) * _GROUPS).astype(int))
    counts = np.diff(starts, append=len(ranked))
    squares = np.maximum(np.add.reduceat(ranked, starts) / counts, 1e-100) ** -2
    if np.isinf(dof):
        return float(counts @ special.chdtrc(rank, squares) / len(ranked))
    return float(counts @ special.fdtrc(rank, dof, squares / rank) / len(ranked))


def _line_grid(design: Design, errors: RowsAt, ends: Array) -> Array:
    """Points whose errors are evenly far apart in angle, wherever the data are dense or sparse."""
    nodes = -np.cos(np.linspace(0, np.pi, 24 * design.size + 48))
    unit = np.arcsinh((ends[:, 0] - design.centre) / design.radius)
    outward = np.sinh(unit.mean() + np.ptp(unit) / 2 * nodes)
    fine = design.centre + design.radius * np.concatenate([nodes, outward])
    fine = np.unique(np.clip(np.append(fine, ends), *ends))[:, None]
    angle = np.linalg.norm(np.diff(errors(fine), axis=0), axis=1).cumsum()
    marks = np.linspace(0, angle[-1], max(int(angle[-1] / _ANGLE), _FEWEST_STEPS) + 1)
    return np.asarray(fine[np.unique([0, *(angle.searchsorted(marks) + 1), len(fine) - 1])])


def _line_overshoot(on_grid: Array) -> float:
    """The overshoot on a line. At an angle θ from its peak, an error is cos θ as high."""
    steps = np.minimum(np.linalg.norm(np.diff(on_grid, axis=0), axis=1), 2 * _ANGLE)
    return float(1 + (steps**3).sum() / (24 * steps.sum() + _TINY))


def _box_overshoot(part: Posterior, rows: RowsAt, grid: Array, rng: np.random.Generator) -> float:
    """The overshoot on a box, measured by a local search, since no grid on it is fine."""
    from scipy.optimize import minimize

    on_grid, lower, width = _errors(part, rows(grid)), grid.min(axis=0), np.ptp(grid, axis=0)
    axes, inputs = _principal_axes(on_grid).T, grid.shape[1]
    # In many inputs the searches cost more, and they all end at much the same height.
    directions = _unit_rows(rng.standard_normal((64 if inputs < 8 else 16, len(axes)))) @ axes
    reach = np.abs(directions @ on_grid.T)
    if not (start := reach.max(axis=1)).any():
        return 1.0
    root = part.root / np.abs(part.root).max()
    towards, nudges = directions @ root.T, 1e-6 * np.eye(inputs + 1, inputs, -1)[:, None]
    if root.shape[1] > 2 * _MANY:
        root = root @ rng.normal(0, _MANY**-0.5, (root.shape[1], _MANY))

    def depth(shares: Array) -> tuple[float, Array]:
        """Less the sum of the searches' heights, and its gradient by differences."""
        points = lower + width * (shares.reshape(-1, inputs) + nudges)
        at = rows(points.reshape(-1, inputs))[:, : len(root)]
        at = at / np.abs(at).max(initial=_TINY)
        lengths = np.maximum(np.linalg.norm(at @ root, axis=1), _TINY).reshape(inputs + 1, -1)
        heights = np.abs(np.vecdot(at.reshape(-1, *towards.shape), towards))
        heights /= lengths * start.mean()
        return -heights[0].sum(), (heights[0] - heights[1:]).T.ravel() / 1e-6

    shares = ((grid[reach.argmax(axis=1)] - lower) / np.where(width > 0, width, 1)).ravel()
    options = {"maxfun": 25 + inputs // 2, "ftol": 1e-4}
    shares = minimize(depth, shares, jac=True, bounds=[(0, 1)] * len(shares), options=options).x
    found = _errors(part, rows(lower + width * shares.reshape(-1, inputs)))
    best = np.maximum(np.abs(np.vecdot(found, directions)), start)
    # Escapes happen mostly along the directions that reach farthest, so those count most.
    return float(np.linalg.norm(best, 8) / np.linalg.norm(start, 8))


def _principal_axes(errors: Array) -> Array:
    """As few dimensions as carry all but a trace of each point's error, as columns."""
    if not errors.size:
        return np.zeros((0, 1))
    if errors.shape[1] > 4 * _MANY:  # Finding them would cost more than it saves.
        return np.eye(errors.shape[1])
    axes = np.linalg.eigh(errors.T @ errors)[1]
    needed = ((errors @ axes) ** 2).cumsum(axis=1).max(axis=0) > 1e-3
    needed[-1] = True
    return np.asarray(axes[:, needed])


def _unit_rows(matrix: Array) -> Array:
    scaled = matrix / np.abs(matrix).max(initial=_TINY)
    return np.asarray(scaled / np.maximum(np.sqrt(np.vecdot(scaled, scaled)), _TINY)[:, None])
