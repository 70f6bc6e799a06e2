"""The QR decomposition, of which only the triangle is ever needed."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from bayespoly._types import Array

#: From this many columns LAPACK's recursive QR beats the plain one.
_WIDE = 16


def triangle(rows: Array) -> Array:
    """The square, upper triangular R with RᵀR = rowsᵀ rows, for each matrix in a batch."""
    *batch, height, width = rows.shape
    if height < width:
        rows = np.concatenate([rows, np.zeros((*batch, width - height, width))], axis=-2)
    if width >= _WIDE:
        each = rows.reshape(-1, *rows.shape[-2:])
        reduced = np.array(
            [lapack.dgeqrt(_block_size(width), matrix)[0][:width] for matrix in each]
        )
    elif math.prod(batch) == 1 and width:
        reduced = lapack.dgeqrf(rows.reshape(-1, width))[0][:width]
    else:
        reduced = np.linalg.qr(rows, mode="raw")[0].mT[..., :width, :]
    return np.asarray(reduced.reshape(*batch, width, width) * _upper(width))


def stack(parts: Iterable[Array]) -> Array:
    """One triangle for the rows of all the parts, holding few at a time. A lone part is kept."""
    held: list[Array] = []
    for part in parts:
        held.append(part)
        if len(held) > 2 and len(held) * part.size > 2**16:
            held = [triangle(np.concatenate(held, axis=-2))]
    return held[0] if len(held) == 1 else triangle(np.concatenate(held, axis=-2))


def rotate(matrix: Array, targets: Array) -> tuple[Array, Array]:
    """The triangle of each design, and the targets under the rotation that makes it.

    `design` has shape (series or 1, cells, rows, columns), and `targets` (series, rows), where
    rows left off at the end are zero. Past the first `columns` entries of a rotated target, only
    its norm has a meaning.
    """
    designs, cells, height, width = matrix.shape
    series, filled = targets.shape
    if designs < series:
        rotation, reduced = np.linalg.qr(matrix[0], mode="complete")
        by_row = rotation[:, :filled].transpose(1, 0, 2).reshape(filled, -1)
        return reduced[None, :, :width], (targets @ by_row).reshape(series, cells, height)
    columns = np.zeros((series, cells, width + 1, height))
    columns[..., :width, :] = matrix.mT
    columns[..., width, :filled] = targets[:, None]
    reduced = triangle(columns.mT)
    return reduced[..., :width, :width], reduced[..., width]


def rotate_with_triangles(upper: Array, lower: Array, targets: Array) -> tuple[Array, Array]:
    """`rotate` for each series' triangle, stacked on each of (series or 1, cells) triangles."""
    series, size = targets.shape
    if series > 1 or size < _WIDE:
        return rotate(np.concatenate(np.broadcast_arrays(upper[:, None], lower), axis=2), targets)
    # LAPACK can skip the zeros of both triangles, which leaves a fifth of the work.
    top, bottom = (
        np.zeros((size + 1, size + 1), order="F"),
        np.zeros((size + 1, size + 1), order="F"),
    )
    top[:size, :size], top[:size, size] = upper[0], targets[0]
    reduced = np.empty((1, lower.shape[1], size + 1, size + 1))
    for cell, rows in enumerate(lower[0]):
        bottom[:size, :size] = rows
        reduced[0, cell] = lapack.dtpqrt(size + 1, _block_size(size), top, bottom)[0]
    return reduced[..., :size, :size], reduced[..., size]


def rotate_with_diagonals(upper: Array, diagonals: Array, targets: Array) -> tuple[Array, Array]:
    """`rotate` for each series' triangle, stacked on each cell's diagonal matrix.

    The same Householder steps, but taken for all cells at once and only on the entries that are
    not zero, which for small matrices is several times faster than a LAPACK call for each.
    """
    (series, size), cells = targets.shape, len(diagonals)
    rows = np.concatenate([upper, targets[..., None]], axis=-1)
    rows *= np.copysign(1.0, upper.diagonal(0, 1, 2))[..., None]
    both = np.zeros((2, size + 1, size + 1, series, cells))
    both[0, :size] = rows.transpose(1, 2, 0)[..., None]
    both[1].reshape(-1, series, cells)[size + 1 :: size + 2] = diagonals.T[:, None]
    # Row 0 of `work` takes each row of the triangle in turn, above the diagonal's as they fill in.
    reduced, work = both.reshape(2, size + 1, size + 1, -1)
    flat_first = size > 0 and diagonals[0, 0] == 0  # Then the first row stays as it is.
    for k in range(int(flat_first), size):
        active, new = work[: k + 2, k:], reduced[k, k:]
        active[0] = new
        np.einsum("ic,ijc->jc", active[:, 0], active, out=new)
        new /= np.sqrt(new[0])
        reflected = new + active[0]
        active[1:, 1:] -= active[1:, :1] * (reflected[1:] / reflected[0])
    reduced[size, size] = np.sqrt(np.square(work[1:, size]).sum(axis=0))
    reduced = both[0].transpose(2, 3, 0, 1)
    return reduced[..., :size, :size], reduced[..., size]


def _block_size(width: int) -> int:
    return 8 if width < 150 else 32


@lru_cache(maxsize=16)
def _upper(width: int) -> Array:
    return np.triu(np.ones((width, width)))
