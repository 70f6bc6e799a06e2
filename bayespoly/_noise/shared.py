"""An error that the repeats at one x have in common, such as that of preparing a standard."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bayespoly._data.axes import Axis
from bayespoly._noise.correlated import Correlated
from bayespoly._noise.learning import Learnable, Residuals, Trial, log_scarcity
from bayespoly._noise.noise import log_size_density
from bayespoly._noise.rows import Rows
from bayespoly._types import Array, Integers, Mask

#: Fewer levels than this cannot tell a shared error from a bend, so the odds fall.
_FEW = 6


@dataclass(frozen=True, eq=False)
class Shared(Learnable):
    """A random effect for each level of x, as in a one-way analysis of variance.

    The likelihood splits into that of the means, which are the rows that the curve is fitted to,
    and that of the scatter about them, whose own σ is integrated out.
    """

    name, stage, odds = "shared", 4, 0.3
    needs = "several points at the same x, and no noise_cov"

    share: float
    #: One reading's rounding error, which the scatter about the means has even if they agree.
    floor: float

    @property
    def shared(self) -> float:
        return self.share

    def apply(self, rows: Rows) -> Rows:
        level = levels(rows.x)
        means = rows.pooled(level)
        spread = means.spread * np.sqrt(means.repeats)  # That of one reading at each level.
        one = means.with_spread(spread)
        precision = one.weight**2 / (self.share + (1 - self.share) / means.repeats)
        density = _log_density(rows, level, means, self.floor)
        means = replace(one, precision=precision, known=False, log_density=density)
        return rows.becoming(means, level)

    def is_valid(self, inputs: int) -> bool:
        return 0 <= self.share <= 1 and self.floor > 0

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        return {"shared_variance": self.share}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        share = f"{self.share:.0%}" if self.share < 0.995 else "over 99%"
        return f"repeats at one x share an error, which is {share} of the variance"

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        """By the F test of lack of fit, unless the curve has enough terms to have absorbed it."""
        level, present = levels(residuals.x), residuals.present
        if (size := level.max() + 1) == len(level):
            return np.zeros(len(present), bool)
        order, weight = np.argsort(level), residuals.weight * present
        starts = level[order].searchsorted(np.arange(size))
        sums, totals = (
            np.add.reduceat((weight * each)[:, order], starts, axis=1)
            for each in (residuals.z, weight)
        )
        between = (sums**2 / np.where(totals > 0, totals, 1)).sum(axis=1)
        count = np.count_nonzero(totals, axis=1)
        repeats = residuals.count - count
        spare = np.maximum(residuals.dof - repeats, 0.1)
        share = np.minimum(between / residuals.squares, 1)
        lacking = special.betainc(spare / 2, np.maximum(repeats, 1) / 2, share) > 0.8
        return np.asarray(
            ((lacking & ~residuals.exact) | (2 * spare < count)) & (repeats > 0) & (count >= 3)
        )

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        if trial.observed.correlation is not None:
            return []
        if not assumed:  # Correlation may have stood in for this part, and has to show again.
            trial = trial.under(trial.noise.without(Correlated.name))
        rows = trial.noise.without(cls.name, Correlated.name).apply(trial.observed)
        level = levels(rows.x)
        means = rows.pooled(level)
        if not 2 <= len(means) < len(rows):
            return []
        floor = max(np.finfo(float).eps * np.abs(trial.observed.y).max(), 1e-300)
        if len(rows) - len(means) <= 3:  # So few rounded readings may agree by chance.
            floor = max(floor, min(trial.resolution / math.sqrt(12), trial.estimate.sigma))
        within = rows.scale if rows.known else _scatter(rows, level, means, floor)
        share, repeats = 0.5, 1 / np.mean(1 / means.repeats)
        for _ in range(1 if np.ptp(means.repeats) == 0 else 2):
            fitted = trial.having(cls(0.0, share, floor))
            mean_size = fitted.estimate.sigma / fitted.rows.scale * rows.scale
            # The variance of the means, over what the scatter about them would explain.
            ratio = (mean_size / within) ** 2 * (share * repeats + 1 - share)
            share = max(ratio - 1, 0) / (max(ratio - 1, 0) + repeats)
        if ratio <= 1 and not assumed:
            return []
        weight = log_size_density(math.log(ratio)) + fitted.log_modesty()
        weight += log_scarcity(len(means), _FEW)
        return [trial.having(cls(float(weight), float(share), floor))]


def shared_rounding(rows: Rows, step: float) -> Shared | None:
    """Repeats that agree more closely than independent rounding errors would must share those."""
    level, error = levels(rows.x), step / math.sqrt(12)
    if not (step and 3 <= level.max() + 1 <= len(rows) / 2) or rows.correlation is not None:
        return None
    within = (_scatter(rows, level, rows.pooled(level), 0.0) / error) ** 2
    return Shared(0.0, 1 / (1 + within), error) if within < 1.2 else None


def levels(x: Array) -> Integers:
    """A number for each row, which rows share if their x differ by no more than a trace."""
    level = np.zeros(len(x), np.intp)
    for column in x.T:
        order = np.argsort(column)
        rising, own = column[order], np.zeros(len(x), np.intp)
        trace = 5e-4 * (rising[3 * len(x) // 4] - rising[len(x) // 4]) / len(x)
        own[order[1:]] = (np.diff(rising) > trace).cumsum()
        level = np.unique(level * len(x) + own, return_inverse=True)[1] if level.any() else own
    return level


def _scatter(rows: Rows, level: Integers, means: Rows, floor: float) -> float:
    """The σ about the means, for a row of precision 1."""
    within = (rows.y - means.y[level]) * rows.weight
    size = np.abs(within).max() or 1.0
    length = math.hypot(float(size * np.linalg.norm(within / size)), floor)
    return length / math.sqrt(len(rows) - len(means))


def _log_density(rows: Rows, level: Integers, means: Rows, floor: float) -> float:
    """That of the rows given their means. An unknown σ has the prior 1/σ², as everywhere."""
    if not (half := (len(rows) - len(means)) / 2):
        return 0.0
    sigma = _scatter(rows, level, means, floor)
    jacobian = np.log(rows.weight).sum() - np.log(means.weight).sum()
    if (rows.y == means.y[level]).all():  # Copies say nothing of how the noise varies.
        jacobian = 0.0
    if rows.known:
        logs = math.log(math.tau) + 2 * math.log(rows.scale) + (sigma / rows.scale) ** 2
        return float(jacobian - half * logs)
    logs = math.log(math.tau * half) + 2 * math.log(sigma)
    return float(jacobian + math.lgamma(half) - half * logs)
