"""The posterior over all plausible candidates: Bayesian model averaging."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Posterior, Sample
from bayespoly._posterior.distribution import Marginals, Poolable
from bayespoly._posterior.mixture import Mixture
from bayespoly._terms.design import Design
from bayespoly._types import Array

_Part = TypeVar("_Part", bound=Poolable)


@dataclass(frozen=True, eq=False)
class Average:
    """A mixture of posteriors. `rows` are linear functions of coefficients in `design`."""

    design: Design
    parts: tuple[Posterior, ...]
    weights: Array

    @classmethod
    def of(cls, design: Design, parts: tuple[Posterior, ...], weights: Array) -> "Average":
        """On as much of `design` as the parts need."""
        needed = design.covering(max(part.columns for part in parts))
        return cls(needed, parts, weights / weights.sum())

    @property
    def mean(self) -> Array:
        means = [_padded(part.mean, self.design.size) for part in self.parts]
        return np.asarray(self.weights @ means)

    @property
    def most_probable(self) -> Posterior:
        return self.parts[self.weights.argmax()]

    @property
    def block(self) -> int:
        """How many points to work on at a time, so that the arrays stay in the cache."""
        return min(max(2**18 // sum(part.cost for part in self.parts), 8), 16384)

    @cached_property
    def moment_matched(self) -> "Average":
        """The average with a Student-t in place of each part's draws."""
        return replace(self, parts=tuple(part.moment_matched() for part in self.parts))

    @property
    def is_closed_form(self) -> bool:
        """Whether the coefficients are a mixture of Student-ts, so that quantiles are smooth."""
        return self.moment_matched.parts == self.parts

    def thinned(self, count: int) -> "Average":
        """The average with about `count` draws in all, shared out by the parts' weights."""
        shares = zip(self.parts, (count * self.weights).astype(int).tolist(), strict=True)
        return replace(self, parts=tuple(part.thinned(share) for part, share in shares))

    def linear(self, rows: Array) -> Marginals:
        return self._pool([part.linear(rows) for part in self.parts])

    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        return self._pool([part.observed(rows, noise) for part in self.parts])

    def draw_curves(self, count: int, rng: np.random.Generator) -> Array:
        """Coefficients, (draws, terms)."""
        return self.simulate(count, rng, lambda _, sample: _padded(sample.coef, self.design.size))

    def simulate(
        self, count: int, rng: np.random.Generator, outcome: Callable[[Posterior, Sample], Array]
    ) -> Array:
        """The `outcome` of each of `count` draws, in random order. It sees one part's at a time."""
        # Systematic sampling gives each part its share to within one draw.
        ends = np.floor(np.minimum(self.weights.cumsum(), 1) * count + rng.uniform()).astype(int)
        ends[-1] = count
        shares = zip(self.parts, np.diff(ends, prepend=0), strict=True)
        outcomes = [outcome(part, part.draw(share, rng)) for part, share in shares]
        return np.asarray(np.concatenate(outcomes)[rng.permutation(count)])

    def _pool(self, parts: list[_Part]) -> _Part:
        return parts[0] if len(parts) == 1 else parts[0].pool(parts, self.weights)


def _padded(coef: Array, size: int) -> Array:
    padded = np.zeros((*coef.shape[:-1], size))
    padded[..., : coef.shape[-1]] = coef
    return padded
