"""From rows to the families of candidates that a fit holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Family
from bayespoly._model.model import Model
from bayespoly._model.pilot import PILOT, pilot_of, with_neighbours
from bayespoly._model.search import ClosedTrial, Versions, assume, explore, plausible, probabilities
from bayespoly._model.terms import Search
from bayespoly._noise.learning import Estimate, resolution
from bayespoly._noise.noise import Noise
from bayespoly._noise.outliers import Outliers, blunder_log_density, blunders
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import Shared, shared_rounding
from bayespoly._noise.skewed import Skewed
from bayespoly._terms.design import Design
from bayespoly._types import Integers

#: Beyond this many terms each trial of a noise model takes too long, so the noise stays as stated.
MAX_LEARNING_TERMS = 500
FEWEST_POINTS = 4
#: The most times that the terms are chosen, each under the noise that the last choice showed.
_TURNS = 3
#: Chosen terms that leave less than this share of the rows spare are following an exact function.
#: What they leave is its higher terms, and says nothing of any noise.
_SPARE = 0.4
#: The prior odds that an exact point is wrong.
_CONFLICT_ODDS = 0.1


class Inference(NamedTuple):
    families: tuple[Family, ...]
    #: The probability of each part of the noise, if it was searched for.
    probability: Mapping[str, float]
    #: By how many standard errors the data miss the exact points, if they contradict them.
    conflict: float = 0.0
    #: If the terms were chosen, the factor of those that they were chosen from.
    pool: Factor | None = None


class Learnt(NamedTuple):
    """The plausible noise models, with the log posterior of each. The best is first."""

    trials: list[tuple[ClosedTrial, float]]
    probability: Mapping[str, float]
    #: The search for the terms that the noise was learnt against, if those were chosen.
    search: Search | None = None
    #: Its last choice, with the doubtful terms, which the trials leave out to save time.
    chosen: Design | None = None

    @property
    def best(self) -> ClosedTrial:
        return self.trials[0][0]


def infer(rows: Rows, stated: Noise, model: Model, variables: Variables) -> Inference:
    design = model.design(rows.x)
    chooses = model.chooses_terms(design.inputs) and len(rows) > 1
    if not learns_noise(model, design, len(rows)):
        if chooses:
            return _from_all_rows(Search.start(model, rows.x), rows, model, stated, {})
        return Inference((Family.weigh(model, stated, Factor.of(rows, design)),), {})
    if len(model.through):
        rows = replace(measured(rows, model), place=None)
    pilot = rows
    if len(rows) > max(PILOT, 20 * design.size) and rows.correlation is None:
        pilot = with_neighbours(pilot_of(rows), rows)
    learnt = learn(pilot, stated, model, variables)
    if pilot is not rows:
        noise = extended(learnt.best.estimate, rows, model, len(rows))
        if chooses and learnt.search:
            search = replace(learnt.search, box=design)
            return _from_all_rows(search, noise.apply(rows), model, noise, learnt.probability)
        factor = Factor.of(noise.apply(rows), design)
        return conclude(model, [(noise, factor, 0.0)], learnt.probability)
    pool, is_final = None, all(trial.model is model for trial, _ in learnt.trials)
    if chooses and learnt.search:
        # The noise was learnt without this restraint, or what it leaves out would pass for noise.
        search = learnt.search.restrained(learnt.best.rows, len(learnt.best.rows))
        pool, is_final = Factor.of(learnt.best.rows, search.pool), False
        design = learnt.chosen if learnt.chosen and search is learnt.search else search.choose(pool)
    if is_final:
        priors = [log - trial.log_evidence for trial, log in learnt.trials]
        pairs = zip(learnt.trials, priors, strict=True)
        families = (_with_prior(trial.family, prior - priors[0]) for (trial, _), prior in pairs)
        noises = (trial.noise for trial, _ in learnt.trials)
        return Inference(tuple(map(_with_noise, families, noises)), learnt.probability, pool=pool)
    if model.degree_prior and not model.degrees:  # Its weights are for the candidates of all rows.
        plain = Family.weigh(model, stated, Factor.of(rows, design))
        model = replace(model, degrees=tuple(plain.log_evidence))
    reduced = [(t.noise, Factor.of(t.rows, design), log) for t, log in learnt.trials]
    return conclude(model, reduced, learnt.probability)._replace(pool=pool)


def _from_all_rows(
    search: Search, rows: Rows, model: Model, noise: Noise, probability: Mapping[str, float]
) -> Inference:
    """The terms for rows whose noise is settled."""
    search = search.grown(rows, len(rows)).restrained(rows, len(rows))
    return from_pool(search, Factor.of(rows, search.pool), model, noise, probability)


def from_pool(
    search: Search, pool: Factor, model: Model, noise: Noise, probability: Mapping[str, float]
) -> Inference:
    """The candidates of the terms that the evidence chooses among those of a factor."""
    factor = pool.only(search.choose(pool))
    return conclude(model, [(noise, factor, 0.0)], probability)._replace(pool=pool)


def learns_noise(model: Model, design: Design, count: int) -> bool:
    if model.noise is not None:
        return bool(model.noise)
    return count >= FEWEST_POINTS and design.size <= MAX_LEARNING_TERMS


def learn(rows: Rows, stated: Noise, model: Model, variables: Variables) -> Learnt:
    """The noise belongs to the data, so it is learnt with the degree free and no exact points.

    Otherwise, whatever the user's choices kept the curve from following would pass for noise.
    """
    dated = tuple(axis.kind != "number" for axis in variables.axes)
    step = resolution(rows.y)

    def plain(under: Model, design: Design | None = None) -> ClosedTrial:
        return ClosedTrial(rows, dated, step, stated, under, design or under.design(rows.x))

    def learnt_from(first: ClosedTrial) -> Learnt:
        if model.noise is not None:
            found = assume(first, model.noise)
        else:
            # Evidence would rather bend the curve to the steps of the rounding.
            rounded = any(first.hints.values()) and shared_rounding(rows, step)
            found = assume(first, [Shared.name]) if rounded else explore(first)
        return Learnt(plausible(found), probabilities(found))

    inputs = rows.x.shape[1]
    free = model.free(inputs)
    screens = model.noise is None and model.screens_itself and model is not free
    if screens and not any((first := plain(model)).hints.values()):
        return learnt_from(first)
    if not free.chooses_terms(inputs) or len(rows) < 2:
        return learnt_from(plain(free))
    # The terms and the noise are learnt in turn. A stated σ may be wrong, so it waits its turn too.
    search = start = Search.start(model if model.chooses_terms(inputs) else free, rows.x)
    noise, fitted = stated, replace(rows, known=False)
    for turn in range(_TURNS):
        search = search.grown(fitted, len(fitted))
        design = search.choose(Factor.of(fitted, search.design))
        first = plain(free, design.up_to(design.listed_degree))
        if model.noise is None and not turn and first.residuals.dof[0] < len(rows) * _SPARE:
            alone = [Versions.of([first])]
            return Learnt(plausible(alone), probabilities(alone), search, design)
        learnt = learnt_from(first)._replace(search=search, chosen=design)
        best = learnt.best
        if best.rows.known == fitted.known and _alike(best.noise, noise, turn):
            break
        if Shared.name in set(best.noise.names) - set(noise.names):
            search = start  # Its terms were chosen to meet the errors that the repeats share.
        noise, fitted = best.noise, best.rows
    return learnt


def _alike(noise: Noise, other: Noise, turn: int) -> bool:
    """Whether the terms need no new choice. After the first turn, only blunders call for one."""
    names = [set(each.names) - {Skewed.name} for each in (noise, other)]
    return np.array_equal(noise.discounted, other.discounted) and (turn > 0 or names[0] == names[1])


def extended(estimate: Estimate, rows: Rows, model: Model, count: int, known: int = 0) -> Noise:
    """The noise that a pilot showed, with the blunders among these rows in place of its own.

    The rows belong to data of that `count`, which have `known` other blunders.
    """
    if estimate.exact or not (model.noise is None or Outliers.name in model.noise):
        return estimate.noise
    noise = estimate.noise.without(Outliers.name)
    found = blunders(estimate, rows, count, known)
    return discounting(noise, found) if model.noise is None else noise.having(Outliers(0.0, found))


def discounting(noise: Noise, labels: Integers) -> Noise:
    """With these blunders too."""
    if not len(labels):
        return noise
    return noise.having(Outliers(0.0, np.union1d(noise.discounted, labels)))


def conclude(
    model: Model, reduced: Sequence[tuple[Noise, Factor, float]], probability: Mapping[str, float]
) -> Inference:
    """The user's candidates under each noise model, which keeps the log posterior given here."""
    reduced = reduced if model.prior.has_evidence else reduced[:1]
    families = [Family.weigh(model, noise, factor) for noise, factor, _ in reduced]
    conflict = 0.0
    if len(model.through) and model.noise != () and model.prior.default_noise == "auto":
        loose = model.without_through()
        free = [
            Family.weigh(loose, family.noise, family.factor)
            for family in families[:1]
            if family.factor.count >= FEWEST_POINTS
        ]
        if free and (conflict := _conflict(free[0], families[0])):
            free += [Family.weigh(loose, family.noise, family.factor) for family in families[1:]]
            families = list(map(_with_evidence, families, free))
    if len(families) > 1:
        priors = [
            log - family.marginal[0] for family, (*_, log) in zip(families, reduced, strict=True)
        ]
        families = [
            _with_prior(f, prior - priors[0]) for f, prior in zip(families, priors, strict=True)
        ]
    return Inference(tuple(families), probability, conflict)


def measured(rows: Rows, model: Model) -> Rows:
    """The rows that a noise model is learnt from and applied to.

    A row that only restates an exact point, as a subtracted blank does, is no measurement.
    """
    if not (len(model.through) and learns_noise(model, model.design(rows.x), len(rows))):
        return rows
    restated = np.zeros(len(rows), bool)
    for *x, y in model.through:
        restated |= (rows.y == y) & (rows.x == x).all(axis=1)
    return rows.without(restated) if 0 < restated.sum() <= len(rows) - 2 else rows


def _conflict(free: Family, bound: Family) -> float:
    """The largest miss in standard errors, if the exact points are more likely to be wrong than to
    call for a higher degree. The constrained evidence is the free one times their density."""
    evidence, degree = free.marginal
    posterior, through = free.posterior(degree), bound.model.through
    curve = posterior.linear(free.factor.design.up_to(degree).matrix(through[:, :-1]))
    lower, middle, upper = (curve.ppf(p) for p in (0.16, 0.5, 0.84))
    doubt = np.maximum((upper - lower) / 2, 1e-12 * np.abs(posterior.mean).sum() + 1e-300)
    errors = (through[:, -1] - middle) / doubt
    wrong = evidence + blunder_log_density(errors, doubt).sum() + math.log(_CONFLICT_ODDS)
    largest = float(np.abs(errors).max())
    return largest if largest > 4 and wrong > bound.marginal[0] else 0.0


def _with_evidence(family: Family, free: Family) -> Family:
    """The curve still passes through the points, but they have no say in its degree."""
    common = {d: free.log_evidence.get(d, -np.inf) for d in family.log_evidence}
    return replace(family, log_evidence=common) if max(common.values()) > -np.inf else family


def _with_prior(family: Family, log_prior: float) -> Family:
    return replace(family, log_prior=log_prior) if log_prior else family


def _with_noise(family: Family, noise: Noise) -> Family:
    """A trial's parts may have changed since it was fitted, in ways that left its rows alone."""
    if noise.parts == family.noise.parts:
        return family
    return replace(family, noise=replace(noise, scale=family.noise.scale), posteriors={})
