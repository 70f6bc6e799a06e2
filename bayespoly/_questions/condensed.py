"""A sampler's thousands of draws as a few hundred blurred ones with the same moments.

Inverting a reading weighs it against every draw at hundreds of x. Fewer draws make that quick, and
the blur keeps the density smooth where the noise is narrower than the gaps between them.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.mixture import Mixture
from bayespoly._posterior.student import project
from bayespoly._types import Array

_DRAWS = 256
#: The share of the curve's variance that goes from the draws into their blur.
_BLUR = 0.1


def condensed(average: Average) -> Average:
    return replace(average, parts=tuple(map(_condense, average.parts, average.weights.tolist())))


@dataclass(frozen=True, eq=False)
class _Blurred(Draws):
    def observed(self, rows: Array, noise: NewNoise) -> Mixture:
        sharp = super().observed(rows, noise)
        blur = project(rows, self.mean, self.root)[1] * np.sqrt(_BLUR / (1 - _BLUR))
        return replace(sharp, scale=np.hypot(sharp.scale, blur))


def _condense(part: Posterior, weight: float) -> Posterior:
    if not isinstance(part, Draws):
        return part
    heavy = np.isfinite(part.noise_dof).all()
    log_dof = np.log(part.noise_dof) if heavy else np.zeros_like(part.noise_dof)
    table = np.column_stack([part.coef, part.log_noise, log_dof])
    count = int(_DRAWS * weight) + 2 * table.shape[1]
    if count >= len(table):
        return part
    by_noise = table[np.argsort(part.log_noise[:, 0], kind="stable")]
    coef, log_noise, log_dof = np.split(_thinned(by_noise, count), [part.coef.shape[1], -1], axis=1)
    coef = part.mean + np.sqrt(1 - _BLUR) * (coef - part.mean)
    dof = np.exp(log_dof[:, 0]) if heavy else np.full(count, np.inf)
    return _Blurred(coef, log_noise, dof, noise_model=part.noise_model)


def _thinned(table: Array, count: int) -> Array:
    """Evenly spaced rows, moved as little as gives them the mean and covariance of all."""
    mean = table.mean(axis=0)
    size = np.abs(table - mean).max(axis=0, initial=np.finfo(float).tiny)
    white, spread, axes = np.linalg.svd((table - mean) / size, full_matrices=False)
    chosen = white[((np.arange(count) + 0.5) * len(table) / count).astype(int)]
    left, _, right = np.linalg.svd(chosen - chosen.mean(axis=0), full_matrices=False)
    return np.asarray(mean + np.sqrt(count / len(table)) * (left @ right * spread) @ axes * size)
