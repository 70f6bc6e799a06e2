"""What the user has said about the noise, of the data and of new points."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from bayespoly._data.columns import Column, read_column, refuse
from bayespoly._data.containers import comes_from
from bayespoly._data.points import NewPoints
from bayespoly._data.units import DAY, Unit
from bayespoly._data.variables import Variables
from bayespoly._types import Array, Data, Index, Mask

MAX_CORRELATED_POINTS = 10_000

#: Unknown and equal; unknown up to weights; known and equal; known for each point.
NoiseKind = Literal["unknown", "weights", "sigma", "sigmas"]


@dataclass(frozen=True)
class Uncertainty:
    """Noise relative to that of a point of average precision.

    `scale` is that point's σ, or its 1/√weight. Dividing it out makes fits independent of the
    units of `sigma` and of a common factor in `weights`.
    """

    kind: NoiseKind = "unknown"
    scale: float = 1.0
    #: Each point's precision, with mean 1; None if all are equal.
    precision: Array | None = None
    #: The lower Cholesky factor of the covariance over scale², if the noise is correlated.
    root: Array | None = None

    @property
    def known(self) -> bool:
        return self.kind in ("sigma", "sigmas")

    @classmethod
    def from_sigma(cls, sigma: Array) -> "Uncertainty":
        smallest = float(sigma.min())
        if sigma.ndim == 0:
            return cls("sigma", smallest)
        precision = smallest / sigma
        precision *= precision
        return cls._normalised("sigmas", smallest, precision)

    @classmethod
    def from_weights(cls, weights: Array) -> "Uncertainty":
        largest = float(weights.max())
        return cls._normalised("weights", largest**-0.5, weights / largest)

    @classmethod
    def from_covariance(cls, covariance: Array) -> "Uncertainty":
        root = cholesky(covariance, "noise_cov")
        marginal = cls.from_sigma(np.sqrt(covariance.diagonal()))
        root /= marginal.scale
        return cls("sigmas", marginal.scale, marginal.precision, root)

    def renormalised(self) -> "Uncertainty":
        """With a mean precision of 1 again, after some points have gone."""
        if self.precision is None:
            return self
        return self._normalised(self.kind, self.scale, self.precision.copy())

    @classmethod
    def _normalised(cls, kind: NoiseKind, scale: float, precision: Array) -> "Uncertainty":
        mean = float(precision.mean())
        precision /= mean
        np.maximum(precision, np.finfo(float).tiny, out=precision)
        return cls(kind, scale / mean**0.5, precision)


@dataclass(frozen=True)
class NewNoise:
    """What the user has said of the noise of new points."""

    #: Each point's σ if `known`; else its 1/√weight, or the `sigma` of the fit, or 1.
    values: Array
    known: bool = False
    #: How many readings at one x each point is the mean of.
    replicates: Array = field(default_factory=lambda: np.ones(()))
    #: Where the points are, (points, inputs).
    x: Array = field(default_factory=lambda: np.empty((0, 0)))

    def __getitem__(self, index: Index) -> "NewNoise":
        """The noise of some of the points, which `at` can place."""
        replicates = self.replicates[index] if self.replicates.ndim else self.replicates
        return NewNoise(self.values[index], self.known, replicates)

    def at(self, x: Array) -> "NewNoise":
        return NewNoise(self.values, self.known, self.replicates, x)

    @classmethod
    def read(
        cls,
        stated: Uncertainty,
        variables: Variables,
        points: NewPoints,
        sigma: Data,
        weights: Data,
    ) -> "NewNoise":
        """For the new points that are present, after a fit whose noise was `stated` so."""
        at_most_one(sigma=sigma, weights=weights)
        kind = stated.kind
        if sigma is not None:
            return cls(
                _per_point(read_spread(sigma, "sigma", variables.response_unit), points), known=True
            )
        if kind == "sigmas" or (kind == "sigma" and weights is not None):
            raise ValueError(
                "The noise of this fit was stated, not learnt, so new observations need theirs "
                "stated too. Pass sigma= for the new points."
            )
        if weights is not None:
            column = read_column(weights, "weights", variables.weight_unit)
            return cls(1 / np.sqrt(_per_point(column, points)))
        if kind == "weights":
            raise ValueError(
                "This fit has weights, so new observations need them too. "
                "Pass weights= for the new points, on the same scale."
            )
        return cls(np.broadcast_to(stated.scale, len(points.rows)))


def at_most_one(**options: Data) -> None:
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each describe the noise. Pass only one of them.")


def read_spread(data: Data, argument: str, unit: Unit) -> Column:
    """Standard deviations of values that are in `unit`."""
    if comes_from(data, "astropy.nddata", "NDUncertainty"):
        from astropy.nddata import StdDevUncertainty

        spread = data.represent_as(StdDevUncertainty)
        data = spread.array if spread.unit is None else spread.quantity
    column = read_column(data, argument, unit.difference)
    if column.kind == "duration" and unit == DAY:
        return replace(column, values=column.values / np.timedelta64(1, "D"))
    return column


def read_sigma(sigma: Data, unit: Unit) -> Column:
    """The σ of observations. An infinite one says that its point tells nothing, so masks it."""
    column = read_spread(sigma, "sigma", unit)
    return column.hiding(np.asarray(column.numbers() == np.inf)) if column.values.ndim else column


def read_covariance(noise_cov: Data, count: int, keep: Mask | None, unit: Unit) -> Array:
    if count > MAX_CORRELATED_POINTS:
        raise ValueError(
            f"noise_cov is limited to {MAX_CORRELATED_POINTS:,} points, and there are {count:,}. "
            "Average neighbouring points, or add independent blocks with update()."
        )
    if np.shape(noise_cov) != (count, count):
        raise ValueError(
            f"noise_cov must have shape ({count}, {count}), not {np.shape(noise_cov)}. "
            "For independent noise, pass its standard deviation as sigma=."
        )
    column = read_column(noise_cov, "noise_cov", unit**2)
    if keep is not None:
        column = Column(column.values[np.ix_(keep, keep)], "noise_cov")
    return column.complete().numbers()


def cholesky(covariance: Array, argument: str, hint: str = "") -> Array:
    """The lower Cholesky factor of a covariance matrix that the user gave."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError as error:
        raise ValueError(
            f"{argument} is not positive definite. Check that it is a covariance matrix, with "
            f"variances above zero and no perfect correlation.{hint}"
        ) from error
    spread = np.sqrt(covariance.diagonal())
    if (np.abs(covariance - covariance.T) / spread > 1e-8 * spread[:, None]).any():
        raise ValueError(f"{argument} is not symmetric. Pass the whole covariance matrix.")
    return root


def _per_point(column: Column, points: NewPoints) -> Array:
    try:
        values = np.broadcast_to(column.numbers(), points.shape).reshape(-1)
    except ValueError as error:
        raise ValueError(
            f"{column.argument} has shape {column.values.shape}, but the new points have "
            f"{points.shape}. Pass one value, or one per point."
        ) from error
    if points.present is not None:  # The noise of a missing point may be missing too.
        column = Column(np.where(points.present, values, 1), column.argument)
    refuse(
        column.complete().values <= 0, column.argument, "zero or negative", "It must be positive."
    )
    return values if points.present is None else values[points.present]
