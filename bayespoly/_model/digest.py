"""A factor with what it takes to read it: the variables, and the points that are known exactly."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.axes import days_between
from bayespoly._data.observations import Observations
from bayespoly._data.options import read_through
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._types import Array, Data


@dataclass(frozen=True, eq=False)
class Digest:
    variables: Variables
    factor: Factor
    #: Rows of (inputs..., y) that the curve must pass through. The factor's range holds them.
    through: Array

    @classmethod
    def of(cls, data: Observations, degree: int) -> "Digest":
        return cls.unconstrained(data.variables, Factor.of(data, degree))

    @classmethod
    def unconstrained(cls, variables: Variables, factor: Factor) -> "Digest":
        return cls(variables, factor, np.empty((0, len(variables.axes) + 1)))

    def passing(self, through: Data) -> "Digest":
        """The same data, with the user's `through` argument."""
        if through is None:
            return self
        points = read_through(through, self.variables)
        factor = self.factor.widened(self.factor.design.including(points[:, :-1]))
        return Digest(self.variables, factor, points)

    def merge(self, other: "Digest") -> "Digest":
        """Both data sets, with dates counted from the first in either."""
        later = _days_between_origins(self.variables, other.variables)
        pairs = zip(self.variables.axes, other.variables.axes, later, strict=True)
        axes = tuple(a if days >= 0 else replace(a, origin=b.origin) for a, b, days in pairs)
        variables = replace(self.variables, axes=axes)
        mine, theirs = self._counted_as(variables), other._counted_as(variables)
        return Digest(variables, mine.factor.merge(theirs.factor), mine.through)

    def _counted_as(self, variables: Variables) -> "Digest":
        shift = _days_between_origins(variables, self.variables)
        through = self.through + np.append(shift, 0)
        return Digest(variables, self.factor.shifted(shift), through)


def _days_between_origins(start: Variables, end: Variables) -> Array:
    origins = ((a.origin, b.origin) for a, b in zip(start.axes, end.axes, strict=True))
    return np.array([0.0 if a is None or b is None else days_between(a, b) for a, b in origins])
