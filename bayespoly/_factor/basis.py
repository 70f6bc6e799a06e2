"""Chebyshev polynomials on the data's range, in order of total degree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import chebyshev

from bayespoly._types import Array, Integers


def count_terms(inputs: int, degree: int) -> int:
    return math.comb(inputs + degree, degree)


@lru_cache(maxsize=64)
def _exponents(inputs: int, degree: int) -> Integers:
    terms = (c for d in range(degree + 1) for c in combinations_with_replacement(range(inputs), d))
    return np.array([np.bincount(np.array(term, int), minlength=inputs) for term in terms])


@dataclass(frozen=True, eq=False)
class Basis:
    """Products of Chebyshev polynomials, one per input. Each lower degree is a leading block."""

    lower: Array
    upper: Array
    degree: int

    @classmethod
    def spanning(cls, points: Array, degree: int) -> "Basis":
        return cls(points.min(axis=0), points.max(axis=0), degree)

    def including(self, points: Array) -> "Basis":
        return Basis.spanning(np.vstack([self.lower, self.upper, points]), self.degree)

    def up_to(self, degree: int) -> "Basis":
        return self if degree == self.degree else replace(self, degree=degree)

    @property
    def inputs(self) -> int:
        return len(self.lower)

    @property
    def size(self) -> int:
        return count_terms(self.inputs, self.degree)

    @property
    def exponents(self) -> Integers:
        """The degree in each input of each term, ordered as scikit-learn's PolynomialFeatures."""
        return _exponents(self.inputs, self.degree)

    @cached_property
    def centre(self) -> Array:
        return self.lower / 2 + self.upper / 2

    @cached_property
    def radius(self) -> Array:
        """Half the range; for an input that never varies, its own size."""
        radius = self.upper / 2 - self.lower / 2
        if radius.all():
            return radius
        return np.where(radius > 0, radius, np.abs(self.centre) + (self.centre == 0))

    def design(self, points: Array) -> Array:
        """The value of each term (columns) at each of the points (rows)."""
        u = (points.T - self.centre[:, None]) / self.radius[:, None]
        values = np.empty((self.degree + 1, *u.shape))
        values[0] = 1
        values[1:2] = u
        u *= 2
        for before, last, new in zip(values, values[1:], values[2:], strict=False):
            np.multiply(u, last, out=new)
            new -= before
        if self.inputs == 1:
            return values[:, 0].T
        design = np.ones((self.size, len(points)))
        for axis, exponents in enumerate(self.exponents.T):
            terms = np.flatnonzero(exponents)
            design[terms] *= values[exponents[terms], axis]
        return design.T

    def to_powers(self, about: Array | float = 0.0) -> Array:
        """The triangular matrix from coefficients here to those of the powers of x − `about`."""
        times_x = np.eye(self.degree + 1, k=-1)
        # A power of x may overflow where the curve does not; then its coefficient says so.
        with np.errstate(over="ignore", invalid="ignore"):
            return self._substitute(times_x, 1 / self.radius, (about - self.centre) / self.radius)

    def widening(self, wider: "Basis") -> Array:
        """The triangular matrix A with wider.design(x) = self.design(x) @ A, on this range."""
        times_u = (np.eye(self.degree + 1, k=-1) + np.eye(self.degree + 1, k=1)) / 2
        times_u[1:2, 0] = 1
        stretch = (self.upper / 2 - self.lower / 2) / wider.radius
        return self._substitute(times_u, stretch, (self.centre - wider.centre) / wider.radius)

    def derivative(self, axis: int, order: int = 1) -> Array:
        """The matrix from a polynomial's coefficients to those of its derivative by one input."""
        identity = np.eye(self.degree + 1)
        derived = chebyshev.chebder(identity, order, scl=1 / self.radius[axis])
        matrix = np.zeros_like(identity)
        matrix[: len(derived)] = derived
        return self._across_inputs(matrix if j == axis else identity for j in range(self.inputs))

    def labels(self, names: Sequence[str], times: str = " ", power: str = "^") -> tuple[str, ...]:
        """The name of each power of the inputs, such as "1", "x^2" or "a b"."""

        def label(exponents: Integers) -> str:
            factors = zip(names, exponents, strict=True)
            return times.join(n if e == 1 else f"{n}{power}{e}" for n, e in factors if e) or "1"

        return tuple(map(label, self.exponents))

    def _substitute(self, times_v: Array, stretch: Array, shift: Array) -> Array:
        """The terms at u = stretch·v + shift, in a basis where `times_v` multiplies by v."""
        identity = np.eye(self.degree + 1)

        def expand(times_u: Array) -> Array:
            terms = identity.copy()
            terms[1:2] = times_u[:, 0]
            for k in range(2, self.degree + 1):
                terms[k] = 2 * (times_u @ terms[k - 1]) - terms[k - 2]
            return terms.T

        maps = zip(stretch, shift, strict=True)
        return self._across_inputs(expand(a * times_v + b * identity) for a, b in maps)

    def _across_inputs(self, matrices: Iterable[Array]) -> Array:
        """The map on all terms that acts on each input by its own matrix."""
        if self.inputs == 1:
            return next(iter(matrices))
        pairs = zip(matrices, self.exponents.T, strict=True)
        return reduce(np.multiply, (matrix[np.ix_(e, e)] for matrix, e in pairs))
