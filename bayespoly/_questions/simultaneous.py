"""The band that holds a whole function over a span: the pointwise band at a stricter level.

The level is found by spherical-radial integration. A Student-t is a random direction times a
random length. Along each of many directions the curve leaves the band at a length that follows
from the band, and the chance of so great a length is known exactly. So rare escapes need no more
directions than common ones.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from bayespoly._data.options import read_level
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.distribution import Distribution
from bayespoly._posterior.mixture import Mixture
from bayespoly._questions.elliptical import elliptical
from bayespoly._questions.nets import (
    Rows,
    box_overshoot,
    line_net,
    line_overshoot,
    principal_axes,
    scatter,
    unit_rows,
)
from bayespoly._types import Array

_DIRECTIONS = 4096
#: Where groups of directions start, by rank. They are finest among those that reach farthest.
_GROUPS = 1 - np.linspace(1, 0, 64, endpoint=False) ** 2
_TINY = np.finfo(float).tiny


def simultaneous_band(
    average: Average, rows: Rows, points: Array, level: float
) -> tuple[Array, Array]:
    """The band at `points` that holds the function on their whole box with probability `level`."""
    level, smooth = read_level(level), elliptical(average)
    tail = (1 - level) / 2
    if (points != points[:1]).any():
        ends = np.array([points.min(axis=0), points.max(axis=0)])
        tail = _solve(_Escapes.of(smooth, rows, ends), 1 - level)

    def band(of: Average) -> Array:
        curve = Distribution(lambda index: of.linear(rows(points[index])), (len(points),), of.block)
        return np.array(curve.interval(1 - 2 * tail))

    lower, upper = band(average)
    if smooth is not average and tail * sum(part.cost for part in average.parts) < 10:
        # Too few draws lie this far out to mark the edge by themselves.
        lower_smooth, upper_smooth = band(smooth)
        return np.minimum(lower, lower_smooth), np.maximum(upper, upper_smooth)
    return lower, upper


def _solve(escapes: "_Escapes", allowed: float) -> float:
    """The pointwise tail at which curves escape with the chance `allowed`, by the secant method."""
    # On log scales, that chance rises with the tail almost as a line of slope 1.
    low, high, slope = np.log(1e-16), np.log(allowed / 2), 0.85
    guess, last = high - np.log(2.2 * escapes.rank - 1.2), None
    for _ in range(40):
        excess = np.log(max(escapes.chance(np.exp(guess)), _TINY) / allowed)
        low, high = (guess, high) if excess < 0 else (low, guess)
        if last is not None and excess != last[1]:
            slope = (excess - last[1]) / (guess - last[0])
        if abs(excess) < min(0.3, 0.015 / allowed):  # One more step leaves a tenth of that.
            return float(np.exp(min(guess - excess / np.clip(slope, 0.5, 1.5), high)))
        if high - low < 1e-3:
            break
        last, guess = (guess, excess), guess - excess / slope
        guess = guess if low < guess < high else (low + high) / 2
    return float(np.exp(low))


@dataclass(frozen=True)
class _Escapes:
    """The function's posterior at a net of points, with directions for each of its degrees."""

    curve: Mixture
    #: For each degree, the error at each point over its scale is shapes @ direction * length,
    #: enlarged by as much as a curve strays farther between the points than at them.
    shapes: list[Array]
    directions: list[Array]

    @classmethod
    def of(cls, average: Average, rows: Rows, ends: Array) -> "_Escapes":
        rng = np.random.default_rng(0)

        def errors(part: Posterior) -> Rows:
            return lambda points: _errors(part, rows(points))

        is_line = ends.shape[1] == 1
        if is_line:
            widest = max(average.parts, key=lambda part: len(part.mean))
            net = line_net(average.design, errors(widest), ends)
        else:
            net = scatter(ends, min(max(12 * average.design.size, 512), 2048), rng)
        net_rows = rows(net)
        curve = cast(Mixture, average.linear(net_rows))
        on_net = (_errors(part, net_rows) for part in average.parts)
        shapes = [unit_rows(each @ principal_axes(each)) for each in on_net]
        if is_line:
            shapes = [shape * line_overshoot(shape) for shape in shapes]
        else:
            overshoot = box_overshoot(errors(average.parts[average.weights.argmax()]), net, rng)
            shapes = [shape * overshoot for shape in shapes]
        directions = [
            unit_rows(rng.standard_normal((int(_DIRECTIONS * weight) + 64, shape.shape[1])))
            for weight, shape in zip(average.weights, shapes, strict=True)
        ]
        return cls(curve, shapes, [d.T.astype(np.float32) for d in directions])

    @property
    def rank(self) -> float:
        """In how many dimensions the function can err, on average over the degrees."""
        return float(self.curve.weights[:, 0] @ [shape.shape[1] for shape in self.shapes])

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
    root = part.root / np.abs(part.root).max(initial=_TINY)
    return unit_rows(rows[:, : len(root)] @ root)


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
