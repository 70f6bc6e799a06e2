"""What was learnt about the noise, for programs and in a sentence."""

from dataclasses import dataclass

import numpy as np

from bayespoly._model.slices import Slice
from bayespoly._model.state import State
from bayespoly._noise.parts import PARTS
from bayespoly._types import Array


@dataclass(frozen=True, repr=False)
class NoiseModel:
    """The most probable noise model of a fit.

    Attributes
    ----------
    parts : tuple of str
        Such as `("outliers", "varying")`; empty where the noise is plain.
    probability : dict of str to float
        The probability of each part. It is 0 for one that the residuals gave no reason to try.
    sizes : dict of str to float
        The learnt sizes of those parts, in the units of the data.
    """

    parts: tuple[str, ...]
    probability: dict[str, float]
    sizes: dict[str, float]
    _clauses: tuple[str, ...]

    @classmethod
    def of(cls, state: State) -> "NoiseModel":
        if isinstance(state, Slice):
            return cls.of(state.whole)
        noise, sizes = state.noise, dict[str, float]()
        # A curve that interpolates leaves the size of the noise unknown.
        own, in_y = np.nan, np.nan
        if state.posterior.dof:
            own, in_y = state.posterior.noise, state.noise_std

        def sigma(x: Array) -> Array:
            spread = noise.spread(x, np.full(len(x), noise.stated.scale))
            return spread / noise.scale * own

        for part in noise.parts:
            sizes |= part.sizes(sigma, in_y / noise.stated.scale)
        probability = {name: float(name in noise.names) for name in PARTS}
        clauses = tuple(part.describe(sizes, state.variables.axes) for part in noise.parts)
        return cls(noise.names, probability | dict(state.noise_probability), sizes, clauses)

    def __str__(self) -> str:
        *others, last = self._clauses or ["the noise is plain"]
        text = f"{'; '.join(others)}; and {last}" if others else last
        return f"{text[0].upper()}{text[1:]}."

    def __repr__(self) -> str:
        return f"<NoiseModel: {self}>"
