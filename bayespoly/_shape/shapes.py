"""A shape is the sign of some of the curve's derivatives, all over the range of the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev

from bayespoly._data.options import check_choice
from bayespoly._questions.polynomials import Polynomials
from bayespoly._types import Array, Mask

ShapeOption = str | Sequence[str] | None

#: By name, the order of the derivative and its sign.
SHAPES = {
    "positive": (0, 1),
    "increasing": (1, 1),
    "decreasing": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}
#: The share of a sum's terms that its rounding may come to.
ROUNDING = 8 * np.finfo(float).eps


def read_shape(shape: ShapeOption) -> tuple[str, ...]:
    if shape is None:
        return ()
    given = list(shape) if isinstance(shape, Iterable) and not isinstance(shape, str) else [shape]
    for name in given:
        check_choice("shape", name, tuple(SHAPES))
    names = tuple(name for name in SHAPES if name in given)
    for one, other in pairwise(names):
        if SHAPES[one][0] == SHAPES[other][0]:
            raise ValueError(f"shape cannot be both {one!r} and {other!r}. Give one of them.")
    return names


@dataclass(frozen=True)
class Shape:
    """The conditions on a Chebyshev series of this degree, from −1 to 1."""

    names: tuple[str, ...]
    degree: int

    @property
    def is_possible(self) -> bool:
        """A line counts as convex and as concave, but a constant neither rises nor falls."""
        return self.degree > 0 or all(SHAPES[name][0] != 1 for name in self.names)

    @property
    def grid(self) -> Array:
        """Points that are close enough together for few curves to break the shape between them."""
        return np.asarray(chebyshev.chebpts2(4 * self.degree + 3))

    def rows(self, points: Array) -> Array:
        """Linear functions of the coefficients, none negative if the shape holds at the points."""
        each = [chebyshev.chebvander(points, len(d) - 1) @ d for d in self._derivatives]
        return np.vstack([np.empty((0, self.degree + 1)), *each])

    def check(self, coef: Array) -> tuple[Mask, Array]:
        """Which of the curves, one in each row, keep the shape; and where the others break it."""
        kept = np.ones(len(coef), bool)
        places: list[Array] = [np.empty(0)]
        for derivative in self._derivatives:
            size = np.abs(coef) @ np.abs(derivative).sum(axis=0) + np.finfo(float).tiny
            where, worst = Polynomials(-(derivative @ coef.T) / size).highest(-1.0, 1.0)
            kept &= worst <= ROUNDING
            places.append(where[worst > ROUNDING])
        return kept, np.concatenate(places)

    @property
    def _derivatives(self) -> list[Array]:
        """The matrices that give the series that may not be negative."""
        identity, signed = np.eye(self.degree + 1), (SHAPES[name] for name in self.names)
        return [sign * chebyshev.chebder(identity, k) for k, sign in signed if k <= self.degree]
