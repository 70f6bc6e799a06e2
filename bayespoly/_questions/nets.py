"""Finite sets of points that stand in for a whole span of the inputs.

`errors` gives for each point a unit vector: the function's error there, over its scale, is that
vector times a standard Student-t. Points with nearly parallel vectors err together.
"""

from collections.abc import Callable
from itertools import product
from typing import TypeAlias

import numpy as np

from bayespoly._terms.design import Design
from bayespoly._types import Array

Rows: TypeAlias = Callable[[Array], Array]

#: The widest angle between neighbouring points' errors.
_ANGLE = 0.4
_FEWEST_STEPS = 24
_MOST_CORNERS = 1024
_TINY = np.finfo(float).tiny


def line_net(design: Design, errors: Rows, ends: Array) -> Array:
    """Points whose errors are evenly far apart in angle, wherever the data are dense or sparse."""
    nodes = -np.cos(np.linspace(0, np.pi, 24 * design.size + 48))
    unit = np.arcsinh((ends[:, 0] - design.centre) / design.radius)
    outward = np.sinh(unit.mean() + np.ptp(unit) / 2 * nodes)
    fine = design.centre + design.radius * np.concatenate([nodes, outward])
    fine = np.unique(np.clip(np.append(fine, ends), *ends))[:, None]
    angle = np.linalg.norm(np.diff(errors(fine), axis=0), axis=1).cumsum()
    marks = np.linspace(0, angle[-1], max(int(angle[-1] / _ANGLE), _FEWEST_STEPS) + 1)
    return np.asarray(fine[np.unique([0, *(angle.searchsorted(marks) + 1), len(fine) - 1])])


def line_overshoot(on_net: Array) -> float:
    """An error that peaks at an angle θ from the nearest point of a line is cos θ as high there."""
    steps = np.minimum(np.linalg.norm(np.diff(on_net, axis=0), axis=1), 2 * _ANGLE)
    return float(1 + (steps**3).sum() / (24 * steps.sum() + _TINY))


def scatter(ends: Array, count: int, rng: np.random.Generator) -> Array:
    """A box's corners, and `count` points that crowd towards its faces as wiggles do."""
    inputs = ends.shape[1]
    if 2**inputs <= _MOST_CORNERS:
        corners = np.array(list(product((-1.0, 1.0), repeat=inputs)))
    else:
        corners = rng.choice((-1.0, 1.0), (_MOST_CORNERS, inputs))
    unit = np.concatenate([corners, np.cos(np.pi * rng.uniform(size=(count, inputs)))])
    return np.asarray(np.clip(ends.mean(axis=0) + np.ptp(ends, axis=0) / 2 * unit, *ends))


def box_overshoot(errors: Rows, net: Array, rng: np.random.Generator) -> float:
    """No net is fine in many dimensions, so what it misses is measured by a local search."""
    on_net, lower, upper = errors(net), net.min(axis=0), net.max(axis=0)
    axes = principal_axes(on_net).T
    directions = unit_rows(rng.standard_normal((64, len(axes)))) @ axes
    reach = np.abs(directions @ on_net.T)
    here, start = net[reach.argmax(axis=1)], reach.max(axis=1)
    best, each, inputs = start, np.arange(len(start)), net.shape[1]
    for stride in np.geomspace(0.4, 0.02, 3 * inputs + 2):
        moves = rng.standard_normal((8, *here.shape)) * (rng.random((8, *here.shape)) < 2 / inputs)
        trials = np.clip(here + stride * (upper - lower) * moves, lower, upper)
        found = np.abs(
            np.vecdot(errors(trials.reshape(-1, inputs)).reshape(8, len(here), -1), directions)
        )
        here = np.where(
            (found.max(axis=0) > best)[:, None], trials[found.argmax(axis=0), each], here
        )
        best = np.maximum(best, found.max(axis=0))
    # Escapes happen mostly along the directions that reach farthest, so those count most.
    return float(np.linalg.norm(best, 8) / np.linalg.norm(start, 8)) if start.any() else 1.0


def principal_axes(errors: Array) -> Array:
    """As few dimensions as carry all but a trace of each point's error, as columns."""
    if not errors.size:
        return np.zeros((0, 1))
    axes = np.linalg.eigh(errors.T @ errors)[1]
    needed = ((errors @ axes) ** 2).cumsum(axis=1).max(axis=0) > 1e-3
    needed[-1] = True
    return np.asarray(axes[:, needed])


def unit_rows(matrix: Array) -> Array:
    scaled = matrix / np.abs(matrix).max(initial=_TINY)
    return np.asarray(scaled / np.maximum(np.sqrt(np.vecdot(scaled, scaled)), _TINY)[:, None])
