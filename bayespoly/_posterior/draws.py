"""The posterior of one degree, as a sampler's draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._noise.noise import UNSTATED, Noise
from bayespoly._numerics.qr import triangle
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.empirical import Empirical
from bayespoly._posterior.mixture import Mixture
from bayespoly._types import Array


@dataclass(frozen=True, eq=False)
class Draws(Sample):
    hyperparameters: Mapping[str, float] = field(default_factory=dict)
    noise_model: Noise = UNSTATED

    @cached_property
    def mean(self) -> Array:
        # A long sum of nearly equal numbers would lose the last digits of precise data.
        return np.asarray(self.coef[0] + (self.coef - self.coef[0]).mean(axis=0))

    @cached_property
    def root(self) -> Array:
        return np.asarray(triangle(self.coef - self.mean).T / np.sqrt(len(self.coef) - 1))

    @property
    def dof(self) -> float:
        """Infinite, since `root` is that of the covariance itself."""
        return np.inf

    @property
    def noise(self) -> float:
        """From the mean precision, as in the closed form."""
        logs = self.log_noise[:, 0]
        return float(np.exp(logs.min()) / np.sqrt(np.exp(2 * (logs.min() - logs)).mean()))

    @property
    def columns(self) -> int:
        return int(max(self.coef.shape[1], self.log_noise.shape[1]))

    @property
    def cost(self) -> int:
        return len(self.coef)

    def linear(self, rows: Array) -> Empirical:
        return Empirical.of(rows[:, : self.coef.shape[1]] @ self.coef.T)

    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        loc = self.coef @ rows[:, : self.coef.shape[1]].T
        spread, known = self.noise_model.of_new(noise)
        scale = spread * (np.ones_like(loc) if known else self.noise_at(rows))
        return Mixture(np.full((len(loc), 1), 1 / len(loc)), loc, scale, self.noise_dof[:, None])

    def save(self) -> dict[str, Any]:
        names = "coef", "log_noise", "noise_dof", "hyperparameters"
        return {"kind": "draws"} | {name: getattr(self, name) for name in names}

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        # Every draw is used once before any is used again, which adds the least error.
        chosen = np.resize(rng.permutation(len(self.coef)), count)
        return Sample(self.coef[chosen], self.log_noise[chosen], self.noise_dof[chosen])
