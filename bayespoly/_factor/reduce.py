"""From rows to their triangle, by the fastest route that loses no digits that matter.

QR is always safe. The Gram matrix is ten times cheaper but squares the condition number, so it
is used only on stretches of x that the points fill well. Other data are cut into such stretches,
each reduced on its own range and then widened, which is stable.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayespoly._factor.basis import Basis
from bayespoly._factor.moments import gram
from bayespoly._factor.rows import Rows
from bayespoly._factor.triangles import stack, triangle
from bayespoly._types import Array, Integers

_MAX_CONDITION = 200.0
#: A residual sum of squares below this share of the total would cancel in the Gram matrix.
_MIN_RESIDUAL_SHARE = 1e-5
_MAX_CUTS = 6


def reduce_rows(basis: Basis, rows: Rows, cuts: int = 0) -> Array:
    """The triangle of the whitened [design | y]."""
    probe_size = max(512, basis.degree**2)
    if basis.inputs > 1 or len(rows) < 6 * probe_size or cuts > _MAX_CUTS:
        return by_qr(basis, rows)
    if basis.lower[0] == basis.upper[0]:
        return _at_one_point(basis, rows)
    probe = rows[spread_sample(len(rows), probe_size)]
    reduced = _by_moments(basis, rows, by_qr(basis, probe))
    if reduced is not None:
        return reduced
    return stack(reduce_part(basis, piece, cuts + 1) for piece in _cut(basis, rows, probe))


def reduce_part(basis: Basis, rows: Rows, cuts: int = 0) -> Array:
    """As `reduce_rows`, for rows that may fill only a part of the basis's range."""
    own = Basis.spanning(rows.x, basis.degree)
    return widen(reduce_rows(own, rows, cuts), own, basis)


def by_qr(basis: Basis, rows: Rows) -> Array:
    blocks = rows.blocks(max(2048, 4 * basis.size))
    return stack(triangle(block.whitened(basis)) for block in blocks)


def widen(reduced: Array, basis: Basis, wider: Basis) -> Array:
    """The triangle of the same rows, with the design taken on a wider range."""
    return np.column_stack([reduced[:, :-1] @ basis.widening(wider), reduced[:, -1]])


def spread_sample(count: int, size: int) -> Integers:
    """Indices all over the rows that, unlike a stride, fall in step with no pattern in them."""
    return (_golden_fractions(size) * count).astype(np.intp)


@lru_cache(maxsize=16)
def _golden_fractions(size: int) -> Array:
    return np.sort(np.arange(size) * (5**0.5 - 1) / 2 % 1)


def _by_moments(basis: Basis, rows: Rows, probe: Array) -> Array | None:
    """The triangle from the Gram matrix, or None if that is unsafe. `probe` is a sample's."""
    # The sample misses the extremes, so it looks worse than the whole, which is checked again.
    if not _well_conditioned(probe[:-1, :-1], 10 * _MAX_CONDITION):
        return None
    pilot = None
    if probe[-1, -1] ** 2 < 10 * _MIN_RESIDUAL_SHARE * (probe[:, -1] @ probe[:, -1]):
        pilot = solve_triangular(probe[:-1, :-1], probe[:-1, -1])
    matrix = gram(basis, rows, pilot)

    reduced = np.zeros_like(matrix)
    reduced[:-1, :-1], failed = lapack.dpotrf(matrix[:-1, :-1])
    design = reduced[:-1, :-1]
    if failed or not _well_conditioned(design, _MAX_CONDITION):
        return None
    projection = solve_triangular(design, matrix[:-1, -1], trans="T")
    residual = matrix[-1, -1] - projection @ projection
    reduced[:-1, -1] = projection if pilot is None else projection + design @ pilot
    rounding = np.finfo(float).eps ** 2 * (reduced[:, -1] @ reduced[:, -1])
    if residual + rounding < _MIN_RESIDUAL_SHARE * matrix[-1, -1]:
        return None
    reduced[-1, -1] = np.sqrt(max(residual, 0.0))
    return reduced


def _well_conditioned(design: Array, limit: float) -> bool:
    singular = np.linalg.svd(design, compute_uv=False)
    return bool(singular[0] < limit * singular[-1])


def _at_one_point(basis: Basis, rows: Rows) -> Array:
    """Where all x are equal, every column of the design is a multiple of the first."""
    mean = by_qr(basis.up_to(0), rows)
    reduced = np.zeros((basis.size + 1, basis.size + 1))
    reduced[0, :-1] = mean[0, 0] * basis.design(rows.x[:1])
    reduced[[0, -1], -1] = mean[:, 1]
    return reduced


def _cut(basis: Basis, rows: Rows, probe: Rows) -> Iterator[Rows]:
    """The densest stretch of x, and what lies on either side of it."""
    edges = np.linspace(basis.lower[0], basis.upper[0], 33)
    bins = np.searchsorted(edges[1:-1], probe.x[:, 0], side="right")
    mass = np.bincount(bins, probe.precision, minlength=32)
    sparse, densest = np.flatnonzero(mass < mass.max() / 20), mass.argmax()
    start = int(sparse[sparse < densest].max(initial=-1)) + 1
    stop = int(sparse[sparse > densest].min(initial=32))
    if mass[start:stop].sum() < mass.sum() / 3 or stop - start == 32:
        start, stop = 0, 16  # No one stretch stands out, so halving gets furthest.
    x = rows.x[:, 0]
    below, above = x < edges[start], x > edges[stop]
    for side in (below, above, ~(below | above)):
        if len(chosen := np.flatnonzero(side)):
            yield rows[chosen]
