"""The inputs and the response of a fit, by name, and how new points are matched to them."""

import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bayespoly._data.axes import Axis, saved_as
from bayespoly._data.columns import Column
from bayespoly._data.containers import (
    column_of,
    depth,
    is_pandas,
    labels_of,
    numbers_among,
    position_of_key,
    split_last,
)
from bayespoly._data.units import Unit
from bayespoly._types import Array, Data


@dataclass(frozen=True)
class Variables:
    axes: tuple[Axis, ...]
    response: str = "y"
    #: Whether x came as a table, one column per input, and whether its columns had names.
    tabular: bool = False
    named: bool = False
    #: The number that labelled each column, or None; empty if none did.
    numbers: tuple[float | None, ...] = ()
    response_unit: Unit = field(default_factory=Unit)
    weight_unit: Unit = field(default_factory=Unit)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    def response_axis(self, orders: Sequence[int] = ()) -> Axis:
        """That of y, differentiated so often by each input; an order of −1 integrates."""
        unit = self.response_unit
        for axis, order in zip(self.axes, orders, strict=False):
            if order and self.response_unit:
                unit *= axis.step**-order
        return Axis(self.response, physical=unit)

    def only_axis(self, call: str) -> Axis:
        if len(self.axes) > 1:
            raise ValueError(
                f"{call} needs a fit with one input, and this one has {len(self.axes)} "
                f"({', '.join(self.names)})."
            )
        return self.axes[0]

    def find(self, key: object, argument: str) -> int:
        """The position of an input that is given by name, by its column's label or by position."""
        count = len(self.axes)
        locate = partial(position_of_key, count=count, names=self.names, labels=self.numbers)
        if (found := locate(key)) is None:
            counted = all(locate(position) == position for position in range(count))
            raise ValueError(
                f"{argument} must name an input ({', '.join(map(repr, self.names))})"
                f"{f' or give its position (0 to {count - 1})' * counted}, not {key!r}."
            )
        return found

    def columns(self, x: Data, argument: str = "x") -> list[Column]:
        """One column per input, all of one shape."""
        if is_pandas(x, "Series") and len(self.axes) > 1:
            x = x.to_dict()
        if (labels := input_labels(x)) is not None:
            by_name = self.named or set(labels) == set(self.names)
            names = self.names if by_name else tuple(labels)
            if absent := [name for name in names if name not in labels]:
                raise ValueError(f"{argument} lacks the columns {absent}. It has {list(labels)}.")
            return self._read({f"{argument}[{n!r}]": column_of(x, labels[n]) for n in names})
        if len(self.axes) > 1 or (self.tabular and depth(x) == 2):
            return self._read(split_columns(x, argument))
        return self._read({argument: x})

    def points(self, x: Data, argument: str = "x") -> tuple[Array, tuple[int, ...]]:
        """Points that must all be present, as rows of floats; and the shape that they came in."""
        columns = [column.complete() for column in self.columns(x, argument)]
        measured = np.broadcast_arrays(*map(Axis.measure, self.axes, columns))
        return as_rows([values.reshape(-1) for values in measured]), measured[0].shape

    def save(self) -> dict[str, Any]:
        """In types that JSON has."""
        return {
            "inputs": [axis.save() for axis in self.axes],
            "response": self.response,
            "tabular": self.tabular,
            "named": self.named,
            "numbers": list(self.numbers),
            "response_unit": str(self.response_unit) or None,
            "weight_unit": str(self.weight_unit) or None,
        }

    @classmethod
    def load(cls, saved: Mapping[str, Any]) -> "Variables":
        """The reverse of `save`. Raises KeyError, TypeError or ValueError for anything else."""
        axes = tuple(map(Axis.load, saved_as(list, saved, "inputs")))
        names, named = [axis.name for axis in axes], saved_as(bool, saved, "named")
        if not axes or len(set(names)) < len(names):
            raise ValueError("there must be inputs, each with a name of its own")
        labels = tuple(saved_as(list | None, saved, "numbers") or ())
        if len(labels) not in (0, len(axes)) or {*map(type, labels)} - {int, float, type(None)}:
            raise ValueError("numbers must hold a number or null for each input")
        if "numbers" not in saved and named:  # Version 1 knew such labels only by their names.
            found = (re.fullmatch(r"x(-?\d+(\.\d+)?)", name) for name in names)
            labels = numbers_among([match and float(match[1]) for match in found])
        units = (saved_as(str | None, saved, key) for key in ("response_unit", "weight_unit"))
        response, tabular = saved_as(str, saved, "response"), saved_as(bool, saved, "tabular")
        return cls(axes, response, tabular, named, labels, *map(Unit.named, units))

    def _read(self, columns: dict[str, Data]) -> list[Column]:
        if len(columns) != len(self.axes):
            raise ValueError(
                f"The points have {len(columns)} columns, but the fit has {len(self.axes)} inputs "
                f"({', '.join(self.names)}). Pass one row per point and one column per input."
            )
        pairs = zip(columns.items(), self.axes, strict=True)
        return [axis.column(data, label) for (label, data), axis in pairs]


def input_labels(x: Data) -> dict[str, Any] | None:
    """The labels of a table's columns, by their names as inputs; None if `x` is no table."""
    if (labels := labels_of(x)) is None:
        return None
    # A column labelled by a number, such as a wavelength, must not read as one in the equation.
    named = {f"x{a}" if isinstance(a, numbers.Number) else str(a): a for a in labels}
    if len(named) < len(labels):
        raise ValueError(f"The columns of x must have different names, but are {labels}.")
    return named


def split_columns(table: Data, argument: str) -> dict[str, Data]:
    return {f"{argument}[:, {j}]": column for j, column in enumerate(split_last(table))}


def as_rows(columns: Sequence[Array]) -> Array:
    """The columns side by side, each contiguous; a single one is not copied."""
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns).T
