"""Units for x in which its powers stay in range."""

import numpy as np

from bayespoly._numerics.arrays import unit_for
from bayespoly._terms.design import Design
from bayespoly._types import Array


def near_one(design: Design) -> tuple[Design, Array]:
    """The same terms as functions of x / units, and those units, which are powers of two."""
    sizes = np.maximum(np.abs(design.lower), np.abs(design.upper))
    units = np.array([unit_for(size or 1.0) for size in sizes])
    return design.scaled(units), units
