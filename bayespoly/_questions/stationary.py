"""The point where a surface is level, and its shape there: canonical analysis (Box and Wilson)."""

from dataclasses import dataclass

import numpy as np

from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Distribution
from bayespoly._questions.draws import draw_curves, generator
from bayespoly._questions.extremum import height_of, position_of
from bayespoly._questions.polynomials import normalised
from bayespoly._questions.surfaces import Surfaces
from bayespoly._types import Array, Mask, Seed

_STARTS, _MOST_STEPS = 64, 60


@dataclass(frozen=True, eq=False)
class Stationary:
    """The point where the curve is level in every input. Of several, the most central.

    Attributes
    ----------
    x : Distribution
        Its position, which may lie beyond the data. With several inputs, `x[name]` is one of them.
    y : Distribution
        The curve's value there.
    eigenvalues : ndarray
        In falling order. At a distance w along an axis, the most probable curve has changed by
        its eigenvalue times w², to second order. They depend on the inputs' units.
    axes : ndarray
        The unit vector of each eigenvalue, as columns.
    probability : dict of str to float
        That it is a "maximum", a "minimum" or a "saddle". The rest is that there is no such point.
    """

    x: Distribution
    y: Distribution
    eigenvalues: Array
    axes: Array
    probability: dict[str, float]


def stationary(state: State, draws: int, seed: Seed) -> Stationary:
    design, rng = state.design, generator(seed)
    bending = design.exponents[design.exponents.sum(axis=1) > 1].any(axis=0)
    if straight := [
        n for n, bends in zip(state.variables.names, bending, strict=True) if not bends
    ]:
        raise ValueError(
            f"The curve does not bend along {', '.join(straight)}, so it has no single level "
            "point. Hold such inputs with at(), fit with degree=2, or use maximum()."
        )
    best = Surfaces(design.on_unit_scale())
    starts = rng.uniform(-1, 1, (_STARTS, design.inputs)) * np.linspace(0, 1, _STARTS)[:, None]
    points, _, found = _level_points(best, np.tile(state.best.mean, (_STARTS, 1)), starts)
    coef = draw_curves(state.average, draws, rng)
    centre = points[np.where(found, np.vecdot(points, points), np.inf).argmin()]
    surfaces = Surfaces(state.average.design.on_unit_scale())
    parts = (
        _level_points(surfaces, coef[part], np.tile(centre, (len(coef[part]), 1)))
        for part in blocks(len(coef), 2**20 // design.inputs**2)
    )
    points, bends, level = map(np.concatenate, zip(*parts, strict=True))
    if not found.any() or level.sum() < 2:
        raise ValueError("The curve is nowhere level. Use maximum() or minimum().")
    hessian = best.at(state.best.mean[None], centre[None])[2][0]
    eigenvalues, axes = np.linalg.eigh(hessian / design.radius / design.radius[:, None] / 2)
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
    falls, rises = bends[:, -1] < 0, bends[:, 0] > 0
    kinds = {"maximum": falls, "minimum": rises, "saddle": ~falls & ~rises}
    return Stationary(
        position_of((design.centre + design.radius * points[level]).T, state.variables),
        height_of(surfaces.design, coef[level], points[level], state.variables),
        eigenvalues[::-1],
        axes[:, ::-1],
        {kind: float(np.mean(level & holds)) for kind, holds in kinds.items()},
    )


def _level_points(surfaces: Surfaces, coef: Array, starts: Array) -> tuple[Array, Array, Mask]:
    """By Newton's method: each point, its Hessian's eigenvalues, and whether it was found."""
    coef, points = normalised(coef), starts.copy()
    bends, found, active = np.zeros_like(points), np.zeros(len(coef), bool), np.arange(len(coef))
    for _ in range(_MOST_STEPS):
        _, gradient, hessian = surfaces.at(coef[active], points[active])
        regular = np.linalg.slogdet(hessian)[0] != 0
        active, gradient, hessian = active[regular], gradient[regular], hessian[regular]
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        size, reach = np.abs(step).max(axis=1), 1 + np.abs(points[active]).max(axis=1)
        points[active] -= step / np.maximum(2 * size / reach, 1)[:, None]
        done = size < 1e-9 * reach
        found[active[done]], bends[active[done]] = True, np.linalg.eigvalsh(hessian[done])
        if not len(active := active[~done & (reach < 1e6)]):
            break
    return points, bends, found
