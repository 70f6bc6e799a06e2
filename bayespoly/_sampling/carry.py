"""Whitened points, shared out among the modes of a landscape."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from bayespoly._sampling.landscape import Landscape
from bayespoly._sampling.rows import Rows
from bayespoly._types import Array, Integers


class Carried(NamedTuple):
    #: The points, in the whitened parameters of the heaviest mode.
    whitened: Array
    #: The density in each one's own mode, over the chance of being sent there.
    logp: Array


def carry(landscape: Landscape, rows: Rows, points: Array, rng: np.random.Generator) -> Carried:
    """Read each point in the frame of a mode chosen by its mass.

    The modes look alike once whitened, so a good sample of one is nearly a sample of all, and
    importance weights make up the difference.
    """
    shares = softmax([mode.log_mass for mode in landscape.modes])
    chosen = rng.permutation(systematic(shares, len(points), rng))
    whitened, logp = np.empty_like(points), np.empty(len(points))
    for index in np.unique(chosen):
        mode, here = landscape.modes[index], chosen == index
        logp[here] = mode.density(rows)(points[here])[0] - np.log(shares[index])
        parameters = mode.target.parameters(mode.frame, points[here])
        whitened[here] = landscape.target.whiten(landscape.frame, parameters)
    return Carried(whitened, logp)


def systematic(shares: Array, count: int, rng: np.random.Generator) -> Integers:
    """Rising indices, each as often as its share says, to within one."""
    marks = (np.arange(count) + rng.uniform()) / count
    return np.asarray(shares.cumsum()[:-1].searchsorted(marks))
