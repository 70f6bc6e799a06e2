"""Units for x in which its powers stay in range."""

import numpy as np

from bayespoly._factor.basis import Basis
from bayespoly._factor.factor import unit_for
from bayespoly._types import Array


def near_one(basis: Basis) -> tuple[Basis, Array]:
    """The same terms as functions of x / units, and those units, which are powers of two."""
    sizes = np.maximum(np.abs(basis.lower), np.abs(basis.upper))
    units = np.array([unit_for(size or 1.0) for size in sizes])
    return Basis(basis.lower / units, basis.upper / units, basis.degree), units
