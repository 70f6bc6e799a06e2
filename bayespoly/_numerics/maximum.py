"""The maximum of a smooth function of one variable, for a batch of such functions."""

from collections.abc import Callable

import numpy as np

from bayespoly._types import Array

_OFFSETS = np.linspace(-1, 1, 9)


def refine_maximum(function: Callable[[Array], Array], start: Array, step: Array) -> Array:
    """Close in on the maximum within `step` of `start`, both of shape (batch,).

    `function` maps (batch, trials) to the same shape, so each round is one call to the solver.
    """
    batch = np.arange(len(start))
    while True:
        values = function(start[:, None] + step[:, None] * _OFFSETS)
        best = values[:, 1:-1].argmax(axis=1) + 1
        start, step = start + step * _OFFSETS[best], step / 4
        if step.max() < 5e-4:
            break
    # Comparing values finds half the digits of a flat top. A parabola finds more.
    before, top, after = (values[batch, best + k] for k in (-1, 0, 1))
    bend = 2 * top - before - after
    shift = np.divide(after - before, 2 * bend, out=np.zeros_like(top), where=bend > 0)
    return np.asarray(start + step * np.clip(shift, -1, 1))
