"""Long arrays taken in parts, and numbers kept within the range of float64."""

from functools import lru_cache
from typing import Any

import numpy as np

from bayespoly._types import Array, Integers


def blocks(count: int, size: int) -> list[slice]:
    """Slices of `size` entries that together cover `count`."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def spread_sample(count: int, size: int) -> Integers:
    """Indices all over the rows that, unlike a stride, fall in step with no pattern in them."""
    return (_golden_fractions(size) * count).astype(np.intp)


@lru_cache(maxsize=16)
def _golden_fractions(size: int) -> Array:
    return np.sort(np.arange(size) * (5**0.5 - 1) / 2 % 1)


def unit_for(size: Any) -> Any:
    """A power of two near `size`: dividing by it is exact, and keeps squares from overflowing."""
    return np.ldexp(0.5, np.maximum(np.frexp(size)[1], -1020))
