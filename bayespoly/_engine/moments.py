"""The Gram matrix of one input's Chebyshev design, at a small fraction of the cost of forming it.

Since T_i T_j = (T_{i+j} + T_{|i−j|}) / 2, the matrix holds only 2·degree + 1 different sums. They
are taken in the basis P_k = Π C_{2^b} over the bits b of k, where C_m = 2 T_m. There
P_{s·i + j} = P_{s·i} P_j for any power of two s, so about √degree rows of "small steps" P_j and as
many of "large steps" P_{s·i} give every sum in one matrix product.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import solve_triangular

from bayespoly._engine.block import Block
from bayespoly._terms.design import Design
from bayespoly._types import Array

#: Points at a time. From 10,000 on, OpenBLAS shares a dot product among threads, and moving the
#: rows between their caches costs more than it saves.
_BLOCK = 9984
#: Likewise for a matrix product.
_PRODUCT = _BLOCK // 4


def gram(design: Design, rows: Block, pilot: Array | None = None) -> Array:
    """[design | r]ᵀ diag(precision) [design | r], where r = target − design @ pilot."""
    degree = design.degree
    step = 8 if degree > 15 else 4 if degree > 1 else 2
    large_count, with_y = 2 * degree // step + 1, degree // step + 1
    to_chebyshev = _products_to_chebyshev(large_count * step)
    if pilot is not None:
        padded = np.pad(pilot, (0, len(to_chebyshev) - len(pilot)))
        pilot = (padded @ to_chebyshev)[: with_y * step].reshape(with_y, step)

    sums, squares = np.zeros((large_count + with_y, step)), 0.0
    work = np.ones((step + large_count + with_y, min(_BLOCK, len(rows))))
    centre, stretch = design.centre[0], 2 / design.radius[0]
    for block in rows.blocks(_BLOCK):
        small, large = work[:step, : len(block)], work[step:, : len(block)]
        np.subtract(block.x[:, 0], centre, out=small[1])
        small[1] *= stretch
        _fill_products(small)
        _double(small[step // 2], out=large[1])
        _fill_products(large[:large_count])
        r = block.target(out=large[large_count])
        if pilot is not None:
            r -= np.einsum("ij,ij->j", pilot @ small, large[:with_y])
        np.multiply(large[1:with_y], r, out=large[large_count + 1 :])
        if block.precision is None:
            squares += float(r @ r)
        else:
            squares += float((r * block.precision) @ r)
            small = small * block.precision
        # A matrix product first copies its operands, which pays only if there are many sums.
        if sums.size <= 24:
            sums += np.vecdot(large[:, None], small)
        else:
            for start in range(0, len(block), _PRODUCT):
                sums += large[:, start : start + _PRODUCT] @ small[:, start : start + _PRODUCT].T

    size, k = degree + 1, np.arange(degree + 1)
    moments = to_chebyshev @ sums[:large_count].ravel()
    matrix = np.empty((size + 1, size + 1))
    matrix[:size, :size] = (moments[k + k[:, None]] + moments[abs(k - k[:, None])]) / 2
    with_r = to_chebyshev[:size, :size] @ sums[large_count:].ravel()[:size]
    matrix[size, :size] = matrix[:size, size] = with_r
    matrix[size, size] = squares
    return matrix


def _double(row: Array, out: Array) -> None:
    np.square(row, out=out)
    out -= 2


def _fill_products(rows: Array) -> None:
    """Given rows 0 and 1, that is 1 and some C_m, fill row k with P_{m·k}."""
    filled = 2
    while filled < len(rows):
        _double(rows[filled // 2], out=rows[filled])
        new = rows[filled + 1 : 2 * filled]
        np.multiply(rows[1 : len(new) + 1], rows[filled], out=new)
        filled *= 2


@lru_cache(maxsize=16)
def _products_to_chebyshev(size: int) -> Array:
    """The matrix whose row k writes T_k in terms of the P_j. Its entries are exact."""
    products = np.eye(size)
    for k in range(1, size):
        bit = 1 << (k.bit_length() - 1)
        factor = 2 * np.eye(bit + 1)[bit]
        products[k, : k + 1] = chebyshev.chebmul(products[k - bit], factor)
    return np.asarray(solve_triangular(products, np.eye(size), lower=True))
