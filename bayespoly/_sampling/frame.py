"""A centre and a spread for the parameters, which whiten them."""

from dataclasses import dataclass

import numpy as np

from bayespoly._numerics.qr import triangle
from bayespoly._types import Array, Mask


@dataclass(frozen=True, eq=False)
class Frame:
    """The parameters are the problem's free coefficients; the log noise's constant term, then its
    other terms; and, last, log(degrees of freedom − 1). One that is fixed has a row of zeros."""

    centre: Array
    root: Array  # (parameters, whitened)

    @property
    def size(self) -> int:
        return int(self.root.shape[1])

    @property
    def varies(self) -> Mask:
        return np.asarray(self.root.any(axis=1))

    def aligned(self) -> "Frame":
        """With a triangular root, so that a whitened point means the same in similar frames."""
        upper, root = triangle(self.root[self.varies].T), self.root.copy()
        root[self.varies] = upper.T * np.sign(upper.diagonal())
        return Frame(self.centre, root)
