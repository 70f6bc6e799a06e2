"""The modes of one degree's posterior, and Laplace's approximation at each.

Under a prior that mixes cells of different widths, coefficients that the data leave open take their
spread from the cell. Summed over cells, the posterior is then a nest of funnels that no chain can
cross. Each cell on its own is nearly normal, so such a posterior is kept as one mode for each cell.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, softmax

from bayespoly._sampling.density import Density
from bayespoly._sampling.robust import guess_inliers
from bayespoly._sampling.specification import Specification
from bayespoly._sampling.target import ScaledData, Target, Whitening
from bayespoly._types import Array, Integers, Mask

#: The step of the finite differences that give the Hessian.
_NUDGE = 1e-4
#: The least curvature that a step trusts, so that each widens the whitening at most 20-fold.
_FLATTEST = 1 / 400
#: Cells and modes this far below the best in log mass are left out.
_NEGLIGIBLE = 8.0


@dataclass(frozen=True, eq=False)
class Mode:
    """A peak of the target, with the whitening that its curvature there gives."""

    target: Target
    whitening: Whitening
    #: Laplace's approximation to the log evidence.
    log_mass: float


def _find_mode(target: Target, whitening: Whitening, rows: ScaledData) -> Mode:
    """Find a mode by Newton's method, whitening again at each step so that no scale matters."""
    nudges = np.vstack([np.zeros(whitening.size), _NUDGE * np.eye(whitening.size)])
    for _ in range(60):
        density = Density(target, whitening, rows)
        values, gradients = density(nudges)
        hessian = (gradients[0] - gradients[1:]) / _NUDGE
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        spread = axes / np.sqrt(np.maximum(np.abs(curvatures), _FLATTEST))
        slope = gradients[0] @ spread
        step, height = _line_search(density, spread @ slope, values[0])
        whitening = Whitening(target.parameters(whitening, step[None])[0], whitening.root @ spread)
        if height < values[0] + 0.02 and (np.abs(np.log(np.abs(curvatures) + 1e-300)) < 5).all():
            break
    log_mass = height + np.linalg.slogdet(spread)[1] + whitening.size * np.log(2 * np.pi) / 2
    return Mode(target, whitening.aligned(), float(log_mass))


def _line_search(density: Density, step: Array, start: float) -> tuple[Array, float]:
    """A multiple of `step` that climbs, if there is one, and the height there."""
    for _ in range(30):
        value, doubled = density(np.array([step, 2 * step]))[0]
        if value >= start:
            return (2 * step, doubled) if doubled > value else (step, value)
        step = step / 4
    return 0 * step, start


@dataclass(frozen=True, eq=False)
class LaplaceMixture:
    """The posterior of one degree, approximated by a normal distribution at each of its modes."""

    target: Target
    #: The target's one mode, or one for each cell of the prior that matters, the heaviest first.
    modes: list[Mode]
    #: The inliers that the search started from, if the model allows for outliers.
    inliers: Mask | None

    @classmethod
    def of(cls, spec: Specification, degree: int, earlier: Mask | None) -> "LaplaceMixture":
        """The heaviest of those found from each start. `earlier` are another degree's inliers."""
        design = spec.design.up_to(degree)
        guesses = guess_inliers(spec.rows, design, earlier) if spec.student else [None]
        found: list[LaplaceMixture] = []
        peaks: list[float] = []
        for inliers in guesses:
            target, whitening, cell = Target.of(spec, degree, inliers)
            rows = target.scaled_data()
            modes = [_find_mode(target, whitening, rows)]
            if any(abs(modes[0].log_mass - peak) < 0.1 for peak in peaks):
                continue
            peaks.append(modes[0].log_mass)
            if _has_funnels(modes[0], rows) and peaks[-1] > max(peaks) - 3 * _NEGLIGIBLE:
                modes = _modes_by_cell(target, whitening, cell, rows)
            found.append(cls(target, modes, inliers))
        return max(found, key=lambda one: logsumexp([mode.log_mass for mode in one.modes]))

    @property
    def whitening(self) -> Whitening:
        """That of the heaviest mode, in which all draws of this degree are expressed."""
        return self.modes[0].whitening

    def allocate(
        self, rows: ScaledData, points: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Assign each whitened point to a mode, in proportion to the modes' masses.

        The modes look alike once whitened, so a good sample of one is nearly a sample of all, and
        importance weights make up the difference. Returns the points in the heaviest mode's
        coordinates, and the log of each one's density in its mode over the chance of that mode.
        """
        shares = softmax([mode.log_mass for mode in self.modes])
        chosen = rng.permutation(resample(shares, len(points), rng))
        whitened, logp = np.empty_like(points), np.empty(len(points))
        for index in np.unique(chosen):
            mode, here = self.modes[index], chosen == index
            density = Density(mode.target, mode.whitening, rows)
            logp[here] = density(points[here])[0] - np.log(shares[index])
            parameters = mode.target.parameters(mode.whitening, points[here])
            whitened[here] = self.target.whiten(self.whitening, parameters)
        return whitened, logp


def _has_funnels(mode: Mode, rows: ScaledData) -> bool:
    """Whether the prior shrinks the coefficients noticeably, in any cell that may matter."""
    if len(mode.target.cell_log_weights) == 1:
        return False
    inputs = mode.target.model_data(mode.whitening, rows)
    # By (coefficient, cell), as if the coefficients were independent.
    ratio = 2 * inputs.cell_precision * np.square(inputs.prior_map).sum(axis=0)[:, None]
    misfit = inputs.prior_centre[:, None] ** 2 * inputs.cell_precision / (1 + ratio)
    logs = inputs.cell_log_weight - (misfit + np.log1p(ratio) / 2).sum(axis=0)
    return bool((ratio / (1 + ratio)).sum(axis=0)[logs > logs.max() - 5].max() > 0.4)


def _modes_by_cell(target: Target, whitening: Whitening, cell: int, rows: ScaledData) -> list[Mode]:
    """The modes of the cells that matter, the heaviest first.

    The cells form a grid of widths (levels) by shapes. Starting from `cell`, each shape's levels
    are visited in both directions until their mass is negligible.
    """
    modes: dict[int, Mode] = {}

    def visit(cell: int, start: Whitening) -> Mode:
        only = slice(cell, cell + 1)
        alone = replace(
            target, cells=target.cells[only], cell_log_weights=target.cell_log_weights[only]
        )
        modes[cell] = _find_mode(alone, start, rows)
        return modes[cell]

    def heaviest() -> int:
        return max(modes, key=lambda cell: modes[cell].log_mass)

    count, (level, first) = target.shapes, divmod(cell, target.shapes)
    for shape in sorted(range(count), key=lambda shape: abs(shape - first)):
        if shape != first:  # Another shape's mode can be too far out for Newton's method to return.
            noise = float(np.exp(whitening.centre[target.problem.size]))
            whitening = target.closed_form_whitening(level * count + shape, noise)
        middle = visit(level * count + shape, whitening)
        for levels in (range(level + 1, len(target.cells) // count), range(level - 1, -1, -1)):
            last = middle
            for step in levels:
                before, last = last, visit(step * count + shape, last.whitening)
                if last.log_mass < min(before.log_mass, modes[heaviest()].log_mass - _NEGLIGIBLE):
                    break
        level, whitening = heaviest() // count, modes[heaviest()].whitening
    least = modes[heaviest()].log_mass - _NEGLIGIBLE
    return sorted((m for m in modes.values() if m.log_mass > least), key=lambda m: -m.log_mass)


def resample(shares: Array, count: int, rng: np.random.Generator) -> Integers:
    """Systematic resampling: rising indices, each as often as its share says, to within one."""
    marks = (np.arange(count) + rng.uniform()) / count
    return np.asarray(shares.cumsum()[:-1].searchsorted(marks))
