"""What a prior must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from bayespoly._posterior.problem import Problem
from bayespoly._posterior.solver import Conditioned
from bayespoly._types import Array, Integers


class Prior(ABC):
    """The base of `Smooth`, `Gaussian` and `Flat`. Its members are internal."""

    #: About how many cells the solver meets, by which batches of series are sized.
    typical_cells: ClassVar[int] = 80

    @abstractmethod
    def condition(self, problem: Problem) -> Conditioned:
        """The posterior at the problem's own degree."""

    def condition_each(self, problem: Problem, degrees: Integers) -> Iterator[Conditioned]:
        return (self.condition(problem.up_to(degree)) for degree in degrees.tolist())

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        """log p(y | degree), of shape (series, degrees)."""
        return np.column_stack(
            [each.log_evidence for each in self.condition_each(problem, degrees)]
        )

    def candidates(self, degrees: tuple[int, ...] | None, inputs: int) -> tuple[int, ...] | None:
        """The degrees to try, given those asked for. Refuses those that the prior cannot serve."""
        return degrees

    def points_needed(self, size: int) -> int:
        """The fewest distinct points that can determine `size` coefficients."""
        return 1
