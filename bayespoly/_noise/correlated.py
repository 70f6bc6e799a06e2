"""Noise that drifts, so that points which are near in x err alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from bayespoly._data.axes import Axis
from bayespoly._noise.learning import Learnable, Residuals, Trial, log_scarcity
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array, Index, Mask

_SHORTEST, _LONGEST = 0.8, 0.2  # In steps of x, and as a share of its range.
#: How far the log prior falls as the length doubles: a long drift is harder to tell from the curve.
_DECAY = 0.35
_FEW = 22
#: A curve of this many terms, or of one for every three rows, can take up all of the drift.
_WIGGLY = 20


@dataclass(frozen=True, eq=False)
class Exponential:
    """The correlation (1 − nugget) exp(−|Δx| / length) + nugget I, between rows that rise in x.

    Taking from each row its decayed predecessor leaves a tridiagonal covariance (Ansley, 1979), so
    everything takes time in proportion to the rows, whatever their gaps.
    """

    x: Array
    length: float
    nugget: float

    def whiten(self, columns: Array) -> Array:
        pivots, _ = self._factor
        return np.asarray(self._substitute(self._differenced(columns)) / np.sqrt(pivots)[:, None])

    def solve(self, columns: Array) -> Array:
        solved = lapack.dpttrs(*self._factor, self._differenced(columns))[0]
        solved[:-1] -= self._decay[:, None] * solved[1:]
        return np.asarray(solved)

    def colour(self, columns: Array) -> Array:
        pivots, below = self._factor
        mixed = columns * np.sqrt(pivots)[:, None]
        mixed[1:] += below[:, None] * mixed[:-1]
        return _forward(-self._decay, mixed)

    @cached_property
    def conditional_precision(self) -> Array:
        (diagonal, beside), (pivots, below) = self._tridiagonal, self._factor
        backward = lapack.dpttrf(diagonal[::-1], beside[::-1])[0][::-1]
        inverse = 1 / (pivots + backward - diagonal)
        return np.asarray(
            inverse + np.append(self._decay * (self._decay + 2 * below) * inverse[1:], 0)
        )

    @property
    def log_determinant(self) -> float:
        return float(np.log(self._factor[0]).sum())

    def __getitem__(self, rows: Index) -> "Exponential":
        return replace(self, x=self.x[rows])

    @cached_property
    def _decay(self) -> Array:
        return np.asarray(np.exp(-np.diff(self.x) / self.length))

    @cached_property
    def _tridiagonal(self) -> tuple[Array, Array]:
        decay, nugget = self._decay, max(self.nugget, 1e-10)
        innovations = (1 - nugget) * (1 - decay**2) + nugget * (1 + decay**2)
        return np.append(1.0, innovations), -nugget * decay

    @cached_property
    def _factor(self) -> tuple[Array, Array]:
        """The pivots D and the subdiagonal of L, where the tridiagonal matrix is L D Lᵀ."""
        pivots, below, _ = lapack.dpttrf(*self._tridiagonal)
        return pivots, below

    def _differenced(self, columns: Array) -> Array:
        differences = np.array(columns, order="F")
        differences[1:] -= self._decay[:, None] * columns[:-1]
        return differences

    def _substitute(self, columns: Array) -> Array:
        return _forward(self._factor[1], columns)


def _forward(below: Array, columns: Array) -> Array:
    """Solve with the bidiagonal matrix that has ones on its diagonal and these entries below."""
    bands = np.array([np.ones(len(columns)), np.append(below, 0)])
    return np.asarray(lapack.dtbtrs(bands, columns, uplo="L", diag="U", overwrite_b=True)[0])


@dataclass(frozen=True, eq=False)
class Correlated(Learnable):
    """An Ornstein–Uhlenbeck process along one input, which on even steps is AR(1), plus white
    noise, whose share of the variance is the nugget."""

    name, stage, odds = "correlated", 5, 0.5
    needs = "three distinct x or more, and no noise_cov"

    axis: int
    length: float
    nugget: float

    @property
    def shared(self) -> float:
        return 1 - self.nugget

    def apply(self, rows: Rows) -> Rows:
        along = rows.x[:, self.axis]
        if (np.diff(along) < 0).any():
            order = np.argsort(along, kind="stable")
            rows = rows.becoming(rows[order], np.argsort(order))
        if len(rows) < 2:
            return rows
        return replace(
            rows, correlation=Exponential(rows.x[:, self.axis], self.length, self.nugget)
        )

    def is_valid(self, inputs: int) -> bool:
        return 0 <= self.axis < inputs and self.length > 0 and 0 <= self.nugget < 1

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        return {"correlation_length": self.length, "correlated_variance": 1 - self.nugget}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        axis = axes[self.axis]
        length = f"{self.length:.2g}" if self.length < 100 else f"{self.length:,.0f}"
        days = " days" * bool(axis.kind != "number")
        return f"the noise is correlated over about {length}{days} in {axis.name}"

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        """Admitted freely, correlation would pass for the curve itself. So it must show in what
        the best curve leaves, and the more clearly the more rows there are to show it,
        unless that curve bends often enough to be the drift."""
        hurdle = np.clip(0.24 * np.sqrt(residuals.count), 1.3, 2.6) + math.log(len(residuals.dated))
        eased = hurdle - 0.8 * np.array(residuals.dated)[:, None]
        count = residuals.count
        absorbed = (count - residuals.dof > np.minimum(count / 3, _WIGGLY)) & (count >= _FEW)
        return np.asarray((_scores(residuals) > eased).any(axis=0) | absorbed)

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        if trial.observed.correlation is not None:
            return []
        base = trial.under(trial.noise.without(cls.name))
        axis = int(_scores(base.residuals)[:, 0].argmax())
        along = np.unique(base.rows.x[:, axis])
        if len(along) < 3:
            return []
        shortest = _SHORTEST * float(np.median(np.diff(along)))
        doublings = max(math.log2(_LONGEST * np.ptp(along) / shortest), 0)
        tied = len(along) < len(base.rows)
        uneven = np.diff(along).min() < shortest * 0.8
        nuggets = [
            *[0.0] * (not tied),
            *[0.125] * int(tied or uneven),
            0.5,
            *[0.875] * (len(base.rows) > 200),
        ]
        grid = list(product(np.arange(0, doublings + 0.5).tolist(), nuggets))

        @cache
        def fitted(doubling: float, nugget: float) -> Trial:
            return base.having(cls(-_DECAY * doubling, axis, shortest * 2**doubling, nugget))

        step, weight = 1.0, -math.log(sum(math.exp(-_DECAY * cell[0]) for cell in grid))
        # Many rows pin the sizes down to less than a cell of the grid, which is then refined.
        while True:
            logs = np.array([fitted(*cell).log_posterior for cell in grid])
            if softmax(logs).max() < 0.6 or step < 0.2:
                break
            (doubling, nugget), step, weight = grid[logs.argmax()], step / 2, weight - math.log(4)
            moves = product((-step, 0, step), (-step / 2, 0, step / 2))
            grid = [
                (doubling + longer, nugget + more)
                for longer, more in moves
                if 0.03 * tied <= nugget + more < 1 and doubling + longer <= doublings + 0.5
            ]
        weight += fitted(*grid[logs.argmax()]).log_modesty() + log_scarcity(len(along), _FEW)
        return [
            fitted(d, nugget).reweighed(cls(weight - _DECAY * d, axis, shortest * 2**d, nugget))
            for d, nugget in grid
        ]


def _scores(residuals: Residuals) -> Array:
    """For each (input, series), the correlation of neighbours in standard deviations of chance.

    Its moments are those of Durbin and Watson's bound, in which the curve takes the slowest waves.
    Neighbours at the same x are passed over, since tables often list them by the size of y.
    """
    count, dof, scores = residuals.count, np.maximum(residuals.dof, 1), []
    lowest = np.pi * (count - dof - 0.5) / count
    mean = -np.sin(lowest) / (np.pi - lowest)
    variance = 2 * (0.5 - np.sin(2 * lowest) / (4 * (np.pi - lowest)) - mean**2) / (dof + 2)
    for along in residuals.x.T:
        order = residuals.order(along)
        z = np.take_along_axis(residuals.z, order, axis=1)
        apart = (np.diff(along[order]) != 0) & (np.arange(1, len(along)) < count[:, None])
        pairs = apart.sum(axis=1)
        share = np.maximum(pairs, 1) / np.maximum(count - 1, 1)
        value = np.vecdot(z[:, 1:] * apart, z[:, :-1]) / residuals.squares / share
        score = (value - mean) / np.sqrt(np.maximum(variance, 1e-12) / share)
        scores.append(np.where(np.minimum(pairs, dof) >= 8, score, 0))
    return np.array(scores)
