"""What a sampled fit records of its chains."""

from dataclasses import dataclass
from typing import Any

from bayespoly._model.method import Method


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling(Method):
    name = "sampling"
    from_factor = False

    chains: int
    #: The fields of `Convergence`.
    convergence: dict[str, Any]
    #: The standard error of the log evidence of each degree that was weighed.
    log_evidence_error: list[float]
    #: The arguments of `to_arviz` that make `idata`.
    idata: dict[str, Any]
