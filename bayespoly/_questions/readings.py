"""How well each x explains each reading. Positions are on the unit scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayespoly._distributions.distribution import blocks
from bayespoly._distributions.mixture import t_cdf, t_logpdf
from bayespoly._input.noise import NewNoise
from bayespoly._posterior.average import Average
from bayespoly._posterior.protocol import Posterior
from bayespoly._questions.polynomials import unit_basis
from bayespoly._types import Array, Index, Integers

_TINY = 1e-300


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

    def design(self, at: Array) -> Array:
        return unit_basis(1, self.average.basis.degree).design(at[:, None])

    def noise_under(self, part: Posterior) -> Array:
        """Each reading's σ, if this is the degree."""
        return self.noise.values if self.noise.known else self.noise.values * part.noise

    def tail(self, which: Integers, at: Array) -> Array:
        """The probability of a reading this far out, on its own side of the curve."""

        def below(which: Integers, rows: Array) -> Array:
            return self.average.observed(rows, self.noise[which]).cdf(self.values[which])

        probability = self._in_blocks(below, which, at)
        return np.minimum(probability, 1 - probability)

    def log_density(self, which: Integers, at: Array) -> Array:
        """Of the reading given x; for an exact level, of the curve's crossings of it."""

        def observed(which: Integers, rows: Array) -> Array:
            return self.average.observed(rows, self.noise[which]).logpdf(self.values[which])

        return self._in_blocks(self._log_crossings if self.exact else observed, which, at)

    def _in_blocks(
        self, compute: Callable[[Integers, Array], Array], which: Integers, at: Array
    ) -> Array:
        result = np.empty(len(at))
        for block in blocks(len(at), self.average.block):
            result[block] = compute(which[block], self.design(at[block]))
        return result

    @cached_property
    def _derivative(self) -> Array:
        return unit_basis(1, self.average.basis.degree).derivative(0)

    def _log_crossings(self, which: Integers, rows: Array) -> Array:
        slopes, levels, floor = (
            rows @ self._derivative,
            self.values[which],
            self.noise.values[which],
        )
        logs = [_kac_rice(part, rows, slopes, levels, floor) for part in self.average.parts]
        return np.asarray(special.logsumexp(logs, axis=0, b=self.average.weights[:, None]))


def _kac_rice(part: Posterior, rows: Array, slopes: Array, levels: Array, floor: Array) -> Array:
    """The log of the density of crossings: p(f = level) E(|slope| given that f = level)."""
    size = max(np.abs(part.root).max(initial=0), floor.max(), _TINY)
    rows, slopes, root = rows[:, : len(part.mean)], slopes[:, : len(part.mean)], part.root / size
    errors, slope_errors, dof = root.T @ rows.T, root.T @ slopes.T, np.array(part.dof)
    scale = np.sqrt(np.einsum("ij,ij->j", errors, errors) + (floor / size) ** 2 + _TINY)
    with np.errstate(over="ignore"):
        z = np.clip((levels - rows @ part.mean) / size / scale, -1e50, 1e50)
    shared = np.einsum("ij,ij->j", errors, slope_errors) / scale
    variance = np.maximum(np.einsum("ij,ij->j", slope_errors, slope_errors) - shared**2, 0)
    spread = np.sqrt(variance * (1 + (z * z - 1) / (dof + 1)))
    steepness = _mean_size(slopes @ part.mean / size + shared * z, spread, dof + 1)
    return np.asarray(t_logpdf(z, dof) + np.log(np.maximum(steepness / scale, _TINY)))


def _mean_size(loc: Array, scale: Array, dof: Array) -> Array:
    """E|T| for a Student-t."""
    size = np.abs(loc)
    z = size / np.maximum(scale, 1e-50 * size + _TINY)
    excess = 2 * scale * (1 + (z * z + 1) / (dof - 1)) * np.exp(t_logpdf(z, dof))
    # The term left out is below `excess`, and is slow to compute.
    (near_zero,) = np.nonzero(excess > 1e-9 * size)
    excess[near_zero] -= 2 * size[near_zero] * t_cdf(-z[near_zero], dof)
    return np.asarray(size + excess)
