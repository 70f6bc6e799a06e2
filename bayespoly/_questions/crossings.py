"""The density of the places where an uncertain curve crosses a level: the Kac-Rice formula.

It is p(f(x) = level) times the mean of |slope| given that f(x) = level. For a straight line, its
quantiles are the classical limits of the inverted confidence band.
"""

from functools import lru_cache

import numpy as np

from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.mixture import log_average, t_cdf, t_logpdf
from bayespoly._types import Array, Integers

_STEPS = 1024
_TINY = 1e-300


def log_crossings(
    average: Average, rows: Array, slopes: Array, place: Integers, levels: Array, floor: float
) -> Array:
    """The log density for each level, at the point whose row and slope's row its `place` picks.

    `floor` is the rounding in the curve, which gives a width to crossings at an exact point.
    """
    logs = np.empty((len(average.parts), len(levels)))
    for log, part in zip(logs, average.parts, strict=True):
        loc, scale, slope, shared, spread = _moments(part, rows, slopes, floor).take(place, axis=1)
        with np.errstate(over="ignore"):
            z = np.clip((levels - loc) / scale, -1e50, 1e50)
        spread *= np.sqrt(1 + (z * z - 1) / (part.dof + 1))
        steepness = _mean_size(slope + shared * z, spread, part.dof + 1)
        log[:] = t_logpdf(z, np.array(part.dof)) + np.log(np.maximum(steepness, _TINY))
    return log_average(logs, average.weights[:, None])


def _moments(part: Posterior, rows: Array, slopes: Array, floor: float) -> Array:
    """The curve's location and scale; then, over that scale, those of the slope given the curve."""
    size = max(np.abs(part.root).max(initial=0), floor)
    rows, slopes, root = rows[:, : len(part.mean)], slopes[:, : len(part.mean)], part.root / size
    errors, slope_errors = root.T @ rows.T, root.T @ slopes.T
    scale = np.sqrt(np.einsum("ij,ij->j", errors, errors) + (floor / size) ** 2 + 1e-200)
    shared = np.einsum("ij,ij->j", errors, slope_errors) / scale
    spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", slope_errors, slope_errors) - shared**2, 0))
    relative = np.array([slopes @ part.mean / size, shared, spread]) / scale
    return np.array([rows @ part.mean, np.maximum(scale * size, floor), *relative])


def _mean_size(loc: Array, scale: Array, dof: float) -> Array:
    """E|T| for a Student-t, to six digits."""
    table, size = _excess(dof), np.abs(loc)
    position = _STEPS * (size / (size + scale + _TINY))
    step = position.astype(int)
    below = table[step]
    return np.asarray(size + scale * (below + (position - step) * (table[step + 1] - below)))


@lru_cache(maxsize=64)
def _excess(dof: float) -> Array:
    """E|z + T| − z at even steps of z / (z + 1), since a Student-t's tail is slow to compute."""
    z, freedom = np.arange(_STEPS) / np.arange(_STEPS, 0, -1), np.array(dof)
    density = (1 + (z * z + 1) / (dof - 1)) * np.exp(t_logpdf(z, freedom))
    return np.append(2 * (density - z * t_cdf(-z, freedom)), [0, 0])
