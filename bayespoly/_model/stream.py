"""Data that arrive in batches, held in a size that does not grow with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayespoly._data.dates import days_between
from bayespoly._data.observations import NoRows, Observations, observe
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._data.variables import Variables
from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Family
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise
from bayespoly._types import Array, Data


@dataclass(frozen=True, eq=False)
class Stream:
    """The factor of the rows so far, with what it takes to add more."""

    variables: Variables
    noise: Noise
    factor: Factor

    @classmethod
    def of(cls, data: Observations, model: Model) -> "Stream":
        noise = Noise.as_stated(data.noise)
        return cls(data.variables, noise, Factor.of(noise.rows(data), model.design(data.x)))

    def merge(self, other: "Stream") -> "Stream":
        """Both data sets, with dates counted from the first in either."""
        later = _days_between_origins(self.variables, other.variables)
        pairs = zip(self.variables.axes, other.variables.axes, later, strict=True)
        axes = tuple(a if days >= 0 else replace(a, origin=b.origin) for a, b, days in pairs)
        variables = replace(self.variables, axes=axes)
        mine, theirs = (
            each.factor.shifted(_days_between_origins(variables, each.variables))
            for each in (self, other)
        )
        factor, stated = mine.merge(theirs), self.noise.stated
        if stated != other.noise.stated:
            stated = Uncertainty("sigmas" if factor.noise_known else "weights", factor.noise_scale)
        return Stream(variables, replace(self.noise, stated=stated), factor)

    def solve(self, model: Model) -> State:
        factor = self.factor
        if len(model.through):
            factor = factor.widened(factor.design.including(model.through[:, :-1]))
        return State.of(self.variables, [Family.weigh(model, self.noise, factor)])


def updated(state: State, x: Data, y: Data, missing: Any, **noise: Data) -> State:
    """The fit to more data. `noise` holds the new points' `sigma`, `weights` and `noise_cov`."""
    method, model, stated = state.method.updated(), state.model, state.noise.stated
    try:
        data = observe(x, y, missing=missing, like=state.variables, **_matching(stated, noise))
    except NoRows:
        return state
    batch = Stream.of(data, replace(model, through=model.through[:0]))
    stream = Stream(state.variables, state.noise, state.factor).merge(batch)
    shift = np.append(_days_between_origins(stream.variables, state.variables), 0)
    return replace(stream.solve(replace(model, through=model.through + shift)), method=method)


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


def _days_between_origins(start: Variables, end: Variables) -> Array:
    origins = ((a.origin, b.origin) for a, b in zip(start.axes, end.axes, strict=True))
    return np.array([0.0 if a is None or b is None else days_between(a, b) for a, b in origins])
