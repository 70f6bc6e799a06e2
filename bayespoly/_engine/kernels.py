"""The engine's loops, compiled by Numba.

Each innermost loop runs along the last axis of its arrays, over points or over the prior's cells,
and its steps do not depend on each other. The compiler therefore takes several steps at once.
Plain loops also compile many times faster than array expressions do.
"""

import math

import numpy as np

from bayespoly._numerics.compiler import NUMBER, kernel, reads, writes
from bayespoly._types import Array

#: Points at a time, so that the work on them stays in the fastest cache.
_POINTS = 256


@kernel(*[reads(1)] * 4, *[NUMBER] * 4, writes(2), reorder_sums=True)
def chebyshev_sums(
    x: Array,
    y: Array,
    precision: Array,
    pilot: Array,
    centre: float,
    radius: float,
    offset: float,
    unit: float,
    sums: Array,
) -> None:
    """Add the weighted sums of T_k², T_k T_(k−1), T_k r and r² to the four rows of `sums`.

    T_k is taken at (x − centre) / radius, and r is (y − offset) / unit less the Chebyshev series
    `pilot`. An empty `precision` stands for ones, and an empty `pilot` for zero. The sum of r² is
    in column 0.
    """
    twice_u, r, root = np.empty(_POINTS), np.empty(_POINTS), np.empty(_POINTS)
    term, before = np.empty(_POINTS), np.empty(_POINTS)
    for start in range(0, len(x), _POINTS):
        xs, ys, weights = x[start:], y[start:], precision[start:]
        count = min(_POINTS, len(xs))
        for i in range(count):
            twice_u[i] = (xs[i] - centre) / radius
            r[i] = (ys[i] - offset) / unit
        # The recurrence starts from T_0 = 1 and T_(−1) = u.
        for i in range(count):
            root[i], term[i], before[i] = 1.0, 1.0, twice_u[i]
            twice_u[i] *= 2
        for k in range(len(pilot)):
            coefficient = pilot[k]
            for i in range(count):
                r[i] -= coefficient * term[i]
                term[i], before[i] = twice_u[i] * term[i] - before[i], term[i]
        for i in range(min(count, len(weights))):
            root[i] = math.sqrt(weights[i])
        squares = 0.0
        for i in range(count):
            term[i], before[i] = root[i], root[i] * twice_u[i] / 2
            r[i] *= root[i]
            squares += r[i] * r[i]
        sums[3, 0] += squares
        for k in range(sums.shape[1]):
            with_itself = with_before = with_r = 0.0
            for i in range(count):
                now, last = term[i], before[i]
                with_itself += now * now
                with_before += now * last
                with_r += now * r[i]
                term[i], before[i] = twice_u[i] * now - last, now
            sums[0, k] += with_itself
            sums[1, k] += with_before
            sums[2, k] += with_r


@kernel(reads(3), reads(3), reads(3), writes(3), writes(4), writes(4))
def rotate(
    triangles: Array,
    diagonals: Array,
    targets: Array,
    pivots: Array,
    reduced: Array,
    rotated: Array,
) -> None:
    """The Householder QR of each triangle stacked on each cell's diagonal matrix.

    The steps skip the zeros of both, which leaves a fifth of the work of a general QR.

    triangles : (designs, size, size)
    diagonals : (designs, size, cells)
    targets : (designs, series, size), the right-hand sides beside each triangle
    pivots : (designs, size, cells), filled with the diagonal of each new triangle
    reduced : (designs or 1, size, size, cells), filled with the transpose of each new triangle, or
        only of the last; the entries above its diagonal are left as they were
    rotated : (designs, series, size + 1, cells), filled with each target after the rotation, and
        then the sum of squares that no coefficient can remove
    """
    designs, size, cells = diagonals.shape
    # Step k reflects the column (triangle[k], lower[:k + 1]) onto its first entry. Row k of
    # `axes` is the unit vector along the column that defined the step, with that entry last.
    axes, lower = np.empty((size, size + 1, cells)), np.empty((size, cells))
    scale, shift = np.empty(cells), np.empty(cells)
    for design in range(designs):
        triangle = triangles[design]
        for j in range(size + targets.shape[1]):
            is_target = j >= size
            new = rotated[design, j - size] if is_target else reduced[design % len(reduced), j]
            for k in range(min(j, size)):
                top = targets[design, j - size, k] if is_target else triangle[k, j]
                top = -top if triangle[k, k] < 0 else top
                for c in range(cells):
                    lower[k, c] = 0.0
                    shift[c] = axes[k, size, c] * top
                for i in range(k):
                    for c in range(cells):
                        shift[c] += axes[k, i, c] * lower[i, c]
                for c in range(cells):
                    new[k, c] = shift[c]
                    shift[c] = (shift[c] + top) / (1 + axes[k, size, c])
                for i in range(k + 1):
                    for c in range(cells):
                        lower[i, c] -= axes[k, i, c] * shift[c]
            if is_target:
                for c in range(cells):
                    new[size, c] = 0.0
                for i in range(size):
                    for c in range(cells):
                        new[size, c] += lower[i, c] * lower[i, c]
                continue
            # A prior's rows can span the whole range of float64, so scale before squaring. The
            # floor gives a column of zeros a direction.
            top = max(abs(triangle[j, j]), 1e-300)
            for c in range(cells):
                lower[j, c] = diagonals[design, j, c]
                scale[c] = top
            for i in range(j + 1):
                for c in range(cells):
                    scale[c] += abs(lower[i, c])
            for c in range(cells):
                scale[c] = 1 / scale[c]
                shift[c] = (top * scale[c]) * (top * scale[c])
            for i in range(j + 1):
                for c in range(cells):
                    shift[c] += (lower[i, c] * scale[c]) * (lower[i, c] * scale[c])
            for c in range(cells):
                pivots[design, j, c] = new[j, c] = math.sqrt(shift[c]) / scale[c]
                scale[c] = 1 / new[j, c]
                axes[j, size, c] = top * scale[c]
            for i in range(j + 1):
                for c in range(cells):
                    axes[j, i, c] = lower[i, c] * scale[c]


@kernel(reads(4), reads(4), writes(4), writes(4))
def back_substitute(reduced: Array, rotated: Array, inverses: Array, means: Array) -> None:
    """Invert the triangles that `rotate` made, and solve them for its targets.

    inverses : (designs, size, size, cells), zeros to be filled with the transpose of each inverse
    means : (designs, series, size, cells), filled with each solution
    """
    designs, series, size, cells = means.shape
    solved = np.empty(cells)
    for design in range(designs):
        for j in range(size + series):
            if j < size:
                side, last = inverses[design, j], j
                for c in range(cells):
                    side[j, c] = 1.0
            else:
                side, last = means[design, j - size], size - 1
                for k in range(size):
                    for c in range(cells):
                        side[k, c] = rotated[design, j - size, k, c]
            for k in range(last, -1, -1):
                column = reduced[design, k]
                for c in range(cells):
                    solved[c] = side[k, c] / column[k, c]
                    side[k, c] = solved[c]
                for i in range(k):
                    for c in range(cells):
                        side[i, c] -= column[i, c] * solved[c]


@kernel(reads(4), reads(2), reads(3), writes(3), reorder_sums=True)
def mixture_root(inverses: Array, deviations: Array, between: Array, roots: Array) -> None:
    """The upper triangular root of Σ (deviation² U⁻¹ U⁻ᵀ + between betweenᵀ) over the cells.

    Forming that sum would square its condition number, so its factors are orthogonalised instead,
    by modified Gram–Schmidt (Björck, 1967).

    inverses : (series or 1, size, size, cells), the transpose of each U⁻¹
    deviations : (series, cells)
    between : (series, size, cells)
    roots : (series, size, size), zeros to be filled
    """
    count, size, cells = between.shape
    factors = np.empty((size, (size + 1) * cells))
    for series in range(count):
        inverse = inverses[series % len(inverses)]
        for k in range(size):
            for j in range(size):
                part = factors[k, j * cells :]
                for c in range(cells):
                    part[c] = deviations[series, c] * inverse[j, k, c]
            part = factors[k, size * cells :]
            for c in range(cells):
                part[c] = between[series, k, c]
        for k in range(size - 1, -1, -1):
            pivot, squares = factors[k, k * cells :], 0.0  # The entries before these are zero.
            for c in range(len(pivot)):
                squares += pivot[c] * pivot[c]
            if squares == 0:
                continue
            roots[series, k, k] = norm = math.sqrt(squares)
            for i in range(k):
                row, product = factors[i, k * cells :], 0.0
                for c in range(len(pivot)):
                    product += row[c] * pivot[c]
                roots[series, i, k], share = product / norm, product / squares
                for c in range(len(pivot)):
                    row[c] -= share * pivot[c]
