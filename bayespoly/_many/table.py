"""The data of many series: checked once, and then read a block of columns at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayespoly._data.columns import read_column
from bayespoly._data.containers import check_indexes, is_pandas
from bayespoly._data.observations import Observations, observe, refuse_bad_noise
from bayespoly._data.uncertainty import NoiseKind, at_most_one
from bayespoly._model.copies import Repeats
from bayespoly._model.model import Model
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Data, Mask, Missing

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
    repeats: Repeats | None

    @classmethod
    def read(
        cls, x: Data, y: Data, sigma: Data, weights: Data, missing: Missing, model: Model
    ) -> "Table":
        at_most_one(sigma=sigma, weights=weights)
        check_indexes({"x": x, "Y": y, "sigma": sigma, "weights": weights})
        sigma, weights = _matched(sigma, "sigma", y), _matched(weights, "weights", y)
        # Plain arrays of any precision are converted block by block, to bound the memory.
        plain = isinstance(y, np.ndarray) and y.dtype.kind in "fiu"
        values = y if plain else _converted(y)
        if values.ndim != 2 or not values.shape[1]:
            raise ValueError(
                f"Y must have shape (points, series), not {values.shape}. "
                "For one series, use bp.fit."
            )
        shared = _read_x(x, values.shape, missing)
        names = tuple(map(str, y.columns)) if is_pandas(y, "DataFrame") else None
        kind, noise = _read_noise(sigma, weights, values.shape, missing)
        repeats = Repeats.of(shared.x, kind, model)
        if values.size <= _MAX_COPIED:
            return cls(shared, values.copy(), names, missing, kind, noise, None, repeats)
        return cls(shared, values, names, missing, kind, noise, _checksums(values), repeats)

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def slices(self) -> list[slice]:
        return blocks(len(self), _BLOCK_VALUES // len(self.values))

    def block(self, series: slice) -> Block:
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
        present = np.broadcast_to(usable if gaps is None else usable & ~gaps, values.shape)
        spread = np.where(usable, noise, 1) ** (-0.5 if self.noise_kind == "weights" else 1)
        y = column.values if present.all() else np.where(present, column.values, 0)
        if (kept := self.shared.kept) is not None:
            y, present, spread = (
                y[kept],
                present[kept],
                spread if len(spread) == 1 else spread[kept],
            )
        if self.repeats is not None and (copies := self.repeats.copies(y.T, present.T).T).any():
            y, present = np.where(copies, 0, y), present & ~copies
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
        data = observe(self.shared.x[present], block.y[0, present], **noise)
        response = "y" if self.names is None else self.names[index]
        variables = replace(self.shared.variables, response=response)
        return replace(data, variables=variables, kept=None if kept.all() else kept)


def _matched(noise: Data, argument: str, y: Data) -> Data:
    """A DataFrame of noise, with its columns in the order of Y's."""
    if not (is_pandas(noise, "DataFrame") and is_pandas(y, "DataFrame")):
        return noise
    if noise.shape[1] == 1 or noise.columns.equals(y.columns):
        return noise
    if set(noise.columns) != set(y.columns):
        raise ValueError(
            f"{argument} and Y have different columns, so it is unclear which belong together. "
            "Name them alike, or pass .to_numpy() to pair them by position."
        )
    return noise[y.columns]


def _converted(y: Data) -> NDArray[Any]:
    if is_pandas(y, "DataFrame") and all(dtype.kind in "fiub" for dtype in y.dtypes):
        return np.asarray(y.to_numpy(dtype=float, na_value=np.nan))
    return read_column(y, "Y").numbers()


def _read_x(x: Data, shape: tuple[int, ...], missing: Missing) -> Observations:
    count = len(next(iter(x.values())) if isinstance(x, dict) else x)
    if count != shape[0]:
        remedy = "Transpose Y." if count == shape[1] else "Pass one row of Y for each x."
        raise ValueError(f"x and Y differ in length: {count} and {shape[0]}. {remedy}")
    shared = observe(x, np.zeros(count), missing=missing)
    return replace(shared, x=shared.x.copy(order="K"))


def _read_noise(
    sigma: Data, weights: Data, shape: tuple[int, ...], missing: Missing
) -> tuple[NoiseKind, Array]:
    if sigma is None and weights is None:
        return "unknown", np.ones((1, 1))
    name = "weights" if sigma is None else "sigma"
    column = read_column(weights if sigma is None else sigma, name)
    column.gaps(missing == "drop", "Pass missing='drop' to leave those points out.")
    values = column.numbers()
    refuse_bad_noise(name, values)
    table = values.reshape(-1, 1) if values.ndim < 2 else values
    if table.ndim > 2 or any(n not in (1, m) for n, m in zip(table.shape, shape, strict=True)):
        raise ValueError(
            f"{name} has shape {values.shape}. Pass one value, one per row ({shape[0]},), one per "
            f"series (1, {shape[1]}), or one for each value of Y {shape}."
        )
    return "weights" if sigma is None else "sigma" if len(table) == 1 else "sigmas", table.copy()


def _checksums(values: NDArray[Any]) -> NDArray[np.uint64]:
    bits = np.asarray(values).view(f"u{min(values.itemsize, 8)}")
    return np.asarray(bits.sum(axis=0, dtype=np.uint64))
