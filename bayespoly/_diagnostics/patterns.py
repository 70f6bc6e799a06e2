"""Patterns in least-squares residuals: in their size, and between neighbours.

Residuals are not independent, least of all where there are few to spare. Both tests allow for that
through `span`, an orthonormal basis of the design.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from bayespoly._types import Array, Integers, Mask

#: With fewer degrees of freedom or pairs than this, no pattern can be told from chance.
_FEWEST = 8
_ORDERS = (1, 2, 4)


class Correlation(NamedTuple):
    value: float
    #: In standard deviations of what chance would give.
    score: float


def correlation(residuals: Array, span: Array, order: Integers, x: Array) -> Correlation:
    """Between each residual and the next in `order`, with Durbin and Watson's exact moments.

    Neighbours at the same x are passed over, since tables often list them by the size of y.
    """
    residuals, span, x = residuals[order], span[order], x[order]
    linked = (x[1:] != x[:-1]).any(axis=1) / 2
    pairs, dof = 2 * linked.sum(), len(residuals) - span.shape[1]
    if min(pairs, dof) < _FEWEST:
        return Correlation(0.0, 0.0)
    neighbours = np.zeros_like(span)
    neighbours[1:] = linked[:, None] * span[:-1]
    neighbours[:-1] += linked[:, None] * span[1:]
    inner = span.T @ neighbours
    mean = -np.trace(inner) / dof
    square = (pairs / 2 - 2 * np.square(neighbours).sum() + np.square(inner).sum()) / dof
    spread = math.sqrt(max(2 * (square - mean**2) / (dof + 2), 1e-12))
    excess = 2 * (linked * residuals[1:]) @ residuals[:-1] / (residuals @ residuals) - mean
    return Correlation(float(np.clip(excess * len(x) / pairs, -0.99, 0.99)), float(excess / spread))


def unevenness(sizes: Array, span: Array, along: Array, inflation: float) -> float:
    """The p-value for a smooth change in the sizes of standardised residuals `along` a variable.

    It uses ranks of both, as Fligner and Killeen do, so neither outliers nor the spacing of x
    sway it. `inflation` widens the statistic's variance, for residuals that are correlated.
    """
    slack = 1 - np.square(span).sum(axis=1)
    free = slack > 1e-3
    sizes, span, slack = sizes[free], span[free], slack[free]
    position, levels = _ranks(along[free])
    if len(sizes) - span.shape[1] < _FEWEST or levels < 2:
        return 1.0
    scores = special.ndtri(0.5 + _ranks(sizes)[0] / 2)
    trends = np.linalg.qr(legvander(2 * position - 1, min(levels - 1, _ORDERS[-1])))[0][:, 1:]
    # The sizes of two residuals are correlated by at most the square of their own correlation.
    covariance = np.eye(trends.shape[1])
    if len(sizes) < 50 * span.shape[1]:
        shared = np.array([((span.T * (trend / slack)) @ span).ravel() for trend in trends.T])
        covariance += shared @ shared.T - (trends.T * ((1 - slack) / slack) ** 2) @ trends
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), scores @ trends)
    statistics = np.square(whitened).cumsum() / (inflation * scores.var(ddof=1) or math.inf)
    orders = np.unique(np.minimum(_ORDERS, len(statistics)))
    return float(special.chdtrc(orders, statistics[orders - 1]).min() * len(orders))


def local_noise(sizes: Array, clean: Mask, along: Array) -> tuple[Array, Array]:
    """The middles of a few stretches `along` a variable, and the noise in each."""
    count = min(max(len(sizes) // 12, 3), 6)
    stretch = (_ranks(along)[0] * count).astype(int)
    members = [stretch == index for index in np.unique(stretch)]
    middles = [np.quantile(along[member], 0.5, method="lower") for member in members]

    def noise(member: Mask) -> float:
        """Outliers count, but only up to a size that their neighbours bear out."""
        cap = max(sizes[member & clean].max(initial=0), 3 * np.median(sizes[member]))
        return float(np.sqrt(np.mean(np.minimum(sizes[member], cap) ** 2)))

    return np.array(middles), np.array([noise(member) for member in members])


def _ranks(values: Array) -> tuple[Array, int]:
    """Ranks between 0 and 1, which ties share; and the number of distinct values."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - (counts - 1) / 2) / (len(values) + 1))[index], len(counts)
