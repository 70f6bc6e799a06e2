"""A fit with some of its inputs held: a linear map of each candidate's coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from bayespoly._model.candidates import Candidate
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Posterior
from bayespoly._terms.design import Design
from bayespoly._terms.region import Region
from bayespoly._types import Array, Data


def hold(state: State, values: Mapping[Any, Data]) -> "Slice":
    variables = state.variables
    anchor = np.full(len(variables.axes), np.nan)
    for key, value in values.items():
        index = variables.find(key, "Each argument of at")
        held = variables.axes[index].read(value, f"at({key}=...)")
        if held.size != 1 or not np.isnan(anchor[index]):
            raise ValueError(f"at takes one value for {variables.names[index]}. Call it for each.")
        anchor[index] = held.item()
    if (free := np.isnan(anchor)).all() or not free.any():
        raise ValueError(
            f"at must hold some of the inputs ({', '.join(variables.names)}) and leave the others "
            "free. For the curve at a whole point, use curve(x)."
        )
    kept = np.flatnonzero(free).tolist()
    variables = replace(
        variables,
        axes=tuple(variables.axes[k] for k in kept),
        numbers=tuple(variables.numbers[k] for k in kept if variables.numbers),
    )
    shared = {f.name: getattr(state, f.name) for f in fields(State)}
    own: dict[str, Any] = {"variables": variables, "retained": None}
    own.update(powers=None, powers_root=None)
    return Slice(**shared | own, whole=state, anchor=anchor)


@dataclass(frozen=True, eq=False)
class Slice(State):
    whole: State = field(kw_only=True)
    #: The value of each of the whole's inputs, or NaN for those that stay free.
    anchor: Array = field(kw_only=True)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [_Held.of(each, self.anchor) for each in self.whole.candidates]

    @cached_property
    def region(self) -> Region | None:
        if (whole := self.whole.region) is None:
            return None
        free = np.isnan(self.anchor)
        return replace(whole, centre=whole.centre[free], root=whole.root[:, free])

    @cached_property
    def _in_powers(self) -> tuple[Array, Array]:
        to_powers, posterior = self.design.to_powers(), self.posterior
        root = posterior.root if posterior.dof else np.empty((self.design.size, 0))
        return to_powers @ posterior.mean, to_powers @ root

    def require_whole(self, call: str) -> None:
        raise ValueError(f"{call} needs the whole fit. Call it on that, before at().")


@dataclass(frozen=True, eq=False)
class _Held(Candidate):
    whole: Candidate
    anchor: Array

    @classmethod
    def of(cls, whole: Candidate, anchor: Array) -> "_Held":
        degree = whole.design.of_inputs(np.isnan(anchor)).degree
        return cls(whole.family, degree, whole.probability, whole, anchor)

    @cached_property
    def design(self) -> Design:
        return self.whole.design.of_inputs(np.isnan(self.anchor))

    @cached_property
    def noise(self) -> Noise:
        return _HeldNoise.of(self.whole.noise, self.anchor)

    @property
    def log_evidence(self) -> float:
        return self.whole.log_evidence

    @cached_property
    def posterior(self) -> Posterior:
        posterior, design = self.whole.posterior, self.whole.design
        design = design.covering(max(posterior.columns, design.size))
        noise = _HeldNoise.of(posterior.noise_model, self.anchor)
        return posterior.mapped(design.restriction(self.anchor), noise)

    @property
    def mean(self) -> Array:
        return self.posterior.mean


@dataclass(frozen=True, eq=False)
class _HeldNoise(Noise):
    """The whole fit's noise, at points of the slice."""

    whole: Noise = field(kw_only=True)
    anchor: Array = field(kw_only=True)

    @classmethod
    def of(cls, whole: Noise, anchor: Array) -> "_HeldNoise":
        return cls(
            **{f.name: getattr(whole, f.name) for f in fields(Noise)}, whole=whole, anchor=anchor
        )

    def spread(self, x: Array, stated: Array) -> Array:
        points = np.tile(self.anchor, (len(x), 1))
        points[:, np.isnan(self.anchor)] = x
        return self.whole.spread(points, stated)
