"""Where the data of several inputs are: the ellipsoid that just holds them.

A point outside it has more leverage under a plane than any of the data, which is the usual test of
hidden extrapolation (Cook, 1975). The inputs' box may be far larger, as when they sum to 1.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.qr import stack, triangle
from bayespoly._types import Array, Mask

#: The ellipsoid's least thickness, in standard deviations of the inputs.
_THINNEST = 1e-5


@dataclass(frozen=True, eq=False)
class Region:
    count: int
    centre: Array
    #: rootᵀ @ root is the covariance of the inputs.
    root: Array
    #: The largest Mahalanobis distance of a point from the centre.
    radius: float

    @classmethod
    def of(cls, points: Array) -> "Region":
        centre, parts = points.mean(axis=0), blocks(len(points), 2**14)
        root = stack(triangle(points[part] - centre) for part in parts) / math.sqrt(len(points))
        region = cls(len(points), centre, root, 1.0)
        whitener = region.whitener()
        reach = (np.linalg.norm((points[part] - centre) @ whitener, axis=1).max() for part in parts)
        return replace(region, radius=max(*map(float, reach), 1.0))

    def whitener(self, inputs: Mask | slice = slice(None)) -> Array:
        """The matrix W with |(x − centre) @ W| ≤ 1 inside, as seen in some of the inputs."""
        root = self.root[:, inputs]
        scale = np.hypot.reduce(root, axis=0)
        scale, identity = np.where(scale > 0, scale, 1), np.eye(len(scale))
        upper = triangle(np.vstack([root / scale, _THINNEST * identity]))
        return np.asarray(solve_triangular(upper, identity) / scale[:, None] / self.radius)

    def shifted(self, by: Array) -> "Region":
        return replace(self, centre=self.centre + by)

    def merge(self, other: "Region") -> "Region":
        """That of both data sets. Their points are gone, so the radius is a bound."""
        parts, count = (self, other), self.count + other.count
        centre = self.centre + (other.centre - self.centre) * (other.count / count)
        rows = [np.vstack([p.root, p.centre - centre]) * math.sqrt(p.count / count) for p in parts]
        both = Region(count, centre, triangle(np.vstack(rows)), 1.0)
        whitener = both.whitener()
        reach = (
            np.linalg.norm((part.centre - centre) @ whitener)
            + part.radius * np.linalg.norm(part.root @ whitener, 2)
            for part in parts
        )
        return replace(both, radius=max(*map(float, reach), 1.0))
