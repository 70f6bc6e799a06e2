"""How long and how carefully to sample."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespoly._data.options import read_whole


@dataclass(frozen=True)
class Effort:
    draws: int
    tune: int
    chains: int
    target_accept: float


@dataclass(frozen=True)
class Options:
    """What the user asked of the sampler. Whatever is None is raised when a run needs it."""

    draws: int | None
    tune: int | None
    chains: int
    target_accept: float | None
    cores: int | None
    progress: bool
    #: Each degree's random numbers derive from this, so they do not depend on the other degrees.
    entropy: int

    @classmethod
    def read(
        cls,
        draws: Any,
        tune: Any,
        chains: Any,
        target_accept: Any,
        cores: Any,
        progress: bool,
        rng: np.random.Generator,
    ) -> "Options":
        is_share = isinstance(target_accept, numbers.Real) and 0 < float(target_accept) < 1
        if not (is_share or target_accept is None):
            raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
        return cls(
            None if draws is None else read_whole(draws, "draws", 10),
            None if tune is None else read_whole(tune, "tune", 10),
            read_whole(chains, "chains", 1),
            None if target_accept is None else float(target_accept),
            None if cores is None else read_whole(cores, "cores", 1),
            bool(progress),
            int(rng.integers(2**63)),
        )

    def rng(self, degree: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.entropy, degree, purpose])

    def effort(self, draws: int, tune: int, target_accept: float) -> Effort:
        """The user's own figures, and these where there are none."""
        return Effort(
            self.draws or draws, self.tune or tune, self.chains, self.target_accept or target_accept
        )
