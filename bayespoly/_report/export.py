"""The curve as source code in Horner's form, to be used without this package.

The user's names appear only in comments, and there as quoted text.
"""

import keyword
import re
import textwrap
from collections.abc import Iterator
from itertools import islice, product
from string import ascii_uppercase

import numpy as np

from bayespoly._data.axes import Axis, describe
from bayespoly._data.dates import days_between
from bayespoly._data.options import check_choice
from bayespoly._model.state import State
from bayespoly._report.centred import to_centred
from bayespoly._types import Array, Integers

_C_RESERVED = """alignas alignof asm auto bool break case char const constexpr continue default do
double else enum extern false float for goto if inline int long main nullptr register restrict
return short signed sizeof static static_assert struct switch thread_local true typedef typeof
typeof_unqual union unsigned void volatile while"""
_RESERVED = {"python": keyword.kwlist, "c": _C_RESERVED.split(), "excel": []}
_EXCEL_DAY_ZERO = np.datetime64("1899-12-30")
_EXCEL_MOST_CHARACTERS = 8192
#: The most rounding that the powers may add, as a share of the curve's size.
_MOST_ROUNDING = 1e-6


def export(state: State, language: str, name: str) -> str:
    check_choice("language", language, tuple(_WRITERS))
    is_name = isinstance(name, str) and re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name)
    if not is_name or name in _RESERVED[language]:
        raise ValueError(
            "name must be a function's name, of letters, digits and underscores, and no reserved "
            f"word. Pass one such as 'curve', not {name!r}."
        )
    return _WRITERS[language](state, name)


def _python(state: State, name: str) -> str:
    arguments, axes = _symbols(state, "x"), state.variables.axes
    dated = [
        (x, axis)
        for x, axis in zip(arguments, axes, strict=True)
        if axis.kind != "number" and _is_numpy_time(axis)
    ]
    lines = [f"# {line}" for line in _description(state, [x for x, _ in dated])]
    lines += ["import numpy as np", ""] * bool(dated)
    for x, axis in dated:
        elapsed = f'np.asarray({x}, "timedelta64")'
        if axis.origin is not None:
            elapsed = f'(np.asarray({x}, "datetime64") - np.datetime64("{axis.origin}"))'
        lines.append(f'{x} = {elapsed} / np.timedelta64(1, "D")')
    lines += [*_scalings(state), "return (", *_wrapped(_expression(state)), ")"]
    return f"def {name}({', '.join(arguments)}):\n{_indented(lines)}\n"


def _c(state: State, name: str) -> str:
    arguments = ", ".join(f"double {x}" for x in _symbols(state, "x"))
    lines = [f"// {line}" for line in _description(state, [])]
    lines += [f"const double {scaling};" for scaling in _scalings(state)]
    lines += ["return", *_wrapped(_expression(state) + ";")]
    return f"double {name}({arguments})\n{{\n{_indented(lines)}\n}}\n"


def _excel(state: State, _: str) -> str:
    """A formula of the cells A1, B1, and so on, in which dates are Excel's own day numbers."""
    design, axes = state.design, state.variables.axes
    day_numbers = np.array([_excel_day_number(axis) for axis in axes])
    # Excel reads only 15 digits, so the powers are taken about an origin that has no more.
    origin = np.array([float(f"{value:.15g}") for value in design.centre + day_numbers])
    scaled = map(_scaled, _cells(len(axes)), origin.tolist(), design.radius.tolist())
    formula = _horner(
        _coefficients(state, origin - day_numbers), design.exponents, [f"({u})" for u in scaled]
    )
    formula = "=" + formula.replace(" ", "").upper()
    if len(formula) > _EXCEL_MOST_CHARACTERS:
        raise ValueError(
            f"The formula has {len(formula):,} characters, and Excel takes "
            f"{_EXCEL_MOST_CHARACTERS:,}. Fit a lower degree, or export to Python or C."
        )
    return formula


_WRITERS = {"python": _python, "c": _c, "excel": _excel}


def _coefficients(state: State, origin: Array | None = None) -> Array:
    mean = state.best.mean
    coef = to_centred(state.design, origin) @ mean
    if np.finfo(float).eps * np.abs(coef).sum() > _MOST_ROUNDING * np.abs(mean).sum():
        raise ValueError(
            f"At degree {state.degree}, even centred powers cancel to fewer than six digits. "
            "Export a lower degree, or evaluate the Chebyshev series in `polynomial`."
        )
    return coef


def _expression(state: State) -> str:
    return _horner(_coefficients(state), state.design.exponents, _symbols(state, "u"))


def _horner(coef: Array, exponents: Integers, variables: list[str]) -> str:
    """The nested form. An input that no term holds is kept, so that results take its shape."""
    unused = (u for u, powers in zip(variables, exponents.T, strict=True) if not powers.any())
    return " + ".join([_nested(coef, exponents, variables), *(f"0.0 * {u}" for u in unused)])


def _nested(coef: Array, exponents: Integers, variables: list[str]) -> str:
    """A + u·B, where A has the terms without the first variable u, and B the rest over u."""
    if not exponents.any():
        return repr(float(coef.sum()))
    first = exponents.any(axis=0).argmax()
    holds, lowered = exponents[:, first] > 0, exponents - (np.arange(len(variables)) == first)
    without = _nested(coef[~holds], exponents[~holds], variables)
    return f"{without} + {variables[first]} * ({_nested(coef[holds], lowered[holds], variables)})"


def _scalings(state: State) -> list[str]:
    design = state.design
    scaled = map(_scaled, _symbols(state, "x"), design.centre.tolist(), design.radius.tolist())
    return [f"{u} = {text}" for u, text in zip(_symbols(state, "u"), scaled, strict=True)]


def _scaled(x: str, origin: float, scale: float) -> str:
    return f"({x} {'-' if origin >= 0 else '+'} {abs(origin)!r}) / {scale!r}"


def _symbols(state: State, letter: str) -> list[str]:
    inputs = state.design.inputs
    return [letter] if inputs == 1 else [f"{letter}{column}" for column in range(inputs)]


def _description(state: State, dated: list[str]) -> Iterator[str]:
    """What goes in and comes out. The arguments that are `dated` take dates or durations."""
    variables, design = state.variables, state.design

    def named(name: str, unit: str) -> str:
        return repr(f"{name} [{unit}]" if unit else name)

    response = named(variables.response, str(variables.response_unit))
    yield f"Returns {response}, by a polynomial of degree {state.degree}."
    ends = np.array([design.lower, design.upper]).T.tolist()
    for x, axis, span in zip(_symbols(state, "x"), variables.axes, ends, strict=True):
        if x in dated:
            lower, upper = (describe(axis, end, span[1] - span[0]) for end in span)
            unit = "UTC" if axis.clock.zone else ""
        else:
            lower, upper, unit = *(f"{end:.12g}" for end in span), axis.unit
        yield f"{x} is {named(axis.name, unit)}, fitted from {lower} to {upper}."


def _is_numpy_time(axis: Axis) -> bool:
    """Dates of other calendars and time scales have no counterpart, and stay counts of days."""
    return not (axis.clock.calendar or axis.clock.time_scale)


def _excel_day_number(axis: Axis) -> float:
    """That of the axis's day zero."""
    if axis.origin is None or not _is_numpy_time(axis):
        return 0.0
    return float(days_between(_EXCEL_DAY_ZERO, axis.origin))


def _cells(count: int) -> Iterator[str]:
    columns = (letters for n in (1, 2, 3) for letters in product(ascii_uppercase, repeat=n))
    return ("".join(letters) + "1" for letters in islice(columns, count))


def _wrapped(expression: str) -> list[str]:
    lines = textwrap.wrap(expression, 88, break_long_words=False, break_on_hyphens=False)
    return [f"    {line}" for line in lines]


def _indented(lines: list[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
