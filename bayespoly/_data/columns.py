"""One argument, in whatever container it came, as an array of floats, dates or durations."""

import datetime as dt
import numbers
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayespoly._types import Array, Data, Mask


@dataclass(frozen=True)
class Column:
    """Float64, datetime64 (in UTC if zoned) or timedelta64 values; NaN or NaT marks a gap."""

    values: NDArray[Any]
    argument: str
    masked: Mask | None = None
    #: The name of the dates' time zone; "" if they could have one but do not; else None.
    zone: str | None = None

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


def is_pandas(data: Data, *classes: str) -> bool:
    """Whether `data` is one of pandas' `classes`, found out without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, c) for c in classes))


def read_numbers(data: Data, argument: str) -> Array:
    """Finite floats, in the shape of `data`."""
    return read_column(data, argument).complete().numbers()


def read_column(data: Data, argument: str, dated: bool = False) -> Column:
    """If the column is known to be `dated`, text in ISO 8601 is read as dates."""
    if isinstance(data, set | frozenset | dict):
        raise TypeError(f"{argument} is a {type(data).__name__}. Pass a list, array or Series.")
    if is_pandas(data, "Series", "Index"):
        data = data.array
    zone = None
    if hasattr(data, "tz") and hasattr(data, "dtype"):
        zone = _zone_name(data.min()) if data.tz is not None else ""
        data = data.tz_convert(None) if zone else data
    elif hasattr(data, "to_timestamp") and hasattr(data, "dtype"):
        data, zone = data.to_timestamp(), ""

    masked = np.ma.getmaskarray(data) if isinstance(data, np.ma.MaskedArray) else None
    values = _as_array(data, argument)
    if masked is not None and values.dtype.kind == "O":
        values = np.where(masked, None, values)  # type: ignore[call-overload]
    if values.dtype.kind in "OUST":
        # From a list that mixes in text NumPy makes all text, which would hide the culprit.
        objects = values if values.dtype.kind == "O" else np.array(data, dtype=object)
        if dated:
            objects = np.asarray(np.frompyfunc(_from_iso, 1, 1)(objects), dtype=object)
        values, zone = _from_objects(objects, argument)
    values = _standard_type(values, argument)
    if masked is not None:
        gap = np.array("nan" if values.dtype.kind == "f" else "NaT", dtype=values.dtype)
        values = np.where(masked, gap, values)
    return Column(values, argument, masked, zone)


def _as_array(data: Data, argument: str) -> NDArray[Any]:
    only_iterates = not hasattr(data, "__getitem__") and hasattr(data, "__iter__")
    try:
        return np.asarray(list(data) if only_iterates else data)
    except ValueError as error:
        raise ValueError(f"{argument} has rows of unequal length. Make it rectangular.") from error


def _standard_type(values: NDArray[Any], argument: str) -> NDArray[Any]:
    kind = values.dtype.kind
    if kind in "fiub":
        return values.astype(np.float64, copy=False)
    if kind == "c":
        imaginary = values.imag != 0
        bad = imaginary if imaginary.any() else ~imaginary
        refuse(bad, argument, "complex", "Fit the real and imaginary parts apart.", NotNumeric)
    if kind not in "Mm":
        raise TypeError(f"{argument} has type {values.dtype}. Pass numbers, dates or durations.")
    if np.datetime_data(values.dtype)[0] not in "YM":
        return values
    if kind == "m":
        raise ValueError(f"{argument} is in months or years, whose length varies. Use days.")
    return values.astype("datetime64[D]")


class NotNumeric(TypeError, ValueError):
    """Text or complex values: a fault of type to some callers, and of value to others."""


def _from_objects(objects: NDArray[Any], argument: str) -> tuple[NDArray[Any], str | None]:
    items = objects.ravel().tolist()
    kinds = np.array([_kind(item) for item in items], dtype=str)
    remedies = {
        "text": "Convert them first, with pd.to_numeric or pd.to_datetime.",
        "complex": "Fit the real and imaginary parts apart.",
        "non-numeric": "Pass numbers, dates or durations.",
    }
    for kind, remedy in remedies.items():
        refuse(kinds.reshape(objects.shape) == kind, argument, kind, remedy, NotNumeric)
    present = sorted(set(kinds.tolist()) - {"gap"}) or ["number"]
    if len(present) > 1:
        raise NotNumeric(f"{argument} mixes {'s and '.join(present)}s. Convert them to one kind.")

    known = [item for item, kind in zip(items, kinds, strict=True) if kind != "gap"]
    if present == ["number"]:
        found, zone = np.array(known, dtype=np.float64), None
    else:
        found = np.array([_numpy_time(item) for item in known])
        zone = _zone_name(known[0]) if present == ["zoned date"] else ""
    values = np.full(len(items), "nan" if found.dtype.kind == "f" else "NaT", dtype=found.dtype)
    values[kinds != "gap"] = found
    return values.reshape(objects.shape), zone


def _from_iso(item: object) -> object:
    if not isinstance(item, str):
        return item
    try:
        return dt.datetime.fromisoformat(item + {4: "-01-01", 7: "-01"}.get(len(item), ""))
    except ValueError:
        return item


def _kind(item: object) -> str:
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return "gap"
    if isinstance(item, dt.timedelta | dt.time | np.timedelta64):
        return "duration"
    if isinstance(item, dt.date | np.datetime64) or is_pandas(item, "Period"):
        return "date" if getattr(item, "tzinfo", None) is None else "zoned date"
    if isinstance(item, numbers.Real | Decimal | np.bool_):
        return "number" if item == item else "gap"
    if isinstance(item, numbers.Complex):
        return "complex"
    return "text" if isinstance(item, str | bytes) else "non-numeric"


def _numpy_time(item: Any) -> Any:
    if is_pandas(item, "Period"):
        item = item.to_timestamp()
    if is_pandas(item, "Timestamp", "Timedelta"):
        return item.to_numpy()
    if isinstance(item, dt.time):
        item = dt.datetime.combine(dt.date.min, item.replace(tzinfo=None)) - dt.datetime.min
    if isinstance(item, dt.datetime) and item.tzinfo is not None:
        item = item.astimezone(dt.UTC).replace(tzinfo=None)
    is_duration = isinstance(item, dt.timedelta | np.timedelta64)
    return np.timedelta64(item) if is_duration else np.datetime64(item)


def _zone_name(date: Any) -> str:
    """A name that pandas knows the zone by: its key, or else this date's offset from UTC."""
    zone = date.tzinfo
    if zone is None:
        return "UTC"
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return str(name or dt.timezone(date.utcoffset()))
