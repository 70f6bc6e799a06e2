"""A band at very many points, from its exact values at a few.

A mixture's quantile takes an iteration over Student-t tails at each point, but is a smooth function
of x. So it is interpolated on panels, each of which is halved until that is as good as exact.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from bayespoly._numerics.arrays import blocks
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Integers, Mask

MIN_POINTS = 2000
_NODES = chebpts1(24)
_UNIT = Polynomial.on_unit_box(1, len(_NODES) - 1)
_FROM_VALUES = np.linalg.inv(_UNIT.matrix(_NODES[:, None])).T
#: As a share of the band's width.
_TOLERANCE = 1e-11


def interpolated(exact: Callable[[Array], Array], x: Array) -> Array:
    """`exact(x)`, which gives a band's two ends as an array of shape (2, points)."""
    order = None if (x[1:] >= x[:-1]).all() else np.argsort(x)
    rising = x if order is None else x[order]
    ends = np.empty((2, len(x)))
    edges = rising.searchsorted(np.linspace(rising[0], rising[-1], 9)[:-1])
    start, stop = edges, np.append(edges[1:], len(x))
    sparse: list[Integers] = []
    while len(start):
        worthwhile = (stop - start > 4 * len(_NODES)) & (rising[stop - 1] > rising[start])
        sparse += map(np.arange, start[~worthwhile], stop[~worthwhile])
        start, stop = start[worthwhile], stop[worthwhile]
        low, half = rising[start], (rising[stop - 1] - rising[start]) / 2
        coef, good = _fit_panels(exact, low, half)
        for k in np.flatnonzero(good):
            panel = slice(start[k], stop[k])
            u, out = (rising[panel, None] - low[k]) / half[k] - 1, ends[:, panel]
            for block in blocks(len(u), 8192):
                out[:, block] = coef[:, k] @ _UNIT.matrix(u[block]).T
        middle = rising.searchsorted((low + half)[~good]).clip(start[~good] + 1)
        start, stop = np.append(start[~good], middle), np.append(middle, stop[~good])
    if sparse:
        rest = np.concatenate(sparse)
        ends[:, rest] = exact(rising[rest])
    if order is not None:
        for end in ends:
            end[order] = end.copy()
    return ends


def _fit_panels(exact: Callable[[Array], Array], low: Array, half: Array) -> tuple[Array, Mask]:
    """Chebyshev coefficients (2, panels, nodes), and whether each panel's have died away."""
    nodes = low[:, None] + half[:, None] * (_NODES + 1)
    values = exact(nodes.ravel()).reshape(2, *nodes.shape)
    coef = values @ _FROM_VALUES
    # Far from x = 0 the nodes themselves are rounded, which moves the values along their slope.
    rounding = np.abs(values).max(axis=(0, 2)) + np.abs(coef[..., 1]).max(axis=0) * abs(low / half)
    allowed = _TOLERANCE * (values[1] - values[0]).min(axis=1) + 4 * np.finfo(float).eps * rounding
    return coef, np.abs(coef[..., -3:]).max(axis=(0, 2)) <= allowed
