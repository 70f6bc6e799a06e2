"""The target distribution: the posterior of one degree, in whitened parameters."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import gammaln

from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, solve
from bayespoly._numerics.qr import triangle
from bayespoly._posterior.contract import Sample
from bayespoly._sampling.robust import FARTHEST
from bayespoly._sampling.specification import Specification
from bayespoly._types import Array, Mask

#: The degrees of freedom, less 1, have the prior Gamma(DOF_SHAPE, DOF_RATE).
DOF_SHAPE, DOF_RATE = 2.0, 0.1
#: A priori, a Chebyshev term of degree k in the log noise is normal with this spread over k.
_SHAPE_SPREAD = 1.0


class ModelData(NamedTuple):
    """The numbers that the PyMC model reads, as NumPy arrays or as PyTensor variables.

    The model works with departures from a centre near the posterior mode, in units of the noise
    there, so its numbers are of order one whatever the user's units. Each `*_map` takes the
    whitened parameters to such a departure.
    """

    coef_map: Any
    level_map: Any  # to the constant term of the log noise
    shape_map: Any  # to its other terms, over their prior spread
    dof_map: Any  # to log(degrees of freedom − 1)
    shape_centre: Any
    dof_centre: Any

    residual: Any
    matrix: Any  # (coefficients, nodes × rows)
    noise_design: Any
    node_centre: Any
    rise_design: Any  # how far the curve rises over the width of a node
    rise_centre: Any

    prior_map: Any  # to the coefficients over their prior spread in the first cell
    prior_centre: Any
    cell_precision: Any  # half of each cell's precision, over that of the first
    cell_log_weight: Any

    prior_power: Any  # 1 if the prior widens with the scale of the noise, else 0
    coef_power: Any  # the power of that scale which the coefficients' spread follows
    scale_power: Any  # its power in the Jacobian and the normalising constants
    rounding: Any  # half the squares that rounding would leave; by row, if the noise varies
    x_share: Any  # the part of the squared scale that comes from errors in x


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map `centre + root @ z` from whitened parameters z, which are nearly standard normal.

    The parameters are, in order: the free coefficients of the curve, the coefficients of the log
    noise, and log(degrees of freedom − 1). One that is fixed has a row of zeros in `root`.
    """

    centre: Array
    root: Array  # (parameters, whitened)

    @property
    def size(self) -> int:
        return int(self.root.shape[1])

    @property
    def varies(self) -> Mask:
        return np.asarray(self.root.any(axis=1))

    def aligned(self) -> "Whitening":
        """The same with a Cholesky root, so that similar modes read a whitened point alike."""
        upper, root = triangle(self.root[self.varies].T), self.root.copy()
        root[self.varies] = upper.T * np.sign(upper.diagonal())
        return Whitening(self.centre, root)


@dataclass(frozen=True, eq=False)
class ScaledData:
    """The rows in the problem's unit, whitened so that their noise is independent and even.

    The curve is `[free coefficients, 1] @ matrix`, at each quadrature node of the true x.
    """

    y: Array
    matrix: Array  # (nodes, free + 1, rows)
    rise: Array  # the curve's rise across each node, likewise; empty if x is exact
    noise_design: Array  # (the log noise's terms after the constant, rows)

    @classmethod
    def of_factor(cls, problem: Problem) -> "ScaledData":
        """A few rows with the same sum of squares as all of them, whatever the coefficients."""
        matrix = np.pad(problem.triangle.mT, ((0, 0), (0, 1), (0, 1)))
        y = np.append(problem.target[0], np.sqrt(problem.misfit))
        return cls(y, matrix, matrix[:0], np.empty((0, len(y))))

    @classmethod
    def of_data(cls, spec: Specification, problem: Problem) -> "ScaledData":
        rows, unit, origin = spec.rows, problem.unit[0], problem.origin[0].copy()
        offset, origin[0] = origin[0], 0
        to_terms = np.column_stack([directions(problem), origin / unit])
        matrix, rise = spec.nodes.designs(problem.design)
        matrix, rise = (np.array([rows.whiten(n @ to_terms).T for n in p]) for p in (matrix, rise))
        with np.errstate(over="ignore"):
            y = np.clip((rows.y - offset) / unit, -FARTHEST, FARTHEST)
        rise = rise if spec.likelihood.x_errors else rise[:0]
        noise_design = spec.noise_terms.matrix(rows.x).T[1:]
        return cls(rows.whiten(y[:, None])[:, 0], matrix, rise, noise_design)


def directions(problem: Problem) -> Array:
    """The matrix from the free coefficients to those of the design."""
    return np.eye(problem.size) if problem.directions is None else problem.directions


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior of one degree, whose prior is a mixture of normal distributions, its cells."""

    spec: Specification
    problem: Problem
    cells: Cells
    cell_log_weights: Array
    #: The number of cells at each level of the prior.
    shapes: int
    #: The σ that the prior's rows are scaled by, if the prior does not widen with the noise.
    prior_noise: float | None
    #: The power of the noise's scale that the spread of the coefficients follows.
    coef_power: float
    #: The sum of squares that rounding y would leave, which keeps the noise above zero.
    rounding: float
    learns_noise: bool
    hyperparameters: dict[str, float]

    @classmethod
    def of(
        cls, spec: Specification, degree: int, inliers: Mask | None
    ) -> tuple["Target", Whitening, int]:
        """The target, a first whitening and the likeliest cell, by a closed-form fit of inliers."""
        problem, prior = spec.problem(degree, inliers), spec.model.prior
        pilot = prior.condition(problem)
        _, cells, log_weights, shapes = prior.cells(problem, len(spec.rows))
        noise, prior_noise, coef_power = pilot.problem.noise, None, 1.0
        if not prior.scales_with_noise and noise is not None:
            prior_noise = float(noise[0])
            coef_power = float(pilot.hyperparameters["gamma"][0]) / max(problem.size, 1)
        # As in the closed form, the plain model takes a Gaussian prior's β at its best evidence.
        learns_noise = not (spec.noise_stated or (spec.plain and noise is not None))
        found = {name: float(value[0]) for name, value in pilot.hyperparameters.items()}
        if learns_noise:
            found.pop("beta", None)
        rounding = float(problem.rounding[0])
        if learns_noise and not spec.plain:
            rounding += len(spec.rows) * float(spec.resolution / problem.unit[0]) ** 2 / 24
        target = cls(
            spec, pilot.problem, cells, log_weights, shapes, prior_noise, coef_power,
            rounding, learns_noise, found,
        )  # fmt: skip
        cell = int(pilot.weights.argmax())
        scale = float(pilot.moments().noise[0] / problem.unit[0])
        return target, target.closed_form_whitening(cell, scale), cell

    def scaled_data(self) -> ScaledData:
        """The data as the model reads them. They can be large, so they are not kept."""
        if self.spec.plain:
            return ScaledData.of_factor(self.problem)
        return ScaledData.of_data(self.spec, self.problem)

    def parameters(self, whitening: Whitening, whitened: Array) -> Array:
        """From whitened parameters, in rows, to those that a `Whitening` describes."""
        shifts = whitened @ whitening.root.T
        return whitening.centre + self._stretched(whitening, shifts, 1)

    def whiten(self, whitening: Whitening, parameters: Array) -> Array:
        """The inverse of `parameters`."""
        shifts = self._stretched(whitening, parameters - whitening.centre, -1)
        return np.asarray(
            np.linalg.solve(whitening.root[whitening.varies], shifts[:, whitening.varies].T).T
        )

    def sample(self, whitening: Whitening, whitened: Array) -> Sample:
        """From whitened parameters to the user's units."""
        problem, parameters = self.problem, self.parameters(whitening, whitened)
        free, log_noise = parameters[:, : problem.size], parameters[:, problem.size : -1].copy()
        log_noise[:, 0] += np.log(problem.unit[0])
        dof = 1 + np.exp(parameters[:, -1]) if self.spec.student else np.full(len(free), np.inf)
        return Sample(problem.origin + problem.unit * free @ directions(problem).T, log_noise, dof)

    def row_noise(self, whitening: Whitening, rows: ScaledData) -> Array:
        """The noise of each row at the centre, which is the row's unit in the model."""
        level, shape = (
            whitening.centre[self.problem.size],
            whitening.centre[self.problem.size + 1 : -1],
        )
        return np.asarray(np.exp(level + shape @ rows.noise_design))

    def model_data(self, whitening: Whitening, rows: ScaledData) -> ModelData:
        """The data and the prior, as departures from the centre of the whitening."""
        size, nodes = self.problem.size, len(rows.matrix)
        free, level = whitening.centre[:size], np.exp(whitening.centre[size])
        coef_map, row_noise = whitening.root[:size].T, self.row_noise(whitening, rows)
        curve = np.append(free, 1) @ rows.matrix
        share, spreads = self._x_share(whitening), self._shape_spreads

        def stacked(matrix: Array) -> Array:
            by_coefficient = matrix[:, :-1].swapaxes(0, 1) / row_noise
            return np.reshape(by_coefficient, (size, len(matrix) * len(row_noise)))

        prior_unit = self.prior_noise or level / np.sqrt(1 - share)
        # Every prior leaves the free coefficients independent, given the cell.
        heights = self.cells.diagonals[0] / prior_unit
        penalised, prior_power = heights[0] > 0, float(self.prior_noise is None)
        ratios = heights / np.where(penalised, heights[0], 1)
        unseen_rows = len(self.spec.rows) - len(rows.y)
        rounding = self.rounding / level**2
        if self.spec.likelihood.varying_noise:
            rounding = self.rounding / len(row_noise) / row_noise**2
        return ModelData(
            coef_map=coef_map,
            level_map=whitening.root[size, :, None],
            shape_map=whitening.root[size + 1 : -1].T / spreads,
            dof_map=whitening.root[-1, :, None],
            shape_centre=whitening.centre[size + 1 : -1] / spreads,
            dof_centre=whitening.centre[-1],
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

    def log_constant(self, whitening: Whitening, rows: ScaledData) -> float:
        """What to add to the model's log density for its integral to be the log evidence."""
        spec, size, flat = self.spec, self.problem.size, self.cells.flat
        count, spreads = len(spec.rows), self._shape_spreads
        unseen_rows = count - len(rows.y)
        constant = (
            np.linalg.slogdet(whitening.root[whitening.varies])[1]
            + spec.factor.log_precision / 2
            - (count - flat) * np.log(self.problem.unit[0])
            - np.log(self.row_noise(whitening, rows)).sum()
            - unseen_rows * whitening.centre[size]
            - np.log(spreads).sum()
            - (size - flat + len(spreads) + unseen_rows) * np.log(2 * np.pi) / 2
        )
        if self.learns_noise:  # The prior is flat in the log of the squared scale.
            constant += np.log(2) + np.log1p(-self._x_share(whitening))
        if spec.student:
            constant += DOF_SHAPE * np.log(DOF_RATE) - gammaln(DOF_SHAPE)
        return float(constant)

    def closed_form_whitening(self, cell: int, noise: float) -> Whitening:
        """The whitening of one cell's posterior under normal noise of this size."""
        size, count = self.problem.size, self.problem.count[0]
        if self.learns_noise:
            noise = max(noise, np.sqrt(self.rounding / count))
        means, inverses = solve(self.problem, self.cells[cell : cell + 1])
        rest = np.zeros(self.spec.noise_terms.size + 1)
        rest[[0, -1]] = np.log(noise), 1
        varies = [self.learns_noise, *[True] * (len(rest) - 2), self.spec.student]
        if not size and not any(varies):
            raise ValueError(
                "The exact points fix the curve and the noise is stated, so there is nothing to "
                "sample. Raise the degree, or use bp.fit."
            )
        return Whitening(
            np.concatenate([means[0, 0], rest]),
            block_diag(noise * inverses[0, 0], np.eye(len(rest))[:, varies] / np.sqrt(count)),
        )

    @property
    def _shape_spreads(self) -> Array:
        return np.asarray(_SHAPE_SPREAD / self.spec.noise_terms.orders[1:])

    def _stretched(self, whitening: Whitening, shifts: Array, power: int) -> Array:
        """Scale the coefficients' shifts by the noise, as the model does; power −1 undoes that."""
        size, share = self.problem.size, self._x_share(whitening)
        scale = np.sqrt((1 - share) * np.exp(2 * shifts[:, size, None]) + share)
        return np.hstack([shifts[:, :size] * scale ** (power * self.coef_power), shifts[:, size:]])

    def _x_share(self, whitening: Whitening) -> float:
        """The share of the variance about the curve that comes from errors in x."""
        if not (self.spec.likelihood.x_errors and self.learns_noise):
            return 0.0
        ratio = self.spec.scatter_from_x / self.problem.unit[0]
        ratio /= np.exp(whitening.centre[self.problem.size])
        return float(min(ratio / np.hypot(1, ratio), 1 - 1e-12) ** 2)
