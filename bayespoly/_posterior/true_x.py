"""Where the true x may lie, given measurements of it with known errors.

Taking the true x to be equally likely anywhere would flatten the curve, just as least squares
does. So their spread is first learnt from the measured x, as a mixture of normals (Kelly 2007).
Each true x is then integrated out by Gauss–Hermite quadrature.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp

from bayespoly._data.observations import Observations
from bayespoly._posterior.pointwise import Nodes
from bayespoly._types import Array

_POSITIONS, _weights = hermegauss(9)
NODE_WEIGHTS = _weights / _weights.sum()
#: A node's standard deviation over that of the whole; wide enough for neighbours to overlap.
_WIDTH = 0.5


def nodes_of(data: Observations) -> Nodes:
    """The true x of the observations, which are exact unless they have an `x_sigma`.

    Once they are linearised, their noise takes those errors in.
    """
    if data.linearised is not None:
        return Nodes.exactly(data.x)
    x_sigma, x = data.extra.get("x_sigma", np.zeros(1)), data.x[:, 0]
    return true_x(x, np.broadcast_to(x_sigma, x.shape)) if x_sigma.any() else Nodes.exactly(data.x)


def true_x(x: Array, x_sigma: Array) -> Nodes:
    """Each true x as a sum of narrow normals, across each of which the curve is nearly straight."""
    origin, unit = x.mean(), np.ptp(x)
    measured, error = (x - origin) / unit, (x_sigma / unit) ** 2
    shares, means, variances, _ = _condition(measured, error, *_population(measured, error))
    mean = (shares * means).sum(axis=0)
    spread = unit * np.sqrt((shares * (variances + (means - mean) ** 2)).sum(axis=0))
    centres = x + unit * (mean - measured) + np.sqrt(1 - _WIDTH**2) * _POSITIONS[:, None] * spread
    return Nodes(centres[..., None], _WIDTH * spread[:, None], NODE_WEIGHTS)


def _population(x: Array, error: Array) -> tuple[Array, Array, Array]:
    """The weights, means and variances of the mixture with the best BIC."""
    rows = np.argsort(x)[:: max(len(x) // 2000, 1)]
    x, error = x[rows], error[rows]
    overall = max(x.var() - float(np.median(error)), x.var() / 100)
    # The measurements cannot resolve anything much narrower than their own error.
    narrowest = min(max(4 * float(np.median(error)), 1e-6 * overall), overall)
    fits = []
    for size in range(1, min(1 + len(x) // 20, 8) + 1):
        weight = np.full((size, 1), 1 / size)
        mean = np.quantile(x, (np.arange(size) + 0.5) / size)[:, None]
        variance = np.full((size, 1), overall / size**2)
        for _ in range(60):  # Expectation and maximisation.
            shares, means, variances, fit = _condition(x, error, weight, mean, variance)
            total = shares.sum(axis=1, keepdims=True) + 1e-12
            weight, mean = total / len(x), (shares * means).sum(axis=1, keepdims=True) / total
            squares = shares * (variances + (means - mean) ** 2)
            variance = np.maximum(squares.sum(axis=1, keepdims=True) / total, narrowest)
        fits.append((fit - 1.5 * size * np.log(len(x)), (weight, mean, variance)))
    weight, mean, variance = max(fits, key=lambda fit: fit[0])[1]
    # James and Stein's factor: a spread fitted to few points would pull them in too far.
    members = weight * len(x)
    return weight, mean, variance * np.maximum(members / np.maximum(members - 3, 1), 1)


def _condition(
    x: Array, error: Array, weight: Array, mean: Array, variance: Array
) -> tuple[Array, Array, Array, float]:
    """Each (component, point)'s share, the true x's mean and variance there, and the log fit."""
    total = variance + error
    logs = np.log(weight) - (np.log(total) + (x - mean) ** 2 / total) / 2
    fit = logsumexp(logs, axis=0)
    trust = variance / total
    return np.exp(logs - fit), mean + trust * (x - mean), trust * error, float(fit.sum())
