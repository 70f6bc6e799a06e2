"""Case deletion: which few rows, if left out, let a smooth curve fit the rest much better.

Among few rows a curve can bend to meet a blunder, and two blunders can hide each other, so they
show in no residual. Here each of a range of smooth curves is a linear smoother, for which deleting
rows is an update of low rank (Cook and Weisberg, 1982).
"""

import math

import numpy as np

from bayespoly._noise.rows import Rows
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Integers, Mask

#: The log variance of a Chebyshev coefficient of degree k is level − decay (k − 1).
_LEVELS, _DECAYS = np.array([0, 3, 6, 9, 13, 19, 28]), np.array([0.3, 0.7, 1.5, 5])
_MOST_DELETED = 8
#: The log prior odds of one more blunder, apart from its density.
_LOG_ODDS = -5.0


def best_deletions(rows: Rows, degree: int, count: int) -> list[Mask]:
    """Up to `count` different sets of rows, the most promising first."""
    precision, log_volume = _precisions(rows, degree)
    y = (rows.y - np.median(rows.y)) * rows.weight
    y = y / (np.abs(y).max() or 1)
    pull = precision @ y
    squares, each = pull @ y, np.arange(len(pull))
    least, deleted = 1e-13 * (y @ y) + 1e-300, np.zeros(pull.shape, bool)
    queue, scores, sets = _best_pairs(precision, pull), [], []
    for step in range(1, min(len(y) // 4, _MOST_DELETED) + 1):
        slack = np.maximum(precision.diagonal(0, 1, 2), 1e-12)
        row = queue.pop(0) if queue else np.where(deleted, -1, pull**2 / slack).argmax(axis=1)
        column, own, miss = precision[each, row], slack[each, row], (pull / slack)[each, row]
        squares = np.maximum(squares - miss**2 * own, least)
        log_volume = log_volume + _LOG_ODDS - np.log(own) / 2 - np.log(np.abs(miss) + 1e-300)
        pull = pull - column * miss[:, None]
        precision = precision - column[:, :, None] * (column / own[:, None])[:, None]
        deleted[each, row] = True
        half = (len(y) - 1 - step) / 2
        score = log_volume + math.lgamma(half) - half * np.log(np.pi * squares)
        scores.append(np.where(miss**2 * own * 2 * half > 9 * squares, score, -np.inf))
        sets.append(deleted.copy())
    ranked = np.argsort(-np.concatenate(scores))[: np.isfinite(scores).sum()]
    distinct = {mask.tobytes(): mask for mask in np.concatenate(sets)[ranked]}
    return list(distinct.values())[:count]


def _precisions(rows: Rows, degree: int) -> tuple[Array, Array]:
    """For each smoother, I less its hat matrix, and the log of its Occam factor."""
    design = Polynomial.spanning(rows.x, degree)
    log_variance = _LEVELS[:, None, None] - _DECAYS[:, None] * (design.orders - 1)
    prior = np.exp(-log_variance.clip(-60) / 2).reshape(-1, design.size)
    penalty = prior[:, None] * np.diag(design.orders > 0)
    matrix = design.matrix(rows.x) * rows.weight[:, None]
    stacked = np.concatenate(
        [np.broadcast_to(matrix, (len(prior), *matrix.shape)), penalty], axis=1
    )
    rotation, upper = np.linalg.qr(stacked)
    hat = rotation[:, : len(rows)] @ rotation[:, : len(rows)].mT
    log_occam = np.log(prior[:, 1:]).sum(axis=1) - np.log(np.abs(upper.diagonal(0, 1, 2))).sum(
        axis=1
    )
    return np.eye(len(rows)) - hat, log_occam


def _best_pairs(precision: Array, pull: Array) -> list[Integers]:
    """For each smoother, the two rows whose deletion together lowers the squares most."""
    slack = np.maximum(precision.diagonal(0, 1, 2), 1e-12)
    z = pull / np.sqrt(slack)
    correlation = precision / np.sqrt(slack[:, :, None] * slack[:, None])
    further = (z[:, None] - correlation * z[:, :, None]) ** 2 / np.maximum(1 - correlation**2, 1e-6)
    # Counted from the row that matters more by itself, so that it is deleted first.
    gains = np.where(np.abs(z[:, :, None]) > np.abs(z[:, None]), z[:, :, None] ** 2 + further, 0)
    return list(np.divmod(gains.reshape(len(z), -1).argmax(axis=1), z.shape[1]))
