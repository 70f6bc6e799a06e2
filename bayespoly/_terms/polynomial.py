"""Chebyshev polynomials on the data's range, which stay far from collinear where powers do not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebvander
from numpy.polynomial.legendre import leggauss, legvander

from bayespoly._data.options import MAX_DEGREE, MAX_TERMS
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.compiler import NUMBER, kernel, reads, writes
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask


def count_terms(inputs: int, degree: int) -> int:
    return math.comb(inputs + degree, degree)


@lru_cache(maxsize=64)
def _up_to_total_degree(inputs: int, degree: int) -> Integers:
    terms = (c for d in range(degree + 1) for c in combinations_with_replacement(range(inputs), d))
    return np.array([np.bincount(np.array(term, int), minlength=inputs) for term in terms])


def within_powers(powers: Sequence[int]) -> Integers:
    """All the terms with no power above its input's, and no degree above the highest of those."""
    terms: list[tuple[int, ...]] = [()]
    for highest in powers:
        terms = [(*t, p) for t in terms for p in range(min(highest, max(powers) - sum(t)), -1, -1)]
        if len(terms) > MAX_TERMS:
            raise ValueError(
                f"These degrees give more than the limit of {MAX_TERMS:,} terms. Lower them, or "
                "leave degree out, so that the evidence chooses the terms."
            )
    return np.array(sorted(terms, key=sum))


def read_exponents(saved: Any, inputs: int) -> Integers:
    """Saved exponents, which must start with the constant and hold each term's divisors."""
    exponents = np.array(saved)
    if exponents.dtype.kind != "i" or exponents.shape[1:] != (inputs,) or exponents[0].any():
        raise ValueError("the exponents must be whole numbers, one per input, and start with zeros")
    if len(exponents) > MAX_TERMS or not 0 <= exponents.min() <= exponents.max() <= MAX_DEGREE:
        raise ValueError("the design has too many terms, or an impossible power")
    terms, (rows, axes) = set(map(tuple, saved)), exponents.nonzero()
    lowered = exponents[rows] - (axes[:, None] == np.arange(inputs))
    if len(terms) < len(saved) or not terms >= set(map(tuple, lowered.tolist())):
        raise ValueError("a term is repeated, or lacks one of its divisors")
    return exponents


@lru_cache(maxsize=64)
def _multiplications(degree: int, chebyshev: bool) -> tuple[Array, Array]:
    """The matrices that multiply a polynomial in v by 1 and by v, as powers or Chebyshev terms."""
    times_v = np.eye(degree + 1, k=-1)
    if chebyshev:
        times_v[:, 1:] = (times_v + times_v.T)[:, 1:] / 2
    return np.eye(degree + 1), times_v


@kernel(reads(1), reads(1), NUMBER, NUMBER, writes(1))
def _clenshaw(x: Array, coef: Array, centre: float, radius: float, values: Array) -> None:
    """Sum a Chebyshev series by Clenshaw's recurrence, for a few hundred points at a time."""
    u, last, before = np.empty(256), np.empty(256), np.empty(256)
    for start in range(0, len(x), len(u)):
        xs, out = x[start:], values[start:]
        count = min(len(u), len(xs))
        for i in range(count):
            u[i], last[i], before[i] = (xs[i] - centre) / radius, 0.0, 0.0
        for k in range(len(coef) - 1, 0, -1):
            term = coef[k]
            for i in range(count):
                last[i], before[i] = 2 * u[i] * last[i] - before[i] + term, last[i]
        for i in range(count):
            out[i] = coef[0] + (u[i] * last[i] - before[i])


@dataclass(frozen=True, eq=False)
class Polynomial(Design):
    """Products of Chebyshev polynomials, one for each input. The terms hold their own divisors."""

    _exponents: Integers

    @classmethod
    def of_degree(cls, lower: Array, upper: Array, degree: int) -> Self:
        """All terms up to a total degree, ordered as scikit-learn's PolynomialFeatures."""
        return cls(lower, upper, _up_to_total_degree(len(lower), degree))

    @classmethod
    def on_unit_box(cls, inputs: int, degree: int) -> Self:
        return cls.of_degree(-np.ones(inputs), np.ones(inputs), degree)

    @classmethod
    def spanning(cls, points: Array, degree: int) -> Self:
        return cls.of_degree(points.min(axis=0), points.max(axis=0), degree)

    @classmethod
    def load(cls, lower: Array, upper: Array, fields: dict[str, Any]) -> Self:
        if "exponents" in fields:
            return cls(lower, upper, read_exponents(fields["exponents"], len(lower)))
        if count_terms(len(lower), fields["degree"]) > MAX_TERMS:
            raise ValueError("the design has too many terms")
        return cls.of_degree(lower, upper, fields["degree"])

    def save(self) -> dict[str, Any]:
        return {"degree": self.degree} | ({} if self.is_complete else {"exponents": self.exponents})

    @property
    def is_complete(self) -> bool:
        """Whether it has every term up to its degree."""
        return self.size == count_terms(self.inputs, self.degree)

    @cached_property
    def _highest_power(self) -> int:
        return self.degree if self.inputs == 1 else int(self.exponents.max())

    @property
    def exponents(self) -> Integers:
        return self._exponents

    @property
    def is_series(self) -> bool:
        return self.inputs == 1

    def up_to(self, degree: int) -> Self:
        if degree == self.degree:
            return self
        if self.is_complete:
            return self.of_degree(self.lower, self.upper, degree)
        return replace(self, _exponents=self.exponents[self.orders <= degree])

    def matrix(self, points: Array) -> Array:
        u = (points.T - self.centre[:, None]) / self.radius[:, None]
        values = np.empty((self._highest_power + 1, *u.shape))
        values[0] = 1
        values[1:2] = u
        u *= 2
        for k in range(2, len(values)):
            new = values[k]
            np.multiply(u, values[k - 1], new)
            new -= values[k - 2]
        if self.inputs == 1:
            return values[:, 0].T
        matrix = np.ones((self.size, len(points)))
        for axis, exponents in enumerate(self.exponents.T):
            terms = np.flatnonzero(exponents)
            matrix[terms] *= values[exponents[terms], axis]
        return matrix.T

    def evaluate(self, points: Array, coef: Array) -> Array:
        if not self.is_series:
            return super().evaluate(points, coef)
        x, values = np.ascontiguousarray(points[:, 0], float), np.empty(len(points))
        _clenshaw(x, np.ascontiguousarray(coef, float), self.centre[0], self.radius[0], values)
        return values

    def to_powers(self, about: Array | float = 0.0) -> Array:
        # A power of x may overflow where the curve does not; then its coefficient says so.
        with np.errstate(over="ignore", invalid="ignore"):
            return self._substitute(
                1 / self.radius, (about - self.centre) / self.radius, chebyshev=False
            )

    def to_orthonormal(self) -> Array:
        power = self._highest_power
        nodes, weights = leggauss(power + 1)
        legendre = legvander(nodes, power) * np.sqrt(2 * np.arange(power + 1) + 1)
        matrix = np.triu(legendre.T * (weights / 2) @ chebvander(nodes, power))
        return self._across_inputs([matrix] * self.inputs)

    def of_inputs(self, free: Mask) -> "Polynomial":
        exponents = self.exponents[~self.exponents[:, ~free].any(axis=1)]
        return Polynomial(self.lower[free], self.upper[free], exponents[:, free])

    def restriction(self, anchor: Array) -> Array:
        free = np.isnan(anchor)
        held = Polynomial(self.lower, self.upper, self.exponents * ~free)
        rows = {tuple(term): k for k, term in enumerate(self.of_inputs(free).exponents.tolist())}
        own = np.array([rows[tuple(term)] for term in self.exponents[:, free].tolist()])
        factors = held.matrix(np.where(free, self.centre, anchor)[None])
        return np.asarray((np.arange(len(rows))[:, None] == own) * factors)

    def widening(self, wider: Self) -> Array:
        stretch = (self.upper / 2 - self.lower / 2) / wider.radius
        return self._substitute(
            stretch, (self.centre - wider.centre) / wider.radius, chebyshev=True
        )

    def derivative(self, axis: int, order: int = 1) -> Array:
        identity = np.eye(self._highest_power + 1)
        derived = chebder(identity, order, scl=1 / self.radius[axis])
        matrix = np.zeros_like(identity)
        matrix[: len(derived)] = derived
        return self._across_inputs(matrix if j == axis else identity for j in range(self.inputs))

    def labels(self, names: Sequence[str], times: str = " ", power: str = "^") -> tuple[str, ...]:
        def label(exponents: Integers) -> str:
            factors = zip(names, exponents, strict=True)
            return times.join(n if e == 1 else f"{n}{power}{e}" for n, e in factors if e) or "1"

        return tuple(map(label, self.exponents))

    def _substitute(self, stretch: Array, shift: Array, chebyshev: bool) -> Array:
        """The terms at u = stretch·v + shift, as powers of v or as its Chebyshev terms."""
        identity, times_v = _multiplications(self._highest_power, chebyshev)

        def expand(a: float, b: float) -> Array:
            twice_u = 2 * a * times_v + 2 * b * identity
            terms = [identity[0], twice_u[:, 0] / 2]
            for _ in range(len(identity) - 2):
                terms.append(twice_u.dot(terms[-1]) - terms[-2])
            return np.array(terms[: len(identity)]).T

        return self._across_inputs(map(expand, stretch.tolist(), shift.tolist()))

    def _across_inputs(self, matrices: Iterable[Array]) -> Array:
        """The map on all terms that acts on each input by its own matrix."""
        if self.inputs == 1:
            return next(iter(matrices))
        pairs = zip(matrices, self.exponents.T, strict=True)
        return np.asarray(reduce(np.multiply, (matrix[np.ix_(e, e)] for matrix, e in pairs)))
