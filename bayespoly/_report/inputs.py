"""Which inputs matter, and how far, in words."""

import numpy as np

from bayespoly._model.slices import Slice
from bayespoly._model.state import State
from bayespoly._questions.sobol import indices

_INPUTS_LISTED = 12


def inputs_that_matter(state: State) -> str:
    """Each input's total Sobol index and highest power, and the inputs that have no term."""
    design, names = state.design, state.variables.names
    shares, powers = indices(design, state.best.mean[None])[1, 0], design.exponents.max(axis=0)
    active = [
        f"{names[j]} {_percent(shares[j])} (to power {powers[j]})"
        for j in np.argsort(-shares, kind="stable")
        if powers[j]
    ]
    idle = [name for name, power in zip(names, powers, strict=True) if not power]
    ranking = f"By share of the curve's variance, with interactions: {_some(active)}."
    sentences = [ranking] * bool(active) + [f"No effect shows for {_some(idle)}."] * bool(idle)
    return " ".join(sentences)


def chosen_terms(state: State) -> str:
    size = state.design.size
    text = f"The evidence chose {size:,} term{'s' * (size > 1)}."
    if more := state.average.design.size - size:
        text += f" The bands allow for {more:,} more, which the data neither show nor rule out."
    return text


def held_inputs(state: Slice) -> str:
    pairs = zip(state.whole.variables.axes, state.anchor, strict=True)
    held = [
        f"{axis.name} = {value:.6g}"
        if axis.kind == "number"
        else f"{axis.name} = {axis.restore(value)}"
        for axis, value in pairs
        if not np.isnan(value)
    ]
    text = f"{', '.join(held)}."
    return f"{held_inputs(state.whole)} {text}" if isinstance(state.whole, Slice) else text


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0095 else "under 1%"


def _some(items: list[str]) -> str:
    rest = len(items) - _INPUTS_LISTED
    return ", ".join(items[:_INPUTS_LISTED]) + f" and {rest} more" * (rest > 0)
