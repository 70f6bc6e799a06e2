"""New observations: the curve plus its noise."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayespoly._data.axes import Axis
from bayespoly._data.points import NewPoints
from bayespoly._data.uncertainty import NewNoise
from bayespoly._model.state import State
from bayespoly._posterior.average import Average
from bayespoly._posterior.contract import Posterior, Sample
from bayespoly._posterior.distribution import Band, Distribution, Marginals
from bayespoly._posterior.empirical import Empirical
from bayespoly._posterior.gaps import spread_over
from bayespoly._questions.curve import Curve
from bayespoly._questions.draws import DRAWS
from bayespoly._types import Array, Data, Index


def predictive(state: State, x: Data, sigma: Data, weights: Data) -> Distribution:
    points = NewPoints.read(state.variables, x)
    noise = NewNoise.read(state.noise.stated, state.variables, points, sigma, weights)
    found = new_observations(state.average, points.rows, noise)
    return spread_over(points, replace(found, _axis=state.variables.response_axis()))


def observation_band(state: State, x: Data, level: float, sigma: Data, weights: Data) -> Band:
    points = NewPoints.read(state.variables, x)
    noise = NewNoise.read(state.noise.stated, state.variables, points, sigma, weights)
    if (noise.values != noise.values[:1]).any():
        ends = new_observations(state.average, points.rows, noise).interval(level)
        return Band(*map(points.fill, ends))

    def distribution(at: Array) -> Distribution:
        return new_observations(state.average, at, noise[: len(at)])

    return Curve(state).pointwise_band(distribution, points, level)


def noise_size(state: State, x: Data) -> Distribution:
    """The distribution of the noise's scale at `x`, for a point of average stated precision."""
    given, average = NewPoints.read(state.variables, x), state.average
    points = given.rows
    noise = NewNoise(np.full(len(points), state.noise.stated.scale))

    def sizes(count: int, rng: np.random.Generator, index: Index = slice(None)) -> Array:
        rows, new = average.design.matrix(points[index]), noise[index].at(points[index])
        return average.simulate(count, rng, partial(_sizes, rows, new))

    def marginals(index: Index) -> Empirical:
        return Empirical.of(sizes(DRAWS, np.random.default_rng(0), index).T)

    axis = Axis("noise", physical=state.variables.response_unit.difference)
    return spread_over(given, Distribution(marginals, (len(points),), 2**18 // DRAWS, axis, sizes))


def new_observations(average: Average, points: Array, noise: NewNoise) -> Distribution:
    def draw(count: int, rng: np.random.Generator) -> Array:
        rows, new = average.design.matrix(points), noise.at(points)

        def observe(part: Posterior, sample: Sample) -> Array:
            curve = sample.coef @ rows[:, : sample.coef.shape[1]].T
            errors: Array = rng.standard_t(np.minimum(sample.noise_dof, 1e15)[:, None], curve.shape)
            if (skewed := part.noise_model.shape) is not None:
                errors = skewed.draw(curve.shape, rng)
            return curve + _sizes(rows, new, part, sample) * errors

        return average.simulate(count, rng, observe)

    def marginals(index: Index) -> Marginals:
        return average.observed(
            average.design.matrix(points[index]), noise[index].at(points[index])
        )

    return Distribution(marginals, (len(points),), average.block, _draw=draw)


def _sizes(rows: Array, new: NewNoise, part: Posterior, sample: Sample) -> Array:
    """The noise's scale for each (draw, new point)."""
    spread, known = part.noise_model.of_new(new)
    return spread * (np.ones((len(sample.coef), 1)) if known else sample.noise_at(rows))
