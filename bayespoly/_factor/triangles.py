"""The QR decomposition, of which only the triangle is ever needed."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from bayespoly._types import Array, Mask

#: From this many columns LAPACK's recursive QR wins; below, NumPy's loop over a batch does.
_WIDE = 16


def triangle(rows: Array) -> Array:
    """The square, upper triangular R with RᵀR = rowsᵀ rows, for each matrix in a batch."""
    *batch, height, width = rows.shape
    if height < width:
        rows = np.concatenate([rows, np.zeros((*batch, width - height, width))], axis=-2)
    if width < _WIDE:
        reduced = np.linalg.qr(rows, mode="raw")[0].mT[..., :width, :]
    else:
        block = 8 if width < 100 else 32
        reduced = np.empty((*batch, width, width))
        for index in np.ndindex(*batch):
            reduced[index] = lapack.dgeqrt(block, rows[index])[0][:width]
    return np.where(_upper(width), reduced, 0.0)


def stack(parts: Iterable[Array]) -> Array:
    """One triangle for the rows of all the parts, holding few at a time. A lone part is kept."""
    held: list[Array] = []
    for part in parts:
        held.append(part)
        if len(held) > 2 and len(held) * part.size > 2**16:
            held = [triangle(np.concatenate(held, axis=-2))]
    return held[0] if len(held) == 1 else triangle(np.concatenate(held, axis=-2))


def rotate(design: Array, targets: Array) -> tuple[Array, Array]:
    """The triangle of each design, and the targets under the rotation that makes it.

    `design` has shape (series or 1, cells, rows, columns), and `targets` (series, rows), where
    rows left off at the end are zero. Past the first `columns` entries of a rotated target, only
    its norm has a meaning.
    """
    designs, cells, height, width = design.shape
    series, filled = targets.shape
    if designs < series:
        rotation, reduced = np.linalg.qr(design[0], mode="complete")
        by_row = rotation[:, :filled].transpose(1, 0, 2).reshape(filled, -1)
        return reduced[None, :, :width], (targets @ by_row).reshape(series, cells, height)
    columns = np.zeros((series, cells, width + 1, height))
    columns[..., :width, :] = design.mT
    columns[..., width, :filled] = targets[:, None]
    reduced = triangle(columns.mT)
    return reduced[..., :width, :width], reduced[..., width]


@lru_cache(maxsize=64)
def _upper(width: int) -> Mask:
    return np.triu(np.ones((width, width), dtype=bool))
