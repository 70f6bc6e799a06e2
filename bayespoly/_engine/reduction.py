"""From rows to their triangle, by the fastest route that loses no digits that matter.

QR is always safe. The Gram matrix is ten times cheaper but squares the condition number, so it
is used only on stretches of x that the points fill well. Other data are cut into such stretches,
each reduced on its own range and then widened, which is stable.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayespoly._engine import kernels
from bayespoly._numerics.arrays import spread_sample
from bayespoly._numerics.compiler import in_threads
from bayespoly._numerics.qr import stack, triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Index

_MAX_CONDITION = 200.0
#: A residual sum of squares below this share of the total would cancel in the Gram matrix.
_MIN_RESIDUAL_SHARE = 1e-5
_MAX_CUTS = 6
#: Rows taken at a time, which bounds the extra memory.
_CHUNK = 2**20
#: Rows in one thread's task. It is fixed, so that the sums do not depend on the number of threads.
_TASK = 2**17


@dataclass(slots=True)
class Block:
    """Rows on their way into a factor."""

    x: Array  # (points, inputs)
    y: Array
    precision: Array | None
    #: y is fitted as (y − offset) / unit, but only ever scaled a block at a time.
    offset: float = 0.0
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Index) -> "Block":
        precision = None if self.precision is None else self.precision[index]
        # One input is indexed as a vector, which is several times faster.
        x = self.x[:, 0][index][:, None] if self.x.shape[1] == 1 else self.x[index]
        return Block(x, self.y[index], precision, self.offset, self.unit)

    def blocks(self, size: int) -> Iterator["Block"]:
        if len(self) <= size:
            return iter([self])
        return (self[start : start + size] for start in range(0, len(self), size))

    def whitened(self, design: Design) -> Array:
        """[design | target], each row times the root of its precision."""
        target = (self.y - self.offset) / self.unit
        columns = np.concatenate([design.matrix(self.x).T, target[None]])
        if self.precision is not None:
            columns *= np.sqrt(self.precision)
        return columns.T


def reduce(
    design: Design, x: Array, y: Array, precision: Array | None, offset: float, unit: float
) -> Array:
    """The triangle of [design | (y − offset) / unit], each row times the root of its precision."""
    chunks = Block(x, y, precision, offset, unit).blocks(_CHUNK)
    return stack(reduce_part(design, chunk) for chunk in chunks)


def reduce_rows(design: Design, rows: Block, cuts: int = 0) -> Array:
    """The triangle of the whitened [design | y]."""
    probe_size = max(512, design.degree**2)
    if not design.is_series or len(rows) < 6 * probe_size or cuts > _MAX_CUTS:
        return by_qr(design, rows)
    if design.lower[0] == design.upper[0]:
        return _at_one_point(design, rows)
    probe = rows[spread_sample(len(rows), probe_size)]
    reduced = _by_moments(design, rows, by_qr(design, probe))
    if reduced is not None:
        return reduced
    return stack(reduce_part(design, piece, cuts + 1) for piece in _cut(design, rows, probe))


def reduce_part(design: Design, rows: Block, cuts: int = 0) -> Array:
    """As `reduce_rows`, for rows that may fill only a part of the basis's range."""
    own = design.over(rows.x)
    return widen(reduce_rows(own, rows, cuts), own, design)


def by_qr(design: Design, rows: Block) -> Array:
    blocks = rows.blocks(max(2048, 4 * design.size))
    return stack(triangle(block.whitened(design)) for block in blocks)


def widen(reduced: Array, design: Design, wider: Design) -> Array:
    """The triangle of the same rows, with the design taken on a wider range."""
    if design is wider:
        return reduced
    return np.column_stack([reduced[:, :-1] @ design.widening(wider), reduced[:, -1]])


def gram(design: Design, rows: Block, pilot: Array | None = None) -> Array:
    """[design | r]ᵀ diag(precision) [design | r] for one input, where r = target − design @ pilot.

    Since T_i T_j = (T_(i+j) + T_|i−j|) / 2, the matrix holds only the sums of T_0 to T_(2·degree),
    the Chebyshev moments. So a row costs a few operations for each degree, not for each pair.
    """
    size, scaling = design.size, (design.centre[0], design.radius[0], rows.offset, rows.unit)

    def sums_of(block: Block) -> Array:
        sums, arrays = np.zeros((4, size)), (block.x[:, 0], block.y, block.precision, pilot)
        x, y, precision, series = (
            np.ascontiguousarray(() if a is None else a, float) for a in arrays
        )
        kernels.chebyshev_sums(x, y, precision, series, *scaling, sums)
        return sums

    with_itself, with_before, with_r, squares = np.sum(
        in_threads(sums_of, list(rows.blocks(_TASK))), axis=0
    )
    moments, k = np.empty(2 * size - 1), np.arange(size)
    moments[::2] = 2 * with_itself - with_itself[0]
    moments[1::2] = 2 * with_before[1:] - with_before[0]
    matrix = np.empty((size + 1, size + 1))
    matrix[:size, :size] = (moments[k + k[:, None]] + moments[abs(k - k[:, None])]) / 2
    matrix[size, :size] = matrix[:size, size] = with_r
    matrix[size, size] = squares[0]
    return matrix


def _by_moments(design: Design, rows: Block, probe: Array) -> Array | None:
    """The triangle from the Gram matrix, or None if that is unsafe. `probe` is a sample's."""
    # The sample misses the extremes, so it looks worse than the whole, which is checked again.
    if not _well_conditioned(probe[:-1, :-1], 10 * _MAX_CONDITION):
        return None
    pilot = None
    if probe[-1, -1] ** 2 < 10 * _MIN_RESIDUAL_SHARE * (probe[:, -1] @ probe[:, -1]):
        pilot = solve_triangular(probe[:-1, :-1], probe[:-1, -1])
    products = gram(design, rows, pilot)

    reduced = np.zeros_like(products)
    reduced[:-1, :-1], failed = lapack.dpotrf(products[:-1, :-1])
    matrix = reduced[:-1, :-1]
    if failed or not _well_conditioned(matrix, _MAX_CONDITION):
        return None
    projection = solve_triangular(matrix, products[:-1, -1], trans="T")
    residual = products[-1, -1] - projection @ projection
    reduced[:-1, -1] = projection if pilot is None else projection + matrix @ pilot
    rounding = np.finfo(float).eps ** 2 * (reduced[:, -1] @ reduced[:, -1])
    if residual + rounding < _MIN_RESIDUAL_SHARE * products[-1, -1]:
        return None
    reduced[-1, -1] = np.sqrt(max(residual, 0.0))
    return reduced


def _well_conditioned(matrix: Array, limit: float) -> bool:
    singular = np.linalg.svd(matrix, compute_uv=False)
    return bool(singular[0] < limit * singular[-1])


def _at_one_point(design: Design, rows: Block) -> Array:
    """Where all x are equal, every column of the design is a multiple of the first."""
    mean = by_qr(design.up_to(0), rows)
    reduced = np.zeros((design.size + 1, design.size + 1))
    reduced[0, :-1] = mean[0, 0] * design.matrix(rows.x[:1])
    reduced[[0, -1], -1] = mean[:, 1]
    return reduced


def _cut(design: Design, rows: Block, probe: Block) -> Iterator[Block]:
    """The densest stretch of x, and what lies on either side of it."""
    edges = np.linspace(design.lower[0], design.upper[0], 33)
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
