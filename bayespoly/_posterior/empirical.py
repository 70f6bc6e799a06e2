"""Distributions known through weighted draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.mixture import Mixture
from bayespoly._types import Array


@dataclass(frozen=True)
class Empirical:
    draws: Array  # (points, draws)
    weights: Array  # (draws,), summing to 1

    @classmethod
    def of(cls, draws: Array) -> Self:
        return cls(draws, np.full(draws.shape[1], 1 / draws.shape[1]))

    @classmethod
    def pool(cls, parts: Sequence[Self], weights: Array) -> Self:
        shares = [w * part.weights for w, part in zip(weights, parts, strict=True)]
        return cls(np.concatenate([part.draws for part in parts], axis=1), np.concatenate(shares))

    def mean(self) -> Array:
        return self.draws @ self.weights

    def std(self) -> Array:
        deviations = self.draws - self.mean()[:, None]
        largest = np.abs(deviations).max(axis=1, initial=np.finfo(float).tiny)
        return np.asarray(largest * np.sqrt((deviations / largest[:, None]) ** 2 @ self.weights))

    def cdf(self, values: Array) -> Array:
        return np.asarray((self.draws <= values[:, None]) @ self.weights)

    def logpdf(self, values: Array) -> Array:
        """A Gaussian kernel estimate, with Silverman's bandwidth."""
        spread = np.minimum(self.std(), (self.ppf(0.75) - self.ppf(0.25)) / 1.34)
        width = (
            0.9 * np.where(spread > 0, spread, self.std()) * (self.weights @ self.weights) ** 0.2
        )
        normal = np.full((1, 1), np.inf)
        return Mixture(self.weights[:, None], self.draws.T, width[None], normal).logpdf(values)

    def ppf(self, probability: Array | float) -> Array:
        wanted = np.broadcast_to(probability, len(self.draws))
        return np.array([np.interp(*point) for point in zip(wanted, *self._ranked, strict=True)])

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        """The probability at the middle of each draw's share, and the draws, in rising order."""
        if np.ptp(self.weights) == 0:
            shares, draws = self.weights[None], np.sort(self.draws, axis=1)
        else:
            order = np.argsort(self.draws, axis=1)
            shares, draws = self.weights[order], np.take_along_axis(self.draws, order, axis=1)
        return np.broadcast_to(shares.cumsum(axis=1) - shares / 2, draws.shape), draws
