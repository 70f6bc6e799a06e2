"""Arithmetic with about 32 digits, on pairs of float64 (Dekker, 1971).

`np.longdouble` would not do: on Windows and on Apple silicon it is float64.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
