"""All that a Gaussian likelihood knows about the data, in a size that does not grow with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayespoly._engine.reduction import reduce, widen
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks, spread_sample, unit_for
from bayespoly._numerics.qr import stack, triangle
from bayespoly._terms.design import Design
from bayespoly._types import Array, Mask

#: Rows taken at a time, which bounds the extra memory.
_CHUNK = 2**20
#: How many earlier rows the correlated noise of a block is conditioned on.
CONTEXT = 512


@dataclass(frozen=True, eq=False)
class Factor:
    """The triangle R of the whitened [design | (y − offset) / unit], with mean precision 1.

    R is held as `triangle`, its last column `projection`, and its corner `residual`. A batch of
    series adds a first axis to each field that differs between them.
    """

    design: Design
    triangle: Array
    projection: Array
    residual: Any
    count: Any
    offset: Any
    unit: Any
    noise_known: bool
    #: The σ, or the 1/√weight, of a point of average precision.
    noise_scale: Any
    #: The log determinant of the relative precisions, a constant of the evidence.
    log_precision: Any
    #: The number of distinct points, counted no further than the size of the basis.
    distinct: int
    #: Those points, while there are fewer than that, so that a merge can go on counting.
    levels: Array | None = None

    @classmethod
    def of(cls, rows: Rows, design: Design, context: Mask | None = None) -> "Factor":
        """Rows marked as `context` are counted elsewhere, and only inform the others' noise."""
        offset = float(rows.y[0 if rows.precision is None else rows.precision.argmax()])
        unit = float(unit_for(max(rows.y.max(), -rows.y.min())))
        if rows.correlation is None:
            reduced = reduce(design, rows.x, rows.y, rows.precision, offset, unit)
        else:
            counted = np.ones(len(rows), bool) if context is None else ~context
            reduced = stack(map(triangle, _whitened(rows, design, offset, unit, counted)))
        return cls(
            design,
            *_split(reduced),
            len(rows) - (0 if context is None else int(context.sum())),
            offset,
            unit,
            rows.known,
            rows.scale,
            rows.log_precision,
            *count_distinct(rows.x, design.size),
        )

    @property
    def augmented(self) -> Array:
        """R itself, for a single series."""
        reduced = np.pad(self.triangle, (0, 1))
        reduced[:, -1] = *self.projection, self.residual
        return reduced

    def only(self, design: Design) -> "Factor":
        """The factor of some of the terms, in any order, on the same box."""
        column = {tuple(term): k for k, term in enumerate(self.design.exponents.tolist())}
        columns = [column[tuple(term)] for term in design.exponents.tolist()]
        upper, projection, residual = _split(triangle(self.augmented[:, [*columns, -1]]))
        return replace(
            self, design=design, triangle=upper, projection=projection, residual=residual,
            distinct=min(self.distinct, design.size),
            levels=self.levels if self.distinct < design.size else None,
        )  # fmt: skip

    def widened(self, design: Design) -> "Factor":
        if design is self.design:
            return self
        return replace(self, design=design, triangle=self.triangle @ self.design.widening(design))

    def shifted(self, by: Array) -> "Factor":
        """The factor of the same data with `by` added to x."""
        design = self.design.shifted(by)
        return replace(
            self, design=design, levels=None if self.levels is None else self.levels + by
        )

    def merge(self, other: "Factor") -> "Factor":
        """The factor of both data sets, whose noise must be independent and of one sort."""
        parts, count = (self, other), self.count + other.count
        design = self.design.including(np.array([other.design.lower, other.design.upper]))
        least = min(part.noise_scale for part in parts)
        precisions = [part.count * (least / part.noise_scale) ** 2 for part in parts]
        scale = least / math.sqrt(sum(precisions) / count)
        offset = parts[int(np.argmax(precisions))].offset
        # Data that are all zero have no size, so their unit must not prevail.
        sizes = [p.unit for p in parts if p.offset or p.residual or p.projection.any()]
        unit = max(sizes, default=self.unit)

        def on_common_terms(part: Factor) -> Array:
            reduced = widen(part.augmented, part.design, design)
            reduced[:, -1] *= part.unit / unit
            reduced[:, -1] += reduced[:, 0] * ((part.offset - offset) / unit)
            return reduced * float(scale / part.noise_scale)

        log_precision = sum(
            part.log_precision + 2 * part.count * math.log(scale / part.noise_scale)
            for part in parts
        )
        distinct: tuple[int, Array | None] = design.size, None
        if self.levels is not None and other.levels is not None:
            distinct = count_distinct(np.vstack([self.levels, other.levels]), design.size)
        reduced = _split(stack(map(on_common_terms, parts)))
        known = self.noise_known
        return Factor(design, *reduced, count, offset, unit, known, scale, log_precision, *distinct)


def _whitened(
    rows: Rows, design: Design, offset: float, unit: float, counted: Mask
) -> Iterator[Array]:
    """[design | y] under correlated noise, in blocks. Each is given the rows just before it, which
    tell as much of its noise as all the earlier ones (Vecchia, 1988)."""
    for block in blocks(len(rows), 2**14):
        start = max(block.start - CONTEXT, 0)
        part = rows[start : block.stop]
        columns = np.column_stack([design.matrix(part.x), (part.y - offset) / unit])
        yield part.whiten(columns)[block.start - start :][counted[block]]


def count_distinct(points: Array, enough: int) -> tuple[int, Array | None]:
    """The number of distinct points up to `enough`, and the points if there are fewer."""
    if len(set(map(tuple, points[spread_sample(len(points), 2 * enough)].tolist()))) >= enough:
        return enough, None
    levels = points[:0]
    for start in range(0, len(points), _CHUNK):
        rows = np.concatenate([levels, points[start : start + _CHUNK]])
        # Sorting numbers is many times faster than sorting rows.
        levels = np.unique(rows[:, 0])[:, None] if rows.shape[1] == 1 else np.unique(rows, axis=0)
        if len(levels) >= enough:
            return enough, None
    return len(levels), levels


def _split(reduced: Array) -> tuple[Array, Array, float]:
    # Copies, so that a fit computes the same bits before and after it is saved.
    return reduced[:-1, :-1].copy(), reduced[:-1, -1].copy(), abs(float(reduced[-1, -1]))
