"""Mixtures of Student-t distributions, of which the normal is the case of infinite dof."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import special

from bayespoly._numerics.roots import rising_roots
from bayespoly._types import Array, Index, Integers

_TINY = 1e-300


@dataclass(frozen=True)
class Mixture:
    """Each field has shape (components, points); `weights` and `dof` may have one column."""

    weights: Array
    loc: Array
    scale: Array
    dof: Array

    @classmethod
    def pool(cls, parts: Sequence[Self], weights: Array) -> Self:
        def stacked(arrays: list[Array]) -> Array:
            width = max(array.shape[1] for array in arrays)
            shapes = ((len(part.loc), width) for part in parts)
            pairs = zip(arrays, shapes, strict=True)
            return np.concatenate([a if a.shape == s else np.broadcast_to(a, s) for a, s in pairs])

        return cls(
            stacked([w * part.weights for w, part in zip(weights, parts, strict=True)]),
            *(stacked([getattr(p, name) for p in parts]) for name in ("loc", "scale", "dof")),
        )

    def __getitem__(self, points: Index) -> "Mixture":
        arrays = (getattr(self, field.name) for field in fields(self))
        return Mixture(*(array if array.shape[1] == 1 else array[:, points] for array in arrays))

    def mean(self) -> Array:
        return self._average(self.loc)

    def std(self) -> Array:
        finite = self.dof > 2
        inflation = 1 / np.sqrt(1 - 2 / np.where(finite, self.dof, np.inf))
        std = replace(self, scale=self.scale * inflation).width()
        return np.where((~finite & (self.scale > 0) & (self.weights > 0)).any(axis=0), np.inf, std)

    def width(self) -> Array:
        """The standard deviation if the components were normal. It is finite for any dof."""
        spread = np.hypot(self.scale, self.loc - self.mean())
        return np.asarray(np.hypot.reduce(np.sqrt(self.weights) * spread, axis=0))

    def cdf(self, values: Array) -> Array:
        spread_out = t_cdf(self._standardised(values), self.dof)
        return self._average(
            np.where(self.scale == 0, np.heaviside(values - self.loc, 1), spread_out)
        )

    def logpdf(self, values: Array) -> Array:
        logs = t_logpdf(self._standardised(values), self.dof) - np.log(self._positive_scale)
        return log_average(logs, self.weights)

    def quantile_shift(self, other: "Mixture", values: Array) -> Array:
        """How far the quantiles at `values` move, to first order, if this turns into `other`."""
        z = self._standardised(values)
        logs = t_logpdf(z, self.dof) - np.log(self._positive_scale)
        density = np.exp(logs - logs.max(axis=0))
        shifts = other.loc - self.loc + z * (other.scale - self.scale)
        return self._average(density * shifts) / self._average(density)

    def ppf(self, probability: Array | float, error: float = 1e-13) -> Array:
        """The quantile, to about `error` times the narrowest component's scale."""
        # Solved in the lower tail, of the mirror image if need be, where small numbers are exact.
        side = np.where(np.greater(probability, 0.5), -1.0, 1.0)
        tail = np.minimum(probability, np.subtract(1, probability))
        quantile = special.stdtrit(self.dof, np.maximum(tail, _TINY))
        if len(self.loc) == 1:
            result = self.loc[0] + side * quantile[0] * self.scale[0]
        else:
            mirrored = Mixture(self.weights, side * self.loc, self.scale, self.dof)
            each = mirrored.loc + quantile * self.scale
            result = side * mirrored._lower_quantile(
                np.broadcast_to(tail, each.shape[1]), each, error
            )
        return np.asarray(result if tail.all() else np.where(tail > 0, result, -side * np.inf))

    def _lower_quantile(self, tail: Array, each: Array, error: float) -> Array:
        """Halley's method on the log of the cdf, between the components' own quantiles `each`."""
        narrowest = self._positive_scale.min(axis=0)

        def halley(active: Integers, at: Array) -> tuple[Array, Array]:
            part, unit = (
                (self, narrowest) if len(at) == len(tail) else (self[active], narrowest[active])
            )
            z, sharpness = part._standardised(at), unit / part._positive_scale
            below = part._average(t_cdf(z, part.dof))
            density = np.exp(t_logpdf(z, part.dof)) * sharpness
            decay = z * (1 + 1 / part.dof) / (1 + z * z / part.dof) * sharpness
            slope = part._average(density) / below
            bend = -part._average(density * decay) / below - slope**2
            excess = np.log(below / tail[active])
            newton = excess / slope
            return excess, unit * newton / np.clip(1 - newton * bend / (2 * slope), 0.5, 2)

        # The error left after a step of Halley's is about its cube.
        bracket = each.min(axis=0), each.max(axis=0)
        return rising_roots(
            halley, *bracket, self._average(each), np.cbrt(error) * narrowest, error ** (2 / 3)
        )

    @property
    def _positive_scale(self) -> Array:
        """Where the curve is known exactly, a spike stands in for the point mass."""
        return np.maximum(self.scale, _TINY)

    def _standardised(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip((values - self.loc) / self._positive_scale, -1e150, 1e150)

    def _average(self, values: Array) -> Array:
        return np.asarray((self.weights * values).sum(axis=0))


def log_average(logs: Array, weights: Array | float) -> Array:
    """log Σ weights · exp(logs) over the first axis; several times quicker than SciPy's."""
    highest = logs.max(axis=0)
    return np.asarray(highest + np.log((weights * np.exp(logs - highest)).sum(axis=0)))


def t_cdf(z: Array, dof: Array) -> Array:
    return np.asarray(special.ndtr(z) if np.isinf(dof).all() else special.stdtr(dof, z))


def t_logpdf(z: Array, dof: Array) -> Array:
    if np.isinf(dof).all():
        return np.asarray(-(z * z + np.log(2 * np.pi)) / 2)
    dof = np.minimum(dof, 1e15)
    constant = np.log(special.poch(dof / 2, 0.5) / np.sqrt(np.pi * dof))
    return np.asarray(constant - (dof + 1) / 2 * np.log1p(z * z / dof))
