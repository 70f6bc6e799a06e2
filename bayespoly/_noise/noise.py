"""A noise model: what the user stated, and the parts that were learnt."""

from dataclasses import dataclass

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._data.uncertainty import NewNoise, Uncertainty
from bayespoly._noise.rows import Rows
from bayespoly._types import Array


@dataclass(frozen=True, eq=False)
class Noise:
    """It turns observations into rows that can be whitened, and gives the noise of new points."""

    #: The kind and the scale of what the user said, without the values for each point.
    stated: Uncertainty
    #: The spread of a row of precision 1. A posterior's `noise` is the σ of such a row.
    scale: float = 1.0

    @classmethod
    def as_stated(cls, noise: Uncertainty) -> "Noise":
        return cls(Uncertainty(noise.kind, noise.scale), noise.scale)

    def rows(self, data: Observations) -> Rows:
        return Rows.of(data)

    def of_new(self, new: NewNoise) -> tuple[Array, bool]:
        """The noise of new points in multiples of the posterior's; or if True, their own σ."""
        spread = new.values / np.sqrt(new.replicates)
        return (spread, True) if new.known else (spread / self.scale, False)


UNSTATED = Noise(Uncertainty())
