"""Factors for batches of series that share their range, and so their basis."""

from collections.abc import Iterator

import numpy as np

from bayespoly._engine.factor import Factor
from bayespoly._many.table import Block, Table
from bayespoly._model.model import Model
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks, unit_for
from bayespoly._numerics.qr import triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask

#: Longer series are worth a pass each, on the faster route of a single fit.
_LONG = 2**14
_BATCH_VALUES = 2**20


def factors(table: Table, series: slice, model: Model) -> Iterator[tuple[Integers, Factor]]:
    """For groups of the given series, their indices and their factor. Empty ones are left out."""
    block, x = table.block(series), table.shared.x
    if len(x) > _LONG or table.own_x is not None:
        for index in series.start + np.flatnonzero(block.present.any(axis=1)):
            rows = Rows.of(table.observations(index))
            yield np.array([index]), Factor.of(rows, model.design(rows.x))
        return
    for members, design, distinct in _groups(x, block.present, model):
        present = block.present[members]
        spread = block.spread if len(block.spread) == 1 else block.spread[members]
        alike = (present == present[0]).all() and (len(spread) == 1 or spread.shape[1] == 1)
        used = np.asarray(present.any(axis=0))
        # Rows that no member has lie outside the range; they get zero weight, and must be finite.
        matrix = design.matrix(np.where(used[:, None], x, design.centre))
        for batch in blocks(len(members), len(members) if alike else _BATCH_VALUES // matrix.size):
            own = spread if len(spread) == 1 else spread[batch]
            part = Block(block.y[members[batch]], present[:1] if alike else present[batch], own)
            yield series.start + members[batch], _factor(table, design, matrix, part, distinct)


def _groups(x: Array, present: Mask, model: Model) -> Iterator[tuple[Integers, Design, int]]:
    """Series with the same range and candidate degrees, and alike in having gaps or none."""
    size = model.design(x).size
    levels, level = np.unique(x, axis=0, return_inverse=True)
    order = np.argsort(level.ravel(), kind="stable")
    count = distinct = present.sum(axis=1)
    if len(levels) < len(x):
        firsts = level.ravel()[order].searchsorted(np.arange(len(levels)))
        distinct = np.logical_or.reduceat(present[:, order], firsts, axis=1).sum(axis=1)
    keys = [np.minimum(distinct, size), count > 1, count == len(x)]
    for column in x.T:
        rising = np.argsort(column)
        keys += [column[way][present[:, way].argmax(axis=1)] for way in (rising, rising[::-1])]
    table = np.array(keys, dtype=float)
    ranked = np.lexsort(table)
    for members in np.split(ranked, np.flatnonzero(np.diff(table[:, ranked]).any(axis=0)) + 1):
        key = table[:, members[0]]
        if key[0]:
            yield members, model.design(np.array([key[3::2], key[4::2]])), int(key[0])


def _factor(table: Table, design: Design, matrix: Array, block: Block, distinct: int) -> Factor:
    """`block.present` has a single row if the series share their gaps and relative precisions."""
    count = block.present.sum(axis=1)
    least = np.where(block.present, block.spread, np.inf).min(axis=1)
    root = np.where(block.present, (least[:, None] / block.spread)[: len(count)], 0)
    mean = np.sqrt(np.vecdot(root, root) / count)
    root /= mean[:, None]
    log_precision = 0.0
    if block.spread.shape[1] > 1:
        log_precision = 2 * np.log(np.where(block.present, root, 1)).sum(axis=1)

    y = block.y
    offset = y[np.arange(len(y)), root.argmax(axis=1)]
    unit = unit_for(np.abs(y).max(axis=1))
    y = (y - offset[:, None]) / unit[:, None] * root
    if len(root) < len(y):
        rows = np.pad(matrix * root.T, ((0, max(design.size - len(matrix), 0)), (0, 0)))
        rotation, upper = np.linalg.qr(rows)
        projection = y @ rotation[: len(matrix)]
        y -= projection @ rotation[: len(matrix)].T
        residual = np.sqrt(np.vecdot(y, y))
    else:
        columns = np.empty((len(y), design.size + 1, len(matrix)))
        np.multiply(matrix.T, root[:, None], out=columns[:, :-1])
        columns[:, -1] = y
        reduced = triangle(columns.mT)
        upper, projection, residual = reduced[:, :-1, :-1], reduced[:, :-1, -1], reduced[:, -1, -1]
    known = table.noise_kind in ("sigma", "sigmas")
    return Factor(
        design, upper, projection, residual, count, offset, unit, known, least / mean,
        log_precision, distinct,
    )  # fmt: skip
