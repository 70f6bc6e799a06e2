"""The choices that define a model, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespoly._data.options import (
    MAX_DEGREE,
    MAX_TERMS,
    Degrees,
    read_degree_prior,
    read_degrees,
    read_powers,
    read_through,
)
from bayespoly._data.variables import Variables
from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.problem import Problem, TooFewPoints
from bayespoly._noise.parts import NoiseOption, read_noise
from bayespoly._terms.chosen import Chosen
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial, count_terms, within_powers
from bayespoly._types import Array, Data, Integers
from bayespoly.priors import Prior, Smooth

DEFAULT_DEGREE = 32
#: With several inputs, the default candidates stop before a degree has more terms than this.
#: Degree 2 is allowed more, since without it no input has a bend or an interaction.
DEFAULT_TERMS, QUADRATIC_TERMS = 130, 300


@dataclass(frozen=True, eq=False)
class Model:
    """What the user asked for."""

    prior: Prior
    #: The candidates in the user's order, or None to take as many as the data allow.
    degrees: tuple[int, ...] | None
    degree_prior: tuple[float, ...] | None = None
    #: Rows of (inputs..., y) that the curve must pass through.
    through: Array = field(default_factory=lambda: np.empty((0, 0)))

    #: The parts that the noise is assumed to have, or None to let the evidence choose.
    noise: tuple[str, ...] | None = ()
    #: The user's degree for each input, which may be None; empty unless `degree` was a dict.
    powers: tuple[int | None, ...] = ()
    #: That dict, until `passing` has the inputs' names to read it by.
    by_input: Mapping[Any, int] | None = None
    #: The terms of the factor, where they are not all those up to a degree.
    exponents: Integers | None = None

    @classmethod
    def read(
        cls,
        degree: Degrees,
        prior: Prior | None,
        degree_prior: Data = None,
        noise: NoiseOption = None,
    ) -> "Model":
        if isinstance(prior, type) and issubclass(prior, Prior):
            raise TypeError(f"prior is a class. Call it: prior=bp.priors.{prior.__name__}().")
        if not isinstance(prior, Prior | None):
            raise TypeError(
                "prior must be bp.priors.Smooth(), bp.priors.Gaussian(...) or bp.priors.Flat(), "
                f"not {prior!r}."
            )
        prior = prior or Smooth()
        parts = read_noise(prior.default_noise if noise is None else noise)
        model = cls(prior, None, read_degree_prior(degree_prior), noise=parts)
        if isinstance(degree, Mapping):
            return replace(model, by_input=dict(degree))
        return replace(model, degrees=read_degrees(degree))

    def with_powers(self, powers: tuple[int | None, ...]) -> "Model":
        """With a degree for each input. The evidence chooses those that are None."""
        model, given = replace(self, by_input=None), [p for p in powers if p is not None]
        if not given:
            return model
        if len(given) == len(powers):
            exponents = within_powers(given)
            return replace(model, degrees=(max(given),), powers=powers, exponents=exponents)
        if not model.chooses_terms(len(powers)):
            raise ValueError(
                "degree leaves some inputs out, and only bp.fit with its default priors can choose "
                "theirs. Give a degree for every input."
            )
        return replace(model, powers=powers)

    def chooses_terms(self, inputs: int) -> bool:
        """Whether the evidence chooses the terms one by one, rather than only the degree."""
        is_open = self.degrees is None and self.degree_prior is None
        return is_open and inputs > 1 and self.prior.chooses_terms

    def learns_from_rows(self, inputs: int) -> bool:
        """Whether there is more to learn from the rows than one factor of them can hold."""
        return self.noise != () or self.chooses_terms(inputs)

    def free(self, inputs: int) -> "Model":
        """The default model, with at least this one's degrees: what the noise is learnt under."""
        default = Model(Smooth(), None)
        if self.screens_itself and not self.degrees:
            return self
        highest = max(self.prior.candidates(self.degrees, inputs) or (0,))
        if highest <= default.highest_degree(inputs) or (self.powers and inputs > 1):
            return default
        return replace(default, degrees=tuple(range(highest + 1)))

    @property
    def screens_itself(self) -> bool:
        """Whether this model's own residuals serve to show that the noise is as stated."""
        plain = not len(self.through) and self.degree_prior is None
        return plain and self.prior.default_noise == "auto"

    def without_through(self) -> "Model":
        degree_prior = self.degree_prior if self.degrees else None
        return replace(self, through=self.through[:0], degree_prior=degree_prior)

    def highest_degree(self, inputs: int) -> int:
        """The degree to build the factor at: the highest that any amount of data could need."""
        degrees = self.prior.candidates(self.degrees, inputs)
        if degrees is None:
            modest = (
                d for d in range(DEFAULT_DEGREE, 2, -1) if count_terms(inputs, d) <= DEFAULT_TERMS
            )
            degrees = (next(modest, 2 if count_terms(inputs, 2) <= QUADRATIC_TERMS else 1),)
        if (terms := count_terms(inputs, max(degrees))) > MAX_TERMS:
            raise ValueError(
                f"Degree {max(degrees)} in {inputs} inputs has {terms:,} terms, over the limit of "
                f"{MAX_TERMS:,}. Lower the degree, or use fewer inputs."
            )
        return max(degrees)

    def passing(self, through: Data, variables: Variables) -> "Model":
        """This model with the user's `through` argument, and any degrees by input."""
        model = replace(self, through=read_through(through, variables))
        if self.by_input is None:
            return model
        return model.with_powers(read_powers(self.by_input, variables))

    def design(self, points: Array) -> Design:
        """The terms of the highest candidate, on the box of these points and the exact ones."""
        if self.exponents is None:
            design = Polynomial.spanning(points, self.highest_degree(points.shape[1]))
        else:
            design = Polynomial(points.min(axis=0), points.max(axis=0), self.exponents)
        return design.including(self.through[:, :-1]) if len(self.through) else design

    def weigh(self, problem: Problem, degrees: Integers) -> tuple[Array, Conditioned | None]:
        """The log evidence of each (series, degree); and the solution, if there is one degree."""
        if len(degrees) > 1:
            return self.prior.log_evidence(problem, degrees), None
        conditioned = self.prior.condition(problem.up_to(int(degrees[0])))
        return conditioned.log_evidence[:, None], conditioned

    @property
    def chooses_degree(self) -> bool:
        return self.degrees is None or len(self.degrees) > 1

    def still_rising(self, best: Integers | int, inputs: int) -> Any:
        """Whether the default candidates stopped short of the degree that the data ask for."""
        if self.prior.candidates(self.degrees, inputs) is not None:
            return False
        # An even or odd function gains only from every other degree.
        return best >= max(self.highest_degree(inputs) - (inputs == 1), 2)

    def higher_degrees(self, degree: int, inputs: int) -> str:
        """The argument that tries further degrees, for data that ask for more than this one."""
        highest = max(degree, self.highest_degree(inputs))
        return f"degree=range({min(2 * highest, MAX_DEGREE) + 1 if inputs == 1 else highest + 2})"

    def candidates(self, problem: Problem, distinct: int) -> Integers:
        """The degrees to weigh, for data with this many distinct points."""
        lowest = problem.lowest_degree
        degrees = self.prior.candidates(self.degrees, problem.design.inputs)
        if degrees is None and isinstance(problem.design, Chosen):
            return np.unique(problem.orders[problem.orders >= lowest])
        if degrees is None:
            every = np.arange(lowest, max(self.prior.highest_degree(problem.design), lowest) + 1)
            every = every[problem.sizes(every) > 0]
            # A degree is tried as long as the one below has too few terms to meet every point.
            supported = problem.sizes(every - 1) < distinct
            supported[0] = True
            # Two points of unknown noise give a constant no more evidence than their line.
            if problem.noise is None and supported.sum() == problem.count.max() == 2:
                supported[0] = every[0] > 0
            return np.asarray(every[supported])
        if min(degrees) < lowest:
            raise ValueError(
                f"Degree {min(degrees)} is too low to pass through the given points. "
                f"Use degree {lowest} or more."
            )
        if distinct < (needed := self.prior.points_needed(problem.size)):
            raise TooFewPoints(
                f"Least squares of degree {max(degrees)} needs {needed} distinct x, and there are "
                f"{distinct}. Lower the degree, or use bp.fit with its default prior."
            )
        return np.array(degrees)
