"""Many polynomials of one input side by side, on the scale where the data span −1 to 1."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.roots import rising_roots
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Integers


@lru_cache(maxsize=64)
def unit_basis(inputs: int, degree: int) -> Design:
    return Polynomial.on_unit_box(inputs, degree)


def normalised(coef: Array) -> Array:
    """Each row's polynomial without its constant and at unit size, which moves no extremum."""
    varying = coef.copy()
    varying[:, 0] = 0
    return np.asarray(varying / np.abs(varying).max(initial=np.finfo(float).tiny))


def monotone_edges(coef: Array, lower: float, upper: float) -> Array:
    """The bounds and a polynomial's turning points between them, in rising order."""
    slope = _differentiator(len(coef)) @ normalised(coef[None])[0]
    roots = chebyshev.chebroots(chebyshev.chebtrim(slope))
    real = np.unique(roots.real[roots.imag == 0])
    return np.concatenate([[lower], real[(real > lower) & (real < upper)], [upper]])


@dataclass(frozen=True, eq=False)
class Polynomials:
    coef: Array  # Chebyshev coefficients, (terms, polynomials)

    @cached_property
    def slopes(self) -> "Polynomials":
        return Polynomials(_differentiator(len(self.coef)) @ self.coef)

    def on(self, grid: Array) -> Array:
        """Every polynomial at every point: (points, polynomials)."""
        return self._terms(grid).T @ self.coef

    def at(self, which: Integers, points: Array) -> Array:
        """Each of the chosen polynomials at its own point."""
        values = np.empty(len(points))
        for block in blocks(len(points), 2**16 // len(self.coef)):
            values[block] = self._combine(which[block], self._terms(points[block]))
        return values

    def grid(self, lower: float, upper: float) -> Array:
        """Rising points that resolve every wiggle, among the data and beyond them."""
        nodes = chebyshev.chebpts2(4 * len(self.coef) + 5)[1:-1]
        spread = (lower + upper) / 2 + (upper - lower) / 2 * nodes
        if lower < -1 or upper > 1:
            outward = np.sinh(np.linspace(np.arcsinh(lower), np.arcsinh(upper), len(nodes)))
            spread = np.concatenate([spread, nodes, outward])
        return np.concatenate(
            [[lower], np.sort(spread[(spread > lower) & (spread < upper)]), [upper]]
        )

    def solve(self, which: Integers, levels: Array, lower: Array, upper: Array) -> Array:
        """Where each chosen polynomial meets its level, which it does between the two ends."""
        before, after = self.at(which, lower) - levels, self.at(which, upper) - levels
        sign = np.sign(after - before)

        def evaluate(active: Integers, at: Array) -> tuple[Array, Array]:
            terms, chosen = self._terms(at), which[active]
            excess = self._combine(chosen, terms) - levels[active]
            return sign[active] * excess, excess / self.slopes._combine(chosen, terms)

        share = np.divide(before, before - after, out=np.zeros_like(lower), where=sign != 0)
        return rising_roots(evaluate, lower, upper, lower + share.clip(0, 1) * (upper - lower))

    def highest(self, lower: float, upper: float) -> tuple[Array, Array]:
        """The position and the value of each polynomial's maximum between the bounds."""
        grid = self.grid(lower, upper)
        values, slopes = self.on(grid), self.slopes.on(grid)
        position = np.where(values[-1] > values[0], upper, lower)
        height = np.maximum(values[0], values[-1])
        rising = slopes > 0
        cell, which = np.divmod(np.flatnonzero(rising[:-1] & ~rising[1:]), len(height))
        # Every peak is refined that may be the highest, since the grid cannot settle near ties.
        steepest = np.maximum(slopes[cell, which], -slopes[cell + 1, which])
        reach = np.maximum(values[cell, which], values[cell + 1, which])
        contends = reach + steepest * np.diff(grid)[cell] >= values.max(axis=0)[which]
        cell, which = cell[contends], which[contends]
        peaks = self.slopes.solve(which, np.zeros(len(which)), grid[cell], grid[cell + 1])
        tops = self.at(which, peaks)
        np.maximum.at(height, which, tops)
        wins = tops == height[which]
        position[which[wins]] = peaks[wins]
        return position, height

    def _terms(self, points: Array) -> Array:
        return unit_basis(1, len(self.coef) - 1).matrix(points[:, None]).T

    def _combine(self, which: Integers, terms: Array) -> Array:
        return np.asarray(
            np.einsum("tn,tn->n", self.coef.take(which, axis=1), terms[: len(self.coef)])
        )


@lru_cache(maxsize=64)
def _differentiator(terms: int) -> Array:
    return np.asarray(chebyshev.chebder(np.eye(terms)))
