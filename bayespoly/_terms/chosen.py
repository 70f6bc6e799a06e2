"""The terms of several inputs that the evidence chose."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayespoly._numerics.cached import cached_property
from bayespoly._terms.polynomial import Polynomial, read_exponents
from bayespoly._types import Array, Integers, Mask


@dataclass(frozen=True, eq=False)
class Chosen(Polynomial):
    """The terms that matter, by degree, and then the doubtful ones.

    The data neither show a doubtful term nor rule it out. All of them enter at the degree after the
    last that matters, so they widen the bands and stay out of the equation.
    """

    #: The learnt log prior variance of each coefficient, over the noise's.
    log_variances: Array
    #: How many of the terms matter.
    listed: int
    #: The highest power of each input that the data's tails support.
    limits: Integers

    @classmethod
    def load(cls, lower: Array, upper: Array, fields: dict[str, Any]) -> Self:
        exponents, listed = read_exponents(fields["exponents"], len(lower)), fields["listed"]
        logs, limits = np.array(fields["log_variances"], float), np.array(fields["limits"], int)
        if logs.shape != (len(exponents),) or not (abs(logs) < 1e3).all():
            raise ValueError("each term needs a finite log variance")
        if limits.shape != lower.shape or type(listed) is not int or not 0 < listed <= len(logs):
            raise ValueError("the limits or the count of listed terms do not suit the terms")
        read_exponents(fields["exponents"][:listed], len(lower))
        return cls(lower, upper, exponents, logs, listed, limits)

    def save(self) -> dict[str, Any]:
        names = "degree", "exponents", "log_variances", "listed", "limits"
        return {name: getattr(self, name) for name in names}

    @cached_property
    def orders(self) -> Integers:
        orders = self.exponents.sum(axis=1)
        orders[self.listed :] = orders[self.listed - 1] + 1
        return np.asarray(orders)

    @property
    def listed_degree(self) -> int:
        """The highest degree of a term that matters."""
        return int(self.orders[self.listed - 1])

    def of_inputs(self, free: Mask) -> Polynomial:
        rest, kept = super().of_inputs(free), np.asarray(~self.exponents[:, ~free].any(axis=1))
        if rest.inputs == 1:
            return rest
        chosen = self.log_variances[kept], int(kept[: self.listed].sum()), self.limits[free]
        return Chosen(rest.lower, rest.upper, rest.exponents, *chosen)

    def up_to(self, degree: int) -> Self:
        if (size := int(self.orders.searchsorted(degree, side="right"))) == self.size:
            return self
        return replace(
            self,
            _exponents=self.exponents[:size],
            log_variances=self.log_variances[:size],
            listed=min(size, self.listed),
        )
