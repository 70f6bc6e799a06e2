"""How well each x explains each reading. Positions are on the unit scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy import special

from bayespoly._data.uncertainty import NewNoise
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.mixture import Mixture
from bayespoly._questions.crossings import log_crossings
from bayespoly._questions.polynomials import unit_basis
from bayespoly._types import Array, Index, Integers, Mask


@dataclass(frozen=True, eq=False)
class Readings:
    """Methods take the numbers of some readings and one position for each."""

    average: Average
    values: Array
    noise: NewNoise
    #: Whether the values are levels of the curve itself. Their noise is then only rounding.
    exact: bool

    def __getitem__(self, index: Index) -> "Readings":
        return replace(self, values=self.values[index], noise=self.noise[index])

    def matrix(self, at: Array) -> Array:
        return unit_basis(1, self.average.design.degree).matrix(at[:, None])

    def noise_under(self, part: Posterior, which: Integers, at: Array) -> Array:
        """The σ of each reading at its position, if this is the candidate."""
        spread, known = part.noise_model.of_new(self._noise(which, at))
        if known:
            return spread
        if not isinstance(part, Draws):
            return spread * part.noise
        log_noise = part.log_noise.mean(axis=0)
        return np.asarray(spread * np.exp(self.matrix(at)[:, : len(log_noise)] @ log_noise))

    def _noise(self, which: Integers, at: Array) -> NewNoise:
        design = self.average.design
        return self.noise[which].at(design.centre + design.radius * at[:, None])

    def reach(self, tail: float) -> float:
        """The number of σ beyond which at most this probability is left."""
        return float(-special.stdtrit(self._typical.dof.min(), tail))

    def explained(self, which: Integers, at: Array, tail: float) -> Mask:
        """Whether at least `tail` of the readings at that x would lie beyond this one."""
        result, reach = np.zeros(len(at), bool), self.reach(tail)
        for block, first, place in self._grouped(which, at):
            observed, values = (
                self._observed(which[first], at[first])[place],
                self.values[which[block]],
            )
            (close,) = np.nonzero(
                (np.abs(values - observed.loc) <= reach * observed.scale).any(axis=0)
            )
            below = observed[close].cdf(values[close])
            result[block[close]] = np.minimum(below, 1 - below) >= tail
        return result

    def log_density(self, which: Integers, at: Array) -> Array:
        """Of the reading given x; for an exact level, of the curve's crossings of it."""
        result = np.empty(len(at))
        for block, first, place in self._grouped(which, at):
            values = self.values[which[block]]
            if self.exact:
                rows, floor = self.matrix(at[first]), float(self.noise.values[0])
                slopes = rows @ self._derivative
                result[block] = log_crossings(self.average, rows, slopes, place, values, floor)
            else:
                result[block] = self._observed(which[first], at[first])[place].logpdf(values)
        return result

    def _grouped(self, which: Integers, at: Array) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Blocks of entries, the first of each run that shares x and noise, and each one's run."""
        order = np.argsort(at)
        for part in blocks(len(at), min(2**16 // len(self._typical.loc), 8192)):
            block = order[part]
            is_first = np.ones(len(block), bool)
            noise = self.noise[which[block]]
            keys = np.broadcast_arrays(at[block], noise.values, noise.replicates)
            is_first[1:] = np.diff(keys).any(axis=0)
            yield block, block[is_first], is_first.cumsum() - 1

    def _observed(self, which: Integers, at: Array) -> Mixture:
        return cast(Mixture, self.average.observed(self.matrix(at), self._noise(which, at)))

    @cached_property
    def _typical(self) -> Mixture:
        noise = NewNoise(np.ones(1)).at(self.average.design.centre[None])
        return cast(Mixture, self.average.observed(self.matrix(np.zeros(1)), noise))

    @cached_property
    def _derivative(self) -> Array:
        return unit_basis(1, self.average.design.degree).derivative(0)
