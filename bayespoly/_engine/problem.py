"""The factor as a linear problem in the coefficients that are free to vary."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._engine.factor import Factor
from bayespoly._terms.design import Design
from bayespoly._types import Array, Index, Integers, Mask

_EPSILON = np.finfo(float).eps


class TooFewPoints(ValueError):
    """The data cannot determine the model. Among many series that is a status, not a failure."""

    def __init__(self, message: str, series: Mask | bool = True) -> None:
        super().__init__(message)
        self.series = series


@dataclass(frozen=True, eq=False)
class Problem:
    """The weighted sum of squares, over unit², as |triangle @ free − target|² + misfit.

    The design's coefficients are origin + unit · directions @ free. The first axis of the arrays
    runs over series; `triangle` has length 1 there if the series share their x and their weights.
    """

    design: Design
    #: (terms, free), nested by degree; None if every coefficient is free.
    directions: Array | None
    #: The degree at which each free coefficient enters.
    orders: Integers
    triangle: Array
    target: Array
    misfit: Array
    origin: Array
    unit: Array
    count: Array
    #: The σ of a point of average precision, over `unit`, if it is known.
    noise: Array | None
    #: The sum of squares that rounding alone would leave.
    rounding: Array
    log_precision: Array
    #: The curve's value where every input is zero, if an exact point states it.
    intercept: float | None = None

    @classmethod
    def of(cls, factor: Factor, through: Array) -> "Problem":
        design, size = factor.design, factor.design.size
        triangle = factor.triangle.reshape(-1, size, size)
        target = factor.projection.reshape(-1, size)
        # y was rounded at its own size; the arithmetic here, some more, at that of its variation.
        misfit, varying = factor.residual**2, target[:, 1:]
        level = factor.offset / factor.unit + target[:, 0] / triangle[:, 0, 0]
        variation = np.vecdot(varying, varying) + misfit
        rounding = _EPSILON**2 * (512 * variation + factor.count * (level**2 + 0.1))
        each = np.empty((4, len(target)))
        each[0], each[1], each[2], each[3] = misfit, factor.unit, factor.count, factor.log_precision
        misfit, unit, count, log_precision = each
        origin = np.zeros(target.shape)
        origin[:, 0] = factor.offset
        noise = factor.noise_scale / unit if factor.noise_known else None
        problem = cls(
            design, None, design.orders, triangle, target, misfit, origin, unit, count, noise,
            rounding, log_precision,
        )  # fmt: skip
        return problem._passing(through) if len(through) else problem

    @property
    def size(self) -> int:
        return len(self.orders)

    @property
    def lowest_degree(self) -> int:
        """The lowest degree that can pass through the exact points."""
        if self.directions is None:
            return 0
        terms = np.bincount(self.design.orders)
        return int(np.flatnonzero(terms > np.bincount(self.orders, minlength=len(terms))).max())

    def sizes(self, degrees: Integers | int) -> Integers:
        """The number of free coefficients at each degree."""
        return np.asarray(self.orders.searchsorted(degrees, side="right"))

    def up_to(self, degree: int) -> "Problem":
        if degree == self.design.degree:
            return self
        design = self.design.up_to(degree)
        size, terms = int(self.sizes(degree)), design.size
        return replace(
            self,
            design=design,
            directions=None if self.directions is None else self.directions[:terms, :size],
            orders=self.orders[:size],
            triangle=self.triangle[:, :size, :size],
            target=self.target[:, :size],
            misfit=self.misfit + np.vecdot(self.target[:, size:], self.target[:, size:]),
            origin=self.origin[:, :terms],
        )

    def select(self, series: Index) -> "Problem":
        names = ["target", "misfit", "origin", "unit", "count", "rounding", "log_precision"]
        names += ["noise"] * (self.noise is not None) + ["triangle"] * (len(self.triangle) > 1)
        return replace(self, **{name: getattr(self, name)[series] for name in names})

    def centred_on(self, free: Array) -> "Problem":
        """The same problem, with the free coefficients counted from `free`."""
        target = self.target - (self.triangle @ free[..., None])[..., 0]
        return replace(self, target=target, origin=self.coefficients(free))

    def along(self, change: Array) -> "Problem":
        """The same problem in new free coefficients, where the old are `change` @ the new."""
        size = change.shape[1]
        rotation, reduced = np.linalg.qr(self.triangle @ change, mode="complete")
        target, rest = np.split((self.target[:, None] @ rotation)[:, 0], [size], axis=1)
        return replace(
            self,
            directions=change if self.directions is None else self.directions @ change,
            triangle=reduced[:, :size],
            target=target,
            misfit=self.misfit + np.vecdot(rest, rest),
        )

    def sum_of_squares(self, rest: Array) -> Array:
        """The misfit plus `rest`, which has three axes, the first for series. It is overwritten."""
        rest += self.misfit[:, None, None]
        # Below rounding level a smaller residual is no evidence; without this, exact data overfit.
        return np.maximum(rest, self.rounding[:, None, None], out=rest)

    def coefficients(self, free: Array) -> Array:
        """From (series, free) to the Chebyshev coefficients, (series, terms), in the unit of y."""
        return self.origin + self.displacements(free[..., None])[..., 0]

    def displacements(self, free: Array) -> Array:
        """From changes in the free coefficients, (series, free, any), to those in all."""
        return self.unit[:, None, None] * (
            free if self.directions is None else self.directions @ free
        )

    def in_powers(self, mean: Array, root: Array) -> tuple[Array, Array]:
        """From the design's coefficients and their root, for each series, to the user's."""
        with np.errstate(over="ignore", invalid="ignore"):  # As in Design.to_powers.
            to_powers = self.design.to_powers()
            return self.with_exact_intercept(
                (to_powers @ mean[..., None])[..., 0], to_powers @ root
            )

    def with_exact_intercept(self, coef: Array, root: Array) -> tuple[Array, Array]:
        """Overwrite an intercept that is stated, which arithmetic meets only to rounding."""
        if self.intercept is not None:
            coef[..., 0], root[..., 0, :] = self.intercept, 0
        return coef, root

    def _passing(self, through: Array) -> "Problem":
        """Spend the lowest coefficients on the exact points, so that degrees still nest."""
        at_points = self.design.matrix(through[:, :-1])
        spent = _first_independent(at_points)
        if len(spent) < len(through):
            raise ValueError(
                f"Degree {self.design.degree} is too low to pass through {len(through)} points. "
                "Raise the degree, or give fewer points."
            )
        free = np.setdiff1d(np.arange(self.size), spent)
        directions = np.eye(self.size)[:, free]
        directions[spent] = -np.linalg.solve(at_points[:, spent], at_points[:, free])
        shortfall = (through[:, -1] - self.origin @ at_points.T) / self.unit[:, None]
        start = np.zeros_like(self.target)
        start[:, spent] = np.linalg.solve(at_points[:, spent], shortfall.T).T
        at_zero = through[~through[:, :-1].any(axis=1), -1].tolist()
        return replace(
            self.centred_on(start).along(directions),
            orders=self.orders[free],
            intercept=at_zero[0] if at_zero else None,
        )


def _first_independent(matrix: Array) -> list[int]:
    """The earliest columns that span all the others."""
    chosen: list[int] = []
    for column in range(matrix.shape[1]):
        if np.linalg.matrix_rank(matrix[:, [*chosen, column]], tol=1e-12) > len(chosen):
            chosen.append(column)
        if len(chosen) == len(matrix):
            break
    return chosen
