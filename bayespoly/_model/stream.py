"""Data that arrive in batches, held in a size that does not grow with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayespoly._data.dates import days_between
from bayespoly._data.observations import NoRows, observe
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._model.inference import (
    conclude,
    discounting,
    extended,
    from_pool,
    infer,
    learn,
    learns_noise,
)
from bayespoly._model.model import Model
from bayespoly._model.pilot import Memory, pilot_of
from bayespoly._model.search import estimate_of
from bayespoly._model.state import State
from bayespoly._model.terms import Search
from bayespoly._noise.learning import Estimate
from bayespoly._noise.noise import Noise
from bayespoly._noise.outliers import Outliers
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import Shared
from bayespoly._terms.chosen import Chosen
from bayespoly._terms.region import Region
from bayespoly._types import Array, Data


@dataclass(frozen=True, eq=False)
class Stream:
    """The factor of the rows so far, under their noise model, with what it takes to add more."""

    variables: Variables
    noise: Noise
    #: None if every row was discounted.
    factor: Factor | None
    memory: Memory | None = None
    region: Region | None = None

    @classmethod
    def of(
        cls,
        variables: Variables,
        rows: Rows,
        noise: Noise,
        model: Model,
        recent: Rows | None = None,
    ) -> "Stream":
        """The noise of the rows may be correlated with that of `recent` ones."""
        learning = model.learns_from_rows(rows.x.shape[1]) and rows.correlation is None
        memory = Memory.of(rows, noise.discounted) if learning else None
        region = Region.of(rows.x) if rows.x.shape[1] > 1 else None
        design, fitted, context = model.design(rows.x), noise.apply(rows), None
        if recent is not None and fitted.correlation is not None and rows.correlation is None:
            fitted = noise.apply(Rows.joined([recent, rows]))
            context = fitted.labels <= recent.labels[-1]
            design = design.including(recent.x)
        if not len(fitted) or (context is not None and context.all()):
            return cls(variables, noise, None, memory, region)
        return cls(variables, noise, Factor.of(fitted, design, context), memory, region)

    def counted_as(self, variables: Variables) -> "Stream":
        """With dates counted from the origins of these variables."""
        shift = days_between_origins(variables, self.variables)
        factor = None if self.factor is None else self.factor.shifted(shift)
        memory = None if self.memory is None else self.memory.moved(shift)
        region = self.region and self.region.shifted(shift)
        return Stream(variables, self.noise.shifted(shift), factor, memory, region)

    def merge(self, later: "Stream") -> "Stream":
        """Both data sets, under the later one's noise model, with the blunders of both."""
        variables = earliest(self.variables, later.variables)
        one, other = self.counted_as(variables), later.counted_as(variables)
        factor, stated = one.factor or other.factor, other.noise.stated
        if one.factor and other.factor:
            factor = one.factor.merge(other.factor)
        if one.noise.stated != stated:
            scale = factor.noise_scale if factor and not other.noise.parts else stated.scale
            stated = Uncertainty("sigmas" if stated.known else "weights", scale)
        noise = discounting(replace(other.noise, stated=stated), one.noise.discounted)
        memory = one.memory and other.memory and one.memory.merge(other.memory)
        region = one.region and other.region and one.region.merge(other.region)
        return Stream(variables, noise, factor, memory, region)

    def solve(
        self, model: Model, probability: Mapping[str, float], seen: int, count: int,
        search: Search | None = None,
    ) -> State:  # fmt: skip
        """With a `search`, it chooses among the factor's terms."""
        factor, means = self.factor, None if self.memory is None else self.memory.means
        assert factor is not None
        if means is not None and Shared.name in self.noise.names:
            factor = Factor.of(self.noise.apply(means), factor.design)
        if len(model.through):
            factor = factor.widened(factor.design.including(model.through[:, :-1]))
        if search is None:
            found = conclude(model, [(self.noise, factor, 0.0)], probability)
        else:
            found = from_pool(search, factor, model, self.noise, probability)
        return replace(
            State.of(self.variables, model, found),
            seen=seen,
            count=count,
            memory=self.memory,
            known_region=self.region,
        )


def from_memory(variables: Variables, rows: Rows, noise: Noise, model: Model, seen: int) -> State:
    """The fit of a stream all of whose rows are at hand, which is that of one array."""
    stated = Uncertainty(noise.stated.kind, rows.scale)
    found = infer(rows, Noise.as_stated(stated), model, variables)
    state = State.of(variables, model, found)
    if rows.x.shape[1] > 1:
        state = replace(state, known_region=Region.of(rows.x))
    return replace(
        state, seen=seen, count=len(rows), memory=Memory.of(rows, state.noise.discounted)
    )


def updated(state: State, x: Data, y: Data, missing: Any, **given: Data) -> State:
    """The fit to more data. `given` holds the new points' `sigma`, `weights` and `noise_cov`."""
    state.require_whole("update")
    method, model, stated = state.method.updated(), state.model, state.noise.stated
    if state.share_of_y is not None:
        raise ValueError("A fit with x_sigma cannot be updated. Fit all the data again.")
    try:
        data = observe(x, y, missing=missing, like=state.variables, **_matching(stated, given))
    except NoRows:
        return replace(state, seen=state.seen + int(np.size(y)))
    variables, seen = earliest(state.variables, data.variables), state.seen + data.length
    shift = days_between_origins(variables, state.variables)
    if len(model.through):
        model = replace(model, through=model.through + np.append(shift, 0))
    rows = Rows.of(data).moved(days_between_origins(variables, data.variables), state.seen)
    factor = state.pool or state.factor
    old = Stream(state.variables, state.noise, factor, _memory(state), state.region)
    old = old.counted_as(variables)
    noise, probability, recent = Noise.as_stated(data.noise), state.noise_probability, None
    count, known = state.count + len(rows), len(state.noise.discounted)

    def merged(noise: Noise) -> State:
        same_terms = replace(model.without_through(), exponents=factor.design.exponents)
        new, search = Stream.of(variables, rows, noise, same_terms, recent), None
        if model.chooses_terms(len(shift)):
            search = Search.start(model, rows.x)
            if isinstance(state.design, Chosen):
                search = replace(search, limits=state.design.limits)
        return old.merge(new).solve(model, probability, seen, count, search)

    if old.memory is not None and rows.correlation is None:
        if old.memory.is_whole:
            if stated != noise.stated:
                noise = Noise(Uncertainty("sigmas" if stated.known else "weights"))
            rows = Rows.joined([old.memory.pilot, rows])
            return replace(from_memory(variables, rows, noise, model, seen), method=method)
        recent = old.memory.recent
        if learns_noise(model, model.design(rows.x), count):
            earlier = old.memory.pilot[np.flatnonzero(old.memory.pilot.labels < recent.labels[0])]
            learnt = learn(Rows.joined([earlier, recent, pilot_of(rows)]), noise, model, variables)
            noise = extended(learnt.best.estimate, rows, model, count, known)
            old, probability = _rescaled(old, noise, learnt.best.rows.known), learnt.probability
    elif model.noise != ():
        estimate = estimate_of(state.posterior, state.design.shifted(shift), old.noise, 0.0)
        if state.pool is not None:  # The new rows may show new terms, which are no blunders.
            both = merged(replace(old.noise, stated=noise.stated))
            estimate = estimate_of(both.posterior, both.design, both.noise, 0.0)
        noise = replace(_carried_over(estimate, rows, model, count), stated=noise.stated)
    return replace(merged(noise), method=method)


def _memory(state: State) -> Memory | None:
    """The rows from which the fit's noise and terms can be learnt again."""
    data, learns = state.data, state.model.learns_from_rows(len(state.variables.axes))
    if state.memory or not learns or data is None or data.noise.root is not None:
        return state.memory
    return Memory.of(Rows.of(data), state.noise.discounted)


def _carried_over(estimate: Estimate, rows: Rows, model: Model, count: int) -> Noise:
    """The noise model of new rows, where no earlier ones are left to learn from."""
    noise = extended(estimate, rows, model, count, len(estimate.noise.discounted))
    curve_is_off = len(noise.discounted) > max(len(rows) / 4, 2)
    return noise.without(Outliers.name) if curve_is_off else noise


def _rescaled(old: Stream, noise: Noise, known: bool) -> Stream:
    """Rows that are gone cannot be whitened again, but their noise can keep its mean log size."""
    assert old.memory is not None and old.factor is not None
    pilot = old.memory.pilot
    ratios = noise.spread(pilot.x, pilot.spread) / old.noise.spread(pilot.x, pilot.spread)
    scale = old.factor.noise_scale * float(np.exp(np.log(ratios).mean()))
    return replace(old, factor=replace(old.factor, noise_scale=scale, noise_known=known))


def earliest(first: Variables, second: Variables) -> Variables:
    """The same variables, with dates counted from the first in either."""
    pairs = zip(first.axes, second.axes, days_between_origins(first, second), strict=True)
    axes = (a if days >= 0 else replace(a, origin=b.origin) for a, b, days in pairs)
    return replace(first, axes=tuple(axes))


def _matching(stated: Uncertainty, noise: dict[str, Data]) -> dict[str, Data]:
    """The noise arguments for the new points, which must be of the same sort as the fit's."""
    given = {name for name, value in noise.items() if value is not None}
    if stated.kind == "sigma" and not given:
        return {"sigma": stated.scale}
    if stated.known and not given & {"sigma", "noise_cov"}:
        raise ValueError("The noise of this fit was stated. Pass sigma= for the new points too.")
    if not stated.known and given & {"sigma", "noise_cov"}:
        raise ValueError(
            "This fit learns its noise, so the new points cannot state theirs. Leave sigma and "
            "noise_cov out, or fit all the data with them."
        )
    if stated.kind == "weights" and not given:
        raise ValueError(
            "This fit has weights. Pass weights= for the new points, on the same scale."
        )
    return noise


def days_between_origins(start: Variables, end: Variables) -> Array:
    origins = ((a.origin, b.origin) for a, b in zip(start.axes, end.axes, strict=True))
    return np.array([0.0 if a is None or b is None else days_between(a, b) for a, b in origins])
