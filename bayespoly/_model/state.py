"""Everything that a fit holds, whichever method made it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._data.retained import Retained
from bayespoly._data.variables import Variables
from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem
from bayespoly._model.copies import copies_note
from bayespoly._model.digest import Digest
from bayespoly._model.model import Model
from bayespoly._model.selection import Selection
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.student import closed_form
from bayespoly._terms.design import Design
from bayespoly._types import Array

CLOSED_FORM, SAMPLING = "closed form", "sampling"


@dataclass(frozen=True, eq=False)
class State:
    digest: Digest
    model: Model
    selection: Selection
    #: By degree. Those that are absent come from the closed form when they are first needed.
    posteriors: dict[int, Posterior]
    retained: Retained | None = None
    method: str = CLOSED_FORM
    #: The coefficients of raw powers, if the method has them better than `best.mean` does.
    powers: Array | None = None
    #: Likewise, the root of their scale matrix.
    powers_root: Array | None = None
    #: The method's own lines of the summary, by heading.
    notes: Mapping[str, str] = field(default_factory=dict)
    #: Whatever else the method wants to keep, in types that JSON has.
    details: Mapping[str, Any] = field(default_factory=dict)
    #: Degrees that have been solved already, until their posteriors are asked for.
    solved: dict[int, Conditioned] = field(default_factory=dict)

    @classmethod
    def solve(cls, digest: Digest, model: Model, data: Observations | None = None) -> "State":
        """Weigh the candidate degrees in closed form."""
        problem = Problem.of(digest.factor, digest.through)
        selections, conditioned = model.weigh(problem, digest.factor.distinct)
        selection = Selection(
            selections.degrees, selections.log_evidence[0], selections.probability[0]
        )
        retained = None if data is None else Retained.of(data)
        solved = {} if conditioned is None else {int(selection.degrees[0]): conditioned}
        notes = {} if data is None else copies_note(data)
        return cls(digest, model, selection, {}, retained, notes=notes, solved=solved)

    @property
    def variables(self) -> Variables:
        return self.digest.variables

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.digest.factor, self.digest.through)

    @cached_property
    def degree(self) -> int:
        return int(self.selection.degrees[self.selection.best])

    @cached_property
    def design(self) -> Design:
        """The basis of the most probable degree."""
        return self.digest.factor.design.up_to(self.degree)

    @property
    def best(self) -> Posterior:
        return self.posterior(self.degree)

    @property
    def mean(self) -> Array:
        """`best.mean`, without working out the covariance before anything needs it."""
        if self.degree in self.posteriors:
            return self.best.mean
        return np.asarray(self._conditioned(self.degree).mean[0])

    @cached_property
    def average(self) -> Average:
        plausible = self.selection.plausible
        parts = tuple(map(self.posterior, self.selection.degrees[plausible].tolist()))
        return Average.of(self.design, parts, self.selection.probability[plausible])

    @property
    def coef(self) -> Array:
        """The best degree's posterior mean in raw powers."""
        if self.powers is not None:
            return self.powers
        return self._in_powers(self.mean, 0)

    @property
    def coef_root(self) -> Array:
        if self.powers_root is not None:
            return self.powers_root
        return self._in_powers(self.best.root, 1)

    def _in_powers(self, chebyshev: Array, moment: int) -> Array:
        if self._priors_own is not None:
            powers = self._priors_own[moment].copy()
        else:
            with np.errstate(over="ignore", invalid="ignore"):  # As in Design.to_powers.
                powers = self.design.to_powers() @ chebyshev
        through = self.digest.through
        if len(through) and len(at_zero := through[~through[:, :-1].any(axis=1), -1]):
            powers[0] = 0 if moment else at_zero[0]  # Exactly, not just to rounding.
        return powers

    @cached_property
    def _priors_own(self) -> tuple[Array, Array] | None:
        if self.method == SAMPLING or not self.model.prior.acts_on_powers:
            return None
        return self.model.prior.in_powers(self.problem.up_to(self.degree))

    @property
    def data(self) -> Observations | None:
        return None if self.retained is None else self.retained.get()

    @property
    def still_rising(self) -> bool:
        return bool(self.model.still_rising(self.degree, len(self.variables.axes)))

    def posterior(self, degree: int) -> Posterior:
        if degree in self.posteriors:
            return self.posteriors[degree]
        if self.method == SAMPLING:
            raise ValueError(
                f"Degree {degree} was too improbable to be sampled. Sample again with {degree=}."
            )
        self.posteriors[degree] = closed_form(self._conditioned(degree))
        self.solved.pop(degree, None)
        return self.posteriors[degree]

    def _conditioned(self, degree: int) -> Conditioned:
        found = self.solved.get(degree) or self.model.prior.condition(self.problem.up_to(degree))
        return self.solved.setdefault(degree, found)

    def require_data(self, call: str) -> Observations:
        if (data := self.data) is None:
            raise ValueError(
                f"{call} needs the observations, and this fit does not hold them: it was loaded, "
                "updated or made from Dask, or its arrays were overwritten. Fit the data again."
            )
        return data

    def at_degree(self, degree: int) -> "State":
        (found,) = np.nonzero(self.selection.degrees == degree)
        if not len(found):
            raise ValueError(
                f"Degree {degree} was not among the candidates, {self.selection.degrees.tolist()}. "
                f"Fit again with degree={degree}."
            )
        return replace(
            self,
            model=Model(self.model.prior, (degree,)),
            selection=Selection.weigh(np.array([degree]), self.selection.log_evidence[found]),
            posteriors={degree: self.posterior(degree)},
            details={name: value for name, value in self.details.items() if name != "findings"},
            powers=self.powers if degree == self.degree else None,
            powers_root=self.powers_root if degree == self.degree else None,
        )

    def warn_if_still_rising(self) -> None:
        """To be called from the function that the user called."""
        if self.still_rising:
            highest = self.digest.factor.design.degree
            higher = 2 * highest if len(self.variables.axes) == 1 else highest + 1
            warnings.warn(
                f"The evidence is still rising at degree {highest}, the highest tried by default. "
                f"Pass degree=range({higher + 1}) to try more. If the data have a jump, "
                "a kink or many cycles, a polynomial is the wrong model.",
                stacklevel=3,
            )
