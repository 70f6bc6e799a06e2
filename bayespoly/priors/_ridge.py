"""The prior of `bp.least_squares.ridge`."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem
from bayespoly.priors._flat import Flat
from bayespoly.priors._powers import on_powers
from bayespoly.priors._prior import Prior


@dataclass(frozen=True)
class Ridge(Prior):
    """w ~ N(0, σ²/λ) on the raw powers of x, whose posterior mean is ridge regression."""

    penalty: float
    penalize_intercept: bool = False

    @property
    def has_evidence(self) -> bool:
        return self.penalty > 0

    def points_needed(self, size: int) -> int:
        return 1 if self.penalty else size

    def condition(self, problem: Problem) -> Conditioned:
        penalty = np.full_like(problem.unit, self.penalty)
        if not self.penalty:
            found = {"penalty": penalty, "gamma": np.full_like(penalty, problem.size)}
            return replace(Flat().condition(problem), hyperparameters=found)
        powers = on_powers(problem, self.penalize_intercept)
        return powers.conditioned(np.sqrt(penalty), penalty=penalty)
