"""The checks that nutpie leaves to its caller."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayespoly._numerics.arviz import mixing
from bayespoly._types import Array

_MAX_R_HAT, _MIN_ESS = 1.01, 400


class Convergence(NamedTuple):
    """The worst figures over the sampled parameters."""

    r_hat: float
    ess: float
    divergences: int

    @classmethod
    def of(cls, draws: Array, diverging: Array) -> "Convergence":
        r_hat, ess = mixing(draws)
        # A chain that never moved gives NaN.
        r_hat, ess = np.nan_to_num(r_hat, nan=np.inf), np.nan_to_num(ess)
        return cls(float(r_hat.max()), float(ess.min()), int(diverging.sum()))

    @classmethod
    def worst(cls, runs: Iterable["Convergence"]) -> "Convergence":
        r_hats, sizes, divergences = zip(*runs, strict=True)
        return cls(max(r_hats), min(sizes), sum(divergences))

    @property
    def mixed(self) -> bool:
        return self.r_hat < _MAX_R_HAT and self.ess >= _MIN_ESS

    @property
    def passed(self) -> bool:
        return self.mixed and not self.divergences

    @property
    def usable(self) -> bool:
        """Good enough for a degree that only has a share in the bands."""
        return self.r_hat < 1.05 and self.ess >= _MIN_ESS / 4 and self.divergences <= 20

    def __str__(self) -> str:
        return (
            f"R-hat at most {self.r_hat:.3f}, effective sample size at least {self.ess:,.0f}, "
            f"{self.divergences or 'no'} divergence{'s' * (self.divergences != 1)}."
        )

    def advice(self) -> str:
        """What is wrong and what to do about it; empty if nothing is."""
        faults = {
            f"R-hat is over {_MAX_R_HAT}, so the chains disagree: raise draws and tune, or lower "
            "the degree.": self.r_hat >= _MAX_R_HAT,
            f"The effective sample size is under {_MIN_ESS}, too few for reliable intervals: raise "
            "draws.": self.ess < _MIN_ESS,
            "Divergences mean that part of the posterior may have been missed: raise target_accept "
            "towards 1, or lower the degree or noise_degree.": self.divergences > 0,
        }
        return " ".join(text for text, found in faults.items() if found)
