"""ArviZ's functions on plain arrays. Whatever differs between ArviZ 0.23 and 1 is in this file."""

from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bayespoly._numerics.imports import import_with_cache
from bayespoly._types import Array

az = import_with_cache("arviz", "XDG_CACHE_HOME", "{folder}")
_IS_VERSION_1 = int(version("arviz").split(".")[0]) >= 1


def from_groups(groups: dict[str, Any], coords: dict[str, Any], dims: dict[str, list[str]]) -> Any:
    """A `DataTree` under ArviZ 1, and an `InferenceData` before it."""
    if _IS_VERSION_1:
        return az.from_dict(groups, coords=coords, dims=dims)
    return az.from_dict(**groups, coords=coords, dims=dims)


def mixing(draws: Array) -> tuple[Array, Array]:
    """R-hat, and the lesser of the bulk and tail effective sizes, from (chains, draws, any)."""
    if len(draws) == 1:  # R-hat needs two chains, and halves serve as well.
        draws = draws[0, : draws.shape[1] // 2 * 2].reshape(2, -1, draws.shape[2])
    figures = [
        (az.rhat(one), min(az.ess(one), az.ess(one, method="tail", prob=(0.05, 0.95))))
        for one in np.moveaxis(draws, 2, 0)
    ]
    r_hat, ess = np.array(figures, dtype=float).T
    return r_hat, ess


def psis(log_ratios: Array) -> tuple[Array, Array]:
    """Pareto-smoothed log weights for each row of importance ratios, and each row's Pareto k.

    A row whose tail is too short or too tied to fit keeps its raw weights. Its k is then infinite,
    or zero if no weight is even twice another.
    """
    with np.errstate(all="ignore"):
        log_weights, k = map(np.array, zip(*map(_psis_row, log_ratios), strict=True))
    fitted = np.isfinite(k) & ~np.isnan(log_weights).any(axis=1)
    log_weights[~fitted] = log_softmax(log_ratios[~fitted], axis=1)
    return log_weights, np.select([fitted, np.ptp(log_ratios, axis=1) < np.log(2)], [k, 0], np.inf)


def _psis_row(log_ratios: Array) -> Any:
    if not _IS_VERSION_1:
        return az.psislw(log_ratios)
    from arviz_stats.base import array_stats

    try:
        return array_stats.psislw(-log_ratios)  # It takes the log likelihood.
    except ValueError:  # Where ArviZ 0.23 gives an infinite k.
        return log_ratios, np.inf
