"""Rows whose weights are so small that they were meant to switch them off.

Such a row lies far nearer to the curve than its weight says. Taken at its word, it would count as
a point with no error, and so as evidence that the noise is nil and the curve should interpolate.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._noise.learning import Learnable, Residuals, Trial
from bayespoly._noise.noise import log_size_density
from bayespoly._noise.rows import Rows
from bayespoly._types import Array, Mask

#: The least ratio between the spreads of those rows and of all the others.
_GAP = 5.0


@dataclass(frozen=True, eq=False)
class Negligible(Learnable):
    """Their noise has a size of its own, and the fit leaves them out."""

    name, stage, odds = "negligible", 1, 0.1
    needs = "some weights that are far smaller than their rows deserve"

    #: The spread, 1/√weight, beyond which a row is one of them.
    beyond: float

    def apply(self, rows: Rows) -> Rows:
        dropped = rows.spread > self.beyond
        return rows.without(dropped) if 0 < dropped.sum() < len(rows) else rows

    def is_valid(self, inputs: int) -> bool:
        return self.beyond > 0

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        return {"least_weight": self.beyond**-2}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        return f"the rows with weights under {sizes['least_weight']:.2g} count for nothing"

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        weights = np.sort(residuals.weight * residuals.present, axis=1)
        gaps = (weights[:, :-1] > 0) & (weights[:, 1:] > _GAP * weights[:, :-1])
        return np.asarray(gaps[:, :-2].any(axis=1) & (not residuals.known))

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        spread = trial.observed.spread
        rising = np.sort(spread)[2:]
        ratios = rising[1:] / rising[:-1]
        if trial.observed.known or ratios.max(initial=0) < _GAP:
            return []
        beyond = float(rising[ratios.argmax()] * math.sqrt(ratios.max()))
        trial = trial.having(cls(0.0, beyond))
        aside = (spread > beyond) & ~np.isin(trial.observed.labels, trial.noise.discounted)
        z, sigma = trial.errors[aside], trial.sigma[aside]
        squares, half = float(z @ z) + 1e-300, len(z) / 2
        if not squares < 0.05 * len(z):  # Then their weights are no understatement.
            return []
        weight = math.lgamma(half) - half * math.log(math.pi * squares) - np.log(sigma).sum()
        weight += log_size_density(math.log(len(z) / squares))
        return [trial.reweighed(cls(float(weight), beyond))]
