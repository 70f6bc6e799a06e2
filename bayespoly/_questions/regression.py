"""The fitted curve with its coefficients, its noise and the choice of its degree."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.polynomial import Chebyshev

from bayespoly._data.options import check_choice, read_level, read_whole
from bayespoly._data.uncertainty import NewNoise
from bayespoly._model.selection import Selection
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._questions.curve import Curve
from bayespoly._types import Array, Data


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Curve):
    @property
    def degree(self) -> int:
        """The most probable degree."""
        return self._state.degree

    @property
    def terms(self) -> tuple[str, ...]:
        """The label of each coefficient, such as `("1", "x", "x^2")`."""
        return self._state.design.labels(self._state.variables.names)

    @property
    def coef(self) -> Array:
        """The posterior mean at the most probable degree, in ascending powers of x."""
        return self._state.coef.copy()

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient: the scale of its Student-t."""
        return np.asarray(np.hypot.reduce(self._state.coef_root, axis=1))

    @property
    def cov(self) -> Array:
        """The scale matrix of the coefficients' Student-t: the classical covariance estimate."""
        root = self._state.coef_root
        return root @ root.T

    @property
    def dof(self) -> float:
        """The degrees of freedom of that Student-t; infinite where the noise is known."""
        return self._state.best.dof

    @property
    def noise_std(self) -> float:
        """The noise's standard deviation, for a point of average precision."""
        return self._state.best.noise

    @property
    def log_evidence(self) -> float:
        """log p(y | degree) at the most probable degree; NaN for a flat prior."""
        return float(self.selection.log_evidence[self.selection.best])

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Such as `alpha`, `beta` and `gamma` under a Gaussian prior; for most fits, empty."""
        return dict(self._state.best.hyperparameters)

    @property
    def selection(self) -> Selection:
        """The arrays `degrees`, `log_evidence` and `probability` of the candidates."""
        return self._state.selection

    @property
    def polynomial(self) -> Chebyshev:
        """The curve as a NumPy polynomial, which evaluates stably at any degree."""
        self._state.variables.only_axis("polynomial")
        centre, radius = self._state.design.centre[0], self._state.design.radius[0]
        return Chebyshev(self._state.best.mean, domain=[centre - radius, centre + radius])

    def coef_interval(self, level: float = 0.95) -> Band:
        """The interval of each coefficient, as `(lower, upper)`."""
        tail = (1 - read_level(level)) / 2
        rows = self._state.design.to_powers()
        # Rows of unit size keep the squares in range for x of any size.
        size = np.abs(rows).max(axis=1, initial=np.finfo(float).tiny)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self._state.best.linear(rows / size[:, None])
            centre, size = scaled.mean(), size * (self.stderr != 0)  # An exact point may fix one.
            return Band(*(self.coef + size * (scaled.ppf(p) - centre) for p in (tail, 1 - tail)))

    def at_degree(self, degree: int) -> Self:
        """The fit of one of the candidate degrees, as if it had been the only one."""
        return replace(self, _state=self._state.at_degree(read_whole(degree, "degree")))

    def predictive(self, x: Data, *, sigma: Data = None, weights: Data = None) -> Distribution:
        """The distribution of a new observation at `x`, over all plausible degrees.

        After a fit with per-point `sigma` or `weights`, pass the same for the new points.
        """
        points, shape = self._state.variables.points(x)
        return self._predictive(points, shape, self._new_noise(shape, sigma, weights))

    def band(
        self,
        x: Data,
        level: float = 0.95,
        *,
        of: Literal["curve", "observation"] = "curve",
        simultaneous: bool = False,
        sigma: Data = None,
        weights: Data = None,
    ) -> Band:
        """The uncertainty band at `x`, over all plausible degrees, as `(lower, upper)`.

        Parameters
        ----------
        x : array_like
        level : float
            The probability that the band holds what it is `of`.
        of : {"curve", "observation"}
            The true curve, or a new observation, which has noise too.
        simultaneous : bool
            Hold the whole curve over the span of `x`, rather than each point taken alone.
        sigma, weights : array_like, optional
            The noise of the new observations; needed after a fit that had them per point.
        """
        check_choice("of", of, ("curve", "observation"))
        if of == "curve":
            if sigma is not None or weights is not None:
                raise ValueError("sigma and weights describe new points. Add of='observation'.")
            return super().band(x, level, simultaneous=simultaneous)
        if simultaneous:
            raise ValueError(
                "No band holds every future observation at once. Use of='curve', or leave out "
                "simultaneous."
            )
        points, shape = self._state.variables.points(x)
        noise = self._new_noise(shape, sigma, weights)
        if (noise.values != noise.values[:1]).any():
            return self._predictive(points, shape, noise).interval(level)

        def predictive(at: Array, shape: tuple[int, ...]) -> Distribution:
            return self._predictive(at, shape, noise[: len(at)])

        return self._pointwise(predictive, points, shape, level)

    def _new_noise(self, shape: tuple[int, ...], sigma: Data, weights: Data) -> NewNoise:
        factor = self._state.digest.factor
        return NewNoise.read(factor.noise_kind, factor.noise_scale, shape, sigma, weights)

    def _predictive(self, points: Array, shape: tuple[int, ...], noise: NewNoise) -> Distribution:
        average = self._state.average

        def draw(count: int, rng: np.random.Generator) -> Array:
            sample, matrix = average.draw(count, rng), self._rows(points)
            scale = noise.values if noise.known else noise.values * sample.noise_at(matrix)
            dof = np.minimum(sample.noise_dof, 1e15)[:, None]
            return sample.coef @ matrix.T + scale * rng.standard_t(dof, (count, len(points)))

        def marginals(index: Any) -> Any:
            return average.observed(self._rows(points[index]), noise[index])

        return Distribution(marginals, shape, average.block, _draw=draw)
