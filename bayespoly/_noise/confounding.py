"""Noise that is really a part of the curve.

A peak, a jump or many waves cost a polynomial many terms. Drift, a swelling noise or a crowd of
outliers can pass for them more cheaply. Such a noise model leaves much more than a plain fit does,
and what it leaves fails the checks of its own assumptions.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from bayespoly._noise.correlated import Correlated
from bayespoly._noise.learning import Trial
from bayespoly._noise.outliers import Outliers
from bayespoly._noise.shared import Shared
from bayespoly._noise.varying import Varying
from bayespoly._types import Array

_LEVEL = 0.001


def swallows_curve(trial: Trial, rivals: Sequence[Trial]) -> bool:
    """Whether the trial's noise model has done so. The rivals include the plain fit."""
    drifts, varies = (part.name in trial.noise.names for part in (Correlated, Varying))
    if trial.rows.x.shape[1] > 1 or len(trial.rows) < 12:
        return False
    kept, y = trial.place >= 0, trial.observed.y
    beside = {Shared.name} & set(trial.noise.names)
    even = [each for each in rivals if set(each.noise.names) - {Outliers.name} == beside]
    aside = ~kept[np.argsort(trial.observed.x[:, 0], kind="stable")]
    crowded = (aside[1:] & aside[:-1]).sum() > max(aside.sum() * (aside.mean() + 0.25), 3)
    if len(trial.noise.discounted) and crowded:
        # A burst of bad readings ends sharply, whereas a stretch of the curve fades into the rest.
        return _has_pattern(trial)
    if not (even and (drifts or varies)):
        return False
    own = (y - trial.fitted)[kept]
    unit = np.abs(own).max() or 1.0
    with np.errstate(over="ignore"):  # A rival may have bent to meet a gross blunder.
        rival = min(((y - each.fitted)[kept] / unit for each in even), key=lambda e: e @ e)
    own = own / unit
    ratio = math.sqrt(own @ own / (rival @ rival + 1e-300))
    if ratio < 1.3:
        return False
    # Drift alone leaves more the more rows resolve it. Drift that swells in one place is a feature.
    if drifts and ratio > (2.5 if varies else 2 + len(trial.rows) / 30):
        return True
    if drifts and _peakedness(own) > max(8, 2 * _peakedness(rival)):
        return True
    return _has_pattern(trial)


def _has_pattern(trial: Trial) -> bool:
    """Whether the whitened residuals have a run or a rhythm. In drift, a lone spike is a jump."""
    white = trial.residuals.z[0, np.argsort(trial.rows.x[:, 0], kind="stable")]
    white = white / np.sqrt(np.mean(white**2) or 1)
    return min(_scan(white, 4 if trial.rows.correlation is None else 1), _ljung_box(white)) < _LEVEL


def _peakedness(errors: Array) -> float:
    """The largest departure from the median, over the typical one."""
    sizes = np.abs(errors - np.median(errors))
    return float(sizes.max() / (np.median(sizes) + 1e-300))


def _scan(z: Array, narrowest: int) -> float:
    """Bonferroni's p-value of the largest sum of neighbours, over widths that double."""
    sums, widths = np.append(0, z.cumsum()), 2 ** np.arange(int(math.log2(len(z) / 4)) + 1)
    scores = (
        np.abs(sums[w:] - sums[:-w]).max() / math.sqrt(w) for w in widths[widths >= narrowest]
    )
    return float(2 * len(z) * special.ndtr(-max(scores, default=0)))


def _ljung_box(z: Array) -> float:
    """The p-value of the autocorrelations at the first lags (Ljung and Box, 1978)."""
    lags = range(1, min(len(z) // 5, 30) + 1)
    statistic = sum((z[lag:] @ z[:-lag]) ** 2 / (len(z) - lag) for lag in lags)
    return float(special.chdtrc(len(lags), statistic))
