"""The series as batches of problems, each small enough for the solver's arrays to stay in cache."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._many.factors import factors
from bayespoly._many.table import Table
from bayespoly._model.model import Model
from bayespoly._model.selection import Selection
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Integers, Mask


@dataclass(frozen=True, repr=False)
class Batch:
    series: Integers
    #: The σ, or the 1/√weight, of each series' point of average precision.
    noise_scale: Array
    problem: Problem
    model: Model
    selection: Selection
    #: Where there is one candidate, weighing it has already solved it.
    conditioned: Conditioned | None

    def condition(self, candidate: int, members: Mask) -> Conditioned:
        """The posterior of one of the candidates, for some of the series."""
        if self.conditioned is not None:
            return self.conditioned
        problem = self.problem.select(np.flatnonzero(members))
        return self.model.prior.condition(problem.up_to(self.selection.degrees[candidate]))


def batches(table: Table, model: Model, series: slice) -> Iterator[Batch]:
    """Weigh the candidates of the given series. Those with too few points are left out."""
    for indices, factor in factors(table, series, model):
        whole = Problem.of(factor, model.through)
        # Where the series share a design, only their targets take room.
        room = (whole.size + 1) * (whole.size + 1 if len(whole.triangle) > 1 else 2)
        scales = np.broadcast_to(factor.noise_scale, len(indices))
        for part in blocks(len(indices), 2**20 // (model.prior.typical_cells * room)):
            members = np.arange(len(indices))[part]
            while len(members):
                problem = whole.select(members)
                try:
                    degrees = model.candidates(problem, factor.distinct)
                    evidence, conditioned = model.weigh(problem, degrees)
                except TooFewPoints as error:
                    members = members[~np.broadcast_to(error.series, len(members))]
                else:
                    selection = Selection.weigh(degrees, evidence, model.degree_prior)
                    yield Batch(
                        indices[members], scales[members], problem, model, selection, conditioned
                    )
                    break
