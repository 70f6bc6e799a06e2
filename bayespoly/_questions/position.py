"""The distribution of a point in the space of the inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.variables import Variables
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.draws import from_draws
from bayespoly._types import Array, Data


def position_of(draws: Array, variables: Variables) -> Distribution:
    """From draws of shape (inputs, draws)."""
    if len(draws) == 1:
        return _coordinate(draws, variables.axes[0])
    return Position(
        shape=(len(draws),),
        _axis=_Axes("position", axes=variables.axes),
        _variables=variables,
        _draws=draws,
        **from_draws(lambda index: draws[index], draws.shape[1]),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Position(Distribution):
    """The distribution of a point, one entry per input. Index it by name or position for one."""

    _variables: Variables = field(kw_only=True)
    _draws: Array = field(kw_only=True)

    def __getitem__(self, key: str | int) -> Distribution:
        return self._entry(self._variables.find(key, "The key"))

    def _entry(self, column: int) -> Distribution:
        return _coordinate(self._draws[column, None], self._variables.axes[column])

    def __iter__(self) -> Any:
        return map(self._entry, range(self.shape[0]))

    def __repr__(self) -> str:
        entries = zip(self._variables.names, self, strict=True)
        return "{" + ", ".join(f"{name!r}: {entry!r}" for name, entry in entries) + "}"

    def _measure(self, value: Data) -> Array:
        points, shape = self._variables.points(value, "value")
        return points.reshape(shape + self.shape)


@dataclass(frozen=True)
class _Axes(Axis):
    """One axis for each entry of the last dimension. Dates among them make an array of objects."""

    axes: tuple[Axis, ...] = ()

    def restore(self, values: Array) -> Any:
        return self._each(Axis.restore, values)

    def restore_length(self, values: Array) -> Any:
        return self._each(Axis.restore_length, values)

    def _each(self, restore: Callable[[Axis, Array], Any], values: Array) -> Any:
        if all(axis.kind == "number" for axis in self.axes):
            return values
        rows = values.reshape(-1, len(self.axes))
        result = np.empty(rows.shape, object)
        for column, axis in enumerate(self.axes):
            result[:, column] = np.fromiter(restore(axis, rows[:, column]), object)
        return result.reshape(values.shape)


def _coordinate(draws: Array, axis: Axis) -> Distribution:
    return Distribution(shape=(), _axis=axis, **from_draws(lambda i: draws[i], draws.shape[1]))
