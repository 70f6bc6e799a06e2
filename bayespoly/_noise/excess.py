"""Scatter beyond the σ that the user stated."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bayespoly._data.axes import Axis
from bayespoly._noise.learning import Learnable, Residuals, Trial
from bayespoly._noise.noise import log_size_density
from bayespoly._noise.rows import Rows
from bayespoly._types import Array, Mask

#: The stated σ stands unless χ² rejects it at this level.
_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Excess(Learnable):
    """The noise is a learnt multiple of √(stated variance + added²).

    With nothing added, that is Birge's ratio. Otherwise `added` is the estimate of Paule and
    Mandel (1982), and the multiple, which is then near 1, carries the doubt about it.
    """

    name, stage, odds = "excess", 2, 0.2
    needs = "a stated sigma or noise_cov"

    added: float

    def spread(self, x: Array, spread: Array) -> Array:
        return np.asarray(np.hypot(spread, self.added))

    def apply(self, rows: Rows) -> Rows:
        rows = rows.with_spread(self.spread(rows.x, rows.spread)) if self.added else rows
        return replace(rows, known=False)

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        return {"excess_ratio": ratio, "excess_std": self.added}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        text = f"the points scatter {sizes['excess_ratio']:.3g} times as much as was stated"
        return text + f", as if {self.added:.3g} were added in quadrature" * bool(self.added)

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        # A high degree can take up the excess, and leave χ² as it should be.
        high = special.chdtrc(residuals.dof, residuals.squares) < 0.1
        return np.asarray((high | (3 * residuals.dof < 2 * residuals.count)) & residuals.known)

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        observed = trial.observed
        if not observed.known:
            return []
        trials = [trial.having(cls(0.0, 0.0))]
        if observed.correlation is None and np.ptp(observed.weight) > 0.01:
            # From an excess so large that the stated errors have no say in the degree.
            plus = trial.having(cls(0.0, float(3 * observed.spread.max())))
            for _ in range(2):
                plus = plus.having(cls(0.0, _added(plus)))
            trials.append(plus)
        found = []
        for each in trials:
            statistic, dof = _chi_square(each)
            if assumed or special.chdtrc(dof, statistic) < _LEVEL:
                weight = log_size_density(math.log(statistic / dof + 1e-300)) + each.log_modesty()
                (part,) = (part for part in each.noise.parts if part.name == cls.name)
                found.append(
                    each.reweighed(replace(part, log_weight=weight - math.log(len(trials))))
                )
        return found


def _chi_square(trial: Trial) -> tuple[float, float]:
    """That of the trial's curve under the stated noise, with its degrees of freedom."""
    kept = np.flatnonzero(trial.place >= 0)
    rows = trial.observed[kept]
    white = rows.whiten((rows.y - trial.fitted[kept])[:, None] / rows.scale)[:, 0]
    spent = len(trial.rows) - trial.residuals.dof[0]
    return float(white @ white), max(len(kept) - spent, 0.5)


def _added(trial: Trial) -> float:
    """The standard deviation which, added to each stated one, makes χ² what it should be."""
    kept, scale = trial.place >= 0, trial.observed.scale
    misses, stated = (trial.errors * trial.sigma)[kept] / scale, trial.observed.spread[kept] / scale
    trials = np.geomspace(1e-3, 2, 200) * np.abs(misses).max()
    statistics = (misses**2 / (stated**2 + trials[:, None] ** 2)).sum(axis=1)
    return float(scale * np.interp(-_chi_square(trial)[1], -statistics, trials))
