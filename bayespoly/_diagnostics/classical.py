"""The classical tests. They use least-squares residuals, whose distribution no prior affects."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._engine.validation import columns_of, stretches
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers

#: A direction this much weaker than the strongest is rounding error, not part of the design.
_WEAKEST = 1e-12
#: With fewer degrees of freedom or pairs than this, no pattern can be told from chance.
_FEWEST = 8
NO_POINTS = np.empty((0, 0))


class ChiSquare(NamedTuple):
    """The squared residuals of least squares, over the stated variances, summed."""

    statistic: float
    dof: int
    p_value: float


class FTest(NamedTuple):
    """A ratio of variances, with the degrees of freedom of its numerator and its denominator."""

    statistic: float
    dof: tuple[int, int]
    p_value: float


@dataclass(frozen=True, eq=False)
class Regression:
    """Generalised least squares, in whichever directions of the design the rows determine."""

    rows: Rows
    problem: Problem
    #: The whitened design times this is an orthonormal basis of those directions.
    basis: Array
    #: y in that basis, and the sum of squares that is left; both in the problem's unit.
    coordinates: Array
    squares: float

    @classmethod
    def of(cls, rows: Rows, design: Design, through: Array = NO_POINTS) -> "Regression":
        problem = Problem.of(Factor.of(rows, design), through)
        left, strengths, right = np.linalg.svd(problem.triangle[0])
        rank = np.count_nonzero(strengths > _WEAKEST * strengths.max(initial=0))
        coordinates, rest = np.split(problem.target[0] @ left, [rank])
        basis = right[:rank].T / strengths[:rank]
        basis = basis if problem.directions is None else problem.directions @ basis
        return cls(rows, problem, basis, coordinates, float(problem.misfit[0] + rest @ rest))

    @property
    def dof(self) -> int:
        return len(self.rows) - len(self.coordinates)

    @property
    def unit(self) -> float:
        return float(self.problem.unit[0])

    @property
    def noise(self) -> float:
        """The estimate of σ for a row of precision 1; zero if there are no rows to spare."""
        return self.unit * math.sqrt(self.squares / self.dof) if self.dof > 0 else 0.0

    def leverage(self) -> Array:
        parts = []
        for _, part, own in stretches(self.rows):
            span = part.isolate(self.problem.design.matrix(part.x))[0][own] @ self.basis
            parts.append(np.vecdot(span, span))
        return np.concatenate(parts)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """At other rows: y less the curve, and the curve's standard error."""
        columns = columns_of(self.problem, rows)
        span = columns[:, :-1] @ self.basis
        errors = self.unit * (columns[:, -1] - span @ self.coordinates)
        return errors, self.noise * np.linalg.norm(span, axis=1)

    def furthest(self) -> int:
        """The row with the largest studentized residual."""
        return int(np.abs(self._studentized).argmax())

    def skewness(self) -> float:
        """That of the residuals, as a z-score."""
        z = self._studentized
        return float(np.mean(z**3) / (np.mean(z**2) ** 1.5 or 1) * math.sqrt((len(z) + 6) / 6))

    def chi_square(self, stated: float) -> ChiSquare | None:
        if self.dof < 1:
            return None
        ratio = self.noise / stated
        statistic = self.dof * ratio * ratio
        return ChiSquare(statistic, self.dof, float(special.chdtrc(self.dof, statistic)))

    def f_test(self, squares: float, dof: int, rounding: float) -> FTest | None:
        """Against a richer model, which leaves that sum of `squares` on `dof` degrees of freedom.

        Its noise counts as no less than `rounding`, which is in the unit of y.
        """
        spent = self.dof - dof
        if spent < 1 or dof < 1:
            return None
        variance = max(squares / dof, (rounding / self.unit) ** 2)
        statistic = max(self.squares - squares, 0) / spent / variance
        return FTest(statistic, (spent, dof), float(special.fdtrc(spent, dof, statistic)))

    def lack_of_fit(self, rounding: float) -> FTest | None:
        """The F test of the curve against the means at each x (Fisher, 1922)."""
        rows = self.rows
        # Sorting takes a fraction of the time of grouping, and most data have no repeats.
        if not all((column[1:] == column[:-1]).any() for column in map(np.sort, rows.x.T)):
            return None
        level = _groups(rows.x)
        means = rows.pooled(level)
        within = (rows.y - means.y[level]) / self.unit * rows.weight
        return self.f_test(float(within @ within), len(rows) - len(means), rounding)

    def serial_correlation(self, order: Integers) -> tuple[float, float]:
        """That of each residual with the next in `order`, and its z-score.

        The score has the exact moments of Durbin and Watson (1950). Neighbours at the same x are
        passed over, since tables often list them by the size of y.
        """
        span, residuals, x = (each[order] for each in (*self._whitened, self.rows.x))
        linked, dof = (x[1:] != x[:-1]).any(axis=1) / 2, self.dof
        if min(pairs := 2 * linked.sum(), dof) < _FEWEST:
            return 0.0, 0.0
        neighbours = np.zeros_like(span)
        neighbours[1:] = linked[:, None] * span[:-1]
        neighbours[:-1] += linked[:, None] * span[1:]
        inner = span.T @ neighbours
        mean = -np.trace(inner) / dof
        square = (pairs / 2 - 2 * np.square(neighbours).sum() + np.square(inner).sum()) / dof
        spread = math.sqrt(max(2 * (square - mean**2) / (dof + 2), 1e-12))
        excess = 2 * (linked * residuals[1:]) @ residuals[:-1] / (residuals @ residuals) - mean
        return float(np.clip(excess * len(x) / pairs, -0.99, 0.99)), float(excess / spread)

    def trend_with_precision(self) -> tuple[float, float]:
        """The scatter of the most precise third of the rows over that of the least precise third,
        and the z-score of Spearman's correlation between precision and the residuals' sizes."""
        free = self._studentized != 0
        sizes, precision = np.abs(self._studentized[free]), self.rows.weight[free]
        if min(self.dof, len(sizes)) < _FEWEST or not (np.ptp(precision) and np.ptp(sizes)):
            return 1.0, 0.0
        thirds = np.array_split(sizes[np.argsort(precision)], 3)
        low, _, high = (math.sqrt(np.mean(third**2)) + 1e-17 for third in thirds)
        correlation = np.corrcoef(_ranks(sizes), _ranks(precision))[0, 1]
        return high / low, float(correlation * math.sqrt(self.dof))

    @cached_property
    def _studentized(self) -> Array:
        """The residuals, scaled to one variance; zero where the curve must meet a row."""
        span, residuals = self._whitened
        slack = 1 - np.vecdot(span, span)
        return np.asarray(residuals / np.sqrt(np.where(slack > 1e-6, slack, np.inf)))

    @cached_property
    def _whitened(self) -> tuple[Array, Array]:
        """The orthonormal basis at the rows, and the residuals."""
        columns = self.rows.whiten(columns_of(self.problem, self.rows))
        span = columns[:, :-1] @ self.basis
        return span, columns[:, -1] - span @ self.coordinates


def _groups(x: Array) -> Integers:
    """A number for each row, which equal rows share."""
    groups = np.unique(x[:, 0], return_inverse=True)[1]
    for column in x.T[1:]:
        levels, index = np.unique(column, return_inverse=True)
        groups = np.unique(groups * len(levels) + index, return_inverse=True)[1]
    return groups


def _ranks(values: Array) -> Array:
    """Ties share their mean rank. `scipy.stats` takes too long to import for a summary."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[index])
