"""The data of a fit: read, aligned, checked and cleared of gaps, once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.columns import Column, read_column, refuse
from bayespoly._data.containers import (
    check_indexes,
    column_of,
    depth,
    name_of,
    numbers_among,
)
from bayespoly._data.options import check_choice
from bayespoly._data.uncertainty import (
    Uncertainty,
    at_most_one,
    read_covariance,
    read_sigma,
    read_spread,
)
from bayespoly._data.variables import Variables, as_rows, input_labels, split_columns
from bayespoly._types import Array, Data, Integers, Mask, Missing


class NoRows(ValueError):
    """There is nothing to fit; which for one chunk among many is no fault."""


@dataclass(frozen=True)
class Observations:
    variables: Variables
    x: Array  # (points, inputs)
    y: Array  # (points,)
    noise: Uncertainty = field(default_factory=Uncertainty)
    #: Which of the user's rows these are, if some were dropped.
    kept: Mask | None = None
    #: Further per-point arguments, by name, for the same rows.
    extra: Mapping[str, Array] = field(default_factory=dict)
    #: Where x has errors, the stand-ins that are fitted: points at their estimated true x.
    linearised: "Observations | None" = None

    @property
    def rows(self) -> Integers:
        """Each point's position in the user's arrays."""
        return np.arange(len(self.y)) if self.kept is None else np.flatnonzero(self.kept)

    @property
    def length(self) -> int:
        """That of the user's arrays."""
        return len(self.y if self.kept is None else self.kept)

    def only(self, chosen: Mask) -> "Observations":
        """Some of the points, whose noise must be independent. Precisions keep their scale."""
        kept = np.zeros(self.length, dtype=bool)
        kept[self.rows[chosen]] = True
        precision = self.noise.precision
        noise = replace(self.noise, precision=None if precision is None else precision[chosen])
        extra = {name: a[chosen] if a.ndim else a for name, a in self.extra.items()}
        return Observations(self.variables, self.x[chosen], self.y[chosen], noise, kept, extra)


def observe(
    x: Data,
    y: Data,
    *,
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    missing: Missing = "raise",
    like: Variables | None = None,
    **extra: Data,
) -> Observations:
    """Check the user's data. With `like`, read x as the same variables as an earlier fit."""
    check_choice("missing", missing, ("raise", "drop"))
    at_most_one(sigma=sigma, weights=weights, noise_cov=noise_cov)
    per_point = {"sigma": sigma, "weights": weights, **extra}
    per_point = {name: data for name, data in per_point.items() if data is not None}
    check_indexes({"x": x, "y": y, "noise_cov": noise_cov, **per_point})

    inputs, variables = _read_inputs(x, y) if like is None else (like.columns(x), like)
    inputs = [_vector(column) for column in inputs]
    response = _vector(read_column(y, "y", None if like is None else like.response_unit))
    variables, count = replace(variables, response_unit=response.unit), len(response.numbers())
    others = {n: _read_per_point(data, n, variables, like is None) for n, data in per_point.items()}
    if "weights" in others:
        variables = replace(variables, weight_unit=others["weights"].unit)
    constants = {n: c.complete().numbers() for n, c in others.items() if c.values.ndim == 0}
    vectors = {n: _vector(c) for n, c in others.items() if n not in constants}
    kept = _usable_rows([*inputs, response, *vectors.values()], count, missing)

    values = constants | {name: column.numbers() for name, column in vectors.items()}
    for name in values.keys() & {"sigma", "weights"}:
        refuse_bad_noise(name, values[name], kept)
    if "weights" in values:
        values["weights"] = given = np.broadcast_to(values["weights"], count)
        if not given.all():
            kept = given != 0 if kept is None else kept & (given != 0)
    if count == 0 or (kept is not None and not kept.any()):
        cause = "x and y are empty" if count == 0 else "all are missing or have zero weight"
        raise NoRows(f"There are no rows to fit: {cause}. Pass at least two points.")
    if kept is not None:
        *inputs, response = (replace(c, values=c.values[kept]) for c in (*inputs, response))
        values = {name: array[kept] if array.ndim else array for name, array in values.items()}

    if like is not None:
        variables = replace(variables, axes=tuple(map(Axis.restarted, like.axes, inputs)))
    elif any(column.values.dtype.kind != "f" for column in inputs):
        variables = replace(variables, axes=tuple(map(Axis.of, inputs, variables.names)))
    points = as_rows(list(map(Axis.measure, variables.axes, inputs)))
    noise = Uncertainty()
    if sigma is not None:
        noise = Uncertainty.from_sigma(values.pop("sigma"))
    elif weights is not None:
        noise = Uncertainty.from_weights(values.pop("weights"))
    elif noise_cov is not None:
        noise = Uncertainty.from_covariance(read_covariance(noise_cov, count, kept, response.unit))
    return Observations(variables, points, response.values, noise, kept, values)


def step_of(x: Array, y: Array) -> float:
    """The resolution of y, if it is so coarse that most values repeat at other x; else zero."""
    values = np.unique(y)
    coarse = 1 < len(values) <= len(y) / 4 and len(values) <= len(np.unique(x, axis=0)) / 4
    return float(np.diff(values).min()) if coarse else 0.0


def refuse_bad_noise(name: str, values: Array, kept: Mask | None = None) -> None:
    """Check `sigma` or `weights`, on the rows that are kept."""
    if name == "sigma":
        bad, what, remedy = values <= 0, "zero or negative", "For an exact point, use through=."
    else:
        bad, what, remedy = values < 0, "negative", "A weight is 1/variance, or 0 to drop its row."
    refuse(bad if kept is None else bad & kept, name, what, remedy)


def _read_inputs(x: Data, y: Data) -> tuple[list[Column], Variables]:
    """The columns of x, and their names. What kind each is comes later, from the rows kept."""
    labels, given = input_labels(x), []
    if labels is not None:
        parts = {f"x[{str(label)!r}]": column_of(x, label) for label in labels.values()}
        check_indexes(parts | {"y": y})
        given = list(labels.values())
    else:
        is_rows = isinstance(x, list | tuple) or hasattr(x, "ndim")
        parts = split_columns(x, "x") if is_rows and depth(x) == 2 else {"x": x}
    if not parts:
        raise ValueError("x has no columns. Pass at least one input.")
    named = given != list(range(len(given)))  # Those are pandas' stand-ins for no names.
    if labels and named:
        names = list(labels)
    elif "x" in parts:
        names = [name_of(x, "x")]
    else:
        names = ["x"] if len(parts) == 1 else [f"x{j}" for j in range(len(parts))]
    columns = [read_column(data, label) for label, data in parts.items()]
    axes = tuple(
        Axis(name, c.kind, physical=c.unit) for name, c in zip(names, columns, strict=True)
    )
    numbers = numbers_among(given) if named else ()
    return columns, Variables(axes, name_of(y, "y"), "x" not in parts, named, numbers)


def _read_per_point(data: Data, name: str, variables: Variables, first: bool) -> Column:
    """An argument beside x and y, in the unit that belongs to it."""
    if name == "sigma":
        return read_sigma(data, variables.response_unit)
    if name == "x_sigma":
        return read_spread(data, name, variables.axes[0].step)
    return read_column(data, name, None if first or name != "weights" else variables.weight_unit)


def _vector(column: Column) -> Column:
    shape = column.values.shape
    if len(shape) == 1:
        return column
    if shape[1:] not in ((), (1,)):
        remedy = " For several series, use bp.fit_many." if column.argument == "y" else ""
        raise ValueError(
            f"{column.argument} must hold one value per point, but has shape {shape}.{remedy}"
        )
    masked = None if column.masked is None else column.masked.reshape(-1)
    return replace(column, values=column.values.reshape(-1), masked=masked)


def _usable_rows(columns: list[Column], count: int, missing: Missing) -> Mask | None:
    for column in columns:
        if len(column.values) != count:
            raise ValueError(
                f"{column.argument} and y differ in length: {len(column.values)} and {count}. "
                "Pass one row per point in each."
            )
    # A row that is masked anywhere is gone, whatever its other entries hold.
    masks = [column.masked for column in columns if column.masked is not None]
    if masks:
        columns = [replace(column, masked=reduce(np.logical_or, masks)) for column in columns]
    remedy = "Pass missing='drop' to leave those rows out."
    gaps = [gap for c in columns if (gap := c.gaps(missing == "drop", remedy)) is not None]
    return ~reduce(np.logical_or, gaps) if gaps else None


def name_rows(rows: Integers, most: int) -> str:
    """Such as "row 3", or "rows 3, 8 and 12 more"."""
    names = list(map(str, rows[:most].tolist()))
    names += [f"{len(rows) - most:,} more"] * (len(rows) > most)
    return f"row {names[0]}" if len(rows) == 1 else f"rows {', '.join(names[:-1])} and {names[-1]}"
