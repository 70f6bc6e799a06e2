"""The closed-form posterior of one degree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._engine.conditioned import Conditioned
from bayespoly._noise.noise import UNSTATED, Noise
from bayespoly._numerics.qr import triangle
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.mixture import Mixture
from bayespoly._types import Array


@dataclass(frozen=True, eq=False)
class StudentT:
    """Coefficients mean + root @ t, with t a standard multivariate Student-t."""

    mean: Array
    root: Array
    dof: float
    noise: float
    hyperparameters: Mapping[str, float] = field(default_factory=dict)
    noise_model: Noise = UNSTATED

    @property
    def columns(self) -> int:
        return len(self.mean)

    cost = columns

    def linear(self, rows: Array) -> Mixture:
        loc, scale = project(rows, self.mean, self.root)
        return Mixture(np.ones((1, 1)), loc[None], scale[None], np.full((1, 1), self.dof))

    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        spread, known = self.noise_model.of_new(noise)
        size = spread if known else self.noise * spread
        if (shape := self.noise_model.shape) is None:
            return add_noise(self.linear(rows), size, known)
        (locs, scales), curve = shape.of_mean(noise.replicates), self.linear(rows)
        loc = curve.loc + locs * size
        dof = np.repeat(curve.dof, len(loc), axis=0)
        return Mixture(shape.weights[:, None], loc, np.hypot(curve.scale, scales * size), dof)

    def moment_matched(self) -> Self:
        return self

    def thinned(self, count: int) -> Self:
        return self

    def mapped(self, matrix: Array, noise_model: Noise) -> Self:
        mean, root = matrix @ self.mean, matrix @ self.root
        square = triangle(root.T).T if root.shape[1] > len(root) else root
        return replace(self, mean=mean, root=square, noise_model=noise_model)

    def save(self) -> dict[str, Any]:
        names = "mean", "root", "dof", "noise", "hyperparameters"
        return {"kind": "student"} | {name: getattr(self, name) for name in names}

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        stretch = np.ones((count, 1))
        if np.isfinite(self.dof):
            stretch = np.sqrt(self.dof / rng.chisquare(self.dof, (count, 1)))
        normal = rng.standard_normal((count, self.root.shape[1]))
        log_noise = np.log(np.maximum(self.noise * stretch, np.finfo(float).tiny))
        return Sample(self.mean + stretch * normal @ self.root.T, log_noise, np.full(count, np.inf))


@dataclass(frozen=True, eq=False)
class Interpolant:
    """A curve with as many coefficients as points, which leaves none to tell the noise by."""

    mean: Array
    dof: float = 0.0
    hyperparameters: Mapping[str, float] = field(default_factory=dict)
    noise_model: Noise = UNSTATED

    @property
    def columns(self) -> int:
        return len(self.mean)

    cost = columns

    def save(self) -> dict[str, Any]:
        return {"kind": "interpolant", "mean": self.mean, "hyperparameters": self.hyperparameters}

    def mapped(self, matrix: Array, noise_model: Noise) -> Self:
        return replace(self, mean=matrix @ self.mean)

    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError(
            "This fit interpolates: with as many coefficients as points, the noise cannot be "
            "estimated, so there are no error bars. Lower the degree, pass a known sigma=, or use "
            "bp.fit with its default prior."
        )

    linear = observed = draw = moment_matched = thinned = _refuse

    @property
    def root(self) -> Array:
        self._refuse()

    @property
    def noise(self) -> float:
        self._refuse()


def closed_form(conditioned: Conditioned, noise_model: Noise) -> StudentT | Interpolant:
    """The posterior of a single series."""
    mean, root, dof, noise = (moment[0] for moment in conditioned.moments())
    found = {name: float(value[0]) for name, value in conditioned.hyperparameters.items()}
    if dof == 0:
        return Interpolant(mean, hyperparameters=found)
    return StudentT(mean, np.ascontiguousarray(root), float(dof), float(noise), found, noise_model)


def project(rows: Array, mean: Array, root: Array) -> tuple[Array, Array]:
    """The location and scale of rows @ coefficients, for one series or a batch of them."""
    columns = rows[:, : mean.shape[-1]].T
    # Taking the root's size out first keeps the squares in range for y of any size.
    size = np.abs(root).max(axis=(-2, -1), initial=np.finfo(float).tiny)[..., None]
    spread = (root.mT / size[..., None]) @ columns
    return mean @ columns, size * np.sqrt(np.einsum("...ij,...ij->...j", spread, spread))


def add_noise(curve: Mixture, noise: Array, known: bool) -> Mixture:
    """From the curve's distribution to that of a new observation with this standard deviation."""
    scale = np.hypot(curve.scale, noise)
    dof = curve.dof
    if known and np.isfinite(dof).any():
        # A Student-t plus an independent normal: Welch–Satterthwaite, as in the GUM.
        dof = dof / np.maximum(curve.scale / scale, 1e-3) ** 4
    return Mixture(curve.weights, curve.loc, scale, dof)
