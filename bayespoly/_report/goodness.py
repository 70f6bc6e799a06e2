"""Goodness of fit: how closely the most probable curve follows its points."""

import math

import numpy as np
from scipy import special

from bayespoly._engine.factor import Factor
from bayespoly._model.state import State
from bayespoly._noise.rows import Rows


def goodness(state: State) -> str:
    """R², the residual standard deviation and any χ², in words; those stored if there are any.

    Points count by their stated precision, and discounted ones not at all. Where the points are
    gone, they count by the learnt noise.
    """
    if state.goodness:
        return state.goodness
    factor, data = state.factor, state.data
    as_stated = set(state.noise.names) <= {"outliers", "skewed"}
    exact_x = data is None or "x_sigma" not in data.extra
    if data is not None and exact_x and not as_stated:
        rows = Rows.of(data)
        kept = rows.without(np.isin(rows.labels, state.noise.discounted))
        factor, as_stated = Factor.of(kept, state.design), True
    left, total = _norms(factor, state)
    dof = int(factor.count - state.problem.sizes(state.degree))
    figures = [f"R^2 = {_near_one(1 - (left / total) ** 2)}"] if total > 0 else []
    if dof > 0:
        figures.append(f"residual sd {left / math.sqrt(dof) * factor.unit:.4g}")
    text = ", ".join(figures) or "no scatter"
    if not as_stated:
        return f"{text}, weighted by the learnt noise."
    text += ", weighted." if factor.log_precision else "."
    if factor.noise_known and dof > 0 and (exact_x or not state.method.sampled):
        ratio = left * factor.unit / factor.noise_scale
        text += (
            f" Chi-square {ratio * ratio:.4g} on {dof:,} degree{'s' * (dof > 1)} of freedom, "
            f"p = {special.chdtrc(dof, ratio * ratio):.2g}."
        )
    return text


def _norms(factor: Factor, state: State) -> tuple[float, float]:
    """Those of the residuals about the curve and about the mean, in the factor's unit."""
    coef = state.posterior.mean.copy()
    coef[0] -= factor.offset
    left = factor.projection - factor.triangle[:, : len(coef)] @ (coef / factor.unit)
    return math.hypot(factor.residual, *left), math.hypot(factor.residual, *factor.projection[1:])


def _near_one(value: float) -> str:
    """To four decimals, or as many more as show how far it is from 1."""
    decimals = 1 - math.floor(math.log10(max(1 - value, 1e-9)))
    return f"{value:.{max(decimals, 4)}f}" if value > -1e3 else f"{value:.4g}"
