"""What every posterior of one degree can do, be it exact or sampled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._noise.noise import Noise
from bayespoly._posterior.distribution import Poolable
from bayespoly._posterior.mixture import Mixture
from bayespoly._types import Array


@dataclass(frozen=True)
class Sample:
    """Joint draws, one per row, of the curve and of the noise at average precision."""

    coef: Array  # Chebyshev coefficients
    log_noise: Array  # Chebyshev coefficients of the log of the noise's scale
    noise_dof: Array  # (draws,), infinite for normal noise

    def noise_at(self, matrix: Array) -> Array:
        """The noise's scale, (draws, points)."""
        return np.exp(self.log_noise @ matrix[:, : self.log_noise.shape[1]].T)


class Posterior(Protocol):
    """Beliefs about the Chebyshev coefficients and the noise.

    The `rows` of a method are linear functions of the coefficients, such as a design. Columns
    past this degree's own are ignored.
    """

    @property
    def mean(self) -> Array: ...
    @property
    def root(self) -> Array:
        """root @ rootᵀ is the scale matrix."""

    @property
    def dof(self) -> float: ...
    @property
    def noise(self) -> float:
        """The σ of a point of average precision."""

    @property
    def noise_model(self) -> Noise: ...
    @property
    def hyperparameters(self) -> Mapping[str, float]: ...
    @property
    def columns(self) -> int:
        """How many columns of a design the curve and the noise need."""

    @property
    def cost(self) -> int:
        """About how many numbers the distribution at one point takes."""

    def linear(self, rows: Array) -> Poolable: ...
    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        """The distribution of a new observation at each row of a design."""

    def moment_matched(self) -> "Posterior":
        """A stand-in whose coefficients are a Student-t with the same mean and covariance.

        A closed form returns itself.
        """

    def thinned(self, count: int) -> "Posterior":
        """A stand-in whose `observed` is smooth and mixes about `count` components or fewer.

        A closed form returns itself.
        """

    def mapped(self, matrix: Array, noise_model: Noise) -> "Posterior":
        """That of matrix @ coefficients, whose leading columns reach only leading rows."""

    def draw(self, count: int, rng: np.random.Generator) -> Sample: ...
    def save(self) -> dict[str, Any]:
        """Its `kind` and its fields, as docs/saving.md lists them."""
