"""Leave-one-out for a sampled fit, by Pareto-smoothed importance sampling.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024).
"""

import numpy as np
from scipy.special import logsumexp

from bayespoly._diagnostics.left_out import LeftOut
from bayespoly._diagnostics.scatter import Scatter
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.draws import Draws
from bayespoly._types import Array


def reweigh(scatter: Scatter, draws: Draws, leverage: Array) -> tuple[LeftOut, Array]:
    """The prediction of each point from all the others, and the Pareto k that says if it holds.

    Weighting each draw by the inverse of a point's likelihood removes that point's influence.
    """
    from bayespoly._numerics.arviz import psis

    result, data, design = np.empty((4, scatter.count)), scatter.data, scatter.state.design
    unit = scatter.state.factor.unit
    for rows in blocks(scatter.count, 2**20 // draws.cost):
        pointwise = scatter.pointwise(draws, rows)
        log_likelihood = pointwise.log_likelihood().T
        log_weights, pareto_k = psis(-log_likelihood)
        weights = np.exp(log_weights)
        errors = (data.y[rows, None] - design.matrix(data.x[rows]) @ draws.coef.T) / unit
        z = pointwise.standardised().T
        mean = np.vecdot(weights, z)
        result[:, rows] = (
            unit * np.vecdot(weights, errors),
            mean / np.sqrt(1 + _curve_variance(weights, errors, z)),
            logsumexp(log_weights + log_likelihood, axis=1),
            pareto_k,
        )
    return LeftOut(leverage, *result[:3]), result[3]


def _curve_variance(weights: Array, errors: Array, z: Array) -> Array:
    """The variance of the left-out curve over that of the noise, whose scale is errors / z."""
    deviations = errors - np.vecdot(weights, errors)[:, None]
    sizes = np.vecdot(weights, errors**2)
    share = np.vecdot(weights, deviations**2) / np.where(sizes > 0, sizes, np.inf)
    return np.asarray(share * np.vecdot(weights, z**2))
