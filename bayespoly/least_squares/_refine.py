"""Iterative refinement of least squares, where rounding would cost digits.

The residual and the gradient are taken in doubled precision, and the factor turns that gradient
into a step. Each step multiplies the error by about ε times the condition number, however large
the residual, and the coefficients stay doubled until they are in raw powers.
"""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.linalg import lapack

from bayespoly._model.inference import measured
from bayespoly._model.state import State
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.qr import triangle
from bayespoly._posterior.student import Interpolant, StudentT
from bayespoly._terms.design import Design
from bayespoly._types import Array
from bayespoly.least_squares._extended import Doubled, near_one, terms_at, terms_in_powers

#: Up to so many points, the relative error that a coefficient or a standard error may keep.
_TOLERANCES = ((500, 1e-12), (100_000, 1e-9))
#: The most points × terms² to refine, which keeps it under about a second.
_MAX_WORK = 2e7
_MAX_STEPS = 20
#: Up to this condition number the factor itself gives the covariance to 13 digits.
_WELL_CONDITIONED = 300
_EPSILON = np.finfo(float).eps


def refined(state: State) -> State:
    """The state of a flat prior, with the digits restored that float64 may have lost."""
    factor = state.factor
    tolerance = next((t for points, t in _TOLERANCES if factor.count <= points), None)
    if tolerance is None or factor.count * factor.design.size**2 > _MAX_WORK:
        return state
    if state.retained is None or state.share_of_y is not None or not state.problem.size:
        return state
    with np.errstate(all="ignore"):  # Raw powers may overflow; then there is nothing to restore.
        unrefined = _Unrefined.of(state)
        lost = unrefined.coef_error > tolerance * np.abs(unrefined.powers)
        if len(through := state.model.through):
            lost[0] &= through[:, :-1].any(axis=1).all()  # A point at x = 0 gives the intercept.
        if not lost.any() and _EPSILON * (unrefined.condition + unrefined.cancellation) < tolerance:
            return state
        rows = state.noise.apply(measured(Rows.of(state.require_data("Refinement")), state.model))
        return _Refinement(state, rows, unrefined).result()


@dataclass(frozen=True)
class _Unrefined:
    """The solution in float64, with estimates of its rounding error that err on the high side."""

    #: spread @ spreadᵀ is the covariance of the Chebyshev coefficients, for unit noise.
    spread: Array
    powers: Array
    coef_error: Array
    #: The standard errors lose the digits of these two factors: the design's and the residual's.
    condition: float
    cancellation: float

    @classmethod
    def of(cls, state: State) -> "_Unrefined":
        problem, factor, best = state.problem, state.factor, state.posterior
        spread = _inverse(problem.triangle[0])
        if problem.directions is not None:
            spread = problem.directions @ spread
        condition = math.sqrt(factor.count * np.vdot(spread, spread))
        residual = math.sqrt(problem.misfit[0])
        varying = (best.mean[0] - factor.offset, *best.mean[1:].tolist())
        size = math.sqrt(factor.count) * (math.hypot(*varying) / factor.unit) + residual

        # The last conversion rounds; before it, so did each row, as if by a change in the data.
        to_powers = state.design.to_powers()
        sensitivity = np.hypot.reduce(to_powers @ spread, axis=1) * factor.unit
        error = np.abs(to_powers) @ np.abs(best.mean) + sensitivity * (size + condition * residual)
        learnt = 0 < best.dof < math.inf and size > 0
        cancellation = size / max(residual, _EPSILON * size) if learnt else 0
        return cls(spread, to_powers @ best.mean, _EPSILON * error, condition, cancellation)


@dataclass(frozen=True)
class _Refinement:
    """Björck's (1987) corrected seminormal equations, iterated.

    x and y are divided by powers of two near their sizes, which is exact and prevents overflow.
    """

    state: State
    rows: Rows
    unrefined: _Unrefined

    @cached_property
    def _scaled(self) -> tuple[Design, Array]:
        return near_one(self.state.design)

    @cached_property
    def _terms(self) -> Doubled:
        design, units = self._scaled
        return terms_at(design, self.rows.x / units)

    def result(self) -> State:
        state, unit = self.state, self.state.factor.unit
        coef, squares = self._converge()
        design, units = self._scaled
        to_powers = terms_in_powers(design)
        exponents = round(math.log2(unit)) - design.exponents @ np.log2(units).round().astype(int)
        powers = np.ldexp(to_powers.dot(coef, axis=1).high, exponents)
        if not np.isfinite(powers).all():
            return state
        # What is left of a coefficient that is truly zero.
        powers[np.abs(powers) < 16 * _EPSILON * self.unrefined.coef_error] = 0

        best, mean = state.posterior, unit * coef.high
        if not best.dof:
            return state.with_posterior(replace(cast(Interpolant, best), mean=mean), powers=powers)
        noise = best.noise if best.dof == math.inf else unit * math.sqrt(squares / best.dof)
        spread, root = self.unrefined.spread, None
        if self.unrefined.condition > _WELL_CONDITIONED:
            correction = self._correction()
            root = _product(to_powers, spread) @ correction * (noise / unit)
            spread, root = spread @ correction, np.ldexp(root, exponents[:, None])
        posterior = StudentT(
            mean, noise * spread, best.dof, noise, best.hyperparameters, state.noise
        )
        return state.with_posterior(posterior, powers=powers, powers_root=root)

    def _converge(self) -> tuple[Doubled, float]:
        """The Chebyshev coefficients, and the weighted sum of squares that they leave."""
        factor = self.state.factor
        y = Doubled.of(self.rows.y / factor.unit)
        coef = Doubled.of(self.state.posterior.mean / factor.unit)
        negligible = 16 * _EPSILON**2 * math.sqrt(factor.count) * np.abs(coef.high).sum()
        last = math.inf
        for _ in range(_MAX_STEPS):
            residual = y - self._terms.dot(coef[:, None], axis=0)
            weighted = self._weigh(residual)
            step = self._step(coef, self._terms.dot(weighted, axis=1))
            distance = math.hypot(*(factor.triangle @ step))
            if not negligible < distance < last / 2:
                break
            coef, last = coef + Doubled.of(step), distance
        squares = float(residual.high @ weighted.high)
        return coef, squares if math.sqrt(squares) > 4 * max(negligible, distance) else 0.0

    def _step(self, coef: Doubled, gradient: Doubled) -> Array:
        """Newton's step, which also closes what gap there is to the exact points."""
        factor, through, spread = self.state.factor, self.state.model.through, self.unrefined.spread
        if not len(through):
            return np.asarray(spread @ (gradient.high @ spread))
        design, units = self._scaled
        terms = terms_at(design, through[:, :-1] / units)
        gap = Doubled.of(through[:, -1] / factor.unit) - terms.dot(coef[:, None], 0)
        inverse = np.linalg.pinv(terms.high)
        closing = gap.high @ inverse
        # The exact points bear a part of the gradient that never vanishes: Lagrange's multipliers.
        gradient -= terms.dot(Doubled.of(inverse @ gradient.high), axis=1)
        remaining = gradient.high - factor.triangle @ closing @ factor.triangle
        return np.asarray(closing + spread @ (remaining @ spread))

    def _weigh(self, residual: Doubled) -> Doubled:
        """The residual times the inverse of the noise's covariance."""
        rows = self.rows
        if rows.correlation is not None:
            solved = rows.correlation.solve((residual.high * rows.weight)[:, None])
            return Doubled.of(solved[:, 0] * rows.weight)
        return residual if rows.precision is None else residual * Doubled.of(rows.precision)

    def _correction(self) -> Array:
        """The matrix that makes design @ spread orthonormal, as it would be but for rounding."""
        columns = _product(Doubled(self._terms.high.T, self._terms.low.T), self.unrefined.spread)
        return _inverse(triangle(self.rows.whiten(columns)))


def _product(left: Doubled, right: Array) -> Array:
    """left @ right, rounded only at the end."""
    return np.column_stack([left.dot(Doubled.of(column), axis=1).high for column in right.T])


def _inverse(upper: Array) -> Array:
    """By substitution, after which upper @ inverse is near I; dtrtri promises only the reverse."""
    return np.asarray(lapack.dtrtrs(upper, np.eye(len(upper)))[0])
