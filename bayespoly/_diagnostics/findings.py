"""Where the data contradict a fit's model, in plain words and with the call that helps.

The fit is held against a reference, which is the default fit to the same data. Parts of the noise
that the fit lacks are reported, and classical tests check what the reference leaves. Together they
pass clean data 95% of the time and more. Among many points any small flaw is significant, so a flaw
must also be large enough to matter.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from bayespoly._data.axes import describe
from bayespoly._data.observations import Observations, name_rows
from bayespoly._diagnostics.classical import Regression
from bayespoly._diagnostics.reference import Reference
from bayespoly._diagnostics.residuals import (
    sampled_parts,
    stated_noise,
)
from bayespoly._model.state import State
from bayespoly._noise.noise import Part
from bayespoly._types import Array, Integers

#: Beyond this many terms the checks would take far longer than a summary should.
MAX_CHECKED_TERMS = 300
#: The chance that each test fails on clean data.
_LEVELS = {"degree": 0.004, "serial": 0.005, "precision": 0.005, "sigma": 0.005, "prior": 0.002}
_LEAST_CORRELATION, _LEAST_UNEVENNESS, _LEAST_EXCESS, _LEAST_GAIN = 0.1, 1.3, 1.05, 0.005
_LEAST_DISTANCE = 4.0
_ROWS_LISTED = 8


class Verdict(NamedTuple):
    findings: tuple[str, ...]
    #: The user's rows that the fit discounts or the findings name, in rising order.
    outliers: Integers


_verdicts: WeakKeyDictionary[State, Verdict] = WeakKeyDictionary()


def findings(state: State) -> tuple[str, ...]:
    """A sentence or two for each contradiction. Without the data, those that were stored."""
    if (data := state.data) is None:
        return state.findings or _own_warning(state)
    return verdict(state, data).findings


def _own_warning(state: State) -> tuple[str, ...]:
    """What the method of fitting has found by itself."""
    return tuple(text for heading, text in state.method.notes.items() if heading == "Warning")


def can_check(state: State) -> bool:
    return bool(state.posterior.dof) and state.design.size <= MAX_CHECKED_TERMS


def verdict(state: State, data: Observations) -> Verdict:
    if not can_check(state):
        return Verdict((), state.noise.discounted)
    if state not in _verdicts:
        _verdicts[state] = _check(Reference.of(state, data))
    return _verdicts[state]


def _check(reference: Reference) -> Verdict:
    state, lacking = reference.state, [p for p in reference.lacking if _matters(reference, p)]
    found = [_low_degree(reference), *(_lacking_part(reference, part) for part in lacking)]
    if not reference.exact:
        found += [f(reference) for f in (_wrong_precision, _serial_correlation, _small_sigma)]
    # Any of those faults can drag the coefficients away from a sound prior.
    sentences = filter(None, found if any(found) else [_prior_conflict(state)])
    outliers = np.concatenate([state.noise.discounted, *(part.discounted for part in lacking)])
    return Verdict((*_own_warning(state), *sentences), np.unique(outliers))


def _matters(reference: Reference, part: Part) -> bool:
    if part.name == "outliers":
        least = 1e3 if reference.exact else _LEAST_DISTANCE  # Rounding errors have long tails.
        return bool((reference.distances(part.discounted) > least).any())
    if reference.exact or part.name == "excess":  # The χ² test speaks of that.
        return False
    return part.name != "varying" or _unevenness(reference)[0] > _LEAST_UNEVENNESS


def _lacking_part(reference: Reference, part: Part) -> str:
    state = reference.state
    if part.name == "outliers":
        fault = _outliers(reference, part.discounted)
    elif part.name == "varying":
        ratio, where = _unevenness(reference)
        fault = f"The noise varies: it is about {_rough(ratio)} times as large {where}."
    elif part.name == "shared":
        fault = (
            "Lack of fit: the points at repeated x agree with each other better than with a smooth "
            "curve, as when repeats share an error or rows were entered twice."
        )
    else:
        clause = part.describe(part.sizes(reference.sigma, 1.0), state.variables.axes)
        fault = f"The noise is not plain: {clause}."
        if part.name == "correlated":
            fault = (
                f"Serial correlation: {clause}, so the bands are too narrow; or else the curve "
                "misses a pattern, such as a cycle or a step."
            )
    return f"{fault} {_remedy(state, part.name)}"


def _remedy(state: State, part: str) -> str:
    if state.model.noise is None or part in state.model.noise:
        return "The fit has too little evidence to discount that, so drop any row that is wrong."
    return f'Pass noise="auto" to learn the noise, or noise="{part}" to allow for just this.'


def _outliers(reference: Reference, labels: Integers) -> str:
    distances = reference.distances(labels)
    listed, others = np.split(labels[np.argsort(-distances)], [_ROWS_LISTED])
    names = name_rows(np.append(np.sort(listed), others), _ROWS_LISTED)
    far = f"{_rough(float(distances.max()))} standard deviations " * (not reference.exact)
    subject, verb, them = "Outlier", "lies ", "it"
    if len(labels) > 1:
        subject, verb, them = "Outliers", "lie " + "up to " * bool(far), "them"
    return (
        f"{subject}: {names} (counting from 0) {verb}{far}off the curve of the other points. "
        f"Check {them}."
    )


def _unevenness(reference: Reference) -> tuple[float, str]:
    """The ratio of the largest noise to the least, and where those are on the input that the noise
    follows most closely."""
    x, radius = reference.pilot.x, reference.design.radius
    noise = reference.sigma(x)
    index = int(np.argmax(np.abs(np.log(noise / noise.max()) @ (x - x.mean(axis=0)) / radius)))
    axis, ends = reference.state.variables.axes[index], x[[noise.argmax(), noise.argmin()], index]
    wide, narrow = (describe(axis, at, 2 * radius[index]) for at in ends)
    return float(noise.max() / noise.min()), f"near {axis.name} = {wide} as near {narrow}"


def _low_degree(reference: Reference) -> str | None:
    """The F test against a higher degree, under the reference's noise."""
    state, rows = reference.state, reference.regression.rows
    # Where higher degrees were candidates, the evidence has turned them down.
    if state.conflict or not (state.degree == state.selection.degrees[-1] or state.still_rising):
        return None
    degrees = max(reference.design.degree, state.degree + 2), state.degree + 1
    designs = map(state.design.up_to, degrees)
    if (higher := next((d for d in designs if d.size <= MAX_CHECKED_TERMS), None)) is None:
        return None
    own, richer = (Regression.of(rows, d, state.model.through) for d in (state.design, higher))
    test = own.f_test(richer.squares, richer.dof, reference.rounding)
    if own.noise <= reference.rounding or test is None or test.p_value > _LEVELS["degree"]:
        return None
    if (gain := 1 - richer.noise / own.noise) < _LEAST_GAIN:
        return None
    remedy = f"Raise the degree, or let bp.{'sample' if state.method.sampled else 'fit'}(x, y) "
    remedy += "choose it."
    if state.model.degrees is None:
        remedy = f"Try {state.model.higher_degrees(state.degree, state.design.inputs)}."
    return (
        f"Lack of fit: the data bend in a way that degree {state.degree} cannot follow. Degree "
        f"{higher.degree} leaves {math.floor(100 * gain) or 1}% less scatter "
        f"({_chance(test.p_value)}). {remedy}"
    )


def _wrong_precision(reference: Reference) -> str | None:
    kind, learnt = reference.state.noise.stated.kind, set(reference.noise.names)
    if kind not in ("weights", "sigmas") or reference.observed.correlation is not None:
        return None
    if {"varying", "shared", "excess"} & learnt or "varying" in sampled_parts(reference.state):
        return None  # The precisions are then no longer the user's.
    ratio, score = reference.regression.trend_with_precision()
    significant = 2 * special.ndtr(-abs(score)) < _LEVELS["precision"]
    if not (significant and max(ratio, 1 / ratio) > _LEAST_UNEVENNESS):
        return None
    given, meaning = "weights", "1/variance"
    if kind == "sigmas":
        given, meaning = "sigma", "a standard deviation"
    return (
        f"The noise does not follow {given}=: the points given as {'im' * (ratio < 1)}precise "
        f"scatter about {_rough(max(ratio, 1 / ratio))} times as much as the others, relative "
        f"to what was given. Check that each value is {meaning}, or leave {given}= out."
    )


def _serial_correlation(reference: Reference) -> str | None:
    """Of kinds that the default does not learn: negative, or in the order of the rows."""
    if "correlated" in (*reference.noise.names, *reference.state.noise.names):
        return None
    rows, names, orders = reference.regression.rows, reference.state.variables.names, {}
    if len(names) == 1:
        orders[f"that are neighbours in {names[0]}"] = np.argsort(rows.x[:, 0], kind="stable")
    listed = np.argsort(rows.labels)
    # Rows that were sorted by y follow each other for that reason alone.
    if not any(_is_sorted(each[listed]) for each in (rows.y, *rows.x.T[: len(orders)])):
        orders["in consecutive rows"] = listed
    found = []
    for words, order in orders.items():
        value, score = reference.regression.serial_correlation(order)
        # Negative correlation does less harm, and listing repeats by size also gives it.
        tied = (np.diff(rows.x[order], axis=0) == 0).all(axis=1).any()
        share = 0.85 if score > 0 else 0 if tied else 0.15
        significant = special.ndtr(-abs(score)) < share * _LEVELS["serial"] / len(orders)
        if significant and abs(value) > _LEAST_CORRELATION:
            found.append((abs(value), value, words))
    if not found:
        return None
    _, value, words = max(found)
    cause = (
        "so the bands are too narrow. If the noise is correlated, pass its covariance as "
        "noise_cov=; otherwise the curve misses a pattern, such as a cycle, a step or a drift."
        if value > 0
        else "so the noise is not independent. Pass its covariance as noise_cov=."
    )
    return f"Serial correlation: residuals {words} are correlated by {value:.2f}, {cause}"


def _small_sigma(reference: Reference) -> str | None:
    state, rows = reference.state, reference.pilot
    stated = stated_noise(state, rows)
    if stated is None or not (state.factor.noise_known or state.model.prior.states_noise):
        return None
    kept = np.flatnonzero(~np.isin(rows.labels, reference.noise.discounted))
    test = Regression.of(rows[kept], reference.design).chi_square(stated)
    if test is None or test.p_value > _LEVELS["sigma"]:
        return None
    if (ratio := math.sqrt(test.statistic / test.dof)) < _LEAST_EXCESS:
        return None
    name, remedy = "sigma", "Pass weights=1/sigma**2 instead"
    if not rows.known:
        name, remedy = "beta", "Leave beta out to learn the noise"
    elif rows.correlation is not None:
        name, remedy = "noise_cov", f"Multiply noise_cov by about {_rough(ratio * ratio)}"
    elif state.noise.stated.kind == "sigma":
        name, remedy = "sigma", "Leave sigma= out"
    if rows.known:
        remedy += ', or pass noise="excess" to learn what it lacks'
    return (
        f"The stated noise is too small: the points scatter {_rough(ratio)} times as much as "
        f"{name} says ({_chance(test.p_value)}), so the bands are too narrow. {remedy}."
    )


def _prior_conflict(state: State) -> str | None:
    if not state.method.from_factor:
        return None
    if state.model.prior.conflict(state.problem.up_to(state.degree)) > _LEVELS["prior"]:
        return None
    return (
        "The data conflict with the prior: they ask for coefficients that it all but rules "
        "out, so it pulls the curve off them. Widen it, or leave prior= out."
    )


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _chance(p_value: float) -> str:
    return f"p = {p_value:.1g}" if p_value >= 1e-4 else "p < 0.0001"


def _rough(value: float) -> str:
    return f"{value:.0f}" if 10 <= value < 1e4 else f"{value:.2g}"
