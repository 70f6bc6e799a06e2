"""Densities known up to a constant, normalised by adaptive Gauss–Legendre quadrature."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.polynomial import legendre

from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.roots import rising_roots
from bayespoly._types import Array, Index, Integers, Mask

LogDensity: TypeAlias = Callable[[Integers, Array], Array]

_ORDER = 12
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
#: From the values at the nodes to Legendre coefficients, and from there to the integral's.
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_TO_INTEGRAL = legendre.legint(_TO_SERIES, lbnd=-1)
_MOST_HALVINGS = 7


@dataclass(frozen=True, eq=False)
class Piecewise:
    """Many densities, numbered from 0. Panels are sorted by their owner, then by position.

    Methods that take `which` give one value for each density that it lists.
    """

    log_density: LogDensity
    owner: Integers
    lower: Array
    upper: Array
    logs: Array  # (panels, nodes)

    @classmethod
    def between(
        cls, log_density: LogDensity, owner: Integers, cuts: Array, tolerance: Array
    ) -> Self:
        """Start from each owner's `cuts`, and halve the panels that err by over its tolerance."""
        order = np.lexsort((cuts, owner))
        owner, cuts = owner[order], cuts[order]
        (starts,) = np.nonzero((owner[1:] == owner[:-1]) & (cuts[1:] > cuts[:-1]))
        owner, lower, upper = owner[starts], cuts[starts], cuts[starts + 1]
        result = cls(log_density, owner, lower, upper, _sample(log_density, owner, lower, upper))
        for _ in range(_MOST_HALVINGS):
            rough = (
                np.abs(result._heights @ _TO_SERIES[-2:].T).sum(axis=1) > tolerance[result.owner]
            )
            if not rough.any():
                break
            result = result._halved(rough)
        return result

    def only(self, owner: int, lower: float, upper: float) -> "Piecewise":
        """One density, cut down to the panels between two bounds."""
        own = slice(*self.owner.searchsorted([owner, owner + 1]))
        kept = own.start + np.flatnonzero((self.lower[own] >= lower) & (self.upper[own] <= upper))
        return Piecewise(
            lambda which, at: self.log_density(np.full_like(which, owner), at),
            np.zeros_like(kept),
            self.lower[kept],
            self.upper[kept],
            self.logs[kept],
        )

    @cached_property
    def log_total(self) -> Array:
        """The log of each density's integral before it is normalised."""
        peak, areas = self._scaled
        return np.asarray(peak + np.log(self._summed(areas)))

    @cached_property
    def mass(self) -> Array:
        """The probability of each panel."""
        return self._heights @ _WEIGHTS

    def mean(self, which: Integers) -> Array:
        origin, shift, _ = self._moments
        return (origin + shift)[which]

    def std(self, which: Integers) -> Array:
        return self._moments[2][which]

    def logpdf(self, which: Integers, at: Array) -> Array:
        first, last = self._ends(which)
        inside = np.clip(at, self.lower[first], self.upper[last])
        logs = self.log_density(which, inside) - self.log_total[which]
        return np.where((inside == at) | np.isnan(at), logs, -np.inf)

    def cdf(self, which: Integers, at: Array) -> Array:
        panel = self._find(self.lower, which, at)
        lower, upper = self.lower[panel], self.upper[panel]
        within = 2 * (np.clip(at, lower, upper) - lower) / np.maximum(upper - lower, 1e-300) - 1
        partial = legendre.legval(within, _TO_INTEGRAL @ self._heights[panel].T, tensor=False)
        first, last = self._ends(which)
        result = np.where(at <= self.lower[first], 0, self._before[panel] + partial)
        return np.where(at >= self.upper[last], 1, result.clip(0, 1))

    def ppf(self, which: Integers, probability: Array) -> Array:
        panel = self._find(self._before, which, probability)
        heights, mass = self._heights[panel], self.mass[panel]
        wanted = np.minimum(probability - self._before[panel], mass)
        series, integral = heights @ _TO_SERIES.T, heights @ _TO_INTEGRAL.T

        def excess(active: Integers, at: Array) -> tuple[Array, Array]:
            terms = legendre.legvander(at, _ORDER)
            value = np.vecdot(terms, integral[active]) - wanted[active]
            return value, value / np.vecdot(terms[:, :-1], series[active])

        ones = np.ones(len(panel))
        within = rising_roots(excess, -ones, ones, 2 * wanted / np.maximum(mass, 1e-300) - 1)
        result = self.lower[panel] + (self.upper - self.lower)[panel] * (within + 1) / 2
        first, last = self._ends(which)
        result = np.where(probability == 0, self.lower[first], result)
        return np.where(probability == 1, self.upper[last], result)

    def _halved(self, rough: Mask) -> Self:
        parent = np.repeat(np.arange(len(rough)), 1 + rough)
        owner = self.owner[parent]
        lower, upper, logs = self.lower[parent], self.upper[parent], self.logs[parent]
        (new,) = np.nonzero(rough[parent])
        upper[new[::2]] = lower[new[1::2]] = (self.lower + self.upper)[rough] / 2
        logs[new] = _sample(self.log_density, owner[new], lower[new], upper[new])
        return type(self)(self.log_density, owner, lower, upper, logs)

    @cached_property
    def _firsts(self) -> Integers:
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    @cached_property
    def _scaled(self) -> tuple[Array, Array]:
        """The log of each density's peak, and its values over that peak times half the panel."""
        peak = np.maximum.reduceat(self.logs.ravel(), _ORDER * self._firsts)
        half_widths = np.maximum(self.upper - self.lower, 1e-100)[:, None] / 2
        return peak, np.exp(self.logs - peak[self.owner, None]) * half_widths

    @cached_property
    def _heights(self) -> Array:
        """The normalised density at the nodes, with each panel stretched to run from −1 to 1."""
        areas = self._scaled[1]
        return np.asarray(areas / self._summed(areas)[self.owner, None])

    @cached_property
    def _before(self) -> Array:
        """The probability below each panel."""
        running = np.append(0.0, self.mass.cumsum()[:-1])
        return np.asarray(running - running[self._firsts][self.owner])

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        """A rough mean, its correction, and the std. Two passes keep a narrow density's digits."""
        nodes = _nodes(self.lower, self.upper)
        origin = self._summed(self._heights * nodes)
        offsets = nodes - origin[self.owner, None]
        shift = self._summed(self._heights * offsets)
        spread = self._summed(self._heights * (offsets - shift[self.owner, None]) ** 2)
        return origin, shift, np.sqrt(spread)

    def _summed(self, values: Array) -> Array:
        return np.add.reduceat(values @ _WEIGHTS, self._firsts)

    def _ends(self, which: Index) -> tuple[Integers, Integers]:
        return self._firsts[which], np.append(self._firsts[1:], len(self.owner))[which] - 1

    def _find(self, starts: Array, which: Integers, values: Array) -> Integers:
        """The last panel of each density whose entry in `starts` is at most the value."""
        # Complex numbers sort by their real part first.
        wanted = which + 1j * np.nan_to_num(values)
        found = (self.owner + 1j * starts).searchsorted(wanted, side="right") - 1
        return np.asarray(np.maximum(found, self._firsts[which]))


def _nodes(lower: Array, upper: Array) -> Array:
    return np.asarray(lower[:, None] + (upper - lower)[:, None] * ((_NODES + 1) / 2))


def _sample(log_density: LogDensity, owner: Integers, lower: Array, upper: Array) -> Array:
    return log_density(owner.repeat(_ORDER), _nodes(lower, upper).ravel()).reshape(-1, _ORDER)
