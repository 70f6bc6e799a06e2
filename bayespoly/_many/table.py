"""The data of many series: checked once, and then read a block of columns at a time."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayespoly._data.axes import Axis
from bayespoly._data.columns import read_column
from bayespoly._data.containers import (
    check_indexes,
    column_of,
    depth,
    is_xarray,
    labels_of,
    name_of,
    numbers_among,
    position_of_key,
    select_columns,
)
from bayespoly._data.observations import NoRows, Observations, observe, refuse_bad_noise
from bayespoly._data.options import check_choice
from bayespoly._data.uncertainty import NoiseKind, at_most_one, read_sigma
from bayespoly._data.units import Unit
from bayespoly._data.variables import Variables
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Data, Index, Mask, Missing

_BLOCK_VALUES = 2**21
_MAX_COPIED = 2**22


@dataclass(frozen=True)
class Block:
    """Some series, one in each row, over the rows of x that are usable."""

    y: Array  # Zero where absent.
    present: Mask
    #: Each point's σ, or its 1/√weight: (series or 1, points or 1).
    spread: Array


@dataclass(frozen=True, eq=False)
class Table:
    #: x and its variables. Its y is a placeholder.
    shared: Observations
    values: NDArray[Any]
    names: tuple[str, ...] | None
    missing: Missing
    noise_kind: NoiseKind
    #: `sigma` or `weights`: (points or 1, series or 1).
    noise: Array
    #: Of each series, if `values` is too large to copy and so is still the caller's array.
    checksums: NDArray[np.uint64] | None
    #: The x of each series, in the shape of `values`. Then `shared.x` only spans their range.
    own_x: Array | None = None
    #: The number that labelled each series, or None; empty if none did.
    numbers: tuple[float | None, ...] = ()

    @classmethod
    def read(
        cls, x: Data, y: Data, sigma: Data, weights: Data, missing: Missing,
        x_per_series: bool | None = None,
    ) -> "Table":  # fmt: skip
        at_most_one(sigma=sigma, weights=weights)
        check_choice("missing", missing, ("raise", "drop"))
        sigma, weights = _matched(sigma, "sigma", y), _matched(weights, "weights", y)
        x = _matched(x, "x", y) if x_per_series else x
        check_indexes({"x": x, "Y": y, "sigma": sigma, "weights": weights})
        values, unit = _read_y(y)
        if x_per_series is None:
            _refuse_if_ambiguous(x, y, values.shape)
        shared, own_x = (_read_own_x if x_per_series else _read_x)(x, values.shape, missing)
        kind, noise, weight_unit = _read_noise(sigma, weights, values.shape, missing, unit)
        variables = replace(shared.variables, response_unit=unit, weight_unit=weight_unit)
        labels, small = labels_of(y), values.size <= _MAX_COPIED
        return cls(
            replace(shared, variables=variables), values.copy() if small else values,
            None if labels is None else tuple(map(str, labels)), missing, kind, noise,
            None if small else _checksums(values), own_x, numbers_among(labels or ()),
        )  # fmt: skip

    def find(self, key: object) -> int:
        """The position of a series that is given by name, by its column's label or by position."""
        if not isinstance(key, Real) and str(key) in (self.names or ()):
            key = str(key)  # Such as a date, or a pair of labels.
        if not isinstance(key, str | Real):
            raise TypeError("Pass one series' position or name. For several, slice the arrays.")
        if (found := position_of_key(key, len(self), self.names or (), self.numbers)) is not None:
            return found
        if not isinstance(key, Integral):
            raise KeyError(f"No series is named {key!r}. Use a column of Y, or a position.")
        if -len(self) <= int(key) < len(self):
            raise KeyError(
                f"No series is labelled {key}, and among these labels a position could be mistaken "
                f"for one. For the position, use fits[fits.names[{key}]]."
            )
        raise IndexError(f"There is no series {key} among {len(self)}.")

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def slices(self) -> list[slice]:
        return blocks(len(self), _BLOCK_VALUES // len(self.values))

    def block(self, series: Index) -> Block:
        values = self.values[:, series]
        if self.checksums is not None and (self.checksums[series] != _checksums(values)).any():
            raise ValueError("Y has been overwritten since these fits were made. Fit it again.")
        column = read_column(values, "Y")
        remedy = "Pass missing='drop' to give each series its own gaps."
        try:
            gaps = column.gaps(self.missing == "drop", remedy)
        except ValueError:
            read_column(self.values, "Y").gaps(self.missing == "drop", remedy)  # Count them all.
            raise
        noise = self.noise if self.noise.shape[1] == 1 else self.noise[:, series]
        usable = noise > 0
        if self.own_x is not None:
            gaps = np.isnan(self.own_x[:, series]) | (False if gaps is None else gaps)
        present = np.broadcast_to(usable if gaps is None else usable & ~gaps, values.shape)
        spread = np.where(usable, noise, 1) ** (-0.5 if self.noise_kind == "weights" else 1)
        y = column.values if present.all() else np.where(present, column.values, 0)
        if (kept := self.shared.kept) is not None:
            y, present, spread = (
                y[kept],
                present[kept],
                spread if len(spread) == 1 else spread[kept],
            )
        return Block(y.T, present.T, spread.T)

    def observations(self, index: int) -> Observations:
        """One series, as `bp.fit` would have read it, but with dates counted as for all."""
        block = self.block(slice(index, index + 1))
        present, kept = block.present[0], np.zeros(len(self.values), dtype=bool)
        kept[self.shared.rows[present]] = True
        spread = np.broadcast_to(block.spread[0], present.shape)[present]
        noise = {
            "sigma": {"sigma": block.spread[0, 0]},
            "sigmas": {"sigma": spread},
            "weights": {"weights": spread**-2.0},
        }.get(self.noise_kind, {})
        x = self.shared.x if self.own_x is None else self.own_x[:, index]
        data = observe(x[present], block.y[0, present], **noise)
        response = "y" if self.names is None else self.names[index]
        variables = replace(self.shared.variables, response=response)
        return replace(data, variables=variables, kept=None if kept.all() else kept)


def _matched(data: Data, argument: str, y: Data) -> Data:
    """An argument with its dimensions and its series in the order of Y's, if both have labels."""
    if is_xarray(data) and is_xarray(y) and set(data.dims) <= set(y.dims):
        data = data.expand_dims([dim for dim in y.dims if dim not in data.dims]).transpose(*y.dims)
    own, wanted = _series_labels(data), _series_labels(y)
    if own is None or wanted is None or len(own) == 1 or own == wanted:
        return data
    if set(own) != set(wanted) or len(set(own)) < len(own):
        raise ValueError(
            f"{argument} and Y have different columns, so it is unclear which belong together. "
            "Name them alike, or pass .to_numpy() to pair them by position."
        )
    return data.loc[:, wanted] if is_xarray(data) else select_columns(data, wanted)


def _series_labels(data: Data) -> list[Any] | None:
    if is_xarray(data) and data.ndim == 2 and data.dims[1] in data.indexes:
        return list(data.indexes[data.dims[1]])
    return labels_of(data)


def _read_y(y: Data) -> tuple[NDArray[Any], Unit]:
    # Plain arrays of any precision are converted block by block, to bound the memory.
    if type(y) in (np.ndarray, np.memmap, np.ma.MaskedArray) and y.dtype.kind in "fiu":
        values, unit = y, Unit()
    else:
        column = read_column(y, "Y")
        values, unit = column.numbers(), column.unit
        values = values if column.masked is None else np.ma.array(values, mask=column.masked)
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(
            f"Y must have shape (points, series), not {values.shape}. For one series, use bp.fit."
        )
    return values, unit


def _refuse_if_ambiguous(x: Data, y: Data, shape: tuple[int, ...]) -> None:
    """Columns of x that could each belong to a series, and have no names that say otherwise."""
    if (labels := labels_of(x)) is None:
        columns = np.shape(x[0] if isinstance(x, list | tuple) and x else x)[-1:]
        ambiguous = depth(x) == 2 and columns == shape[1:]
    else:
        ambiguous = set(labels) in (set(_series_labels(y) or ()), set(range(shape[1])))
    if ambiguous and shape[1] > 1:
        raise ValueError(
            f"x and Y both have {shape[1]} columns. Pass x_per_series=True if each series has its "
            "own x, or x_per_series=False if they are inputs that all the series share."
        )


def _read_own_x(x: Data, shape: tuple[int, ...], missing: Missing) -> tuple[Observations, Array]:
    column = read_column(x, "x")
    if column.values.shape != shape:
        raise ValueError(
            f"With x_per_series, x needs the shape of Y, {shape}, not {column.values.shape}. "
            "Pad shorter series with NaN, and pass missing='drop'."
        )
    gaps = column.gaps(missing == "drop", "Pass missing='drop' to give each series its own gaps.")
    if not shape[0] or (gaps is not None and gaps.all()):
        raise NoRows("There are no rows to fit: x has no values. Pass at least two points.")
    axis = Axis.of(column, name_of(x, "x"))
    own = axis.measure(column).copy()
    span = np.linspace(np.nanmin(own), np.nanmax(own), shape[0])[:, None]
    return Observations(Variables((axis,)), span, np.zeros(shape[0])), own


def _read_x(x: Data, shape: tuple[int, ...], missing: Missing) -> tuple[Observations, None]:
    labels = labels_of(x)
    count = len(column_of(x, labels[0]) if labels else x)
    if count != shape[0]:
        remedy = "Transpose Y." if count == shape[1] else "Pass one row of Y for each x."
        raise ValueError(f"x and Y differ in length: {count} and {shape[0]}. {remedy}")
    shared = observe(x, np.zeros(count), missing=missing)
    return replace(shared, x=shared.x.copy(order="K")), None


def _read_noise(
    sigma: Data, weights: Data, shape: tuple[int, ...], missing: Missing, unit: Unit
) -> tuple[NoiseKind, Array, Unit]:
    if sigma is None and weights is None:
        return "unknown", np.ones((1, 1)), Unit()
    name = "weights" if sigma is None else "sigma"
    column = read_column(weights, name) if sigma is None else read_sigma(sigma, unit)
    column.gaps(missing == "drop", "Pass missing='drop' to leave those points out.")
    values = column.numbers()
    refuse_bad_noise(name, values)
    table = values.reshape(-1, 1) if values.ndim < 2 else values
    if table.ndim > 2 or any(n not in (1, m) for n, m in zip(table.shape, shape, strict=True)):
        raise ValueError(
            f"{name} has shape {values.shape}. Pass one value, one per row ({shape[0]},), one per "
            f"series (1, {shape[1]}), or one for each value of Y {shape}."
        )
    if sigma is None:
        return "weights", table.copy(), column.unit
    return "sigma" if len(table) == 1 else "sigmas", table.copy(), Unit()


def _checksums(values: NDArray[Any]) -> NDArray[np.uint64]:
    bits = np.asarray(values).view(f"u{min(values.itemsize, 8)}")
    return np.asarray(bits.sum(axis=0, dtype=np.uint64))
