"""The decision, detection and quantification limits of DIN 32645 and ISO 11843."""

import numbers
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayespoly._data.containers import depth
from bayespoly._data.options import read_whole
from bayespoly._data.points import NewPoints
from bayespoly._data.uncertainty import NewNoise
from bayespoly._model.state import State
from bayespoly._numerics.cached import cached_property
from bayespoly._numerics.roots import rising_roots
from bayespoly._posterior.distribution import Marginals
from bayespoly._questions.extrapolation import steps_to_horizon
from bayespoly._types import Array, Data, Integers


class DetectionLimits(NamedTuple):
    """The three limits of a calibration, in x.

    Attributes
    ----------
    decision : float
        The x whose mean reading a blank passes with probability `alpha`: the critical value.
    detection : float
        The x whose reading fails to pass that of the decision limit with probability `beta`.
    quantification : float
        The least x whose two-sided interval of level 1 − `alpha` is within ± x / `k`.
    """

    decision: Any
    detection: Any
    quantification: Any


def detection_limits(
    state: State,
    alpha: float,
    beta: float | None,
    k: float,
    sigma: Data,
    weights: Data,
    replicates: int,
) -> DetectionLimits:
    axis = state.variables.only_axis("detection_limits")
    if axis.kind == "date" or state.design.upper[0] <= 0:
        raise ValueError(
            f"detection_limits needs an x that rises from 0 for a blank, and {axis.name} holds "
            f"{'dates' if axis.kind == 'date' else 'no positive value'}. Fit against the amount."
        )
    alpha, beta = _error_rate(alpha, "alpha"), _error_rate(alpha if beta is None else beta, "beta")
    if not isinstance(k, numbers.Real) or not 0 < k < np.inf:
        raise ValueError(f"k must be positive, such as 3 for an uncertainty of a third, not {k!r}.")
    _check_noise(sigma, "sigma")
    _check_noise(weights, "weights")
    signal = _Signal(state, sigma, weights, read_whole(replicates, "replicates", least=1))
    blank = np.zeros(1)
    critical = signal.reading_margin(blank, 1 - alpha)
    doubt_at_blank = signal.curve_margin(blank, beta)

    def detected(x: Array) -> Array:
        # A sample is compared with the blank, so the noise is that at x, but the curve's doubt is
        # that at the blank. With noise of one size, that doubles the decision limit of a line.
        total, doubt = signal.reading_margin(x, beta), signal.curve_margin(x, beta)
        noise = np.sqrt(np.maximum(total - doubt, 0)) * np.sqrt(total + doubt)
        return np.asarray(signal.net(x) - critical - np.hypot(noise, doubt_at_blank))

    def quantified(x: Array) -> Array:
        width = signal.reading_margin(x, alpha / 2) + signal.reading_margin(x, 1 - alpha / 2)
        return x * signal.slope(x) - k * width / 2

    conditions = (lambda x: signal.net(x) - critical), detected, quantified
    grid = signal.amounts()
    limits = np.array([_first_root(condition, grid) for condition in conditions])
    if lacking := [
        name for name, x in zip(DetectionLimits._fields, limits, strict=True) if np.isnan(x)
    ]:
        warnings.warn(
            f"The calibration is too uncertain for any x to reach the {' or the '.join(lacking)} "
            "limit, so that is NaN. Add standards, or average replicates.",
            stacklevel=3,
        )
    return DetectionLimits(*axis.restore(limits))


@dataclass(frozen=True)
class _Signal:
    """The reading as a function of x, with the sign that makes it grow away from the blank."""

    state: State
    #: Each is None, a number or a function of x.
    sigma: Data
    weights: Data
    replicates: int

    def amounts(self) -> Array:
        """Rising x, from the blank to as far as the curve says anything."""
        design = self.state.design
        farthest = design.centre + design.radius * steps_to_horizon(self.state.average, 1)[-1]
        lowest = np.geomspace(2.0**-60, 2.0**-10, 25, endpoint=False)
        shares = np.concatenate([[0], lowest, np.geomspace(2.0**-10, 1, 60)])
        return np.union1d(design.upper * shares, np.geomspace(design.upper, farthest, 40))

    def net(self, x: Array) -> Array:
        """The most probable curve, less its value at the blank."""
        return self._direction * self._rise(x)

    def slope(self, x: Array) -> Array:
        design = self.state.design
        return self._direction * (
            design.matrix(x[:, None]) @ design.derivative(0) @ self.state.best.mean
        )

    def curve_margin(self, x: Array, probability: float) -> Array:
        """The distance from the curve's median to its quantile."""
        average = self.state.average
        return self._margin(average.linear(average.design.matrix(x[:, None])), probability)

    def reading_margin(self, x: Array, probability: float) -> Array:
        """The distance from a new reading's median to its quantile."""
        state, points = self.state, NewPoints(x[:, None], x.shape)
        stated = [each(x) if callable(each) else each for each in (self.sigma, self.weights)]
        noise = NewNoise.read(state.noise.stated, state.variables, points, *stated)
        noise = replace(noise, replicates=np.array(float(self.replicates))).at(points.rows)
        rows = state.average.design.matrix(points.rows)
        return self._margin(state.average.observed(rows, noise), probability)

    def _margin(self, found: Marginals, probability: float) -> Array:
        wanted = probability if self._direction > 0 else 1 - probability
        return np.abs(found.ppf(wanted) - found.ppf(0.5))

    def _rise(self, x: Array) -> Array:
        matrix = self.state.design.matrix(np.append(0, x)[:, None])
        return np.asarray((matrix[1:] - matrix[0]) @ self.state.best.mean)

    @cached_property
    def _direction(self) -> float:
        return 1.0 if self._rise(self.state.design.centre)[0] >= 0 else -1.0


def _first_root(condition: Callable[[Array], Array], grid: Array) -> float:
    """The least x at which `condition` is no longer negative; NaN if there is none on the grid."""
    values = condition(grid)
    first = int((values >= 0).argmax())
    if not first:
        return 0.0 if values[0] >= 0 else np.nan
    lower, upper = grid[first - 1 : first], grid[first : first + 1]
    nudge = 1e-6 * upper

    def newton(_: Integers, at: Array) -> tuple[Array, Array]:
        here, there = np.split(condition(np.append(at, at + nudge)), 2)
        return here, nudge * here / (there - here)

    return float(rising_roots(newton, lower, upper, upper, 1e-7 * upper)[0])


def _check_noise(stated: Data, argument: str) -> None:
    if not callable(stated):
        if depth(stated):
            raise ValueError(
                f"The limits need the noise at every x. Pass {argument} as one number, or as a "
                "function of x."
            )
        return
    with np.errstate(divide="ignore"):
        at_blank = stated(np.zeros(1))
    if np.any(np.isinf(at_blank) | (at_blank == 0)):
        raise ValueError(
            f"The limits depend on the noise of a blank, and {argument} is {at_blank} at x = 0. "
            "Fit with noise that has a floor, such as weights=1 / (a**2 + x**2), and pass that."
        )


def _error_rate(rate: object, argument: str) -> float:
    if not isinstance(rate, numbers.Real) or not 0 < float(rate) <= 0.5:
        raise ValueError(
            f"{argument} is the probability of an error, above 0 and at most 0.5, not {rate!r}. "
            f"For 99% confidence, pass {argument}=0.01."
        )
    return float(rate)
