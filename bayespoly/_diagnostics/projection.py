"""Least squares on the scatter. What it leaves has a known distribution under any prior."""

from dataclasses import dataclass

import numpy as np

from bayespoly._numerics.qr import triangle
from bayespoly._types import Array

#: A direction this much weaker than the strongest is rounding error, not part of the design.
_WEAKEST = 1e-12


@dataclass(frozen=True, eq=False)
class Projection:
    coef: Array
    #: design @ axes has orthonormal columns, as far as `rank`; the data say nothing of the rest.
    axes: Array
    rank: int
    squares: float
    dof: int

    @classmethod
    def of(cls, matrix: Array, values: Array) -> "Projection":
        return cls.from_triangle(triangle(np.column_stack([matrix, values])), len(values))

    @classmethod
    def from_triangle(cls, reduced: Array, count: int) -> "Projection":
        """From the triangle of [design | values], for that many rows."""
        left, strengths, right = np.linalg.svd(reduced[:-1, :-1])
        weakest = _WEAKEST * (strengths.max(initial=0) or 1)
        rank = int(np.count_nonzero(strengths > weakest))
        axes, rotated = right.T / np.maximum(strengths, weakest), reduced[:-1, -1] @ left
        squares = float(reduced[-1, -1] ** 2 + rotated[rank:] @ rotated[rank:])
        return cls(axes[:, :rank] @ rotated[:rank], axes, rank, squares, count - rank)

    def residuals(self, matrix: Array, values: Array) -> Array:
        return values - matrix @ self.coef

    def orthonormal(self, matrix: Array) -> Array:
        return matrix @ self.axes[:, : self.rank]

    def leverage(self, matrix: Array) -> Array:
        return np.asarray(np.square(self.orthonormal(matrix)).sum(axis=1))

    def standardised(self, matrix: Array, values: Array) -> Array:
        """The residuals of fitted rows, scaled to the noise's variance; 0 where there is none."""
        slack = 1 - self.leverage(matrix)
        return self.residuals(matrix, values) / np.sqrt(np.where(slack > 1e-6, slack, np.inf))

    def surprise(self, matrix: Array, values: Array) -> Array:
        """The same for rows that were not fitted."""
        spread = np.sqrt(1 + np.square(matrix @ self.axes).sum(axis=1))
        return np.asarray(self.residuals(matrix, values) / spread)
