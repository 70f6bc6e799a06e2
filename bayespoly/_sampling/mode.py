"""The peak of a posterior, with the frame that whitens it."""

from dataclasses import dataclass

import numpy as np

from bayespoly._sampling.frame import Frame
from bayespoly._sampling.kernel import Density
from bayespoly._sampling.rows import Rows
from bayespoly._sampling.target import Target
from bayespoly._types import Array

_NUDGE = 1e-4
#: The least curvature that a step trusts, so the frame widens by no more than 20 at a time.
_FLATTEST = 1 / 400


@dataclass(frozen=True, eq=False)
class Mode:
    target: Target
    frame: Frame
    #: Laplace's approximation to the log evidence.
    log_mass: float

    def density(self, rows: Rows) -> Density:
        target, frame = self.target, self.frame
        inputs, constant = target.inputs(frame, rows), target.log_constant(frame, rows)
        return Density(target.setting.kind, inputs, constant)


def climb(target: Target, frame: Frame, rows: Rows) -> Mode:
    """Newton's method. It whitens again at each step, so no scale of the problem matters."""
    nudges = np.vstack([np.zeros(frame.size), _NUDGE * np.eye(frame.size)])
    for _ in range(60):
        density = Density(target.setting.kind, target.inputs(frame, rows))
        values, gradients = density(nudges)
        hessian = (gradients[0] - gradients[1:]) / _NUDGE
        bends, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        spread = axes / np.sqrt(np.maximum(np.abs(bends), _FLATTEST))
        slope = gradients[0] @ spread
        step, height = _search(density, spread @ slope, values[0])
        constant = target.log_constant(Frame(frame.centre, frame.root @ spread), rows)
        frame = Frame(target.parameters(frame, step[None])[0], frame.root @ spread)
        if height < values[0] + 0.02 and (np.abs(np.log(np.abs(bends) + 1e-300)) < 5).all():
            break
    log_mass = height + constant + frame.size * np.log(2 * np.pi) / 2
    return Mode(target, frame.aligned(), float(log_mass))


def _search(density: Density, step: Array, start: float) -> tuple[Array, float]:
    """A multiple of `step` that climbs, if there is one, and the height there."""
    for _ in range(30):
        value, doubled = density(np.array([step, 2 * step]))[0]
        if value >= start:
            return (2 * step, doubled) if doubled > value else (step, value)
        step = step / 4
    return 0 * step, start
