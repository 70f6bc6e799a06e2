"""Guesses at which points are outliers, for the search for the mode to start from.

A Student-t posterior can have a mode for each such guess. Reweighting from least squares finds
one, but outliers at extreme x trap it. So it also starts from the best of many random subsets,
and from the data without their extreme x.
"""

from collections.abc import Iterable

import numpy as np

from bayespoly._noise.rows import Rows
from bayespoly._numerics.qr import triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Mask

_SUBSETS, _SEARCHED_ROWS, _GUESSES = 150, 400, 3
#: Beyond this many robust standard deviations a point counts for nothing.
_FAR = 5.0
#: The scale of the residuals where they are all zero.
_TINY = 1e-80
#: Farther outliers are moved to this many units away, so that their squares stay finite.
FARTHEST = 1e60


def guess_inliers(data: Rows, design: Design, earlier: Mask | None = None) -> list[Mask]:
    """Several unlike sets of inliers, the likeliest first. `earlier` suited another degree."""
    x, y = data.x, data.y - np.median(data.y)
    with np.errstate(over="ignore"):
        y = np.clip(y / (np.median(np.abs(y)) or np.abs(y).max() or 1), -FARTHEST, FARTHEST)
    matrix = design.matrix(x)
    matrix, y = matrix * data.weight[:, None], y * data.weight
    (count, size), everything = matrix.shape, np.ones(len(y), dtype=bool)
    if count < size + 3:
        return [everything]

    rng = np.random.default_rng(0)  # The mode does not depend on the user's seed.
    rows = rng.permutation(count)[: max(_SEARCHED_ROWS, 4 * size)]
    some, their_y = matrix[rows], y[rows]
    starts = np.array([everything[rows], *_trimmed(some, their_y, rng), *_central(x[rows])])
    coef = _solve(some, their_y, starts)
    for _ in range(8):  # Cauchy weights, within each start's own points.
        residuals = np.abs(their_y - coef @ some.T)
        own = np.array([np.median(r[start]) for r, start in zip(residuals, starts, strict=True)])
        coef = _solve(
            some, their_y, starts * np.hypot(1, residuals / (3 * own[:, None] + _TINY)) ** -2
        )
    coef = _reject(some, their_y, coef, 6)
    coef = _reject(matrix, y, coef[_distinct(np.abs(their_y - coef @ some.T), size)], 2)
    residuals = np.abs(y - coef @ matrix.T)
    guesses = [*(residuals <= _FAR * _scale(residuals, size))]
    guesses += [] if earlier is None else [earlier]
    # Where a few points may be either a bend or outliers, try keeping them all too.
    guesses += [everything] * (count < 10 * size)
    return [guesses[i] for i in _unlike(np.array(guesses), range(len(guesses)))]


def _central(x: Array) -> list[Mask]:
    """The points nearest the middle; and for each of the first inputs, the lower and upper ones."""
    centred = x - np.median(x, axis=0)
    spread = np.abs(centred).mean(axis=0)
    distance = np.hypot.reduce(centred / np.where(spread > 0, spread, 1), axis=1)
    return [v <= np.quantile(v, 0.65) for v in (distance, *x.T[:2], *-x.T[:2])]


def _trimmed(matrix: Array, y: Array, rng: np.random.Generator) -> Mask:
    """The points near the best curves by least trimmed squares (Rousseeuw 1984)."""
    count, size = matrix.shape
    subsets = max(min(_SUBSETS, 20_000 // size**2), 10)
    chosen = rng.random((subsets, count)).argpartition(size, axis=1)[:, : size + 1]
    for _ in range(3):
        coef = _solve(matrix[chosen], y[chosen], np.ones(chosen.shape))
        residuals = np.abs(y - coef @ matrix.T)
        chosen = residuals.argpartition(_half(count, size), axis=1)[:, : _half(count, size) + 1]
    best = residuals[_distinct(residuals, size)]
    return np.asarray(best <= 2 * _scale(best, size))


def _reject(matrix: Array, y: Array, coef: Array, rounds: int) -> Array:
    """Tukey's biweight, under which a far point has no pull, whatever its leverage."""
    for _ in range(rounds):
        residuals = np.abs(y - coef @ matrix.T)
        reach = np.minimum(residuals / (_FAR * _scale(residuals, matrix.shape[1])), 1)
        coef = _solve(matrix, y, (1 - reach**2) ** 2)
    return coef


def _distinct(residuals: Array, size: int) -> list[int]:
    """The curves with the best Cauchy likelihood, among those that differ in their outliers."""
    scale = _scale(residuals, size)
    misfit = (np.log(scale) + 2 * np.log(np.hypot(1, 1.5 * residuals / scale))).sum(axis=1)
    return _unlike(residuals <= _FAR * scale, misfit.argsort().tolist())[:_GUESSES]


def _unlike(masks: Mask, order: Iterable[int]) -> list[int]:
    """The masks, in this order, that differ from all those before in over 1% of the points."""
    kept: list[int] = []
    for index in order:
        if (np.count_nonzero(masks[kept] != masks[index], axis=1) > masks.shape[1] // 100).all():
            kept.append(index)
    return kept


def _half(count: int, size: int) -> int:
    """The rank of the residual that neither the fitted points nor the outliers can reach."""
    return (count + size - 1) // 2


def _scale(residuals: Array, size: int) -> Array:
    """A robust standard deviation for each row of absolute residuals."""
    rank = _half(residuals.shape[1], size)
    return np.asarray(1.4826 * np.partition(residuals, rank, axis=1)[:, rank, None] + _TINY)


def _solve(matrix: Array, y: Array, weights: Array | Mask) -> Array:
    """Least squares for each row of `weights`, the shortest solution where that is undetermined."""
    rows = np.concatenate([matrix, y[..., None]], axis=-1) * np.sqrt(1.0 * weights)[..., None]
    reduced = triangle(rows)
    return np.asarray((np.linalg.pinv(reduced[:, :-1, :-1], 1e-13) @ reduced[:, :-1, -1:])[..., 0])
