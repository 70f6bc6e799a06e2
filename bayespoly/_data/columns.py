"""One argument, in whatever container it came, as an array of floats, dates or durations."""

import datetime as dt
import numbers
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayespoly._data import dates
from bayespoly._data.containers import (
    as_narwhals,
    column_of,
    comes_from,
    is_chunked,
    is_pandas,
    labels_of,
    without_labels,
)
from bayespoly._data.dates import Clock
from bayespoly._data.units import Unit, convert, is_quantity, magnitude_of, unit_of
from bayespoly._types import Array, Data, Mask

Kind = Literal["number", "date", "duration"]
KINDS: dict[str, Kind] = {"f": "number", "M": "date", "m": "duration"}
#: What to do about values of each kind that cannot be fitted.
_REMEDIES = {
    "text": "Convert them first, with pd.to_numeric or pd.to_datetime.",
    "complex": "Fit the real and imaginary parts apart.",
    "uncertain": (
        "Pass unumpy.nominal_values(y) with sigma=unumpy.std_devs(y); or, if they are correlated, "
        "with noise_cov=uncertainties.covariance_matrix(y)."
    ),
    "non-numeric": "Pass numbers, dates or durations.",
}
#: astropy's classes that hold values together with their errors, and how to take them apart.
_WITH_ERRORS = {
    (
        "astropy.nddata",
        "NDData",
    ): "Pass its .data, masked by its .mask, with sigma=its .uncertainty.",
    ("astropy.nddata", "NDUncertainty"): "Pass it as sigma=, or pass its .array.",
    ("astropy.uncertainty", "Distribution"): "Pass its .pdf_mean(), with sigma=its .pdf_std().",
}


@dataclass(frozen=True)
class Column:
    """Float64, datetime64 (in UTC if zoned) or timedelta64 values; NaN or NaT marks a gap."""

    values: NDArray[Any]
    argument: str
    masked: Mask | None = None
    clock: Clock = field(default_factory=Clock)
    unit: Unit = field(default_factory=Unit)

    @property
    def kind(self) -> Kind:
        return KINDS[self.values.dtype.kind]

    def numbers(self) -> Array:
        if self.values.dtype.kind != "f":
            raise TypeError(
                f"{self.argument} holds dates or durations, but must be numbers. "
                "Divide a duration by its unit, such as np.timedelta64(1, 's')."
            )
        return self.values

    def gaps(self, allowed: bool, remedy: str = "Remove or fill them.") -> Mask | None:
        """Where values are absent, if anywhere. Refuses infinities, and NaN unless `allowed`."""
        finite = np.isfinite(self.values)
        if finite.all():
            return None
        refuse(np.isinf(self.values), self.argument, "infinite", "Remove or correct them.")
        if not allowed:
            unmasked = ~finite if self.masked is None else ~finite & ~self.masked
            refuse(unmasked, self.argument, "missing (NaN, NaT or NA)", remedy)
        return np.asarray(~finite)

    def hiding(self, hidden: Mask) -> "Column":
        """This column with more of its entries masked."""
        if not hidden.any():
            return self
        gap = np.array("nan" if self.values.dtype.kind == "f" else "NaT", dtype=self.values.dtype)
        masked = hidden if self.masked is None else hidden | self.masked
        return replace(self, values=np.where(hidden, gap, self.values), masked=masked)

    def complete(self) -> "Column":
        """This column, provided that every value is present and finite."""
        masked = self.gaps(allowed=False)
        if masked is not None:
            refuse(masked, self.argument, "masked", "Remove or fill them.")
        return self


def refuse(
    bad: Mask, argument: str, what: str, remedy: str, error: type[Exception] = ValueError
) -> None:
    """Raise an error with the count and the first row, if any entry is `bad`."""
    if count := np.count_nonzero(bad):
        row = np.argwhere(np.atleast_1d(bad))[0, 0]
        values = "value" if count == 1 else "values"
        raise error(f"{argument} has {count} {what} {values}, the first at row {row}. {remedy}")


def read_numbers(data: Data, argument: str, unit: Unit | None = None) -> Array:
    """Finite floats, in the shape of `data`. Quantities need a `unit` to be converted to."""
    return read_column(data, argument, unit or Unit()).complete().numbers()


def read_column(
    data: Data, argument: str, unit: Unit | None = None, clock: Clock | None = None
) -> Column:
    """Quantities are converted to `unit`, or without one keep their own.

    A `clock` says that the column is to hold dates, so text in ISO 8601 is read as such.
    """
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return Column(data.astype(np.float64, copy=False), argument, unit=unit or Unit())
    data = _unwrapped(data, argument)
    if is_quantity(data):
        column = read_column(magnitude_of(data), argument)
        if unit is None or column.values.dtype.kind != "f":
            return replace(column, unit=unit_of(data))
        return replace(column, values=convert(column.values, data, unit, argument), unit=unit)
    if _holds_wrapped(data):
        return _stacked(list(data), argument, unit, clock)
    if (labels := labels_of(data)) is not None:
        return _side_by_side(data, labels, argument, unit, clock)

    data, own = _without_clock(data, clock)
    is_masked = isinstance(data, np.ma.MaskedArray) or comes_from(
        data, "astropy.utils.masked", "Masked"
    )
    masked = np.array(np.ma.getmaskarray(data)) if is_masked else np.zeros((), dtype=bool)
    values = _as_array(data, argument)
    if values.dtype.kind in "OUST":
        # From a list that mixes in text NumPy makes all text, which would hide the culprit.
        objects = values if values.dtype.kind == "O" else np.array(data, dtype=object)
        objects = np.where(masked, None, objects)  # type: ignore[call-overload]
        if clock is not None:
            objects = np.asarray(np.frompyfunc(clock.parse, 1, 1)(objects), dtype=object)
        values, own = _from_objects(objects, argument)
    column = Column(_standard_type(values, argument), argument, None, own, unit or Unit())
    return column.hiding(masked)


def _unwrapped(data: Data, argument: str) -> Data:
    """The array inside a labelled or lazy container."""
    if isinstance(data, set | frozenset | dict):
        raise TypeError(f"{argument} is a {type(data).__name__}. Pass a list, array or Series.")
    for kind, remedy in _WITH_ERRORS.items():
        if comes_from(data, *kind):
            raise NotNumeric(f"{argument} is astropy's {type(data).__name__}. {remedy}")
    data = without_labels(data)
    if is_chunked(data):
        data = data.compute()
    if is_pandas(data, "Series", "Index"):
        is_numpy = comes_from(data.array, "pandas.arrays", "NumpyExtensionArray")
        data = data.values if is_numpy else data.array  # The values may be a quantity.
    if comes_from(data, "pint_pandas", "PintArray"):
        return data.quantity
    only_iterates = not hasattr(data, "__getitem__") and hasattr(data, "__iter__")
    return list(data) if only_iterates else data


def _without_clock(data: Data, wanted: Clock | None) -> tuple[Data, Clock]:
    """An array of dates as NumPy's, and how they were told; anything else as it is."""
    if dates.is_time(data):
        return dates.from_astropy(data, wanted)
    if comes_from(data, "pandas.arrays", "PeriodArray"):
        return data.to_timestamp(), Clock("")
    if comes_from(data, "pandas.arrays", "DatetimeArray"):
        if data.tz is None:
            return data, Clock("")
        return data.tz_convert(None), Clock(dates.zone_name(data.min()))
    if (series := as_narwhals(data)) is not None:
        return series.to_numpy(), Clock(getattr(series.dtype, "time_zone", None) or "")
    return data, Clock()


def _holds_wrapped(data: Data) -> bool:
    """Whether this is a list whose items have units, masks or time scales that NumPy would lose."""
    if isinstance(data, np.ndarray) and data.dtype.kind == "O" and data.ndim:
        data = data.ravel().tolist()
    if not isinstance(data, list | tuple):
        return False
    examples = dict(zip(map(type, data), data, strict=True))
    if examples.keys() & {list, tuple}:
        return any(map(_holds_wrapped, data))
    return any(
        is_quantity(item)
        or dates.is_time(item)
        or isinstance(item, np.ma.MaskedArray)
        or comes_from(item, "astropy.utils.masked", "Masked")
        for item in examples.values()
    )


def _stacked(
    items: list[Data], argument: str, unit: Unit | None, clock: Clock | None, axis: int = 0
) -> Column:
    """Items that are read one by one, in the first unit and time scale among them."""
    columns = []
    for item in items:
        columns.append(column := read_column(item, argument, unit, clock))
        unit = column.unit if unit is None and column.unit else unit
        clock = column.clock if clock is None and column.clock.time_scale else clock
    if len({column.values.shape for column in columns}) != 1:
        raise ValueError(f"{argument} has rows of unequal length. Make it rectangular.")
    present = [column for column in columns if np.isfinite(column.values).any()] or columns
    if len({(c.kind, bool(c.clock.zone), c.clock.calendar) for c in present}) > 1:
        raise NotNumeric(f"{argument} mixes kinds of numbers or dates. Convert them to one kind.")
    first = present[0]
    values = [
        c.values if c.kind == first.kind else np.full_like(first.values, None) for c in columns
    ]
    masks = [np.zeros(c.values.shape, bool) if c.masked is None else c.masked for c in columns]
    column = Column(np.stack(values, axis), argument, None, first.clock, unit or Unit())
    return column.hiding(np.stack(masks, axis))


def _side_by_side(
    table: Data, labels: list[Any], argument: str, unit: Unit | None, clock: Clock | None
) -> Column:
    """A table as a matrix."""
    if not is_pandas(table, "DataFrame"):
        columns = [column_of(table, label) for label in labels]
    elif all(dtype.kind in "fiub" for dtype in table.dtypes):  # At once, since it may be very wide.
        return read_column(table.to_numpy(dtype=float, na_value=np.nan), argument, unit)
    else:
        columns = [column for _, column in table.items()]
    return _stacked(columns, argument, unit, clock, axis=-1)


def _as_array(data: Data, argument: str) -> NDArray[Any]:
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} has rows of unequal length. Make it rectangular.") from error


def _standard_type(values: NDArray[Any], argument: str) -> NDArray[Any]:
    kind = values.dtype.kind
    if kind in "fiub":
        return values.astype(np.float64, copy=False)
    if kind == "c":
        imaginary = values.imag != 0
        bad = imaginary if imaginary.any() else ~imaginary
        refuse(bad, argument, "complex", _REMEDIES["complex"], NotNumeric)
    if kind not in "Mm":
        raise TypeError(f"{argument} has type {values.dtype}. Pass numbers, dates or durations.")
    if np.datetime_data(values.dtype)[0] not in "YM":
        return values
    if kind == "m":
        raise ValueError(f"{argument} is in months or years, whose length varies. Use days.")
    return values.astype("datetime64[D]")


class NotNumeric(TypeError, ValueError):
    """Text or complex values: a fault of type to some callers, and of value to others."""


def _from_objects(objects: NDArray[Any], argument: str) -> tuple[NDArray[Any], Clock]:
    items = objects.ravel().tolist()
    kinds = np.array([_kind(item) for item in items], dtype=str)
    for kind, remedy in _REMEDIES.items():
        refuse(kinds.reshape(objects.shape) == kind, argument, kind, remedy, NotNumeric)
    present = sorted(set(kinds.tolist()) - {"gap"}) or ["number"]
    if len(present) > 1:
        raise NotNumeric(f"{argument} mixes {'s and '.join(present)}s. Convert them to one kind.")

    known = [item for item, kind in zip(items, kinds, strict=True) if kind != "gap"]
    if present == ["number"]:
        found, clock = np.array(known, dtype=np.float64), Clock()
    else:
        found, clock = dates.from_objects(known)
    values = np.full(len(items), "nan" if found.dtype.kind == "f" else "NaT", dtype=found.dtype)
    values[kinds != "gap"] = found
    return values.reshape(objects.shape), clock


def _kind(item: Any) -> str:
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return "gap"
    if isinstance(item, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    if isinstance(item, dt.date | np.datetime64) or is_pandas(item, "Period"):
        return "date" if getattr(item, "tzinfo", None) is None else "zoned date"
    if comes_from(item, "cftime", "datetime"):
        return f"{item.calendar} date"
    if comes_from(item, "uncertainties", "UFloat"):
        return "uncertain"
    if isinstance(item, numbers.Real | Decimal | np.bool_):
        return "number" if item == item else "gap"
    if isinstance(item, numbers.Complex):
        return "complex"
    return "text" if isinstance(item, str | bytes) else "non-numeric"
