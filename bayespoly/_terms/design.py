"""What a design must do, whatever its terms are."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array, Integers, Mask


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """Functions of the inputs, scaled to the box from `lower` to `upper` that holds the data.

    The first term is the constant 1. The others follow in the order in which they enter as the
    degree rises, so each lower degree is a leading block of the columns.
    """

    lower: Array
    upper: Array

    @property
    @abstractmethod
    def exponents(self) -> Integers:
        """The power of each input (columns) in each term (rows).

        A term with no power at all is in every candidate, and `Smooth` leaves it flat.
        """

    @abstractmethod
    def matrix(self, points: Array) -> Array:
        """The design matrix: the value of each term (columns) at each of the points (rows)."""

    @abstractmethod
    def labels(self, names: Sequence[str], times: str = " ", power: str = "^") -> tuple[str, ...]:
        """The name of each of the user's coefficients, such as "1", "x^2" or "a b"."""

    @abstractmethod
    def up_to(self, degree: int) -> Self:
        """The terms of another degree: a leading subset of these, or these and more."""

    @abstractmethod
    def derivative(self, axis: int, order: int = 1) -> Array:
        """The matrix from a curve's coefficients to those of its derivative by one input."""

    @abstractmethod
    def to_powers(self, about: Array | float = 0.0) -> Array:
        """The triangular matrix from coefficients here to the user's, in powers of x − `about`."""

    @abstractmethod
    def to_orthonormal(self) -> Array:
        """The matrix from coefficients here to those of the terms made orthonormal on the box."""

    @abstractmethod
    def of_inputs(self, free: Mask) -> "Design":
        """The terms that hold no other inputs than these, as functions of these alone."""

    @abstractmethod
    def restriction(self, anchor: Array) -> Array:
        """The matrix from coefficients here to those `of_inputs` that are NaN in `anchor`, with the
        other inputs held at its values."""

    @abstractmethod
    def widening(self, wider: Self) -> Array:
        """The triangular matrix A with wider.matrix(x) = self.matrix(x) @ A, within this box."""

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """The fields that `load` needs, besides the box."""

    @classmethod
    @abstractmethod
    def load(cls, lower: Array, upper: Array, fields: dict[str, Any]) -> Self:
        """The design that `save` described."""

    @property
    def is_series(self) -> bool:
        """Whether the terms are T_0 to T_degree of a single input, which has faster methods."""
        return False

    @property
    def inputs(self) -> int:
        return len(self.lower)

    @property
    def size(self) -> int:
        return len(self.exponents)

    @cached_property
    def orders(self) -> Integers:
        """The degree at which each term enters."""
        return np.asarray(self.exponents.sum(axis=1))

    @property
    def degree(self) -> int:
        return int(self.orders[-1])

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.lower / 2 + self.upper / 2)

    @cached_property
    def radius(self) -> Array:
        """Half of each input's range; for an input that never varies, its own size."""
        ends = zip(self.lower.tolist(), self.upper.tolist(), strict=True)
        return np.array([b / 2 - a / 2 or abs(a) or 1.0 for a, b in ends])

    def evaluate(self, points: Array, coef: Array) -> Array:
        """The curve with these coefficients, without the whole design matrix in memory."""
        values = np.empty(len(points))
        for block in blocks(len(points), 2**17 // self.size):
            values[block] = self.matrix(points[block]) @ coef
        return values

    def covering(self, size: int) -> Self:
        """The lowest degree that has at least `size` terms."""
        return next(d for d in map(self.up_to, itertools.count()) if d.size >= size)

    def over(self, points: Array) -> Self:
        """The same terms on the smallest box that holds the points."""
        lower, upper = points.min(axis=0), points.max(axis=0)
        if lower.tolist() == self.lower.tolist() and upper.tolist() == self.upper.tolist():
            return self
        return replace(self, lower=lower, upper=upper)

    def including(self, points: Array) -> Self:
        """The same terms on a box that holds the points too."""
        return self.over(np.vstack([self.lower, self.upper, points]))

    def on_unit_scale(self) -> Self:
        """The same terms as functions of inputs that span −1 to 1."""
        return replace(self, lower=-np.ones(self.inputs), upper=np.ones(self.inputs))

    def shifted(self, by: Array) -> Self:
        """The same terms as functions of x + `by`."""
        return replace(self, lower=self.lower + by, upper=self.upper + by)

    def scaled(self, units: Array) -> Self:
        """The same terms as functions of x / `units`."""
        return replace(self, lower=self.lower / units, upper=self.upper / units)
