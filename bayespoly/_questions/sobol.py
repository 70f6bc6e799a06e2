"""Sobol's indices: the shares of the curve's variance that are due to each input.

In orthonormal polynomials a variance is a sum of squared coefficients (Sudret, 2008), so the
indices of a curve are exact.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayespoly._data.options import read_level
from bayespoly._model.state import State
from bayespoly._questions.draws import draw_curves, generator
from bayespoly._questions.polynomials import normalised
from bayespoly._terms.design import Design
from bayespoly._types import Array, Seed

if TYPE_CHECKING:
    from pandas import DataFrame


def indices(design: Design, coef: Array) -> Array:
    """The first-order and the total indices of each row's curve: (2, curves, inputs)."""
    squares = np.square(normalised(coef) @ design.to_orthonormal().T)[:, 1:]
    shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    holds = design.exponents[1:] > 0
    alone = holds & (holds.sum(axis=1, keepdims=True) == 1)
    return np.minimum([shares @ alone, shares @ holds], 1)


def sobol(state: State, level: float, draws: int, seed: Seed) -> "DataFrame":
    import pandas as pd

    tail, average = (1 - read_level(level)) / 2, state.average
    best = indices(state.design, state.best.mean[None])[:, 0]
    drawn = indices(average.design, draw_curves(average, draws, generator(seed)))
    lower, upper = np.quantile(drawn, [tail, 1 - tail], axis=1)
    # Noise in the coefficients only adds to a sum of squares, so no draw reaches an index of 0.
    ends = {"": best, "_lower": np.minimum(lower, best), "_upper": np.maximum(upper, best)}
    columns = {
        kind + end: values[row]
        for row, kind in enumerate(("first", "total"))
        for end, values in ends.items()
    }
    return pd.DataFrame(columns, pd.Index(state.variables.names, name="input"))
