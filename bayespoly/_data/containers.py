"""The containers that users hold data in: their columns, their names and their row labels.

Data frames are read through Narwhals. No library is imported unless the data come from it.
"""

import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayespoly._types import Data

_PLAIN = (np.ndarray, np.generic, list, tuple, range, float, int, str)


def comes_from(data: Data, module: str, *classes: str) -> bool:
    """Whether `data` is of one of the module's `classes`, found out without importing it."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(data, tuple(getattr(loaded, c, ()) for c in classes))


def is_pandas(data: Data, *classes: str) -> bool:
    return comes_from(data, "pandas", *classes)


def is_xarray(data: Data) -> bool:
    return comes_from(data, "xarray", "DataArray")


def without_labels(data: Data) -> Data:
    """The array inside a DataArray; anything else as it is."""
    if not is_xarray(data):
        return data
    # As an array, zoned dates lose their zone in some versions of xarray.
    may_be_dates = data.dtype.kind in "OM" and data.ndim == 1 and data.name in data.indexes
    return data.to_index() if may_be_dates else data.data


def is_chunked(data: Data) -> bool:
    """Whether Dask holds the values, be it inside an xarray or a quantity."""
    dask = sys.modules.get("dask")
    return dask is not None and bool(dask.is_dask_collection(data))


def as_narwhals(data: Data) -> Any:
    """A data frame or series of any library, behind Narwhals' interface; else None."""
    if data is None or isinstance(data, _PLAIN):
        return None
    import narwhals.stable.v2 as nw

    if comes_from(data, "pyarrow", "Array", "RecordBatch"):
        import pyarrow as pa

        data = pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data)
    try:
        found = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"The columns must have different names. {error}") from None
    if isinstance(found, nw.LazyFrame) and not found.implementation.is_dask():
        raise TypeError(
            f"The rows of a {type(data).__name__} have no fixed order. Collect it first, and take "
            "all the arguments from the result."
        )
    return found if isinstance(found, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def labels_of(data: Data) -> list[Any] | None:
    """The labels of a table's columns; None if `data` is no table."""
    if isinstance(data, Mapping):
        return list(data)
    if comes_from(data, "astropy.table", "Table", "Row"):
        return list(data.colnames)
    if type(data) in (np.ndarray, np.recarray, np.ma.MaskedArray) and data.dtype.names:
        return list(data.dtype.names)
    # Narwhals refuses repeated labels, which the series of `fit_many` may have.
    frame = data if is_pandas(data, "DataFrame") else as_narwhals(data)
    return list(frame.columns) if hasattr(frame, "columns") else None


def column_of(table: Data, label: Any) -> Data:
    """One column, in the table's own library."""
    frame = None if is_pandas(table, "DataFrame") else as_narwhals(table)
    if frame is None or is_chunked(table):
        return table[label]
    return frame.get_column(label)


def select_columns(table: Data, labels: list[Any]) -> Data:
    """The table with these columns, in this order."""
    frame = None if is_pandas(table, "DataFrame") else as_narwhals(table)
    return table[labels] if frame is None else frame[:, labels].to_native()


def name_of(data: Data, default: str) -> str:
    """What a column, or a table of one column, is called."""
    if (labels := labels_of(data)) is not None:
        name = labels[0] if len(labels) == 1 else None
    elif comes_from(data, "astropy.units", "Quantity") or comes_from(
        data, "astropy.time", "TimeBase"
    ):
        name = data.info.name
    else:  # A Dask array's name is that of its tasks, which means nothing to a person.
        name = None if comes_from(data, "dask.array", "Array") else getattr(data, "name", None)
    return default if name is None else str(name) or default


def numbers_among(labels: Sequence[Any]) -> tuple[float | None, ...]:
    """Each label that is a number, and None for the others; empty if there is none."""
    found = tuple(float(a) if isinstance(a, numbers.Real) and a == a else None for a in labels)
    return found if set(found) - {None} else ()


def position_of_key(
    key: Any, count: int, names: Sequence[str], labels: Sequence[float | None]
) -> int | None:
    """Where a column is, given its name, the number among `labels` that it had, or its position.

    If one position is the label of another column, none can be told from a label, so none counts.
    """
    if isinstance(key, str):
        return names.index(key) if key in names else None
    if isinstance(key, numbers.Real) and key in labels:
        return labels.index(key)
    clash = any(a is not None and a != j and a % 1 == 0 <= a < count for j, a in enumerate(labels))
    is_position = isinstance(key, int | np.integer) and -count <= key < count
    return int(key) % count if is_position and not clash else None


def depth(data: Data) -> int:
    """The number of dimensions, without converting a list, which may hold quantities."""
    if isinstance(data, list | tuple):
        return 1 + (depth(data[0]) if data else 0)
    return int(np.ndim(data))


def split_last(data: Data) -> list[Data]:
    """The entries along the last axis, each keeping its type, unit and mask."""
    if depth(data) < 2:
        return list(data) if depth(data) else [data]
    if not isinstance(data, list | tuple):
        array = data if hasattr(data, "ndim") else np.asarray(data)
        return [array[..., j] for j in range(array.shape[-1])]
    rows = list(map(split_last, data))
    if len(set(map(len, rows))) > 1:
        raise ValueError("The points have rows of unequal length. Make them rectangular.")
    return list(zip(*rows, strict=True))


def check_indexes(arguments: Mapping[str, Data]) -> None:
    """Rows are paired by position, so their labels must not say otherwise."""
    first: dict[object, tuple[str, Any]] = {}
    for name, data in arguments.items():
        for dimension, index in _row_labels(data):
            for along, (other, theirs) in first.items():
                differ = len(index) == len(theirs) and not index.equals(theirs)
                # Labels of another dimension or library conflict only if they are the same ones.
                if differ and (along == dimension or set(index) == set(theirs)):
                    raise ValueError(
                        f"{other} and {name} have different indexes, so it is unclear which rows "
                        "belong together. Align them first, or pass .to_numpy() to pair them by "
                        "position."
                    )
            first.setdefault(dimension, (name, index))


def _row_labels(data: Data) -> list[tuple[object, Any]]:
    """The index, if any, with the name of xarray's dimension; those of pandas go under None."""
    if is_pandas(data, "Series", "DataFrame"):
        return [(None, data.index)]
    along = data.dims[:1] if is_xarray(data) else ()
    return [(name, data.indexes[name]) for name in along if name in data.indexes]
