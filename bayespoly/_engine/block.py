"""Rows on their way into a factor."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayespoly._terms.design import Design
from bayespoly._types import Array, Index


@dataclass(slots=True)
class Block:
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

    def target(self, out: Array | None = None) -> Array:
        target: Array = np.subtract(self.y, self.offset, out=out)
        target *= 1 / self.unit
        return target

    def whitened(self, design: Design) -> Array:
        """[design | target], each row times the root of its precision."""
        columns = np.concatenate([design.matrix(self.x).T, self.target()[None]])
        if self.precision is not None:
            columns *= np.sqrt(self.precision)
        return columns.T
