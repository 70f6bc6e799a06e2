"""No prior at all: least squares."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._engine.solver import Cells
from bayespoly._types import Mask
from bayespoly.priors._prior import Prior


@dataclass(frozen=True)
class Flat(Prior):
    """A flat prior, which gives the least-squares coefficients and the classical t intervals.

    It has no evidence, so it needs a single degree, and its `log_evidence` is NaN.
    """

    typical_cells = 1

    @property
    def has_evidence(self) -> bool:
        return False

    def candidates(self, degrees: tuple[int, ...] | None, inputs: int) -> tuple[int, ...]:
        if degrees is None or len(degrees) > 1:
            raise ValueError(
                "A flat prior has no evidence, so it cannot choose a degree. Give one degree; or "
                "let bp.fit choose with its default prior, Smooth(); or use "
                "bp.least_squares.select."
            )
        return degrees

    def points_needed(self, size: int) -> int:
        return size

    def condition(self, problem: Problem) -> Conditioned:
        if not (enough := determined(problem)).all():
            raise TooFewPoints(
                f"The data do not determine all {problem.size} coefficients of degree "
                f"{problem.design.degree}: some terms are combinations of others at these points. "
                "Lower the degree, drop redundant inputs, or use bp.fit with its default prior.",
                series=~enough,
            )
        ones = np.ones_like(problem.unit)
        classical = replace(problem, rounding=0 * ones)
        no_rows = Cells(np.zeros((1, 1, problem.size)), problem.size)
        return Conditioned(
            classical, no_rows, ones[:, None], problem.misfit[:, None], np.nan * ones
        )


def determined(problem: Problem) -> Mask:
    """For each design, whether no combination of its columns is lost in their rounding."""
    triangle, least = problem.triangle, 1e-14 * np.sqrt(problem.count.max())
    # The determinant bounds the least singular value from below, which settles most cases.
    size = np.sqrt(np.square(triangle).sum(axis=(1, 2)) + 1e-300)
    enough = np.asarray(size * np.abs(triangle.diagonal(0, 1, 2).T / size).prod(axis=0) > least)
    if not enough.all():
        enough[~enough] = (np.linalg.svd(triangle[~enough], compute_uv=False) > least).all(axis=1)
    return enough
