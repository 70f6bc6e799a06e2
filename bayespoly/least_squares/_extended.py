"""Extended precision: about 32 digits on pairs of float64 (Dekker, 1971), and the design in it.

`np.longdouble` would not do: on Windows and on Apple silicon it is float64.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import mul
from typing import Any

import numpy as np

from bayespoly._numerics.arrays import unit_for
from bayespoly._terms.design import Design
from bayespoly._types import Array


@dataclass(slots=True)
class Doubled:
    """Arrays of numbers high + low, where `high` is the nearest float64. Sizes stay below 1e290."""

    high: Array
    low: Array

    @classmethod
    def of(cls, values: Array) -> "Doubled":
        return cls(values, np.zeros_like(values))

    @classmethod
    def reciprocal(cls, values: Array) -> "Doubled":
        rough = 1 / values
        product = cls.of(rough) * cls.of(values)
        return cls(rough, rough * (1 - product.high - product.low))

    @classmethod
    def stack(cls, rows: Sequence["Doubled"]) -> "Doubled":
        return cls(np.array([row.high for row in rows]), np.array([row.low for row in rows]))

    def __getitem__(self, index: Any) -> "Doubled":
        return Doubled(self.high[index], self.low[index])

    def __neg__(self) -> "Doubled":
        return Doubled(-self.high, -self.low)

    def __add__(self, other: "Doubled") -> "Doubled":
        total, error = _add(self.high, other.high)
        return Doubled(*_add(total, error + (self.low + other.low)))

    def __sub__(self, other: "Doubled") -> "Doubled":
        return self + -other

    def __mul__(self, other: "Doubled") -> "Doubled":
        return Doubled(*_add(*self._product(other)))

    def twice(self) -> "Doubled":
        return Doubled(2 * self.high, 2 * self.low)

    def dot(self, other: "Doubled", axis: int) -> "Doubled":
        """The sum of the products along one axis."""
        products, errors = self._product(other)
        # Rounded to a grid this coarse, the products add up with no error at all.
        largest = np.abs(products).max(axis=axis, keepdims=True)
        grid = np.ldexp(2.0, np.frexp(largest * products.shape[axis])[1])
        coarse = (products + grid) - grid
        return Doubled(*_add(coarse.sum(axis), (products - coarse + errors).sum(axis)))

    def _product(self, other: "Doubled") -> tuple[Array, Array]:
        product = self.high * other.high
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        error = a * c - product + a * d + b * c + b * d
        return product, error + (self.high * other.low + self.low * other.high)


def _add(first: Array, second: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


def _halves(values: Array) -> tuple[Array, Array]:
    """Two parts of 26 bits each, whose products are exact."""
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


def terms_at(design: Design, points: Array) -> Doubled:
    """The transpose of `design.matrix(points)`."""

    def each_input() -> Iterator[Doubled]:
        for axis, (stretch, shift) in enumerate(_maps(design)):
            u = Doubled.of(points[:, axis]) * stretch + shift
            yield _chebyshev(np.ones(len(points)), partial(mul, u), design.degree)[
                design.exponents[:, axis]
            ]

    return reduce(mul, each_input())


def terms_in_powers(design: Design) -> Doubled:
    """`design.to_powers()`."""
    constant = np.eye(design.degree + 1)[0]
    # The highest power is still zero when it wraps round to the constant's place.
    lower = np.arange(design.degree + 1) - 1

    def times_u(stretch: Doubled, shift: Doubled, polynomial: Doubled) -> Doubled:
        return polynomial[lower] * stretch + polynomial * shift

    tables = (_chebyshev(constant, partial(times_u, *m), design.degree) for m in _maps(design))
    pairs = zip(tables, design.exponents.T, strict=True)
    return reduce(mul, (table[exponents, exponents[:, None]] for table, exponents in pairs))


def _maps(design: Design) -> Iterator[tuple[Doubled, Doubled]]:
    """For each input, u = x·stretch + shift."""
    for centre, radius in zip(design.centre, design.radius, strict=True):
        stretch = Doubled.reciprocal(radius)
        yield stretch, Doubled.of(-centre) * stretch


def _chebyshev(one: Array, times_u: Callable[[Doubled], Doubled], degree: int) -> Doubled:
    """T_0 to T_degree as rows, in any representation that can be multiplied by u."""
    rows = [Doubled.of(one)]
    rows.append(times_u(rows[0]))
    for _ in range(degree - 1):
        rows.append(times_u(rows[-1]).twice() - rows[-2])
    return Doubled.stack(rows[: degree + 1])


def near_one(design: Design) -> tuple[Design, Array]:
    """The same terms as functions of x / units, and those units, which are powers of two."""
    sizes = np.maximum(np.abs(design.lower), np.abs(design.upper))
    units = np.array([unit_for(size or 1.0) for size in sizes])
    return design.scaled(units), units
