"""Guesses at which points are outliers, for the search for the mode to start from.

A Student-t posterior can have a mode for each such guess. Reweighting from least squares finds
one; outliers at extreme x trap it, so least trimmed squares from many subsets finds another.
"""

import numpy as np

from bayespoly._factor.triangles import triangle
from bayespoly._sampling.rows import FARTHEST
from bayespoly._sampling.setting import Setting
from bayespoly._types import Array, Mask

_SUBSETS, _SEARCHED_ROWS = 150, 300
_FAR = 4.0


def guess_inliers(setting: Setting, degree: int, earlier: Mask | None) -> list[Mask]:
    """Different sets of inliers. `earlier` is one that suited another degree."""
    y = setting.data.y - np.median(setting.data.y)
    with np.errstate(over="ignore"):
        y = np.clip(y / (np.median(np.abs(y)) or np.abs(y).max() or 1), -FARTHEST, FARTHEST)
    design = setting.digest.factor.basis.up_to(degree).design(setting.data.x)
    design, y = design * setting.root_precision[:, None], y * setting.root_precision
    count, size = design.shape
    everything = np.ones(count, dtype=bool)
    if count < size + 3:
        return [everything]
    weights = [everything, *_trimmed(design, y)] + ([] if earlier is None else [earlier])
    residuals = np.abs(y - _solve(design, y, np.array(weights, dtype=float)) @ design.T)
    for _ in range(12):
        scale = _scale(residuals, size)
        residuals = np.abs(
            y - _solve(design, y, 1 / np.hypot(1, residuals / scale / 2) ** 2) @ design.T
        )
    guesses = [*(residuals <= _FAR * _scale(residuals, size)), *weights[3:]]
    # Where a few points may be either a bend or outliers, the bend deserves a hearing too.
    guesses += [everything] * (count < 10 * size)
    distinct: list[Mask] = []
    for guess in guesses:
        if all(np.count_nonzero(guess != other) > count // 200 for other in distinct):
            distinct.append(guess)
    return distinct


def _trimmed(design: Array, y: Array) -> list[Mask]:
    """The better half of the points, by each of the two best curves that random subsets lead to."""
    rng = np.random.default_rng(0)  # The mode does not depend on the user's seed.
    count, size = design.shape
    rows = rng.permutation(count)[: max(_SEARCHED_ROWS, 4 * size)]
    some, their_y = design[rows], y[rows]
    subsets = max(min(_SUBSETS, 20_000 // size**2), 10)
    chosen = rng.random((subsets, len(rows))).argpartition(size, axis=1)[:, : size + 1]
    for _ in range(3):
        coef = _solve(some[chosen], their_y[chosen], np.ones(chosen.shape))
        residuals = np.abs(their_y - coef @ some.T)
        half = _half(len(rows), size)
        chosen = residuals.argpartition(half, axis=1)[:, : half + 1]
    best = np.hypot.reduce(np.take_along_axis(residuals, chosen, axis=1), axis=1).argsort()[:2]
    residuals = np.abs(y - coef[best] @ design.T)
    return list(residuals <= 2 * _scale(residuals, size))


def _half(count: int, size: int) -> int:
    """The rank of the residual that neither the fitted points nor the outliers can reach."""
    return (count + size - 1) // 2


def _scale(residuals: Array, size: int) -> Array:
    rank = _half(residuals.shape[1], size)
    middle = np.partition(residuals, rank, axis=1)[:, rank, None]
    return np.asarray(1.4826 * middle + np.finfo(float).tiny ** 0.25)


def _solve(design: Array, y: Array, weights: Array) -> Array:
    """Least squares for each row of `weights`, the shortest solution where that is undetermined."""
    rows = np.concatenate([design, y[..., None]], axis=-1) * np.sqrt(weights)[..., None]
    reduced = triangle(rows)
    return np.asarray((np.linalg.pinv(reduced[:, :-1, :-1], 1e-13) @ reduced[:, :-1, -1:])[..., 0])
