"""Tests of least-squares residuals whose distributions are exact."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayespoly._diagnostics.projection import Projection
from bayespoly._types import Array, Integers


class ChiSquare(NamedTuple):
    """The squared residuals of least squares, over the stated variances, summed."""

    statistic: float
    dof: int
    p_value: float


class FTest(NamedTuple):
    """A ratio of variances, with the degrees of freedom of its numerator and its denominator."""

    statistic: float
    dof: tuple[int, int]
    p_value: float


def chi_square(squares: float, dof: int, stated: float) -> ChiSquare | None:
    if dof < 1:
        return None
    statistic = squares / stated / stated
    return ChiSquare(statistic, dof, float(special.chdtrc(dof, statistic)))


def f_test(simple: Projection, squares: float, dof: int, rounding: float) -> FTest | None:
    """Against a richer model, which leaves that sum of `squares` on `dof` degrees of freedom."""
    spent = simple.dof - dof
    if spent < 1 or dof < 1:
        return None
    statistic = max(simple.squares - squares, 0) / spent / max(squares / dof, rounding**2)
    return FTest(statistic, (spent, dof), float(special.fdtrc(spent, dof, statistic)))


def lack_of_fit(
    fitted: Projection, x: Array, values: Array, weight: Array | None, rounding: float
) -> FTest | None:
    """The misses of the curve, against the scatter among the points that share an x."""
    within, slack = about_repeats(x, values, weight)
    return f_test(fitted, float(within @ within), round(float(slack.sum())), rounding)


def about_repeats(x: Array, values: Array, weight: Array | None) -> tuple[Array, Array]:
    """The values less the mean at their x, and the share of the noise's variance left in each."""
    groups = _groups(x)
    weight = np.ones(len(values)) if weight is None else weight
    totals = np.bincount(groups, weight**2)[groups]
    within = values - weight * (np.bincount(groups, weight * values)[groups] / totals)
    return within, 1 - weight**2 / totals


def may_repeat(x: Array) -> bool:
    """Whether every input has some value twice. It takes a fraction of the time of grouping."""
    return all((column[1:] == column[:-1]).any() for column in map(np.sort, x.T))


def _groups(x: Array) -> Integers:
    """A number for each row, which equal rows share."""
    groups = np.unique(x[:, 0], return_inverse=True)[1]
    for column in x.T[1:]:
        levels, index = np.unique(column, return_inverse=True)
        groups = np.unique(groups * len(levels) + index, return_inverse=True)[1]
    return groups
