"""The models that the evidence weighs: terms up to some degree, under some noise model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayespoly._engine.conditioned import Conditioned
from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._model.model import Model
from bayespoly._model.selection import PLAUSIBLE_ODDS, Selection, prior_weights
from bayespoly._noise.noise import Noise
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.student import closed_form
from bayespoly._terms.design import Design
from bayespoly._types import Array


@dataclass(frozen=True, eq=False)
class Family:
    """The candidates that share a noise model. Their degrees nest, so one factor serves all."""

    model: Model
    noise: Noise
    factor: Factor
    #: log p(y | degree, noise), by degree.
    log_evidence: Mapping[int, float]
    #: The log prior odds of this noise model against the stated one.
    log_prior: float = 0.0
    #: By degree. Those that are absent come from the closed form when they are first needed.
    posteriors: dict[int, Posterior] = field(default_factory=dict)
    #: Degrees that have been solved, until their posteriors are asked for.
    solved: dict[int, Conditioned] = field(default_factory=dict)

    @classmethod
    def weigh(cls, model: Model, noise: Noise, factor: Factor) -> "Family":
        problem = Problem.of(factor, model.through)
        degrees = model.candidates(problem, factor.distinct)
        evidence, conditioned = model.weigh(problem, degrees)
        by_degree = dict(zip(degrees.tolist(), evidence[0].tolist(), strict=True))
        solved = {} if conditioned is None else {int(degrees[0]): conditioned}
        noise = replace(noise, scale=factor.noise_scale)
        family = cls(model, noise, factor, by_degree, solved=solved)
        vars(family)["problem"] = problem
        return family

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.factor, self.model.through)

    @cached_property
    def marginal(self) -> tuple[float, int]:
        """The log evidence averaged over the degrees, and the most probable of them."""
        degrees, logs = np.array(list(self.log_evidence)), list(self.log_evidence.values())
        weights = prior_weights(degrees, self.model.degree_prior)
        with np.errstate(divide="ignore", invalid="ignore"):  # A flat prior has no evidence.
            joint = np.log(weights / weights.sum()) + logs
            return float(np.logaddexp.reduce(joint)), int(degrees[joint.argmax()])

    def conditioned(self, degree: int) -> Conditioned:
        if degree not in self.solved:
            self.solved[degree] = self.model.prior.condition(self.problem.up_to(degree))
        return self.solved[degree]

    def posterior(self, degree: int) -> Posterior:
        if degree not in self.posteriors:
            self.posteriors[degree] = closed_form(self.conditioned(degree), self.noise)
        return self.posteriors[degree]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "solved": {}}


@dataclass(frozen=True, eq=False)
class Candidate:
    family: Family
    degree: int
    probability: float

    @cached_property
    def design(self) -> Design:
        return self.family.factor.design.up_to(self.degree)

    @property
    def noise(self) -> Noise:
        return self.family.noise

    @property
    def log_evidence(self) -> float:
        return self.family.log_evidence[self.degree]

    @property
    def posterior(self) -> Posterior:
        return self.family.posterior(self.degree)

    @property
    def mean(self) -> Array:
        """The posterior mean, which costs less than the whole posterior."""
        if self.degree in self.family.posteriors:
            return self.posterior.mean
        return np.asarray(self.family.conditioned(self.degree).mean[0])


def select_degree(families: Sequence[Family]) -> Selection:
    """The evidence and the probability of each degree, summed over the noise models."""
    degrees = list(max(families, key=lambda family: len(family.log_evidence)).log_evidence)
    logs = _log_joint(families, degrees)
    evidence = logs[0] if len(logs) == 1 else np.logaddexp.reduce(logs)
    return Selection.weigh(np.array(degrees), evidence, families[0].model.degree_prior)


def plausible_candidates(families: Sequence[Family], selection: Selection) -> list[Candidate]:
    """Those that the bands cover. The first is the likeliest at the most probable degree."""
    degrees = selection.degrees[selection.plausible].tolist()
    probability = selection.probability[None, selection.plausible]
    if len(families) > 1:
        probability = probability * _normalised(_log_joint(families, degrees))
    enough = probability >= PLAUSIBLE_ODDS * probability.max(axis=0)
    found = [
        Candidate(families[i], degrees[k], float(probability[i, k]))
        for i, k in np.argwhere(enough).tolist()
    ]
    best = selection.degrees[selection.best]
    return sorted(found, key=lambda each: (each.degree != best, -each.probability))


def _normalised(logs: Array) -> Array:
    """Summed in rising order, so that the families' order changes no digit."""
    return np.asarray(np.exp(logs - np.logaddexp.reduce(np.sort(logs, axis=0))))


def _log_joint(families: Sequence[Family], degrees: list[int]) -> Array:
    """log p(y, noise | degree) for each (family, degree)."""
    return np.array(
        [[f.log_prior + f.log_evidence.get(d, -np.inf) for d in degrees] for f in families]
    )
