"""What a prior must do."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers


class WeightedCells(NamedTuple):
    """A prior as a mixture of normal distributions, its cells."""

    #: In free coefficients that each cell leaves independent, and with any noise that it states.
    problem: Problem
    cells: Cells
    #: The log prior probability of each cell.
    log_weights: Array
    #: The cells come in runs of this many. Each run is the one before it, made wider.
    shapes: int = 1


@dataclass(frozen=True)
class Prior(ABC):
    """The base of `Smooth`, `Gaussian` and `Flat`. Its members are internal.

    A prior is a frozen dataclass that implements `condition`, and is listed in `PRIORS`. One that
    mixes several cells also implements `cells`.
    """

    #: The noise model of a fit that does not name one.
    default_noise: ClassVar[str] = "plain"
    #: Whether the prior's width is a multiple of the noise's, rather than fixed in the unit of y.
    scales_with_noise: ClassVar[bool] = True
    #: Whether the evidence chooses the terms of several inputs one by one, and not only the degree.
    chooses_terms: ClassVar[bool] = False
    #: About how many cells the solver meets, by which batches of series are sized.
    typical_cells: ClassVar[int] = 80

    @property
    def has_evidence(self) -> bool:
        """Whether the prior is proper enough for its evidence to compare candidates."""
        return True

    @property
    def states_noise(self) -> bool:
        """Whether the prior fixes the size of the noise, as a known `sigma` does."""
        return False

    @abstractmethod
    def condition(self, problem: Problem) -> Conditioned:
        """The posterior at the problem's own degree."""

    def log_evidence(self, problem: Problem, degrees: Integers) -> Array:
        """log p(y | degree), of shape (series, degrees)."""
        each = (self.condition(problem.up_to(degree)) for degree in degrees.tolist())
        return np.column_stack([conditioned.log_evidence for conditioned in each])

    def cells(self, problem: Problem, count: float) -> WeightedCells:
        """All the cells at the problem's own degree, weighted as for `count` points.

        The cells of `condition` are the first of these.
        """
        conditioned = self.condition(problem)
        return WeightedCells(conditioned.problem, conditioned.cells, np.zeros(1))

    def conflict(self, problem: Problem) -> float:
        """The p-value of one series under the prior; 1 if the prior takes its width from them."""
        return 1.0

    def candidates(self, degrees: tuple[int, ...] | None, inputs: int) -> tuple[int, ...] | None:
        """The degrees to try, given those asked for. Refuses those that the prior cannot serve."""
        return degrees

    def highest_degree(self, design: Design) -> int:
        """Where the default candidates stop, on this range of x."""
        return design.degree

    def points_needed(self, size: int) -> int:
        """The fewest distinct points that can determine `size` coefficients."""
        return 1

    def save(self) -> dict[str, Any]:
        """The name that `PRIORS` lists the prior by, and the arguments that make it again."""
        return {"name": type(self).__name__, **asdict(self)}
