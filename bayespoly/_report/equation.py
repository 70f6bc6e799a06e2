"""The curve as an equation that still is the curve when someone retypes it."""

import math

import numpy as np

from bayespoly._model.state import State
from bayespoly._terms.design import Design
from bayespoly._types import Array

#: Raw powers give way to centred ones when their terms grow this much larger, and so cancel.
_MAX_CANCELLATION = 1e3


def equation(state: State) -> str:
    """In Python's syntax, with as many digits as it takes to lose nothing that the fit knows."""
    design, mean = state.design, state.posterior.mean
    about = np.zeros(design.inputs)
    coef, bulk = _expand(design, mean, about)
    centre = np.array(list(map(_round_within, design.centre, design.radius)))
    centred, centred_bulk = _expand(design, mean, centre)
    if not bulk <= _MAX_CANCELLATION * centred_bulk:
        about, coef, bulk = centre, centred, centred_bulk
    names = [
        name if not at else f"({name} {'-' if at > 0 else '+'} {str(abs(at)).removesuffix('.0')})"
        for name, at in zip(state.variables.names, about.tolist(), strict=True)
    ]
    if not (math.isfinite(bulk) and np.abs(design.to_powers(about).diagonal()).min() > 1e-290):
        # Powers of x are out of float64's range, so x is scaled as well.
        names = [f"({n}/{r!r})" for n, r in zip(names, design.radius.tolist(), strict=True)]
        unit = design.scaled(design.radius)
        coef, bulk = _expand(unit, mean, about / design.radius)

    digits = _digits(state, bulk)
    labels = design.labels(names, times="*", power="**")
    terms = "".join(
        f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}*{label}"
        for value, label in zip(coef[1:], labels[1:], strict=True)
    )
    return f"{state.variables.response} = {coef[0]:.{digits}g}{terms}"


def _expand(design: Design, mean: Array, about: Array) -> tuple[Array, float]:
    """The coefficients of powers of x − about, and the largest sum of their terms' sizes."""
    reach = np.abs(design.centre - about) + design.radius
    with np.errstate(over="ignore", invalid="ignore"):
        coef = design.to_powers(about) @ mean
        sizes = np.abs(coef) * np.prod(reach**design.exponents, axis=1)
    # A term that is only rounding error shows as the zero that it is.
    return np.where(sizes < 1e-14 * np.abs(mean[1:]).sum(), 0.0, coef), float(sizes.sum())


def _digits(state: State, bulk: float) -> int:
    """Enough to keep rounding far below both the curve's variation and its uncertainty."""
    best = state.posterior
    tolerance = 1e-4 * np.abs(best.mean[1:] if len(best.mean) > 1 else best.mean).sum()
    if best.dof:
        tolerance = min(tolerance, 1e-2 * best.noise / math.sqrt(state.factor.count))
    if not bulk:
        return 6
    # Short of the last digits, which on exact data are only rounding error.
    tolerance = max(tolerance, 1e-13 * np.abs(best.mean).sum())
    return min(max(math.ceil(math.log10(bulk / tolerance)) + 1, 6), 17)


def _round_within(centre: float, radius: float) -> float:
    """A short decimal near the centre."""
    return round(float(centre), 1 - math.floor(math.log10(radius)))
