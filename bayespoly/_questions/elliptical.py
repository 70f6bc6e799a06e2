"""The posterior as Student-ts, for the answers that need a smooth joint density."""

from dataclasses import replace

import numpy as np

from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.student import StudentT


def elliptical(average: Average) -> Average:
    """The same average, with a sampler's draws replaced by a Student-t of their two moments."""
    if not any(isinstance(part, Draws) for part in average.parts):
        return average
    return replace(average, parts=tuple(map(_student, average.parts)))


def _student(part: Posterior) -> Posterior:
    if not isinstance(part, Draws):
        return part
    # Heavy tails come from doubt about the noise, whose log has variance near 1 / (2 (dof − 1)).
    variance = float(part.log_noise[:, 0].var())
    dof = max(1 + 0.5 / variance, 3.0) if variance > 1e-12 else np.inf
    return StudentT(
        part.mean, part.root * np.sqrt(1 - 2 / dof), dof, part.noise, {}, part.noise_model
    )
