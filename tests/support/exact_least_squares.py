"""Least squares and ridge on raw powers by the normal equations, in 800 digits."""

from collections import namedtuple
from itertools import combinations_with_replacement

import mpmath
import numpy as np

Exact = namedtuple("Exact", "coef stderr fitted")


def exact_fit(x, y, degree, *, weights=None, through=(), penalty=0, penalize_intercept=False):
    """The coefficients, their classical standard errors and the fitted values, in float64."""
    with mpmath.workdps(800):
        design, y = _powers(x, degree), _precise(y)
        size, weights = design.shape[1], _precise(np.ones(len(y)) if weights is None else weights)
        system = np.zeros((size + len(through),) * 2, object)
        system[:size, :size] = (design.T * weights) @ design
        for j in range(not penalize_intercept, size):
            system[j, j] += mpmath.mpf(penalty)
        right = list((design.T * weights) @ y)
        for row, (*point, value) in enumerate(through, size):
            system[row, :size] = system[:size, row] = _powers([point], degree)[0]
            right.append(mpmath.mpf(value))
        inverse = np.array((mpmath.matrix(system.tolist()) ** -1).tolist())[:size]
        coef = inverse @ right
        variance = weights @ (y - design @ coef) ** 2 / max(len(y) - size + len(through), 1)
        stderr = [mpmath.sqrt(abs(variance * entry)) for entry in inverse.diagonal()]
        return Exact(*(np.array(part, float) for part in (coef, stderr, design @ coef)))


def _precise(values):
    return np.frompyfunc(mpmath.mpf, 1, 1)(np.asarray(values, float))


def _powers(x, degree):
    columns = _precise(x).reshape(len(x), -1).T
    terms = (t for d in range(degree + 1) for t in combinations_with_replacement(columns, d))
    return np.array([np.prod([columns[0] ** 0, *term], axis=0) for term in terms]).T
