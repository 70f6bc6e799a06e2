"""The points that a fit is asked about. One that is missing gets NaN for an answer."""

from dataclasses import dataclass

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.variables import Variables, as_rows
from bayespoly._types import Array, Data, Mask


@dataclass(frozen=True, eq=False)
class NewPoints:
    #: Those that are present, (points, inputs).
    rows: Array
    #: The shape that results should take.
    shape: tuple[int, ...]
    #: Which entries of the flattened result the rows are; None if all.
    present: Mask | None = None

    @classmethod
    def read(cls, variables: Variables, x: Data, argument: str = "x") -> "NewPoints":
        columns = variables.columns(x, argument)
        gaps = [column.gaps(allowed=True) is not None for column in columns]
        return cls.of(list(map(Axis.measure, variables.axes, columns)), complete=not any(gaps))

    @classmethod
    def of(cls, columns: list[Array], complete: bool = False) -> "NewPoints":
        """From floats that broadcast together."""
        columns = list(np.broadcast_arrays(*columns))
        rows = as_rows([values.reshape(-1) for values in columns])
        if complete or (present := ~np.isnan(rows).any(axis=1)).all():
            return cls(rows, columns[0].shape)
        return cls(rows[present], columns[0].shape, np.asarray(present))

    def fill(self, values: Array) -> Array:
        """Results for the rows, along the first axis, in the shape that the user gave."""
        if self.present is not None:
            found, values = values, np.full((len(self.present), *values.shape[1:]), np.nan)
            values[self.present] = found
        return values.reshape(self.shape + values.shape[1:])[()]
