"""Everything that a fit holds, whichever method made it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespoly._data.observations import Observations, name_rows
from bayespoly._data.options import read_level
from bayespoly._data.retained import Retained
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._model.candidates import Candidate, Family, plausible_candidates, select_degree
from bayespoly._model.inference import Inference, infer
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.pilot import Memory
from bayespoly._model.selection import Selection
from bayespoly._noise.noise import Noise
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.distribution import Band
from bayespoly._terms.design import Design
from bayespoly._terms.region import Region
from bayespoly._types import Array


@dataclass(frozen=True, eq=False)
class State:
    variables: Variables
    model: Model
    #: One for each plausible noise model.
    families: tuple[Family, ...]
    selection: Selection
    retained: Retained | None = None
    method: Method = field(default_factory=Method)
    #: The coefficients of raw powers, if the method has them to more digits than the posterior.
    powers: Array | None = None
    #: Likewise, the root of their scale matrix.
    powers_root: Array | None = None
    #: What the diagnostics found, if the fit was loaded and so cannot run them.
    findings: tuple[str, ...] = ()
    #: Likewise, how closely the curve follows the points, in words.
    goodness: str = ""
    #: The probability of each part of the noise, if it was searched for.
    noise_probability: Mapping[str, float] = field(default_factory=dict)
    #: By how many standard errors the data miss the exact points, if they contradict them.
    conflict: float = 0.0
    #: How many rows the user has passed in all, counting those that were dropped.
    seen: int = 0
    #: How many points were fitted, counting those that the noise model discounts or averages.
    count: int = 0
    #: Where the rows' noise takes in errors in x, the share of its size that is the noise in y.
    share_of_y: float | None = None
    #: For a stream that learns its noise.
    memory: Memory | None = None
    #: If the evidence chose the terms, the factor of all that it can choose from after an update.
    pool: Factor | None = None
    #: The `region` of a fit that does not hold its observations.
    known_region: Region | None = None

    @classmethod
    def of(
        cls, variables: Variables, model: Model, found: Inference, data: Observations | None = None
    ) -> "State":
        return cls(
            variables,
            model,
            found.families,
            select_degree(found.families),
            None if data is None else Retained.of(data),
            noise_probability=found.probability,
            conflict=found.conflict,
            pool=found.pool,
            seen=0 if data is None else data.length,
            count=0 if data is None else len(data.y),
        )

    @classmethod
    def solve(cls, data: Observations, model: Model) -> "State":
        """Weigh the candidates in closed form."""
        found = infer(Rows.of(data), Noise.as_stated(data.noise), model, data.variables)
        return cls.of(data.variables, model, found, data)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The plausible ones, the most probable first."""
        return plausible_candidates(self.families, self.selection)

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def degree(self) -> int:
        return self.best.degree

    @property
    def design(self) -> Design:
        return self.best.design

    @property
    def noise(self) -> Noise:
        return self.best.noise

    @property
    def posterior(self) -> Posterior:
        return self.best.posterior

    @property
    def noise_std(self) -> float:
        """The σ in y of a point of average precision."""
        return self.posterior.noise * (self.share_of_y or 1.0)

    @property
    def factor(self) -> Factor:
        return self.best.family.factor

    @property
    def problem(self) -> Problem:
        return self.best.family.problem

    @cached_property
    def average(self) -> Average:
        """The posterior over all the plausible candidates."""
        rising = sorted(self.candidates, key=lambda candidate: candidate.design.size)
        parts = tuple(candidate.posterior for candidate in rising)
        return Average.of(rising[-1].design, parts, np.array([each.probability for each in rising]))

    @property
    def coef(self) -> Array:
        """The best candidate's posterior mean in raw powers."""
        return self._in_powers[0].copy() if self.powers is None else self.powers

    @property
    def coef_root(self) -> Array:
        if self.powers_root is not None:
            return self.powers_root
        return self._in_powers[1].copy() if self.posterior.dof else self.posterior.root

    @property
    def stderr(self) -> Array:
        return np.asarray(np.hypot.reduce(self.coef_root, axis=1))

    def coef_interval(self, level: float) -> Band:
        tail = (1 - read_level(level)) / 2
        rows = self.design.to_powers()
        # Rows of unit size keep the squares in range for x of any size.
        size = np.abs(rows).max(axis=1, initial=np.finfo(float).tiny)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self.posterior.linear(rows / size[:, None])
            centre, size = scaled.mean(), size * (self.stderr != 0)  # An exact point may fix one.
            return Band(*(self.coef + size * (scaled.ppf(p) - centre) for p in (tail, 1 - tail)))

    @cached_property
    def _in_powers(self) -> tuple[Array, Array]:
        if self.method.from_factor:
            conditioned = self.best.family.conditioned(self.degree)
            if conditioned.raw is not None or self.degree not in self.best.family.posteriors:
                coef, root = conditioned.in_powers()
                return coef[0], root[0]
        # The posterior was loaded, or a method has improved on it. An interpolant has no root.
        posterior = self.posterior
        root = posterior.root if posterior.dof else np.empty((self.design.size, 0))
        return self.problem.up_to(self.degree).in_powers(posterior.mean, root)

    @property
    def data(self) -> Observations | None:
        return None if self.retained is None else self.retained.get()

    @cached_property
    def region(self) -> Region | None:
        """Where the data are, if there are several inputs."""
        if len(self.variables.axes) == 1 or (data := self.data) is None:
            return self.known_region
        return Region.of(data.x)

    def require_whole(self, call: str) -> None:
        """Refuses a call if some inputs are held."""

    @property
    def still_rising(self) -> bool:
        if self.pool is not None:
            return False
        return bool(self.model.still_rising(self.degree, len(self.variables.axes)))

    def require_data(self, call: str) -> Observations:
        self.require_whole(call)
        if (data := self.data) is None:
            raise ValueError(
                f"{call} needs the observations, and this fit does not hold them: it was loaded, "
                "updated or made from Dask, or its arrays were overwritten. Fit the data again."
            )
        return data

    def at_degree(self, degree: int) -> "State":
        self.require_whole("at_degree")
        (found,) = np.nonzero(self.selection.degrees == degree)
        if not len(found):
            raise ValueError(
                f"Degree {degree} was not among the candidates, {self.selection.degrees.tolist()}. "
                f"Fit again with degree={degree}."
            )
        model = replace(self.model, degrees=(degree,), degree_prior=None)
        families = tuple(
            replace(
                family,
                model=model,
                log_evidence={degree: family.log_evidence[degree]},
                posteriors={d: p for d, p in family.posteriors.items() if d == degree},
            )
            for family in self.families
            if degree in family.log_evidence
        )
        return replace(
            self,
            model=model,
            families=families,
            selection=Selection.weigh(np.array([degree]), self.selection.log_evidence[found]),
            powers=self.powers if degree == self.degree else None,
            powers_root=self.powers_root if degree == self.degree else None,
            findings=(),
            goodness=self.goodness if degree == self.degree else "",
            pool=None,
        )

    def with_posterior(self, posterior: Posterior, **changes: Any) -> "State":
        """A fit of one candidate, whose method has improved on the closed form."""
        family = replace(self.best.family, posteriors={self.degree: posterior})
        return replace(self, families=(family,), **changes)

    def warn(self, since: int = 0) -> None:
        """Raise the warnings of a new fit, from the function that the user called.

        The rows before `since` have had theirs.
        """
        if self.still_rising:
            highest = self.factor.design.degree
            warnings.warn(
                f"The evidence is still rising at degree {highest}, the highest tried by default. "
                f"Pass {self.model.higher_degrees(highest, self.design.inputs)} to try more. If "
                "the data have a jump, a kink or many cycles, a polynomial is the wrong model.",
                stacklevel=3,
            )
        if warning := self.method.notes.get("Warning"):
            warnings.warn(warning, stacklevel=3)
        discounted = self.noise.discounted
        if self.model.noise is None and len(new := discounted[discounted >= since]):
            what = "an outlier" if len(new) == 1 else "outliers"
            warnings.warn(
                f"The fit discounts {name_rows(new, 8)} (counting from 0) as {what}, far off the "
                "curve of the other points. To count every row in full, pass noise='plain'.",
                stacklevel=3,
            )
