"""Noise with one long tail. The curve is still the mean, and only new points take the shape."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import softmax

from bayespoly._data.axes import Axis
from bayespoly._noise.learning import Learnable, Residuals, Trial, log_scarcity
from bayespoly._noise.noise import Shape
from bayespoly._types import Array, Mask

#: The standard deviations of the log, for the shifted lognormals that are tried on either side.
_SKEWS = 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.1
#: The lognormal counts as this many residuals, when its shape is fitted to them.
_PRIOR_COUNT = 60
_FEW = 22


@dataclass(frozen=True, eq=False)
class Skewed(Learnable):
    """The evidence is that of shifted lognormal noise. A tail that is no more than a few blunders
    does not pass for it, since the bulk of the residuals must lean too."""

    name, stage, odds = "skewed", 6, 0.15

    weights: Array
    locs: Array
    scales: Array

    @property
    def shape(self) -> Shape:
        return Shape(self.weights, self.locs, self.scales)

    def is_valid(self, inputs: int) -> bool:
        return bool(
            len(self.weights) == len(self.locs) == len(self.scales) > 0
            and min(*self.weights, *self.scales) > 0
        )

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        return {"skewness": float(self.weights @ (self.locs**3 + 3 * self.locs * self.scales**2))}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        side = "above" if sizes["skewness"] > 0 else "below"
        return f"the noise is skewed, with its long tail {side} the curve"

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        count, z = residuals.count, residuals.z
        skewness = np.vecdot(z * z, z) / count / (residuals.squares / count) ** 1.5
        return np.asarray(
            (np.abs(skewness) > 2.4 * np.sqrt(6 / (count + 6))) & (residuals.dof >= 12)
        )

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        residuals = trial.residuals
        free = residuals.slack[0] > min(0.2, residuals.slack.max() / 2)  # The rest show no noise.
        z, slack = residuals.studentized[0, free], residuals.slack[0, free]
        z = z / (np.sqrt(np.mean(z * z)) or 1)
        # A residual is its own noise less the curve's error, which is nearer to normal.
        leverage = np.clip(1 - slack, 0, 0.9)
        rounding = trial.resolution / np.median(trial.sigma) / 2
        own = z / np.sqrt(1 - leverage)
        blur = np.hypot(np.sqrt(leverage / (1 - leverage)), rounding)
        normal = Shape(np.ones(1), np.zeros(1), np.ones(1))
        shapes = [_lognormal(skew, np.sign(z @ z**2) or 1.0) for skew in _SKEWS]
        logs = np.array(
            [np.logaddexp.reduce(s.log_densities(own, blur)).sum() for s in (normal, *shapes)]
        )
        weight = np.logaddexp.reduce(logs[1:] - logs[0]) - math.log(2 * len(shapes))
        weight += log_scarcity(len(z), _FEW)
        shape = _fitted(shapes[logs[1:].argmax()], own, blur)
        return [trial.reweighed(cls(float(weight), *shape))]


@cache
def _lognormal(skew: float, side: float) -> Shape:
    """A lognormal as a sum of narrow normals, at steps of its log that reach far into the tail."""
    steps = np.append(np.arange(-2.4, 3.7, 0.4), [4.2, 5, 6])
    spacing = np.gradient(steps)
    locs = np.exp(0.96 * skew * steps)  # The normals' own widths make up the rest.
    return _standard(spacing * np.exp(-(steps**2) / 2), side * locs, 0.68 * spacing * skew * locs)


def _fitted(shape: Shape, z: Array, blur: Array) -> Shape:
    """The same components, with weights moved towards the residuals by EM steps."""
    densities, weights = (
        softmax(shape.log_densities(z, blur), axis=0) / shape.weights[:, None],
        shape.weights,
    )
    for _ in range(20):
        counts = weights * (densities @ (1 / (weights @ densities)))
        weights = (counts + _PRIOR_COUNT * shape.weights) / (len(z) + _PRIOR_COUNT)
    return _standard(weights, shape.locs, shape.scales)


def _standard(weights: Array, locs: Array, scales: Array) -> Shape:
    weights = weights / weights.sum()
    locs = locs - weights @ locs
    spread = math.sqrt(weights @ (locs**2 + scales**2))
    return Shape(weights, locs / spread, scales / spread)
