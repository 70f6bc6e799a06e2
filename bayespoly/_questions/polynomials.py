"""Many polynomials of one input side by side, on the scale where the data span −1 to 1."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from bayespoly._distributions.roots import rising_roots
from bayespoly._factor.basis import Basis
from bayespoly._types import Array, Index, Integers


def unit_basis(inputs: int, degree: int) -> Basis:
    return Basis(-np.ones(inputs), np.ones(inputs), degree)


def shapes(coef: Array) -> Array:
    """Each row's polynomial without its constant and at unit size, which moves no extremum."""
    varying = coef.copy()
    varying[:, 0] = 0
    return np.asarray(varying / np.abs(varying).max(initial=np.finfo(float).tiny))


@dataclass(frozen=True, eq=False)
class Polynomials:
    coef: Array  # Chebyshev coefficients, (terms, polynomials)

    @cached_property
    def slopes(self) -> "Polynomials":
        return Polynomials(_differentiator(len(self.coef)) @ self.coef)

    def on(self, grid: Array) -> Array:
        """Every polynomial at every point: (points, polynomials)."""
        return unit_basis(1, len(self.coef) - 1).design(grid[:, None]) @ self.coef

    def at(self, which: Index, points: Array) -> Array:
        """Each of the chosen polynomials at its own point."""
        return np.asarray(chebyshev.chebval(points, self.coef[:, which], tensor=False))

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

    def solve(self, which: Integers, levels: Array | float, lower: Array, upper: Array) -> Array:
        """Where each chosen polynomial meets its level, which it does between the two ends."""
        chosen = Polynomials(self.coef[:, which])
        chosen.coef[0] -= levels
        before, after = chosen.at(slice(None), lower), chosen.at(slice(None), upper)
        rising = Polynomials(chosen.coef * np.sign(after - before))
        share = np.divide(before, before - after, out=np.zeros_like(lower), where=before != after)
        return rising_roots(
            lambda active, at: (rising.at(active, at), rising.slopes.at(active, at)),
            lower,
            upper,
            lower + share.clip(0, 1) * (upper - lower),
        )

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
        peaks = self.slopes.solve(which, 0.0, grid[cell], grid[cell + 1])
        tops = self.at(which, peaks)
        np.maximum.at(height, which, tops)
        wins = tops == height[which]
        position[which[wins]] = peaks[wins]
        return position, height

    def turning_points(self, lower: float, upper: float) -> Array:
        """Of the first polynomial, strictly between the bounds, in rising order."""
        roots = chebyshev.chebroots(chebyshev.chebtrim(self.slopes.coef[:, 0]))
        real = np.unique(roots.real[roots.imag == 0])
        return np.asarray(real[(real > lower) & (real < upper)])


@lru_cache(maxsize=64)
def _differentiator(terms: int) -> Array:
    return np.asarray(chebyshev.chebder(np.eye(terms)))
