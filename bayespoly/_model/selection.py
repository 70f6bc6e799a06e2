"""How probable each candidate degree is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayespoly._types import Array, Integers, Mask

#: Less probable degrees stay out of the bands: beyond the data, their flare would swamp the rest.
PLAUSIBLE_ODDS = 1 / 20


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The candidate degrees, in rising order, with the evidence and probability of each.

    Attributes
    ----------
    degrees : ndarray of int
    log_evidence : ndarray
        log p(y | degree). It compares degrees under one prior, not priors with each other.
    probability : ndarray
        The evidence times the prior on the degree, summing to 1.
    """

    degrees: Integers
    log_evidence: Array
    probability: Array

    def __post_init__(self) -> None:
        for array in (self.degrees, self.log_evidence, self.probability):
            array.setflags(write=False)

    def __repr__(self) -> str:
        columns = self.degrees, self.log_evidence, self.probability, self.plausible
        rows = (
            f"{degree:6d}  {evidence:12.3f}  {probability:11.3g}{'  plausible' * int(plausible)}"
            for degree, evidence, probability, plausible in zip(*columns, strict=True)
        )
        return "\n".join(["degree  log evidence  probability", *rows])

    @classmethod
    def weigh(
        cls, degrees: Integers, log_evidence: Array, degree_prior: Sequence[float] | None = None
    ) -> "Selection":
        """From the evidence, (degrees,) or (series, degrees), for candidates in any order."""
        prior = prior_weights(degrees, degree_prior)
        if len(degrees) == 1:
            return cls(degrees, log_evidence, np.ones(log_evidence.shape))
        with np.errstate(divide="ignore"):
            log_odds = log_evidence + np.log(prior)
        odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
        order = np.argsort(degrees)
        probability = odds / odds.sum(axis=-1, keepdims=True)
        return cls(degrees[order], log_evidence[..., order], probability[..., order])

    @property
    def best(self) -> Integers:
        """The index of the most probable degree."""
        return np.asarray(self.probability.argmax(axis=-1))

    @property
    def plausible(self) -> Mask:
        """Which degrees the bands cover: those at least 1/20 as probable as the best."""
        best = self.probability.max(axis=-1, keepdims=True)
        return np.asarray(self.probability >= PLAUSIBLE_ODDS * best)


def prior_weights(degrees: Integers, degree_prior: Sequence[float] | None) -> Array:
    if degree_prior is None:
        return np.asarray(1 / (degrees + 1))
    if len(degree_prior) != len(degrees):
        raise ValueError(
            f"degree_prior has {len(degree_prior)} weights, but there are {len(degrees)} candidate "
            f"degrees ({degrees.min()} to {degrees.max()}). Give one weight for each."
        )
    return np.array(degree_prior)
