"""The curve in a form that still is the curve when someone retypes it."""

import math
from dataclasses import dataclass

import numpy as np

from bayespoly._model.state import State
from bayespoly._report.centred import to_centred
from bayespoly._types import Array

#: Raw powers give way to centred ones when their terms grow this much larger, and so cancel.
_MAX_CANCELLATION = 1e3
#: So they do in a bent curve of more terms than this, whose coefficients mean little one by one.
_HANDFUL = 6


@dataclass(frozen=True, eq=False)
class Expansion:
    """The most probable curve as a sum of terms that people can read."""

    state: State
    #: The matrix from the design's coefficients to those of these terms.
    rows: Array
    #: The largest size of each term over the data.
    reach: Array
    #: What stands for each input, such as "x" or "((x - 1550)/50)".
    names: tuple[str, ...]
    #: Whether the terms are Chebyshev polynomials rather than powers.
    chebyshev: bool = False

    @classmethod
    def of(cls, state: State) -> "Expansion":
        """Raw powers if they serve, else centred ones, else the design's own terms."""
        design, names = state.design, state.variables.names
        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.prod((np.abs(design.centre) + design.radius) ** design.exponents, axis=1)
            raw, centred = cls(state, design.to_powers(), reach, names), cls._centred(state)
            few = design.size <= _HANDFUL or design.degree == 1
            in_range = np.abs(raw.rows.diagonal()).min() > 1e-290
            if few and in_range and raw.bulk <= _MAX_CANCELLATION * centred.bulk:
                return raw
            if centred.bulk * 1e-15 <= tolerance(state, 1e-4) or not design.is_series:
                return centred
        inputs = map(_shifted, names, design.centre.tolist(), design.radius.tolist())
        return cls(state, np.eye(design.size), np.ones(design.size), tuple(inputs), chebyshev=True)

    @classmethod
    def _centred(cls, state: State) -> "Expansion":
        design = state.design
        origin = np.array(list(map(_round_within, design.centre, design.radius)))
        scale = np.array(list(map(_round_within, design.radius, design.radius)))
        if design.degree == 1:  # A slope is best read per unit of x.
            scale = np.where(np.abs(np.log10(scale)) < 30, 1.0, scale)
        stretch = np.prod((scale / design.radius) ** design.exponents, axis=1)
        reach = (np.abs(design.centre - origin) + design.radius) / scale
        names = map(_shifted, state.variables.names, origin.tolist(), scale.tolist())
        rows = stretch[:, None] * to_centred(design, origin)
        return cls(state, rows, np.prod(reach**design.exponents, axis=1), tuple(names))

    @property
    def is_raw(self) -> bool:
        return self.names == self.state.variables.names and not self.chebyshev

    @property
    def coef(self) -> Array:
        return self.rows @ self.state.posterior.mean

    @property
    def bulk(self) -> float:
        """The largest sum of the terms' sizes."""
        return float(np.abs(self.coef) @ self.reach)

    def labels(self, times: str = " ", power: str = "^") -> tuple[str, ...]:
        if self.chebyshev:
            argument = self.names[0] if self.names[0].startswith("(") else f"({self.names[0]})"
            return "1", *(f"T{k}{argument}" for k in range(1, len(self.rows)))
        return self.state.design.labels(self.names, times, power)

    def __str__(self) -> str:
        """In Python's syntax, with enough digits to lose nothing that the fit knows."""
        state, coef, digits = self.state, self.coef, 6
        if bulk := self.bulk:
            digits = min(max(math.ceil(math.log10(bulk / tolerance(state, 1e-4))) + 1, 6), 17)
        # A term that is only rounding error shows as the zero that it is.
        coef[np.abs(coef) * self.reach < 1e-14 * np.abs(state.posterior.mean[1:]).sum()] = 0
        terms = "".join(
            f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}*{label}"
            for value, label in zip(coef[1:], self.labels("*", "**")[1:], strict=True)
        )
        return f"{state.variables.response} = {coef[0]:.{digits}g}{terms}"


def equation(state: State) -> str:
    return str(Expansion.of(state))


def tolerance(state: State, share: float) -> float:
    """An error in y under this share of the curve's variation, and far below its uncertainty."""
    best = state.posterior
    error = share * np.abs(best.mean[1:] if len(best.mean) > 1 else best.mean).sum()
    if best.dof:
        error = min(error, 1e-2 * best.noise / math.sqrt(state.factor.count))
    # Short of the last digits, which on exact data are only rounding error.
    return float(max(error, 1e-13 * np.abs(best.mean).sum()))


def _shifted(name: str, origin: float, scale: float) -> str:
    if origin:
        name = f"({name} {'-' if origin > 0 else '+'} {str(abs(origin)).removesuffix('.0')})"
    return name if scale == 1 else f"({name}/{str(scale).removesuffix('.0')})"


def _round_within(value: float, radius: float) -> float:
    """A short decimal that is near the value, beside the radius."""
    return round(float(value), 2 - math.floor(math.log10(radius)))
