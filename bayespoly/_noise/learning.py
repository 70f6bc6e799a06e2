"""What the parts of a noise model are learnt from: a fit's residuals, and refits."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayespoly._noise.noise import Noise, Part
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask


@dataclass(frozen=True, eq=False)
class Residuals:
    """The residuals of a batch of series that share their x. Arrays are (series, rows)."""

    x: Array  # (rows, inputs)
    #: Whitened, and over the fit's σ; zero where a series has no row.
    z: Array
    #: 1 − leverage: the share of the noise's variance that is left in z; zero where absent.
    slack: Array
    fitted: Array
    #: The root of each row's precision.
    weight: Array
    #: Whether each series has no noise but the rounding error of float64.
    exact: Mask
    #: Whether σ was stated, and whether each input is a date.
    known: bool
    dated: tuple[bool, ...]

    @cached_property
    def present(self) -> Mask:
        return np.asarray(self.slack > 0)

    @cached_property
    def count(self) -> Integers:
        return np.asarray(self.present.sum(axis=1))

    @cached_property
    def dof(self) -> Array:
        return np.asarray(self.slack.sum(axis=1))

    @cached_property
    def squares(self) -> Array:
        return np.asarray(np.vecdot(self.z, self.z) + 1e-100)

    @cached_property
    def studentized(self) -> Array:
        return np.asarray(self.z / np.sqrt(self.slack + 1e-300))

    def order(self, along: Array) -> Integers:
        """For each series, its rows in rising order of a variable, and then those that it lacks."""
        if along.ndim == 1 and self.present.all():
            return np.argsort(along, kind="stable")[None]
        return np.argsort(np.where(self.present, along, np.inf), axis=1, kind="stable")


class Estimate(NamedTuple):
    """The most probable curve under one noise model."""

    design: Design
    mean: Array
    #: root @ rootᵀ is the scale matrix of the coefficients.
    root: Array
    #: The σ of a row of precision 1, and the degrees of freedom of that estimate.
    sigma: float
    dof: float
    noise: Noise
    resolution: float

    @property
    def exact(self) -> bool:
        return bool(is_exact(self.sigma, self.mean))

    def sigma_at(self, rows: Rows) -> Array:
        """The standard deviation of the noise in rows as they were stated."""
        return self.noise.spread(rows.x, rows.spread) / self.noise.scale * self.sigma

    def at(self, x: Array) -> tuple[Array, Array]:
        """The curve at the points, and its standard error there."""
        matrix = self.design.matrix(x)
        errors = matrix @ (self.root / self.sigma)
        return matrix @ self.mean, self.sigma * np.sqrt(np.vecdot(errors, errors))


@dataclass(frozen=True, eq=False)
class Trial(ABC):
    """The data fitted under one noise model. Arrays have an entry for each observation."""

    #: The observations, with their noise as stated.
    observed: Rows
    dated: tuple[bool, ...]
    #: The step between the values that y can take, as when readings are rounded; or zero.
    resolution: float
    noise: Noise

    @property
    @abstractmethod
    def log_posterior(self) -> float:
        """That of the noise model, summed over the degrees, up to a constant."""

    @property
    @abstractmethod
    def estimate(self) -> Estimate: ...

    @property
    @abstractmethod
    def highest(self) -> int:
        """The highest candidate degree."""

    def under(self, noise: Noise) -> Self:
        """The same data fitted under another noise model, with the degree chosen afresh."""
        return self if noise.parts == self.noise.parts else replace(self, noise=noise)

    def having(self, part: Part) -> Self:
        return self.under(self.noise.having(part))

    def reweighed(self, part: Part) -> Self:
        """With a part that leaves the rows as they are, so that nothing is fitted again."""
        return self.relabelled(self.noise.having(part))

    def relabelled(self, noise: Noise) -> Self:
        """Under a noise model that gives the same rows."""
        trial = copy.copy(self)
        vars(trial)["noise"] = noise
        vars(trial).pop("estimate", None)
        return trial

    @cached_property
    def rows(self) -> Rows:
        return self.noise.apply(self.observed)

    @cached_property
    def place(self) -> Integers:
        """The row that holds each observation, or −1."""
        return np.arange(len(self.observed)) if self.rows.place is None else self.rows.place

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        return self.estimate.at(self.observed.x)

    @property
    def fitted(self) -> Array:
        return self._curve[0]

    @property
    def doubt(self) -> Array:
        """The curve's standard error, over the noise."""
        return np.asarray(self._curve[1] / self.sigma)

    @cached_property
    def sigma(self) -> Array:
        """The standard deviation of the noise."""
        return self.estimate.sigma_at(self.observed)

    @property
    def errors(self) -> Array:
        """y less the curve, over the noise."""
        return np.asarray((self.observed.y - self.fitted) / self.sigma)

    def log_modesty(self) -> float:
        """The log prior of noise that is this large beside y's whole spread.

        Shared errors, drift and excess scatter can each stand in for the curve itself. Data are
        seldom fitted that are all noise, so that takes more evidence.
        """
        rows, unit = self.rows, self.estimate.sigma
        weight = rows.weight**2
        about_mean = (rows.y - np.average(rows.y, weights=weight)) / unit
        about_curve = (rows.y - self.estimate.design.evaluate(rows.x, self.estimate.mean)) / unit
        spare = max(self.residuals.dof[0], 0.5) / max(len(rows) - 1, 1)
        left = float(weight @ about_curve**2 / spare / (weight @ about_mean**2 + 1e-300))
        return math.log(0.02 + 0.98 * (1 - min(left, 1)) ** 3)

    @cached_property
    def residuals(self) -> Residuals:
        """Those of `rows`, rather than of the observations."""
        rows, (design, mean, root, sigma, *_) = self.rows, self.estimate
        matrix = design.matrix(rows.x)
        varying = matrix[:, 1:] @ mean[1:]
        white = rows.whiten(np.column_stack([rows.y - mean[0] - varying, matrix @ root]) / sigma)
        slack = np.maximum(1 - np.vecdot(white[:, 1:], white[:, 1:]), LEAST_SLACK)
        z, exact = white[None, :, 0], np.array([self.estimate.exact])
        weight = rows.weight[None]
        return Residuals(
            rows.x, z, slack[None], varying[None], weight, exact, rows.known, self.dated
        )


LEAST_SLACK = 1e-6


@dataclass(frozen=True, eq=False)
class Learnable(Part, ABC):
    """A part that can be learnt from data."""

    #: What data must have, for a user to assume this part.
    needs: ClassVar[str] = "more points"

    @classmethod
    @abstractmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        """For each series, whether its residuals hint at this part. Only then is it proposed."""

    @classmethod
    @abstractmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        """The trial's noise with this part added or learnt afresh, in one or more versions.

        Unless the user has `assumed` the part, there may be none.
        """


def log_scarcity(count: int, enough: int) -> float:
    """How far a part's log odds fall on few rows, where a real bend of the curve looks like it."""
    return 6 * math.log(min(count / enough, 1))


def is_exact(sigma: Any, mean: Array) -> Any:
    """Whether noise of this size is only the rounding error of float64, in a curve of that size."""
    sizes = np.abs(mean)
    return sigma < 1e-11 * sizes[..., 1:].sum(axis=-1) + 4e-16 * sizes[..., 0] + 1e-300


def resolution(y: Array) -> float:
    """The step of which all differences in y are multiples, if some values repeat; else zero."""
    gaps = np.diff(np.unique(y))
    if not 0 < len(gaps) < len(y) - 1:
        return 0.0
    rounding = 64 * np.finfo(float).eps * np.abs(y).max()
    if not len(gaps := gaps[gaps > rounding]):
        return 0.0
    step = gaps.min()
    while step > 1e4 * rounding:  # Euclid's algorithm.
        remainders = np.abs(gaps - step * np.rint(gaps / step))
        if not len(remainders := remainders[remainders > 1e-3 * step]):
            return float(step)
        step = remainders.min()
    return 0.0
