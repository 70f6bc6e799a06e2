"""A noise model: what the user stated, and the parts that were learnt."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.uncertainty import NewNoise, Uncertainty
from bayespoly._noise.rows import Rows
from bayespoly._types import Array, Integers


class Shape(NamedTuple):
    """A mixture of normals with mean 0 and variance 1."""

    weights: Array
    locs: Array
    scales: Array

    def log_densities(self, z: Array, blur: Array | float = 0.0) -> Array:
        """Of each (component, value), after normal noise of size `blur` is added."""
        scales = np.hypot(self.scales[:, None], blur)
        exponent = np.square((z - self.locs[:, None]) / scales) / 2
        return np.asarray(np.log(self.weights[:, None] / scales / math.sqrt(math.tau)) - exponent)

    def of_mean(self, replicates: Array) -> tuple[Array, Array]:
        """The locs and scales of each (component, point), for a mean of so many readings."""
        lean = replicates ** (-1 / 6)  # Its skewness falls as the root of their number.
        return self.locs[:, None] * lean, np.sqrt((self.scales[:, None] * lean) ** 2 + 1 - lean**2)

    def draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        return np.asarray(self.locs[chosen] + self.scales[chosen] * rng.standard_normal(size))


@dataclass(frozen=True, eq=False)
class Part:
    """One way in which the noise departs from what was stated. Its fields are its learnt sizes.

    Each member's default leaves the noise as it is, so a part overrides only what it changes.
    """

    name: ClassVar[str]
    #: Parts act on the rows in rising order of this.
    stage: ClassVar[int]
    #: The prior odds that data have this part.
    odds: ClassVar[float]

    #: What the part adds to the log evidence besides its odds and its effect on the rows: the
    #: Occam factor of its sizes, and the density of any rows that it sets aside.
    log_weight: float

    def spread(self, x: Array, spread: Array) -> Array:
        """The size of the noise at these points, given its size before this part."""
        return spread

    def apply(self, rows: Rows) -> Rows:
        """The rows whose whitening allows for this part."""
        return rows

    @property
    def shared(self) -> float:
        """The share of the variance that readings at one x have in common."""
        return 0.0

    @property
    def shape(self) -> Shape | None:
        """That of a new point's noise, if it is not normal."""
        return None

    @property
    def discounted(self) -> Integers:
        """The user's rows that it takes for blunders."""
        return np.empty(0, int)

    def shifted(self, by: Array) -> Self:
        """The same part, after `by` is added to x."""
        return self

    def is_valid(self, inputs: int) -> bool:
        """Whether the fields, as read from a file, make sense for so many inputs."""
        return True

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        """What was learnt, in the user's units, given σ at x, and its ratio to the stated σ."""
        return {}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        """A clause that says so to people."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Noise:
    """It turns observations into rows that can be whitened, and gives the noise of new points."""

    #: The kind and the scale of what the user said, without the values for each point.
    stated: Uncertainty
    #: The spread of a row of precision 1. A posterior's `noise` is the σ of such a row.
    scale: float = 1.0
    parts: tuple[Part, ...] = ()

    @classmethod
    def as_stated(cls, noise: Uncertainty) -> "Noise":
        return cls(Uncertainty(noise.kind, noise.scale), noise.scale)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts)

    @property
    def log_prior(self) -> float:
        """Its log odds against the noise as stated, with its parts' own weights."""
        return sum(math.log(part.odds) + part.log_weight for part in self.parts)

    @property
    def shared(self) -> float:
        return max((part.shared for part in self.parts), default=0.0)

    @property
    def shape(self) -> Shape | None:
        return next((part.shape for part in self.parts if part.shape is not None), None)

    @property
    def discounted(self) -> Integers:
        return np.concatenate([np.empty(0, int), *(part.discounted for part in self.parts)])

    def having(self, part: Part) -> "Noise":
        """With this part, in place of any of its name."""
        parts = sorted((*self.without(part.name).parts, part), key=lambda each: each.stage)
        return replace(self, parts=tuple(parts))

    def without(self, *names: str) -> "Noise":
        return replace(self, parts=tuple(part for part in self.parts if part.name not in names))

    def shifted(self, by: Array) -> "Noise":
        return replace(self, parts=tuple(part.shifted(by) for part in self.parts))

    def apply(self, rows: Rows) -> Rows:
        """From the rows as stated to those that the likelihood sees."""
        for part in self.parts:
            rows = part.apply(rows)
        return rows

    def spread(self, x: Array, stated: Array) -> Array:
        """The size of the noise at these points, given the `stated` size."""
        for part in self.parts:
            stated = part.spread(x, stated)
        return stated

    def of_new(self, new: NewNoise) -> tuple[Array, bool]:
        """The noise of new points in multiples of the posterior's; or if True, their own σ."""
        if new.known and not (self.stated.known and self.parts):
            return new.values / np.sqrt(new.replicates), True
        averaged = np.sqrt(self.shared + (1 - self.shared) / new.replicates)
        return self.spread(new.x, new.values) / self.scale * averaged, False


UNSTATED = Noise(Uncertainty())


def log_size_density(log_ratio: Array | float, typical: float = 3.0) -> Any:
    """The log prior density of the log of a ratio above 1, which may be of any order."""
    return np.log(typical / (np.maximum(log_ratio, 0) + typical) ** 2)
