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


def stack_triangles(top: Array, bottom: Array, sides: Array) -> tuple[Array, Array, Array]:
    """The QR of one triangle on another by LAPACK's blocked method, which skips their zeros.

    `sides` are columns beside `top`, with zeros beside `bottom`. Returns the new triangle, and the
    upper and lower halves of the sides after the rotation. It may overwrite `bottom`.
    """
    size, lower = len(top), np.zeros_like(sides)
    reduced, reflectors, block, _ = lapack.dtpqrt(
        size, min(_block_size(size), size), top, bottom, overwrite_b=True
    )
    if sides.size:
        sides, lower, _ = lapack.dtpmqrt(size, reflectors, block, sides, lower, trans="T")
    return reduced, sides, lower


def _block_size(width: int) -> int:
    return 8 if width < 150 else 32


@lru_cache(maxsize=16)
def _upper(width: int) -> Array:
    return np.triu(np.ones((width, width)))
