"""The residuals, put in a form that is white, normal noise wherever the model holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import null_space, solve_triangular

from bayespoly._data.observations import Observations, step_of
from bayespoly._data.uncertainty import MAX_CORRELATED_POINTS
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.mixture import t_cdf
from bayespoly._posterior.pointwise import Nodes, Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._types import Array, Index, Integers

#: Rows taken at a time. Correlated noise always fits in one block, as whitening it requires.
BLOCK = MAX_CORRELATED_POINTS
_RUNS = 50


class Stray(NamedTuple):
    row: int
    #: In standard deviations of its prediction from the other points.
    distance: float


@dataclass(frozen=True, eq=False)
class Scatter:
    """The data about the most probable curve, in the factor's unit, at average precision."""

    state: State
    data: Observations
    #: An outlier that is known already, and so stays out of the sample.
    stray: Stray | None = None

    @property
    def count(self) -> int:
        return len(self.data.y)

    @property
    def blocks(self) -> list[slice]:
        return blocks(self.count, BLOCK)

    def over_all(self, compute: Callable[[slice], Array]) -> Array:
        """One value for each row, computed a block at a time."""
        result = np.empty(self.count)
        for block in self.blocks:
            result[block] = compute(block)
        return result

    @cached_property
    def sample(self) -> Integers:
        """All the rows; or of many, runs of neighbours that are spread evenly among them."""
        if self.count <= BLOCK:
            rows = np.arange(self.count)
        else:
            length = BLOCK // _RUNS
            starts = np.arange(_RUNS) * (self.count - length) // (_RUNS - 1)
            rows = (starts[:, None] + np.arange(length)).ravel()
        return rows if self.stray is None else rows[rows != self.stray.row]

    @property
    def sampled(self) -> bool:
        return self._centre is not None

    @property
    def heavy_tailed(self) -> bool:
        return self._centre is not None and bool(np.isfinite(self._centre.noise_dof).all())

    @property
    def noise_varies(self) -> bool:
        return self._centre is not None and self._centre.log_noise.shape[1] > 1

    @property
    def repeats_independent(self) -> bool:
        """Whether points at one x measure the same value, each with noise of its own."""
        return self.data.noise.root is None and "x_sigma" not in self.data.extra

    @property
    def stated(self) -> float | None:
        """The standard deviation that the user's statement about the noise implies."""
        factor, prior = self.state.factor, self.state.model.prior
        known = factor.noise_known or prior.states_noise
        if not known or self.heavy_tailed or self.noise_varies:
            return None
        return float(self.state.posterior.noise / factor.unit)

    @cached_property
    def rounding(self) -> float:
        """The scatter that the rounding of x and y, and of the arithmetic, could leave."""
        design, unit = self.state.design, self.state.factor.unit
        x, y = self.data.x[self.sample], self.data.y[self.sample]
        coef = np.abs(self.state.posterior.mean / unit)
        steepest = coef @ design.exponents**2 * (np.abs(x).max(axis=0) / design.radius)
        size = 1e-12 * coef[1:].sum() + 4 * _resolution(y) + steepest.sum() * _resolution(x)
        zigzag = self.whiten((-1.0) ** np.arange(len(y))[:, None], self.sample)
        return float(size * np.sqrt(np.mean(zigzag**2)))

    @cached_property
    def least_noise(self) -> float:
        """What outliers are judged by at the least, so that one step of coarse readings is none."""
        x, y = self.data.x[self.sample], self.data.y[self.sample]
        # One or two departures from a constant may be glitches rather than steps.
        step = step_of(x, y) if np.count_nonzero(y != np.median(y)) > 2 else 0.0
        return max(self.rounding, float(step / self.state.factor.unit) / 2)

    def residuals(self, rows: Index) -> Array:
        """y less the curve, in the unit of y."""
        mean = self.state.posterior.mean
        varying = self.state.design.matrix(self.data.x[rows])[:, 1:] @ mean[1:]
        return np.asarray(self.data.y[rows] - mean[0] - varying)

    def values(self, rows: Index) -> Array:
        best, unit = self.state.posterior, self.state.factor.unit
        if self._centre is None:
            return self.whiten(self.residuals(rows)[:, None] / unit, rows)[:, 0]
        z = self.pointwise(self._centre, rows).standardised()[0]
        if self.heavy_tailed:
            tail = np.maximum(t_cdf(-np.abs(z), self._centre.noise_dof), 1e-300)
            z = -np.sign(z) * special.ndtri(tail)
        return np.asarray(z * (best.noise / unit))

    def matrix(self, rows: Index, degree: int) -> Array:
        """The ways in which a curve of this degree can move, whitened like the values."""
        design, through = self.state.design.up_to(degree), self.state.model.through
        matrix = design.matrix(self.data.x[rows])
        if len(through):
            matrix = matrix @ null_space(design.matrix(through[:, :-1]))
        return self.whiten(matrix, rows)

    def whiten(self, columns: Array, rows: Index) -> Array:
        root = self.data.noise.root
        if root is not None:
            return np.asarray(solve_triangular(root, columns, lower=True, check_finite=False))
        weight = self.weight(rows)
        return columns if weight is None else columns * weight[:, None]

    def weight(self, rows: Index) -> Array | None:
        """The root of each row's precision, stated or learnt; None if all are equal."""
        precision = self.data.noise.precision
        weight = None if precision is None else np.sqrt(precision[rows])
        if self._centre is None or not self.noise_varies:
            return weight
        noise = self._centre.noise_at(self.state.average.design.matrix(self.data.x[rows]))[0]
        return np.asarray((1 if weight is None else weight) * self.state.posterior.noise / noise)

    def pointwise(self, sample: Sample, rows: Index) -> Pointwise:
        """The likelihood of some rows under a sampler's draws."""
        data, noise, nodes = self.data, self.data.noise, self._nodes
        if noise.precision is not None:
            noise = replace(noise, precision=noise.precision[rows])
        part = Observations(data.variables, data.x[rows], data.y[rows], noise)
        nodes = Nodes(nodes.centres[:, rows], nodes.width[rows], nodes.weights)
        return Pointwise(sample, self.state.average.design, part, nodes)

    @cached_property
    def _nodes(self) -> Nodes:
        return nodes_of(self.data)

    @cached_property
    def _centre(self) -> Sample | None:
        """For a sampled fit, one draw that stands for the middle of the posterior."""
        best = self.state.posterior
        if not isinstance(best, Draws):
            return None
        log_noise = np.median(best.log_noise, axis=0, keepdims=True)
        return Sample(best.mean[None], log_noise, np.median(best.noise_dof, keepdims=True))


def _resolution(values: Array) -> float:
    """The relative precision that the values were stored in, before they became float64."""
    fractions, _ = np.frexp(values)
    single = not (fractions % 2.0**-24).any() and (fractions % 2.0**-22).any()
    single = single and ((values % 1).any() or np.abs(values).max() > 2**24)  # Counts are exact.
    return float(np.finfo(np.float32 if single else np.float64).eps)
