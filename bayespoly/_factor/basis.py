"""Chebyshev polynomials on the data's range, in order of total degree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.chebyshev import chebder

from bayespoly._types import Array, Integers


def count_terms(inputs: int, degree: int) -> int:
    return math.comb(inputs + degree, degree)


@lru_cache(maxsize=64)
def _exponents(inputs: int, degree: int) -> Integers:
    terms = (c for d in range(degree + 1) for c in combinations_with_replacement(range(inputs), d))
    return np.array([np.bincount(np.array(term, int), minlength=inputs) for term in terms])


@lru_cache(maxsize=64)
def _orders(inputs: int, degree: int) -> Integers:
    return np.asarray(_exponents(inputs, degree).sum(axis=1))


@lru_cache(maxsize=64)
def _multiplications(degree: int, chebyshev: bool) -> tuple[Array, Array]:
    """The matrices that multiply a polynomial in v by 1 and by v, as powers or Chebyshev terms."""
    times_v = np.eye(degree + 1, k=-1)
    if chebyshev:
        times_v[:, 1:] = (times_v + times_v.T)[:, 1:] / 2
    return np.eye(degree + 1), times_v


@dataclass(frozen=True, eq=False)
class Basis:
    """Products of Chebyshev polynomials, one per input. Each lower degree is a leading block."""

    lower: Array
    upper: Array
    degree: int
    inputs: int = field(init=False)
    size: int = field(init=False)
    centre: Array = field(init=False)
    #: Half the range; for an input that never varies, its own size.
    radius: Array = field(init=False)

    def __post_init__(self) -> None:
        ends = list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))
        vars(self).update(
            inputs=len(ends),
            size=count_terms(len(ends), self.degree),
            centre=np.array([a / 2 + b / 2 for a, b in ends]),
            radius=np.array([b / 2 - a / 2 or abs(a) or 1.0 for a, b in ends]),
        )

    @classmethod
    def spanning(cls, points: Array, degree: int) -> "Basis":
        return cls(points.min(axis=0), points.max(axis=0), degree)

    def including(self, points: Array) -> "Basis":
        return Basis.spanning(np.vstack([self.lower, self.upper, points]), self.degree)

    def up_to(self, degree: int) -> "Basis":
        return self if degree == self.degree else Basis(self.lower, self.upper, degree)

    @property
    def exponents(self) -> Integers:
        """The degree in each input of each term, ordered as scikit-learn's PolynomialFeatures."""
        return _exponents(self.inputs, self.degree)

    @property
    def orders(self) -> Integers:
        """The total degree of each term."""
        return _orders(self.inputs, self.degree)

    def design(self, points: Array) -> Array:
        """The value of each term (columns) at each of the points (rows)."""
        u = (points.T - self.centre[:, None]) / self.radius[:, None]
        values = np.empty((self.degree + 1, *u.shape))
        values[0] = 1
        values[1:2] = u
        u *= 2
        for k in range(2, self.degree + 1):
            new = values[k]
            np.multiply(u, values[k - 1], new)
            new -= values[k - 2]
        if self.inputs == 1:
            return values[:, 0].T
        design = np.ones((self.size, len(points)))
        for axis, exponents in enumerate(self.exponents.T):
            terms = np.flatnonzero(exponents)
            design[terms] *= values[exponents[terms], axis]
        return design.T

    def to_powers(self, about: Array | float = 0.0) -> Array:
        """The triangular matrix from coefficients here to those of the powers of x − `about`."""
        # A power of x may overflow where the curve does not; then its coefficient says so.
        with np.errstate(over="ignore", invalid="ignore"):
            return self._substitute(
                1 / self.radius, (about - self.centre) / self.radius, chebyshev=False
            )

    def widening(self, wider: "Basis") -> Array:
        """The triangular matrix A with wider.design(x) = self.design(x) @ A, on this range."""
        stretch = (self.upper / 2 - self.lower / 2) / wider.radius
        return self._substitute(
            stretch, (self.centre - wider.centre) / wider.radius, chebyshev=True
        )

    def derivative(self, axis: int, order: int = 1) -> Array:
        """The matrix from a polynomial's coefficients to those of its derivative by one input."""
        identity = np.eye(self.degree + 1)
        derived = chebder(identity, order, scl=1 / self.radius[axis])
        matrix = np.zeros_like(identity)
        matrix[: len(derived)] = derived
        return self._across_inputs(matrix if j == axis else identity for j in range(self.inputs))

    def labels(self, names: Sequence[str], times: str = " ", power: str = "^") -> tuple[str, ...]:
        """The name of each power of the inputs, such as "1", "x^2" or "a b"."""

        def label(exponents: Integers) -> str:
            factors = zip(names, exponents, strict=True)
            return times.join(n if e == 1 else f"{n}{power}{e}" for n, e in factors if e) or "1"

        return tuple(map(label, self.exponents))

    def _substitute(self, stretch: Array, shift: Array, chebyshev: bool) -> Array:
        """The terms at u = stretch·v + shift, as powers of v or as its Chebyshev terms."""
        identity, times_v = _multiplications(self.degree, chebyshev)

        def expand(a: float, b: float) -> Array:
            twice_u = 2 * a * times_v + 2 * b * identity
            terms = [identity[0], twice_u[:, 0] / 2]
            for _ in range(self.degree - 1):
                terms.append(twice_u.dot(terms[-1]) - terms[-2])
            return np.array(terms[: self.degree + 1]).T

        return self._across_inputs(map(expand, stretch.tolist(), shift.tolist()))

    def _across_inputs(self, matrices: Iterable[Array]) -> Array:
        """The map on all terms that acts on each input by its own matrix."""
        if self.inputs == 1:
            return next(iter(matrices))
        pairs = zip(matrices, self.exponents.T, strict=True)
        return np.asarray(reduce(np.multiply, (matrix[np.ix_(e, e)] for matrix, e in pairs)))
