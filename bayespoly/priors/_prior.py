"""What a prior must do."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers


class Prior(ABC):
    """The base of `Smooth`, `Gaussian` and `Flat`. Its members are internal."""

    #: About how many cells the solver meets, by which batches of series are sized.
    typical_cells: ClassVar[int] = 80
    acts_on_powers: ClassVar[bool] = False

    @abstractmethod
    def condition(self, problem: Problem) -> Conditioned:
        """The posterior at the problem's own degree."""

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        """log p(y | degree), of shape (series, degrees)."""
        each = (self.condition(problem.up_to(degree)) for degree in degrees.tolist())
        return np.column_stack([conditioned.log_evidence for conditioned in each])

    def in_powers(self, problem: Problem) -> tuple[Array, Array] | None:
        """The posterior's mean and root in raw powers, if converting them would lose digits."""
        return None

    def candidates(self, degrees: tuple[int, ...] | None, inputs: int) -> tuple[int, ...] | None:
        """The degrees to try, given those asked for. Refuses those that the prior cannot serve."""
        return degrees

    def highest_degree(self, design: Design) -> int:
        """Where the default candidates stop, on this range of x."""
        return design.degree

    def points_needed(self, size: int) -> int:
        """The fewest distinct points that can determine `size` coefficients."""
        return 1
