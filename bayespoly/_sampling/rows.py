"""The observations as the model reads them: in free coefficients, over the problem's unit."""

from dataclasses import dataclass

import numpy as np

from bayespoly._engine.problem import Problem
from bayespoly._sampling.setting import Setting
from bayespoly._types import Array

#: Farther outliers are moved to this many units away, so that their squares stay finite.
FARTHEST = 1e60


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row is scaled to average precision. The curve is [free, 1] @ design."""

    y: Array
    matrix: Array  # (nodes, free + 1, rows)
    rise: Array  # the same shape with errors in x, else without nodes
    noise_design: Array  # (the log noise's terms after the constant, rows)

    @classmethod
    def of_factor(cls, problem: Problem) -> "Rows":
        """A few rows with the same sum of squares as all of them, whatever the coefficients."""
        matrix = np.pad(problem.triangle.mT, ((0, 0), (0, 1), (0, 1)))
        y = np.append(problem.target[0], np.sqrt(problem.misfit))
        return cls(y, matrix, matrix[:0], np.empty((0, len(y))))

    @classmethod
    def of_data(cls, setting: Setting, problem: Problem) -> "Rows":
        data, unit, origin = setting.data, problem.unit[0], problem.origin[0].copy()
        offset, origin[0] = origin[0], 0
        to_terms = np.column_stack([directions(problem), origin / unit])
        matrix, rise = setting.nodes.designs(problem.design)
        matrix, rise = (
            (part @ to_terms).mT * setting.root_precision
            for part in (matrix, rise if setting.kind.x_errors else rise[:0])
        )
        with np.errstate(over="ignore"):
            y = np.clip((data.y - offset) / unit, -FARTHEST, FARTHEST) * setting.root_precision
        return cls(y, matrix, rise, setting.noise_terms.matrix(data.x).T[1:])


def directions(problem: Problem) -> Array:
    return np.eye(problem.size) if problem.directions is None else problem.directions
