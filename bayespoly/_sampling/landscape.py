"""Where the mass of one degree's posterior lies, found before any chain is run.

Under `Smooth`, coefficients that the data leave open take their spread from the cell of the
prior. Summed over cells, the posterior is then a nest of funnels that no chain can cross. Each
cell on its own is nearly normal, so such a posterior is kept as one mode for each cell.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bayespoly._sampling.frame import Frame
from bayespoly._sampling.mode import Mode, climb
from bayespoly._sampling.robust import guess_inliers
from bayespoly._sampling.rows import Rows
from bayespoly._sampling.setting import Setting
from bayespoly._sampling.target import Target
from bayespoly._types import Mask

#: Cells and modes this far below the best in log mass are left out.
_NEGLIGIBLE = 8.0


@dataclass(frozen=True, eq=False)
class Landscape:
    #: The whole posterior.
    target: Target
    #: Its one mode, or those of its cells, the heaviest first.
    modes: list[Mode]
    #: The guess that led here, if the model allows for outliers.
    inliers: Mask | None

    @classmethod
    def of(cls, setting: Setting, degree: int, earlier: Mask | None) -> "Landscape":
        """The heaviest from several starts. `earlier` holds the inliers of a nearby degree."""
        guesses = guess_inliers(setting, degree, earlier) if setting.student else [None]
        found: list[Landscape] = []
        peaks: list[float] = []
        for inliers in guesses:
            target, frame, cell = Target.of(setting, degree, inliers)
            rows = target.rows()
            modes = [climb(target, frame, rows)]
            if any(abs(modes[0].log_mass - peak) < 0.1 for peak in peaks):
                continue
            peaks.append(modes[0].log_mass)
            if _has_funnels(modes[0], rows) and peaks[-1] > max(peaks) - 3 * _NEGLIGIBLE:
                modes = _by_cell(target, frame, cell, rows)
            found.append(cls(target, modes, inliers))
        return max(found, key=lambda one: logsumexp([mode.log_mass for mode in one.modes]))

    @property
    def frame(self) -> Frame:
        return self.modes[0].frame


def _has_funnels(mode: Mode, rows: Rows) -> bool:
    """Whether, in any cell that may matter, the prior has much of a say in the coefficients."""
    if len(mode.target.cell_log_weights) == 1:
        return False
    inputs = mode.target.inputs(mode.frame, rows)
    # By (coefficient, cell), as if the coefficients were independent.
    ratio = 2 * inputs.cell_precision * np.square(inputs.prior_map).sum(axis=0)[:, None]
    misfit = inputs.prior_centre[:, None] ** 2 * inputs.cell_precision / (1 + ratio)
    logs = inputs.cell_log_weight - (misfit + np.log1p(ratio) / 2).sum(axis=0)
    return bool((ratio / (1 + ratio)).sum(axis=0)[logs > logs.max() - 5].max() > 0.4)


def _by_cell(target: Target, frame: Frame, cell: int, rows: Rows) -> list[Mode]:
    """From `cell`, walk up and down the levels of each decay until the mass has fallen away."""
    modes: dict[int, Mode] = {}

    def visit(cell: int, start: Frame) -> Mode:
        only = slice(cell, cell + 1)
        alone = replace(
            target, cells=target.cells[only], cell_log_weights=target.cell_log_weights[only]
        )
        modes[cell] = climb(alone, start, rows)
        return modes[cell]

    def heaviest() -> int:
        return max(modes, key=lambda cell: modes[cell].log_mass)

    count, (level, first) = target.shapes, divmod(cell, target.shapes)
    for decay in sorted(range(count), key=lambda decay: abs(decay - first)):
        if decay != first:  # Another decay's mode can be too far out for Newton's method to return.
            noise = float(np.exp(frame.centre[target.problem.size]))
            frame = target.closed_form_frame(level * count + decay, noise)
        middle = visit(level * count + decay, frame)
        for levels in (range(level + 1, len(target.cells) // count), range(level - 1, -1, -1)):
            last = middle
            for step in levels:
                before, last = last, visit(step * count + decay, last.frame)
                if last.log_mass < min(before.log_mass, modes[heaviest()].log_mass - _NEGLIGIBLE):
                    break
        level, frame = heaviest() // count, modes[heaviest()].frame
    least = modes[heaviest()].log_mass - _NEGLIGIBLE
    return sorted((m for m in modes.values() if m.log_mass > least), key=lambda m: -m.log_mass)
