"""The search for the noise models that the evidence favours.

Parts are added one at a time to the models that lead, each only if the residuals hint at it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Family
from bayespoly._model.model import Model
from bayespoly._model.selection import PLAUSIBLE_ODDS
from bayespoly._noise.confounding import swallows_curve
from bayespoly._noise.excess import Excess
from bayespoly._noise.learning import Estimate, Residuals, Trial
from bayespoly._noise.noise import Noise
from bayespoly._noise.outliers import MASKING, Outliers
from bayespoly._noise.parts import PARTS
from bayespoly._noise.shared import Shared
from bayespoly._noise.skewed import Skewed
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Posterior
from bayespoly._terms.design import Design
from bayespoly._types import Mask

#: How many noise models are extended in each round, and the most rounds.
_LEADERS, _ROUNDS = 2, 4
#: How many versions of one set of parts enter the bands.
_VERSIONS = 4
#: Where plain noise wins, it stands alone unless another model has these odds against it.
_DOUBT = 1 / 3


@dataclass(frozen=True, eq=False)
class ClosedTrial(Trial):
    """A trial by the closed form."""

    model: Model
    design: Design

    @cached_property
    def family(self) -> Family:
        return Family.weigh(self.model, self.noise, Factor.of(self.rows, self.design))

    @property
    def log_evidence(self) -> float:
        return self.family.marginal[0]

    @property
    def log_posterior(self) -> float:
        return self.noise.log_prior + self.rows.log_density + self.log_evidence

    @cached_property
    def estimate(self) -> Estimate:
        degree = self.family.marginal[1]
        posterior = self.family.posterior(degree)
        noise = replace(self.noise, scale=self.rows.scale)
        return estimate_of(posterior, self.design.up_to(degree), noise, self.resolution)

    @property
    def highest(self) -> int:
        highest = max(self.family.log_evidence)
        if self.model.degrees is None:  # Chosen terms reach degrees that have too many in all.
            return min(highest, self.model.highest_degree(self.design.inputs))
        return highest

    @cached_property
    def hints(self) -> dict[str, bool]:
        """By part, whether the residuals hint at it."""
        return {name: bool(each[0]) for name, each in suspects(self.residuals).items()}


class Versions(NamedTuple):
    """Trials with the same parts, which differ in those parts' sizes. The best is first."""

    trials: list[ClosedTrial]
    log_posterior: float

    @classmethod
    def of(cls, trials: Sequence[Any]) -> "Versions":
        ranked = sorted(trials, key=lambda trial: -trial.log_posterior)
        return cls(ranked, float(np.logaddexp.reduce([trial.log_posterior for trial in ranked])))


def estimate_of(posterior: Posterior, design: Design, noise: Noise, resolution: float) -> Estimate:
    moments = posterior.mean, posterior.root, posterior.noise, posterior.dof
    return Estimate(design, *moments, noise, resolution)


def suspects(residuals: Residuals) -> dict[str, Mask]:
    """By part, which series hint at it. Rounding error hints at nothing, unless the curve has only
    met the points by interpolating them."""
    noisy = ~residuals.exact | (2 * residuals.dof < residuals.count)
    return {
        name: part.suspected(residuals) & (noisy | (name == Shared.name))
        for name, part in PARTS.items()
    }


def explore(plain: ClosedTrial) -> list[Versions]:
    """Every set of parts that was tried and holds up, the most probable first."""
    found: dict[tuple[str, ...], Versions] = {}
    extended: list[ClosedTrial] = []

    def keep(trials: Sequence[Trial]) -> None:
        if not trials or _understates(best := (new := Versions.of(trials)).trials[0], plain):
            return
        old = found.get(best.noise.names)
        if old is None or new.log_posterior > old.log_posterior + 0.5:
            found[best.noise.names] = new
            # The shape is that of one fit's residuals, so each new fit needs its own.
            if best.noise.shape is None and best.hints[Skewed.name]:
                keep(Skewed.propose(best, False))

    keep([plain])
    for leaders in chain([[plain]], (_leaders(found) for _ in range(_ROUNDS))):
        for lead in leaders:
            if lead not in extended:
                extended.append(lead)
                for trials in _neighbours(lead):
                    keep(trials)
    ranked = _ranked(found)
    rivals = [versions.trials[0] for versions in ranked]
    while swallows_curve(ranked[0].trials[0], rivals):
        ranked.pop(0)
    least = ranked[0].log_posterior + math.log(PLAUSIBLE_ODDS)
    return [v for v in ranked if v.log_posterior < least or not swallows_curve(v.trials[0], rivals)]


def _ranked(found: Mapping[tuple[str, ...], Versions]) -> list[Versions]:
    return sorted(found.values(), key=lambda versions: -versions.log_posterior)


def _leaders(found: Mapping[tuple[str, ...], Versions]) -> list[ClosedTrial]:
    """The best few that beat plain noise. A shape fits the same curve, so it takes no place."""
    least = found[()].log_posterior
    best, *rest = (v.trials[0] for v in _ranked(found) if v.log_posterior >= least)
    own = best.noise.without(Skewed.name).names
    others = [each for each in rest if each.noise.shape is None and each.noise.names != own]
    return [best, *others[: _LEADERS - 1]]


def _neighbours(lead: ClosedTrial) -> Iterator[Sequence[Trial]]:
    """The lead with each part that is hinted at; and with each of its own learnt again, or gone."""
    noise = lead.noise
    for name, hinted in lead.hints.items():
        if name == Skewed.name:
            continue
        # Among few rows, blunders that hide can give any of the other hints.
        if name == Outliers.name and 6 <= len(lead.rows) <= MASKING:
            hinted = any(lead.hints.values())
        again = name in noise.names and len(noise.parts) > 1
        if again or (hinted and name not in noise.names):
            trials = PARTS[name].propose(lead, False)
            yield [
                t if noise.shape is None else t.relabelled(t.noise.without(Skewed.name))
                for t in trials
            ]
        if again:
            rest = lead.under(noise.without(name, Skewed.name))
            # Which rows are blunders depends on the other parts.
            yield Outliers.propose(rest, False) if len(rest.noise.discounted) else [rest]


def assume(plain: ClosedTrial, names: Sequence[str]) -> list[Versions]:
    """The given parts, each learnt beside the others."""
    versions, ordered = Versions.of([plain]), sorted(names, key=lambda name: PARTS[name].stage)
    for name in ordered * min(len(ordered), 2):
        if not (trials := PARTS[name].propose(versions.trials[0], True)):
            raise ValueError(f"noise={name!r} needs {PARTS[name].needs}. Leave it out.")
        versions = Versions.of(trials)
    return [versions]


def plausible(found: list[Versions]) -> list[tuple[ClosedTrial, float]]:
    """The trials that the bands cover, each with the log posterior that it stands for."""
    least = found[0].log_posterior + math.log(PLAUSIBLE_ODDS)
    if not found[0].trials[0].noise.parts:
        least = found[0].log_posterior + math.log(_DOUBT)
    kept: list[tuple[ClosedTrial, float]] = []
    for versions in (each for each in found if each.log_posterior >= least):
        logs = np.array([trial.log_posterior for trial in versions.trials[:_VERSIONS]])
        logs = logs[logs >= logs[0] + math.log(PLAUSIBLE_ODDS)]
        logs += versions.log_posterior - np.logaddexp.reduce(logs)
        kept += zip(versions.trials, logs.tolist(), strict=False)
    return kept


def probabilities(found: list[Versions]) -> dict[str, float]:
    """The probability of each part."""
    weights = softmax([versions.log_posterior for versions in found])
    has = [versions.trials[0].noise.names for versions in found]
    return {name: min(float(weights @ [name in names for names in has]), 1.0) for name in PARTS}


def _understates(trial: ClosedTrial, plain: ClosedTrial) -> bool:
    """Whether a part has only found that the stated σ is generous. That is the user's to say."""
    observed = trial.observed
    if not observed.known or set(trial.noise.names) <= {Outliers.name, Skewed.name}:
        return False

    def is_small(fit: Trial) -> bool:
        misses = ((observed.y - fit.fitted) / observed.spread)[fit.place >= 0]
        return bool(np.mean(misses**2) < 0.5)

    # Drift can fill a generous σ with a part of the curve, but a smaller σ then does better.
    rescaled = plain.having(Excess(0.0, 0.0))
    generous = is_small(plain) and is_small(rescaled)
    return is_small(trial) or (generous and rescaled.log_posterior > trial.log_posterior)
