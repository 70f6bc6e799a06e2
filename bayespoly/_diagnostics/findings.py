"""Where the data contradict the model, in plain words."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayespoly._diagnostics.checks import Checks
from bayespoly._diagnostics.scatter import Scatter
from bayespoly._diagnostics.stray import find_stray
from bayespoly._model.state import State
from bayespoly._types import Integers

#: Beyond this many terms the checks would take far longer than a summary should.
MAX_CHECKED_TERMS = 300
_PRIOR_LEVEL = 0.002
_RAISES = 4


class Verdict(NamedTuple):
    findings: tuple[str, ...]
    #: Positions in the fit's data, in rising order.
    outliers: Integers


_known: WeakKeyDictionary[State, Verdict] = WeakKeyDictionary()


def findings(state: State) -> tuple[str, ...]:
    """A sentence or two for each contradiction. Without the data, those that were stored."""
    if (data := state.data) is None:
        return state.findings
    return verdict(Scatter(state, data)).findings


def verdict(scatter: Scatter) -> Verdict:
    state = scatter.state
    if not state.posterior.dof or state.design.size > MAX_CHECKED_TERMS:
        return Verdict((), np.empty(0, int))
    if state not in _known:
        _known[state] = _check(scatter)
    return _known[state]


def _check(scatter: Scatter) -> Verdict:
    state = scatter.state
    checks, misfit = _past_any_misfit(replace(scatter, stray=find_stray(scatter)))
    found = (
        misfit or checks.repeats(),
        checks.outliers(),
        checks.uneven_noise(),
        checks.serial(),
        checks.small_sigma(),
    )
    # Any of those faults can drag the coefficients away from a sound prior.
    sentences = filter(None, found if any(found) else [_prior_conflict(state)])
    return Verdict(tuple(sentences), np.sort(checks.outlying[0]))


def _past_any_misfit(scatter: Scatter) -> tuple[Checks, str | None]:
    """What the curve misses would pass for every other fault, so raise the degree until it fits."""
    state = scatter.state
    checks, first = Checks(scatter, state.degree), None
    # Where higher degrees were candidates, the evidence has turned them down, unless misled.
    if state.degree == state.selection.degrees[-1] or state.still_rising or checks.contaminated:
        for _ in range(_RAISES):
            higher = (state.design.up_to(checks.degree + step) for step in (2, 1))
            design = next((each for each in higher if each.size <= MAX_CHECKED_TERMS), None)
            if design is None or not (misfit := checks.low_degree(design.degree)):
                break
            checks, first = Checks(scatter, design.degree), first or misfit
    return checks, first


def _prior_conflict(state: State) -> str | None:
    if not state.method.from_factor:
        return None
    if state.model.prior.conflict(state.problem.up_to(state.degree)) > _PRIOR_LEVEL:
        return None
    return (
        "The data conflict with the prior: they ask for coefficients that it all but rules out, so "
        "it pulls the curve off them. Widen it, or leave prior= out."
    )
