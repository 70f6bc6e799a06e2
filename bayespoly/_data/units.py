"""Physical units. They are kept as symbols, and converted by the library of the quantity."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayespoly._data.containers import comes_from
from bayespoly._types import Array, Data

#: So large a step that the zero of a temperature scale costs its slope no digits.
_STEP = 2.0**60


@dataclass(frozen=True)
class Unit:
    """A product of powers of symbols, such as Jy / nm. Plain numbers have none."""

    powers: tuple[tuple[str, int], ...] = ()
    #: Whether it measures differences, as of σ, for which the zero of a scale does not count.
    of_differences: bool = False

    @classmethod
    def named(cls, symbol: str) -> "Unit":
        return cls(((symbol, 1),) if symbol else ())

    @property
    def difference(self) -> "Unit":
        return self**1

    def __bool__(self) -> bool:
        return bool(self.powers)

    def __mul__(self, other: "Unit") -> "Unit":
        return Unit(self.powers + other.powers, of_differences=True)

    def __pow__(self, exponent: int) -> "Unit":
        powers = tuple((symbol, power * exponent) for symbol, power in self.powers if exponent)
        return Unit(powers, of_differences=True)

    def __str__(self) -> str:
        if [power for _, power in self.powers] == [1]:
            return self.powers[0][0]
        text = ""
        for symbol, power in self.powers:
            text += " / " if power < 0 else " "
            text += f"({symbol})" if " " in symbol else symbol
            text += f"^{abs(power)}" * (abs(power) > 1)
        return ("1" + text if text.startswith(" /") else text).strip()


DAY = Unit.named("day")


def is_quantity(data: Data) -> bool:
    """Whether `data` carries a unit of astropy's or of pint's."""
    if comes_from(data, "astropy.table", "Column"):
        return data.unit is not None
    return comes_from(data, "astropy.units", "Quantity") or _is_pint(data)


def magnitude_of(quantity: Data) -> Data:
    """The numbers of a quantity; anything else as it is."""
    if not is_quantity(quantity):
        return quantity
    return quantity.magnitude if _is_pint(quantity) else quantity.value


def unit_of(quantity: Data) -> Unit:
    if not is_quantity(quantity):
        return Unit()
    if _is_pint(quantity):
        return Unit.named(format(quantity.units, "~D"))
    unit = quantity.unit
    scale = getattr(unit, "scale", 1)
    if float(f"{scale:g}") == scale:
        return Unit.named(unit.to_string())
    bare = type(unit)(1, unit.bases, unit.powers)
    return Unit.named(f"{float(scale)!r} {bare}")  # Its own text keeps six digits of the scale.


def convert(values: Array, quantity: Data, unit: Unit, argument: str) -> Array:
    """`values`, which are in the unit of `quantity`, in `unit`."""
    own = unit_of(quantity)
    if own.powers == unit.powers:
        return values
    try:
        return np.asarray((_by_pint if _is_pint(quantity) else _by_astropy)(values, quantity, unit))
    except (AttributeError, TypeError, ValueError) as error:  # Both libraries' errors are these.
        cause = (
            f"which cannot be converted to {unit}. Pass a compatible unit, or numbers in {unit}."
            if unit
            else "but has no unit to be converted to. Pass bare numbers, or fit quantities."
        )
        given = f"in {own}" if own else "dimensionless"
        raise ValueError(f"{argument} is {given}, {cause}") from error


def strip(data: Data, unit: Unit, argument: str) -> Data:
    """Differences as bare numbers in `unit`. They are only multiplied, so a lazy array stays so."""
    if not is_quantity(data):
        return data
    return magnitude_of(data) * convert(np.ones(()), data, unit.difference, argument)


def _is_pint(data: Data) -> bool:
    return comes_from(data, "pint", "Quantity")


def _by_pint(values: Array, quantity: Data, unit: Unit) -> Any:
    make = type(quantity)  # Each registry has a class of its own.
    if not unit.of_differences:
        return make(values, quantity.units).m_as(str(unit))

    def step(symbol: Any) -> Any:
        return make(1.0, symbol) - make(0.0, symbol)

    target = math.prod(step(symbol) ** power for symbol, power in unit.powers)
    return values * (step(quantity.units) / target).m_as("")


def _by_astropy(values: Array, quantity: Data, unit: Unit) -> Any:
    from astropy import units

    def parse(symbol: Any) -> Any:
        with units.imperial.enable():
            return units.Unit(symbol)

    def step(symbol: Any) -> Any:
        """A difference of AB magnitudes is in plain magnitudes."""
        return getattr(parse(symbol), "function_unit", parse(symbol))

    if not unit.of_differences:
        return quantity.unit.to(parse(str(unit)), values, units.temperature())
    target = math.prod((step(symbol) ** power for symbol, power in unit.powers), start=units.one)
    zero, far = step(quantity.unit).to(target, [0, _STEP], units.temperature())
    return values * ((far - zero) / _STEP)
