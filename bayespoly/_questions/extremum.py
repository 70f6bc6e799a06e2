"""The highest and the lowest point of the curve, and whether it only rises or only falls."""

from dataclasses import dataclass

import numpy as np

from bayespoly._data.options import check_choice
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.box import Box
from bayespoly._questions.climb import highest_on_box
from bayespoly._questions.draws import draw_curves, from_draws, generator
from bayespoly._questions.polynomials import Polynomials, shapes, unit_basis
from bayespoly._questions.position import position_of
from bayespoly._types import Array, Data, Seed


@dataclass(frozen=True, eq=False)
class Extremum:
    """The highest or the lowest point of the curve within some bounds.

    Attributes
    ----------
    x : Distribution
        Its position. With several inputs it has shape (inputs,), and `x[name]` is one of them.
    y : Distribution
        The curve's value there.
    probability_interior : float
        The probability that it is a true peak or trough, rather than on the edge of the bounds.
    """

    x: Distribution
    y: Distribution
    probability_interior: float


def extremum(state: State, sign: int, bounds: Data, draws: int, seed: Seed) -> Extremum:
    """The maximum of `sign` times the curve."""
    box, rng = Box.read(state, bounds), generator(seed)
    coef, ends = draw_curves(state.average, draws, rng), box.unit_ends
    design, shape = unit_basis(box.design.inputs, state.average.design.degree), shapes(sign * coef)
    if design.inputs == 1:
        found = _highest(shape, *ends[:, 0])[0][:, None]
    else:
        found = highest_on_box(design, shape, ends, rng)
    varies = shape.any(axis=1)
    inside = ((found > ends[0]) & (found < ends[1])) | (ends[0] == ends[1])
    interior = varies & inside.all(axis=1) & (ends[0] < ends[1]).any()
    # A constant is at its highest everywhere.
    found[~varies] = rng.uniform(ends[0], ends[1], found[~varies].shape)
    heights = np.einsum("nt,nt->n", design.matrix(found), coef)[None]
    return Extremum(
        position_of(box.from_unit(found).T, state.variables),
        Distribution(
            shape=(),
            _axis=state.variables.response_axis(),
            **from_draws(lambda index: heights[index], len(coef)),
        ),
        float(interior.mean()),
    )


def probability_monotone(
    state: State, direction: str, bounds: Data, draws: int, seed: Seed
) -> float:
    state.variables.only_axis("probability_monotone")
    check_choice("direction", direction, ("either", "increasing", "decreasing"))
    lower, upper = Box.read(state, bounds).interval("probability_monotone")
    curves = Polynomials(shapes(draw_curves(state.average, draws, generator(seed))).T)
    rise = np.sign(np.diff(curves.on(np.array([lower, upper])), axis=0)[0])
    wanted = {"either": rise != 0, "increasing": rise > 0, "decreasing": rise < 0}[direction]
    against = -(rise * curves.slopes.coef).T[wanted]
    return float(np.sum(_highest(against, lower, upper)[1] <= 0) / len(rise))


def _highest(coef: Array, lower: float, upper: float) -> Array:
    """The positions and the values of the maxima of the rows' polynomials."""
    result = np.empty((2, len(coef)))
    for block in blocks(len(coef), 2**15 // coef.shape[1]):
        result[:, block] = Polynomials(np.ascontiguousarray(coef[block].T)).highest(lower, upper)
    return result
