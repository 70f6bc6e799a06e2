"""A fit's data in the form that the diagnostics need: the curve plus normal noise."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import special

from bayespoly._data.observations import Observations
from bayespoly._model.state import State
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.mixture import t_cdf
from bayespoly._posterior.pointwise import Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._types import Array


def residuals(state: State, x: Array, y: Array) -> Array:
    """y less the most probable curve."""
    mean, result = state.posterior.mean, np.empty(len(y))
    for block in blocks(len(y), 2**13):
        # The constant goes first, so that a large one costs the rest no digits.
        result[block] = y[block] - mean[0] - state.design.matrix(x[block])[:, 1:] @ mean[1:]
    return result


def relative_noise(state: State, rows: Rows) -> Array:
    """The noise of observations, stated and learnt, as a multiple of the posterior's."""
    return state.noise.spread(rows.x, rows.spread) / state.noise.scale


def typical_draw(state: State) -> Sample:
    """One draw that stands for the middle of a sampled posterior."""
    draws = cast(Sample, state.posterior)
    log_noise = np.median(draws.log_noise, axis=0, keepdims=True)
    return Sample(state.posterior.mean[None], log_noise, np.median(draws.noise_dof, keepdims=True))


def sampled_parts(state: State) -> set[str]:
    """The parts of the noise that a sampler's own likelihood stands in for."""
    if not state.method.sampled:
        return set()
    draw = typical_draw(state)
    heavy, varying = np.isfinite(draw.noise_dof).all(), draw.log_noise.shape[1] > 1
    return {*["outliers", "skewed"] * bool(heavy), *["varying"] * varying}


def normal_rows(state: State, data: Observations) -> Rows:
    """The observations, with noise that is normal if the model holds.

    A sampler's noise may have heavy tails, or take in errors in x. Each point then moves to the
    same quantile of a normal distribution (Dunn and Smyth, 1996).
    """
    rows = Rows.of(data)
    if not state.method.sampled:
        return rows
    draw, design, noise = typical_draw(state), state.average.design, state.posterior.noise
    (z,) = Pointwise(draw, design, data, nodes_of(data), state.noise).standardised()
    if np.isfinite(draw.noise_dof).all():
        z = -np.sign(z) * special.ndtri(np.maximum(t_cdf(-np.abs(z), draw.noise_dof), 1e-300))
    if draw.log_noise.shape[1] > 1:
        log_noise = design.covering(draw.log_noise.shape[1]).evaluate(rows.x, draw.log_noise[0])
        rows = rows.with_spread(rows.spread * np.exp(log_noise) / noise)
    curve = rows.y - residuals(state, rows.x, rows.y)
    known = rows.known and not sampled_parts(state)
    return replace(rows, y=curve + z * noise * relative_noise(state, rows), known=known)


def stated_noise(state: State, rows: Rows) -> float | None:
    """The σ of a row of precision 1, if the user stated it, in the data or in the prior."""
    if rows.known:
        return rows.scale
    return state.posterior.noise if state.model.prior.states_noise else None


def rounding_error(state: State, rows: Rows) -> float:
    """The whitened scatter that the rounding of x and y, and of the arithmetic, could leave."""
    design, unit = state.design, state.factor.unit
    coef = np.abs(state.posterior.mean / unit)
    steepest = coef @ design.exponents**2 * (np.abs(rows.x).max(axis=0) / design.radius)
    size = 1e-12 * coef[1:].sum() + 4 * _epsilon(rows.y) + steepest.sum() * _epsilon(rows.x)
    zigzag = rows.whiten((-1.0) ** np.arange(len(rows))[:, None])
    return float(unit * size * np.sqrt(np.mean(zigzag**2)))


def _epsilon(values: Array) -> float:
    """The relative precision that the values were stored in, before they became float64."""
    fractions, _ = np.frexp(values)
    single = not (fractions % 2.0**-24).any() and (fractions % 2.0**-22).any()
    single = single and ((values % 1).any() or np.abs(values).max() > 2**24)  # Counts are exact.
    return float(np.finfo(np.float32 if single else np.float64).eps)
