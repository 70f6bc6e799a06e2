"""The range, split at the turning points of the curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._questions.polynomials import Polynomials, shapes
from bayespoly._types import Array, Integers


@dataclass(frozen=True, eq=False)
class Stretches:
    """The monotone stretches of the plausible degrees' mean curves, the most probable's first."""

    parts: tuple[Posterior, ...]
    curves: Polynomials
    #: For each stretch, which of the curves it belongs to, and its two ends, (2, stretches).
    curve: Integers
    ends: Array

    @classmethod
    def of(cls, average: Average, lower: float, upper: float) -> "Stretches":
        parts = tuple(average.parts[i] for i in np.argsort(-average.weights))
        coef = np.zeros((average.design.size, len(parts)))
        curve: list[int] = []
        ends: list[tuple[float, float]] = []
        for number, part in enumerate(parts):
            coef[: len(part.mean), number] = part.mean
            turns = Polynomials(shapes(part.mean[None]).T).turning_points(lower, upper)
            curve += [number] * (len(turns) + 1)
            ends += zip([lower, *turns], [*turns, upper], strict=True)
        return cls(parts, Polynomials(coef), np.array(curve), np.array(ends).T)

    @cached_property
    def count(self) -> int:
        """How many belong to the most probable degree. Those can be branches."""
        return int(np.count_nonzero(self.curve == 0))

    @cached_property
    def edges(self) -> Array:
        return np.append(self.ends[0, : self.count], self.ends[1, -1])

    @cached_property
    def heights(self) -> Array:
        return np.array([self.curves.at(self.curve, end) for end in self.ends])
