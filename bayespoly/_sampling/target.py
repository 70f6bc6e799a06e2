"""The posterior of one degree, and its expression in whitened parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.special import gammaln

from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, solve
from bayespoly._posterior.contract import Sample
from bayespoly._sampling.frame import Frame
from bayespoly._sampling.inputs import DOF_RATE, DOF_SHAPE, Inputs
from bayespoly._sampling.rows import Rows, directions
from bayespoly._sampling.setting import Setting
from bayespoly._types import Array, Mask

#: A priori, a Chebyshev term of degree k in the log noise is normal with this spread over k.
_SHAPE_SPREAD = 1.0


@dataclass(frozen=True, eq=False)
class Target:
    setting: Setting
    problem: Problem
    cells: Cells
    cell_log_weights: Array
    #: The number of cells at each level of the prior.
    shapes: int
    #: The σ that the prior's rows are scaled by, if the prior does not widen with the noise.
    prior_noise: float | None
    #: The power of the noise's scale that the spread of the coefficients follows.
    coef_power: float
    rounding: float
    learns_noise: bool
    hyperparameters: dict[str, float]

    @classmethod
    def of(cls, setting: Setting, degree: int, inliers: Mask | None) -> tuple["Target", Frame, int]:
        """With a first frame and the likeliest cell, by the closed form of the presumed inliers."""
        problem, prior = setting.problem(degree, inliers), setting.model.prior
        pilot = prior.condition(problem)
        _, cells, log_weights, shapes = prior.cells(problem, len(setting.data.y))
        noise, prior_noise, coef_power = pilot.problem.noise, None, 1.0
        if not prior.scales_with_noise and noise is not None:
            prior_noise = float(noise[0])
            coef_power = float(pilot.hyperparameters["gamma"][0]) / max(problem.size, 1)
        # As in the closed form, the plain model takes a Gaussian prior's β at its best evidence.
        learns_noise = not (setting.noise_stated or (setting.plain and noise is not None))
        found = {name: float(value[0]) for name, value in pilot.hyperparameters.items()}
        if learns_noise:
            found.pop("beta", None)
        rounding = float(problem.rounding[0])
        if learns_noise and not setting.plain:
            rounding += len(setting.data.y) * float(setting.resolution / problem.unit[0]) ** 2 / 24
        target = cls(
            setting, pilot.problem, cells, log_weights, shapes, prior_noise, coef_power,
            rounding, learns_noise, found,
        )  # fmt: skip
        cell = int(pilot.weights.argmax())
        scale = float(pilot.moments().noise[0] / problem.unit[0])
        return target, target.closed_form_frame(cell, scale), cell

    def rows(self) -> Rows:
        if self.setting.plain:
            return Rows.of_factor(self.problem)
        return Rows.of_data(self.setting, self.problem)

    def parameters(self, frame: Frame, whitened: Array) -> Array:
        """From whitened parameters, in rows, to those that a `Frame` describes."""
        shifts = whitened @ frame.root.T
        return frame.centre + self._stretched(frame, shifts, 1)

    def whiten(self, frame: Frame, parameters: Array) -> Array:
        """The inverse of `parameters`."""
        shifts = self._stretched(frame, parameters - frame.centre, -1)
        return np.asarray(np.linalg.solve(frame.root[frame.varies], shifts[:, frame.varies].T).T)

    def sample(self, frame: Frame, whitened: Array) -> Sample:
        """From whitened parameters to the user's units."""
        problem, parameters = self.problem, self.parameters(frame, whitened)
        free, log_noise = parameters[:, : problem.size], parameters[:, problem.size : -1].copy()
        log_noise[:, 0] += np.log(problem.unit[0])
        dof = 1 + np.exp(parameters[:, -1]) if self.setting.student else np.full(len(free), np.inf)
        return Sample(problem.origin + problem.unit * free @ directions(problem).T, log_noise, dof)

    def row_noise(self, frame: Frame, rows: Rows) -> Array:
        """The noise of each row at the centre, which is the row's unit in the model."""
        level, shape = frame.centre[self.problem.size], frame.centre[self.problem.size + 1 : -1]
        return np.asarray(np.exp(level + shape @ rows.noise_design))

    def inputs(self, frame: Frame, rows: Rows) -> Inputs:
        size, nodes = self.problem.size, len(rows.matrix)
        free, level = frame.centre[:size], np.exp(frame.centre[size])
        coef_map, row_noise = frame.root[:size].T, self.row_noise(frame, rows)
        curve = np.append(free, 1) @ rows.matrix
        share, spreads = self._x_share(frame), self._shape_spreads

        def stacked(matrix: Array) -> Array:
            by_coefficient = matrix[:, :-1].swapaxes(0, 1) / row_noise
            return np.reshape(by_coefficient, (size, len(matrix) * len(row_noise)))

        prior_unit = self.prior_noise or level / np.sqrt(1 - share)
        # Every prior leaves the free coefficients independent, given the cell.
        heights = self.cells.diagonals[0] / prior_unit
        penalised, prior_power = heights[0] > 0, float(self.prior_noise is None)
        ratios = heights / np.where(penalised, heights[0], 1)
        unseen_rows = len(self.setting.data.y) - len(rows.y)
        rounding = self.rounding / level**2
        if self.setting.kind.varying_noise:
            rounding = self.rounding / len(row_noise) / row_noise**2
        return Inputs(
            coef_map=coef_map,
            level_map=frame.root[size, :, None],
            shape_map=frame.root[size + 1 : -1].T / spreads,
            dof_map=frame.root[-1, :, None],
            shape_centre=frame.centre[size + 1 : -1] / spreads,
            dof_centre=frame.centre[-1],
            residual=(rows.y - curve[nodes // 2]) / row_noise,
            matrix=stacked(rows.matrix),
            noise_design=spreads[:, None] * rows.noise_design,
            node_centre=(curve - curve[nodes // 2]) / row_noise,
            rise_design=stacked(rows.rise),
            rise_centre=np.append(free, 1) @ rows.rise / row_noise,
            prior_map=coef_map * heights[0],
            prior_centre=free * heights[0],
            cell_precision=ratios.T**2 / 2,
            cell_log_weight=self.cell_log_weights + np.log(heights[:, penalised]).sum(axis=1),
            prior_power=prior_power,
            coef_power=self.coef_power,
            scale_power=self.coef_power * size - prior_power * penalised.sum() - unseen_rows,
            rounding=rounding / 2,
            x_share=share,
        )

    def log_constant(self, frame: Frame, rows: Rows) -> float:
        """What to add to the model's log density for its integral to be the log evidence."""
        setting, size, flat = self.setting, self.problem.size, self.cells.flat
        count, spreads = len(setting.data.y), self._shape_spreads
        unseen_rows = count - len(rows.y)
        constant = (
            np.linalg.slogdet(frame.root[frame.varies])[1]
            + setting.factor.log_precision / 2
            - (count - flat) * np.log(self.problem.unit[0])
            - np.log(self.row_noise(frame, rows)).sum()
            - unseen_rows * frame.centre[size]
            - np.log(spreads).sum()
            - (size - flat + len(spreads) + unseen_rows) * np.log(2 * np.pi) / 2
        )
        if self.learns_noise:  # The prior is flat in the log of the squared scale.
            constant += np.log(2) + np.log1p(-self._x_share(frame))
        if setting.student:
            constant += DOF_SHAPE * np.log(DOF_RATE) - gammaln(DOF_SHAPE)
        return float(constant)

    def closed_form_frame(self, cell: int, noise: float) -> Frame:
        """That of one cell under normal noise of this size, from which to climb."""
        size, count = self.problem.size, self.problem.count[0]
        if self.learns_noise:
            noise = max(noise, np.sqrt(self.rounding / count))
        means, inverses = solve(self.problem, self.cells[cell : cell + 1])
        rest = np.zeros(self.setting.noise_terms.size + 1)
        rest[[0, -1]] = np.log(noise), 1
        varies = [self.learns_noise, *[True] * (len(rest) - 2), self.setting.student]
        if not size and not any(varies):
            raise ValueError(
                "The exact points fix the curve and the noise is stated, so there is nothing to "
                "sample. Raise the degree, or use bp.fit."
            )
        return Frame(
            np.concatenate([means[0, 0], rest]),
            block_diag(noise * inverses[0, 0], np.eye(len(rest))[:, varies] / np.sqrt(count)),
        )

    @property
    def _shape_spreads(self) -> Array:
        return np.asarray(_SHAPE_SPREAD / self.setting.noise_terms.orders[1:])

    def _stretched(self, frame: Frame, shifts: Array, power: int) -> Array:
        """With the coefficients' spread following the noise, as in the model; −1 undoes that."""
        size, share = self.problem.size, self._x_share(frame)
        scale = np.sqrt((1 - share) * np.exp(2 * shifts[:, size, None]) + share)
        return np.hstack([shifts[:, :size] * scale ** (power * self.coef_power), shifts[:, size:]])

    def _x_share(self, frame: Frame) -> float:
        if not (self.setting.kind.x_errors and self.learns_noise):
            return 0.0
        ratio = self.setting.scatter_from_x / self.problem.unit[0]
        ratio /= np.exp(frame.centre[self.problem.size])
        return float(min(ratio / np.hypot(1, ratio), 1 - 1e-12) ** 2)
