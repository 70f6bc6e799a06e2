"""The curve in powers of a centred and scaled x, which do not cancel as raw powers do."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayespoly._model.state import State
from bayespoly._terms.design import Design
from bayespoly._types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Centred:
    """The most probable polynomial in powers of u = (x − origin) / scale.

    Over the data, u runs from −1 to 1. The coefficients are in the order of the fit's `terms`.
    """

    _state: State

    @property
    def origin(self) -> Any:
        """The middle of the data's range, which for dates is a date; one for each input."""
        axes, centre = self._state.variables.axes, self._state.design.centre
        return _per_input([axis.restore(value) for axis, value in zip(axes, centre, strict=True)])

    @property
    def scale(self) -> Any:
        """Half of the data's range, which for dates is a duration; one for each input."""
        pairs = zip(self._state.variables.axes, self._state.design.radius, strict=True)
        return _per_input([axis.restore_length(value) for axis, value in pairs])

    @property
    def coef(self) -> Array:
        """The coefficients of the powers of u."""
        return to_centred(self._state.design) @ self._state.best.mean

    @property
    def cov(self) -> Array:
        """Their scale matrix: the classical covariance estimate, as the fit's `cov` is."""
        root = to_centred(self._state.design) @ self._state.posterior.root
        return root @ root.T

    def __repr__(self) -> str:
        return f"<Centred: origin {self.origin}, scale {self.scale}, coef {self.coef}>"


def to_centred(design: Design, origin: Array | None = None) -> Array:
    """The matrix from the design's coefficients to those of the powers of (x − origin) / radius."""
    shift = 0 if origin is None else (origin - design.centre) / design.radius
    ones = np.ones(design.inputs)
    return replace(design, lower=-ones, upper=ones).to_powers(about=shift)


def _per_input(values: list[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    return np.fromiter(values, float if all(isinstance(v, float) for v in values) else object)
