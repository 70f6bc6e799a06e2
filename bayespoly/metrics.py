"""Measures of how far predictions lie from observations."""

import math

import numpy as np

from bayespoly._data.columns import Column, read_column
from bayespoly._data.containers import check_indexes
from bayespoly._numerics.arrays import unit_for
from bayespoly._types import Array, Data

__all__ = ["r2", "rmse", "sse"]


def rmse(y: Data, predicted: Data) -> float:
    """The root mean squared error, √(Σ(y − predicted)² / n): E_RMS of PRML eq. 1.3.

    Parameters
    ----------
    y, predicted : array_like, shape (n,)

    Examples
    --------
    >>> import bayespoly as bp
    >>> bp.metrics.rmse([1, 2, 3, 4], [1, 2, 3, 6])
    1.0
    """
    return 2 * _half_distance(*_read(y, predicted))


def sse(y: Data, predicted: Data) -> float:
    """The sum of squared errors, Σ(y − predicted)². PRML's E(w), eq. 1.2, is half of it.

    Parameters
    ----------
    y, predicted : array_like, shape (n,)

    Examples
    --------
    >>> import bayespoly as bp
    >>> bp.metrics.sse([1, 2, 3, 4], [1, 2, 3, 6])
    4.0
    """
    observed, expected = _read(y, predicted)
    errors, unit = _in_own_unit(observed / 2 - expected / 2)
    return 4 * float(errors @ errors) * unit * unit


def r2(y: Data, predicted: Data) -> float:
    """The share of the variance of y that is explained, 1 − Σ(y − predicted)² / Σ(y − ȳ)².

    It is negative for predictions worse than the mean. A constant y has no variance to explain:
    it scores 1 if it is predicted to within rounding, and otherwise 0.

    Parameters
    ----------
    y, predicted : array_like, shape (n,)

    Examples
    --------
    >>> import bayespoly as bp
    >>> round(bp.metrics.r2([1, 2, 3, 4], [1, 2, 3, 6]), 3)
    0.2
    """
    observed, expected = _read(y, predicted)
    error = _half_distance(observed, expected)
    shifted, unit = _in_own_unit(observed / 2 - observed[0] / 2)
    if not shifted.any():
        return float(error <= 8 * np.finfo(float).eps * abs(observed[0]))
    ratio = error / unit / float(shifted.std())
    return 1 - ratio * ratio


def _read(y: Data, predicted: Data) -> tuple[Array, Array]:
    check_indexes({"y": y, "predicted": predicted})
    given = read_column(y, "y")
    observed = _as_vector(given)
    expected = _as_vector(read_column(predicted, "predicted", given.unit or None))
    if len(observed) != len(expected):
        raise ValueError(
            f"y and predicted differ in length: {len(observed)} and {len(expected)}. "
            "Pass one prediction per observation."
        )
    return observed, expected


def _as_vector(column: Column) -> Array:
    values, argument = column.complete().numbers(), column.argument
    if not values.size or values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{argument} has shape {values.shape}. Pass one value per point, and at least one."
        )
    return values.reshape(-1)


def _half_distance(first: Array, second: Array) -> float:
    """Half the root mean square difference. Halves, unlike wholes, never overflow."""
    errors, unit = _in_own_unit(first / 2 - second / 2)
    return math.sqrt(errors @ errors / len(errors)) * unit


def _in_own_unit(values: Array) -> tuple[Array, float]:
    unit = float(unit_for(np.abs(values).max()))
    return values / unit, unit
