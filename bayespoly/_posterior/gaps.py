"""Distributions at points of which some are missing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.points import NewPoints
from bayespoly._posterior.distribution import Distribution, Marginals
from bayespoly._types import Array, Index, Mask


def spread_over(points: NewPoints, found: Distribution) -> Distribution:
    """`found` has an entry for each of the rows. The result has NaN at the other points."""
    if (present := points.present) is None:
        return replace(found, shape=points.shape)
    place = present.cumsum() - 1

    def marginals(index: Index) -> _WithGaps:
        rows = place[index][present[index]]
        return _WithGaps(found._marginals(rows) if len(rows) else None, present[index])

    def draw(count: int, rng: np.random.Generator) -> Array:
        draws = np.full((count, len(present)), np.nan)
        if present.any():
            draws[:, present] = found.rvs(count, rng)
        return draws

    return replace(found, _marginals=marginals, shape=points.shape, _draw=draw)


@dataclass(frozen=True)
class _WithGaps:
    known: Marginals | None
    present: Mask

    def mean(self) -> Array:
        return self._filled(lambda known: known.mean())

    def std(self) -> Array:
        return self._filled(lambda known: known.std())

    def cdf(self, values: Array) -> Array:
        return self._filled(lambda known: known.cdf(values[self.present]))

    def logpdf(self, values: Array) -> Array:
        return self._filled(lambda known: known.logpdf(values[self.present]))

    def ppf(self, probability: Array | float) -> Array:
        wanted = np.broadcast_to(probability, self.present.shape)
        return self._filled(lambda known: known.ppf(wanted[self.present]))

    def _filled(self, compute: Callable[[Marginals], Array]) -> Array:
        result = np.full(len(self.present), np.nan)
        if self.known is not None:
            result[self.present] = compute(self.known)
        return result
