"""The inputs and the response of a fit, by name, and how new points are matched to them."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.columns import Column, is_pandas
from bayespoly._types import Array, Data


@dataclass(frozen=True)
class Variables:
    axes: tuple[Axis, ...]
    response: str = "y"
    #: Whether x came as a table, one column per input, and whether its columns had names.
    tabular: bool = False
    named: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(axis.name for axis in self.axes)

    def only_axis(self, call: str) -> Axis:
        if len(self.axes) > 1:
            raise ValueError(
                f"{call} needs a fit with one input, and this one has {len(self.axes)} "
                f"({', '.join(self.names)})."
            )
        return self.axes[0]

    def columns(self, x: Data, argument: str = "x") -> list[Column]:
        """One column per input, all of one shape."""
        if is_pandas(x, "Series") and len(self.axes) > 1:
            x = x.to_dict()
        if has_columns(x):
            table = {input_name(label): x[label] for label in column_names(x)}
            by_name = self.named or set(table) == set(self.names)
            names = self.names if by_name else tuple(table)
            if absent := [name for name in names if name not in table]:
                raise ValueError(f"{argument} lacks the columns {absent}. It has {list(table)}.")
            return self._read({f"{argument}[{name!r}]": table[name] for name in names})
        if len(self.axes) > 1 and isinstance(x, list | tuple):
            x = np.array(x, dtype=object)  # A row may hold both a date and a number.
        if len(self.axes) > 1 or (self.tabular and np.ndim(x) == 2):
            return self._read(split_columns(np.atleast_1d(np.asanyarray(x)), argument))
        return self._read({argument: x})

    def points(self, x: Data, argument: str = "x") -> tuple[Array, tuple[int, ...]]:
        """New points as rows of floats, and the shape that results for them should take."""
        columns = [column.complete() for column in self.columns(x, argument)]
        measured = np.broadcast_arrays(*map(Axis.measure, self.axes, columns))
        return as_rows([values.reshape(-1) for values in measured]), measured[0].shape

    def _read(self, columns: dict[str, Data]) -> list[Column]:
        if len(columns) != len(self.axes):
            raise ValueError(
                f"The points have {len(columns)} columns, but the fit has {len(self.axes)} inputs "
                f"({', '.join(self.names)}). Pass one row per point and one column per input."
            )
        pairs = zip(columns.items(), self.axes, strict=True)
        return [axis.column(data, label) for (label, data), axis in pairs]


def has_columns(x: Data) -> bool:
    return isinstance(x, dict) or (hasattr(x, "columns") and not is_pandas(x, "Series"))


def column_names(x: Data) -> list[object]:
    names = list(x if isinstance(x, dict) else x.columns)
    if len(set(map(input_name, names))) < len(names):
        raise ValueError(f"The columns of x must have different names, but are {names}.")
    return names


def input_name(label: object) -> str:
    """A column labelled by a number, such as a wavelength, must not read as one in the equation."""
    return f"x{label}" if isinstance(label, numbers.Number) else str(label)


def split_columns(table: Data, argument: str) -> dict[str, Data]:
    return {f"{argument}[:, {j}]": table[..., j] for j in range(table.shape[-1])}


def as_rows(columns: Sequence[Array]) -> Array:
    """The columns side by side, each contiguous; a single one is not copied."""
    return columns[0][:, None] if len(columns) == 1 else np.stack(columns).T


def name_of(data: Data, default: str) -> str:
    if is_pandas(data, "DataFrame") and data.shape[1] == 1:
        return str(data.columns[0])
    # A Dask array's name is that of its tasks, which means nothing to a person.
    name = None if hasattr(data, "numblocks") else getattr(data, "name", None)
    return default if name is None else str(name)
