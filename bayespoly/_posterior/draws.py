"""The posterior of one degree, as a sampler's draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._noise.noise import UNSTATED, Noise
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.qr import triangle
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.empirical import Empirical
from bayespoly._posterior.mixture import Mixture
from bayespoly._posterior.student import StudentT, project
from bayespoly._types import Array

#: The share of the curve's variance that thinning moves from the draws into their kernels.
_KERNEL_SHARE = 0.1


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
        shape = self.noise_model.shape
        return len(self.coef) * (1 if shape is None else len(shape.weights))

    def linear(self, rows: Array) -> Empirical:
        return Empirical.of(rows[:, : self.coef.shape[1]] @ self.coef.T)

    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        loc = self.coef @ rows[:, : self.coef.shape[1]].T
        spread, known = self.noise_model.of_new(noise)
        scale = spread * (np.ones_like(loc) if known else self.noise_at(rows))
        weights, dof = np.full((len(loc), 1), 1 / len(loc)), self.noise_dof[:, None]
        if (shape := self.noise_model.shape) is None:
            return Mixture(weights, loc, scale, dof)
        # Each draw becomes one component for each of the shape's.
        locs, scales = (each[:, None] for each in shape.of_mean(noise.replicates))
        weights, dof = np.kron(shape.weights[:, None], weights), np.tile(dof, (len(locs), 1))
        loc, scale = np.concatenate(loc + locs * scale), np.concatenate(scales * scale)
        return Mixture(weights, loc, scale, dof)

    def moment_matched(self) -> StudentT:
        # Heavy tails come from doubt about the noise, whose log has variance 1 / (2 (dof − 1)).
        variance = float(self.log_noise[:, 0].var())
        dof = max(1 + 0.5 / variance, 3.0) if variance > 1e-12 else np.inf
        root = self.root * np.sqrt(1 - 2 / dof)
        return StudentT(self.mean, root, dof, self.noise, noise_model=self.noise_model)

    def thinned(self, count: int) -> "Draws":
        heavy = np.isfinite(self.noise_dof).all()
        log_dof = np.log(self.noise_dof) if heavy else np.zeros_like(self.noise_dof)
        table = np.column_stack([self.coef, self.log_noise, log_dof])
        count += 2 * table.shape[1]
        if count >= len(table):
            return self
        few = _representative_rows(table[np.argsort(self.log_noise[:, 0], kind="stable")], count)
        coef, log_noise, log_dof = np.split(few, [self.coef.shape[1], -1], axis=1)
        coef = self.mean + np.sqrt(1 - _KERNEL_SHARE) * (coef - self.mean)
        dof = np.exp(log_dof[:, 0]) if heavy else np.full(count, np.inf)
        return _KernelDraws(coef, log_noise, dof, noise_model=self.noise_model)

    def mapped(self, matrix: Array, noise_model: Noise) -> "Draws":
        def of(coef: Array) -> Array:
            own = matrix[:, : coef.shape[1]]
            return coef @ own[: np.flatnonzero(own.any(axis=1)).max() + 1].T

        coef, log_noise = of(self.coef), of(self.log_noise)
        return Draws(coef, log_noise, self.noise_dof, self.hyperparameters, noise_model)

    def save(self) -> dict[str, Any]:
        names = "coef", "log_noise", "noise_dof", "hyperparameters"
        return {"kind": "draws"} | {name: getattr(self, name) for name in names}

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        # Every draw is used once before any is used again, which adds the least error.
        chosen = np.resize(rng.permutation(len(self.coef)), count)
        return Sample(self.coef[chosen], self.log_noise[chosen], self.noise_dof[chosen])


@dataclass(frozen=True, eq=False)
class _KernelDraws(Draws):
    """A kernel density estimate of the curve, its centres shrunk so that it keeps the variance.

    The kernels keep a new observation's density smooth where its noise is narrower than the gaps
    between draws.
    """

    @cached_property
    def _kernel_root(self) -> Array:
        return np.asarray(self.root * np.sqrt(_KERNEL_SHARE / (1 - _KERNEL_SHARE)))

    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        sharp, kernel = super().observed(rows, noise), project(rows, self.mean, self._kernel_root)
        return replace(sharp, scale=np.hypot(sharp.scale, kernel[1]))

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        sample, root = super().draw(count, rng), self._kernel_root
        return replace(
            sample, coef=sample.coef + rng.standard_normal((count, root.shape[1])) @ root.T
        )


def _representative_rows(table: Array, count: int) -> Array:
    """Evenly spaced rows, moved as little as possible to have the mean and covariance of all."""
    mean = table.mean(axis=0)
    size = np.abs(table - mean).max(axis=0, initial=np.finfo(float).tiny)
    white, spread, axes = np.linalg.svd((table - mean) / size, full_matrices=False)
    chosen = white[((np.arange(count) + 0.5) * len(table) / count).astype(int)]
    left, _, right = np.linalg.svd(chosen - chosen.mean(axis=0), full_matrices=False)
    return np.asarray(mean + np.sqrt(count / len(table)) * (left @ right * spread) @ axes * size)
