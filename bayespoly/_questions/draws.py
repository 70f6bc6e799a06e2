"""Whole curves drawn from the posterior, for the answers that have no closed form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayespoly._data.options import read_whole
from bayespoly._posterior.average import Average
from bayespoly._posterior.empirical import Empirical
from bayespoly._types import Array, Index, Seed

DRAWS = 4000


def generator(seed: Seed) -> np.random.Generator:
    """Without a seed, the same every time, so that answers are too."""
    return np.random.default_rng(0 if seed is None else seed)


def draw_curves(average: Average, draws: int, rng: np.random.Generator) -> Array:
    """Chebyshev coefficients, (draws, terms)."""
    return average.draw_curves(read_whole(draws, "draws", least=2), rng)


def from_draws(values: Callable[[Index], Array], draws: int) -> dict[str, Any]:
    """The fields of a Distribution whose entries have the draws `values(entries)`, one row each."""

    def resample(count: int, rng: np.random.Generator) -> Array:
        return values(slice(None))[:, np.resize(rng.permutation(draws), count)].T

    return {
        "_marginals": lambda index: Empirical.of(values(index)),
        "_block": max(2**17 // draws, 1),
        "_draw": resample,
    }
