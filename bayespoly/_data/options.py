"""Checks of the arguments that are not data."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from bayespoly._data.columns import read_numbers
from bayespoly._data.containers import column_of, depth
from bayespoly._data.variables import Variables, input_labels
from bayespoly._types import Array, Data

MAX_DEGREE = 200
MAX_TERMS = 2_000

Degrees: TypeAlias = int | Iterable[int] | Mapping[Any, int] | None


def check_choice(argument: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{argument} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def read_level(level: float) -> float:
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        is_percent = isinstance(level, numbers.Real) and 1 < level < 100
        example = f"{level / 100:g} for {level:g}%" if is_percent else "0.95"
        raise ValueError(f"level must lie between 0 and 1, not {level!r}. Use {example}.")
    return float(level)


def read_positive(value: Any, argument: str) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{argument} must be a positive number, not {value!r}.")
    return float(value)


def read_whole(value: Any, argument: str, least: int = 0) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{argument} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def read_degrees(degree: Degrees, argument: str = "degree") -> tuple[int, ...] | None:
    """The candidates, in the order given; None leaves them to the data."""
    if degree is None:
        return None
    if isinstance(degree, Mapping):
        raise TypeError(f"{argument} cannot be set by input here. Pass a number, or several.")
    given = degree.tolist() if isinstance(degree, np.ndarray) else degree
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    degrees = tuple(read_whole(d, argument) for d in islice(given, MAX_DEGREE + 2))
    if not degrees or len(set(degrees)) < len(degrees):
        raise ValueError(f"{argument} must list at least one candidate, each once: got {degree!r}.")
    if max(degrees) > MAX_DEGREE:
        raise ValueError(
            f"Degree {max(degrees)} is over the limit of {MAX_DEGREE}. "
            "Fit the range in pieces, or use splines."
        )
    return degrees


def read_powers(degree: Mapping[Any, int], variables: Variables) -> tuple[int | None, ...]:
    """The degree of each input, or None where the user gives none."""
    found = {variables.find(key, "A key of degree"): value for key, value in degree.items()}
    if len(found) < len(degree):
        raise ValueError(f"degree names an input twice: {degree!r}. Keep one of them.")
    powers = {axis: read_whole(value, "Each value of degree") for axis, value in found.items()}
    read_degrees(max(powers.values(), default=0))
    return tuple(map(powers.get, range(len(variables.axes))))


def read_degree_prior(degree_prior: Data) -> tuple[float, ...] | None:
    if degree_prior is None:
        return None
    weights = read_numbers(degree_prior, "degree_prior")
    if weights.ndim != 1 or (weights < 0).any() or not weights.any():
        raise ValueError("degree_prior must list one weight per degree: none negative, not all 0.")
    return tuple(weights.tolist())


def read_through(through: Data, variables: Variables) -> Array:
    """The exact points as rows of (inputs..., y)."""
    inputs = len(variables.axes)
    if through is None or (isinstance(through, list | tuple) and not through):
        return np.empty((0, inputs + 1))
    if (labels := input_labels(through)) is not None:
        through = _in_order(through, labels, variables)
    rows = _points(through, inputs)
    if rows is None or any(len(row) != inputs + 1 for row in rows):
        form = ", ".join((*variables.names, variables.response))
        raise ValueError(f"through must list points, as in through=[({form})], not {through!r}.")
    x = [row[0] if inputs == 1 else row[:-1] for row in rows]
    y = read_numbers([row[-1] for row in rows], "through", variables.response_unit)
    points = np.unique(np.column_stack([variables.points(x, "through")[0], y]), axis=0)
    if len(np.unique(points[:, :-1], axis=0)) < len(points):
        raise ValueError("through gives two values of y at one x. Keep one of them.")
    return points


def _in_order(table: Data, labels: dict[str, Any], variables: Variables) -> list[tuple[Any, ...]]:
    """The rows of a table, with the inputs first and in their order."""
    if not set(variables.names) <= set(labels):
        raise ValueError(
            f"through has the columns {list(labels)}. It needs {variables.names} and one for y; or "
            "pass a list of points, as in through=[(0, 0)]."
        )
    names = [*variables.names, *(name for name in labels if name not in variables.names)]
    columns = (column_of(table, labels[name]) for name in names)
    return list(zip(*(c if depth(c) else [c] for c in columns), strict=True))


def _points(through: Data, inputs: int) -> list[list[Any]] | None:
    """Accepts one point or several, each as (x, y), (x1, x2, y) or ((x1, x2), y)."""
    if not depth(through):
        return None
    points = list(through)
    if not all(map(depth, points)):
        points = [points]
    return [
        [*point[0], *point[1:]] if inputs > 1 and depth(point[0]) else list(point)
        for point in points
    ]
