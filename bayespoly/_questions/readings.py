"""The likelihood of the x behind a reading. Positions are on the unit scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

from bayespoly._data.uncertainty import NewNoise
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.mixture import Mixture, log_average, t_cdf, t_logpdf
from bayespoly._posterior.student import project
from bayespoly._questions.observation import new_observations
from bayespoly._questions.polynomials import unit_basis
from bayespoly._types import Array, Index, Integers

_STEPS = 1024
#: The step of a finite difference.
_NUDGE = 2.0**-16
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Readings:
    """Readings with their noise. Methods take the indices of some, and one position for each."""

    average: Average
    values: Array
    noise: NewNoise
    #: Whether the values are levels of the curve itself. Their noise is then only rounding.
    exact: bool

    def __getitem__(self, index: Index) -> "Readings":
        return replace(self, values=self.values[index], noise=self.noise[index])

    def matrix(self, at: Array) -> Array:
        return unit_basis(1, self.average.design.degree).matrix(at[:, None])

    def scatter(self, part: Posterior, which: Integers, at: Array) -> Array:
        """The scale of each reading about one candidate's mean curve, at its position."""
        return part.observed(self.matrix(at), self._noise(which, at)).width()

    def _noise(self, which: Integers, at: Array) -> NewNoise:
        design = self.average.design
        return self.noise[which].at(design.centre + design.radius * at[:, None])

    def reach(self, tail: float) -> float:
        """The number of σ beyond which at most this probability is left."""
        return float(-special.stdtrit(self._typical.dof.min(), tail))

    def tail(self, which: Integers, at: Array, least: float) -> Array:
        """The share of readings at that x that lie beyond this one. Below `least` it may be 0."""
        result, reach = np.zeros(len(at)), self.reach(least)
        for block, first, place in self._grouped(which, at):
            observed, values = (
                self._observed(which[first], at[first])[place],
                self.values[which[block]],
            )
            (close,) = np.nonzero(
                (np.abs(values - observed.loc) <= reach * observed.scale).any(axis=0)
            )
            below = observed[close].cdf(values[close])
            result[block[close]] = np.minimum(below, 1 - below)
        return result

    def log_density(self, which: Integers, at: Array) -> Array:
        """The log density of the reading given x, or that of an exact level's crossings."""
        result = np.empty(len(at))
        for block, first, place in self._grouped(which, at):
            values = self.values[which[block]]
            if self.exact:
                rows, floor = self.matrix(at[first]), float(self.noise.values[0])
                slopes = rows @ self._derivative
                result[block] = _log_crossings(self.average, rows, slopes, place, values, floor)
            else:
                result[block] = self._observed(which[first], at[first])[place].logpdf(values)
        return result

    def sensitivity(self, which: Integers, at: Array) -> Array:
        """How fast the quantile of the predictive distribution that holds the reading moves with x.

        It is the curve's slope, plus the widening of the band at the reading's place in it. The
        slope's standard error is added in quadrature, since a curve that may be flat may not be.
        """
        result = np.empty(len(at))
        for block, first, place in self._grouped(which, at):
            here, there = (
                self._observed(which[first], at[first] + step)[place] for step in (0, _NUDGE)
            )
            result[block] = here.quantile_shift(there, self.values[which[block]]) / _NUDGE
        best = self.average.most_probable
        return np.hypot(
            result, project(self.matrix(at) @ self._derivative, best.mean, best.root)[1]
        )

    def simulate_ranks(
        self, which: Integers, x: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """The cdf of simulated readings, (count, readings), at x in the user's own scale.

        Each row of them comes from one curve.
        """
        simulated = new_observations(self.average, x[:, None], self.noise[which])
        return np.asarray(simulated.cdf(simulated.rvs(count, rng)))

    def _grouped(self, which: Integers, at: Array) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Group the entries that share x and noise, and so a predictive distribution.

        Yields a block of entries, the first entry of each of its groups, and each entry's group.
        """
        order = np.argsort(at)
        for part in blocks(len(at), min(2**16 // len(self._typical.loc), 8192)):
            block = order[part]
            is_first = np.ones(len(block), bool)
            noise = self.noise[which[block]]
            keys = np.broadcast_arrays(at[block], noise.values, noise.replicates)
            is_first[1:] = np.diff(keys).any(axis=0)
            yield block, block[is_first], is_first.cumsum() - 1

    def _observed(self, which: Integers, at: Array) -> Mixture:
        return self.average.observed(self.matrix(at), self._noise(which, at))

    @cached_property
    def _typical(self) -> Mixture:
        noise = NewNoise(np.ones(1)).at(self.average.design.centre[None])
        return self.average.observed(self.matrix(np.zeros(1)), noise)

    @cached_property
    def _derivative(self) -> Array:
        return unit_basis(1, self.average.design.degree).derivative(0)


def _log_crossings(
    average: Average, rows: Array, slopes: Array, place: Integers, levels: Array, floor: float
) -> Array:
    """The log density of the curve's crossings of each level, by the Kac–Rice formula.

    That is p(f(x) = level) times the mean of |slope| given that f(x) = level. For a straight line,
    its quantiles are the classical limits of the inverted confidence band.

    `place` picks each level's x among the `rows` of the curve and those of its `slopes`. `floor` is
    the rounding in the curve, which gives a width to crossings at an exact point.
    """
    logs = np.empty((len(average.parts), len(levels)))
    for log, part in zip(logs, average.parts, strict=True):
        loc, scale, slope, shared, spread = _joint_moments(part, rows, slopes, floor).take(
            place, axis=1
        )
        with np.errstate(over="ignore"):
            z = np.clip((levels - loc) / scale, -1e50, 1e50)
        spread *= np.sqrt(1 + (z * z - 1) / (part.dof + 1))
        steepness = _mean_absolute(slope + shared * z, spread, part.dof + 1)
        log[:] = t_logpdf(z, np.array(part.dof)) + np.log(np.maximum(steepness, _TINY))
    return log_average(logs, average.weights[:, None])


def _joint_moments(part: Posterior, rows: Array, slopes: Array, floor: float) -> Array:
    """The curve's location and scale at each row, and three numbers for the slope given the curve.

    These are its location, its rise for each scale by which the curve is higher, and its remaining
    scale. All three are divided by the curve's scale.
    """
    size = max(np.abs(part.root).max(initial=0), floor)
    rows, slopes, root = rows[:, : len(part.mean)], slopes[:, : len(part.mean)], part.root / size
    errors, slope_errors = root.T @ rows.T, root.T @ slopes.T
    scale = np.sqrt(np.einsum("ij,ij->j", errors, errors) + (floor / size) ** 2 + 1e-200)
    shared = np.einsum("ij,ij->j", errors, slope_errors) / scale
    spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", slope_errors, slope_errors) - shared**2, 0))
    relative = np.array([slopes @ part.mean / size, shared, spread]) / scale
    return np.array([rows @ part.mean, np.maximum(scale * size, floor), *relative])


def _mean_absolute(loc: Array, scale: Array, dof: float) -> Array:
    """E|T| for a Student-t, to six digits."""
    table, size = _mean_absolute_table(dof), np.abs(loc)
    position = _STEPS * (size / (size + scale + _TINY))
    step = position.astype(int)
    below = table[step]
    return np.asarray(size + scale * (below + (position - step) * (table[step + 1] - below)))


@lru_cache(maxsize=64)
def _mean_absolute_table(dof: float) -> Array:
    """E|z + T| − z at even steps of z / (z + 1), since a Student-t's tail is slow to compute."""
    z, freedom = np.arange(_STEPS) / np.arange(_STEPS, 0, -1), np.array(dof)
    density = (1 + (z * z + 1) / (dof - 1)) * np.exp(t_logpdf(z, freedom))
    return np.append(2 * (density - z * t_cdf(-z, freedom)), [0, 0])
