"""Leave-one-out for a sampled fit, by Pareto-smoothed importance sampling.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024).
"""

import math

import numpy as np
from scipy.special import exprel, logsumexp, softmax

from bayespoly._diagnostics.left_out import LeftOut
from bayespoly._diagnostics.scatter import Scatter
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.draws import Draws
from bayespoly._types import Array


def reweigh(scatter: Scatter, draws: Draws, leverage: Array) -> tuple[LeftOut, Array]:
    """Each point under the draws, weighted to forget it; and the Pareto k of those weights."""
    result, data, design = np.empty((4, scatter.count)), scatter.data, scatter.state.design
    unit = scatter.state.digest.factor.unit
    for rows in blocks(scatter.count, 2**20 // draws.cost):
        pointwise = scatter.pointwise(draws, rows)
        log_likelihood = pointwise.log_likelihood().T
        log_weights, pareto_k = smoothed(-log_likelihood)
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


def smoothed(log_ratios: Array) -> tuple[Array, Array]:
    """Normalised log weights, (points, draws), with the largest put on a fitted Pareto tail."""
    logs = log_ratios - log_ratios.max(axis=1, keepdims=True)
    draws = logs.shape[1]
    size = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    shape = np.full(len(logs), np.inf)
    if size >= 5:
        top = np.argsort(logs, axis=1)[:, -size - 1 :]
        largest = np.exp(np.take_along_axis(logs, top, axis=1))
        cutoff, excess = largest[:, :1], largest[:, 1:] - largest[:, :1]
        with np.errstate(all="ignore"):  # Where the tail has no spread, it stays as it is.
            fitted, scale = _fit_pareto(excess)
            depth = -np.log1p(-(np.arange(size) + 0.5) / size)
            tail = np.log(np.minimum(cutoff + scale * depth * exprel(fitted * depth), 1))
        good = np.isfinite(tail).all(axis=1)
        logs[np.flatnonzero(good)[:, None], top[good, 1:]] = tail[good]
        shape = np.where(good, fitted[:, 0], np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))
    return logs - logsumexp(logs, axis=1, keepdims=True), shape


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """The shape and scale for each row of rising values, after Zhang and Stephens (2009)."""
    size = excess.shape[1]
    trials = 30 + math.isqrt(size)
    grid = 1 - np.sqrt(trials / (np.arange(trials) + 0.5))
    rates = 1 / excess[:, -1:] + grid / (3 * excess[:, [int(size / 4 + 0.5) - 1]])
    shapes = np.log1p(-rates[..., None] * excess[:, None]).mean(axis=2)
    support = softmax(size * (np.log(-rates / shapes) - shapes - 1), axis=1)
    rate = np.vecdot(support, rates)[:, None]
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    # Ten imaginary draws at 0.5 steady the estimate.
    return (size * shape + 5) / (size + 10), -shape / rate
