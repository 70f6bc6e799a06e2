"""A fit given that its curve has a shape.

Each candidate's posterior is truncated to the curves of that shape, and its evidence is multiplied
by the ratio of their posterior probability to their prior one (Klugkist and Hoijtink, 2007).
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bayespoly._model.candidates import Family, select_degree
from bayespoly._model.method import Method
from bayespoly._model.selection import prior_weights
from bayespoly._model.state import State
from bayespoly._posterior.contract import Posterior
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.student import StudentT, closed_form
from bayespoly._shape.shapes import ROUNDING, Shape, read_shape
from bayespoly._shape.truncated import Truncated
from bayespoly._types import Array

#: The time to draw from a candidate grows as the cube of its degree.
MAX_DEGREE = 64
#: The draws of the most probable candidate, and the fewest of any other.
_DRAWS, _FEWEST_DRAWS = 2000, 250
#: Candidates that cannot come within these odds of the best are not worth weighing closely.
_HOPELESS_ODDS = 1 / 40
#: The power of the shape's prior probability. A shape holds the last terms close to zero, so at a
#: power of 1 they would cost nothing, and all high degrees would stay plausible.
_PRIOR_POWER = 0.8
#: A flat stretch takes up to so many more terms than the data would earn it, and they are favoured
#: by this power of the degree. Truncation leaves its band too narrow by this share.
_FLAT_TERMS, _FLAT_POWER, _FLAT_WIDENING = 3, 3, 0.15
#: The p-value at which the data are said to contradict the shape.
_LEVEL = 0.001
#: Further out in a normal's tail, the draws would crowd closer to a wall than rounding allows.
_DEEPEST = 1e3
#: How often points are added to those at which the draws must keep the shape.
_REFINEMENTS = 20


@dataclass(frozen=True, eq=False)
class Constrained(Method):
    name: ClassVar[str] = "constrained"
    from_factor: ClassVar[bool] = False

    shape: tuple[str, ...] = ()
    #: From 0 to 1, how far to allow for flat stretches: the chance that the free curve breaks the
    #: shape. It is 0 for a fixed degree, whose polynomial is taken at its word.
    flatness: float = 0.0

    def __post_init__(self) -> None:
        if not (read_shape(self.shape) and 0 <= self.flatness <= 1):
            raise ValueError("a constrained fit needs a shape, and a flatness from 0 to 1")

    @property
    def sampled(self) -> bool:
        """The draws come from the closed form, under its own likelihood."""
        return False

    def describe(self, degree: int) -> str:
        return ", ".join([f"degree {degree}", *self.shape])

    def updated(self) -> Method:
        return Method()


def shape_of(state: State) -> tuple[str, ...]:
    return state.method.shape if isinstance(state.method, Constrained) else ()


def constrain(state: State, names: tuple[str, ...]) -> State:
    """A closed form, given the shape. A fit that has it already stays as it is."""
    if names == shape_of(state):
        return state
    state.variables.only_axis("shape")
    if not state.factor.design.is_series:
        raise ValueError("shape needs a plain polynomial in x, with all its terms and no others.")
    if (highest := int(state.selection.degrees.max())) > MAX_DEGREE:
        raise ValueError(
            f"shape takes degrees up to {MAX_DEGREE}, not {highest}. Lower the degree."
        )
    notes = {"Shape": f"{' and '.join(names)} over the range, as assumed."}
    if broken := [name for name in names if _is_contradicted(state, name)]:
        notes["Warning"] = (
            f"The data contradict shape=: their own curve is clearly not {' or '.join(broken)}. "
            "This curve is forced to be, and so misses them. Check the data, allow higher degrees "
            "if you limited them, or leave shape= out."
        )
    flatness = 0.0
    if state.model.chooses_degree:
        flatness -= math.expm1(_log_probability(state.posterior, Shape(names, state.degree)))
    gains = _log_gains(state, names, flatness)
    families = tuple(
        replace(f, log_evidence={d: e + gains[d] for d, e in f.log_evidence.items()}, posteriors={})
        for f in state.families
    )
    method = Constrained(notes, names, flatness)
    return drawn(
        replace(state, families=families, selection=select_degree(families), method=method)
    )


def drawn(state: State) -> State:
    """With the posterior of each plausible candidate truncated, if the fit has a shape."""
    if not isinstance(method := state.method, Constrained):
        return state
    names = method.shape
    if state.selection.log_evidence.max() == -math.inf:
        raise _impossible(names)
    posteriors = {family: dict(family.posteriors) for family in state.families}
    for each in state.candidates:
        count = max(int(_DRAWS * min(each.probability / state.best.probability, 1)), _FEWEST_DRAWS)
        held = posteriors[each.family].get(each.degree)
        if not (isinstance(held, Draws) and 2 * len(held.coef) > count):
            free = closed_form(each.family.conditioned(each.degree), each.noise)
            found = _draws(free, Shape(names, each.degree), count, method.flatness)
            posteriors[each.family][each.degree] = found
    return replace(state, families=tuple(replace(f, posteriors=p) for f, p in posteriors.items()))


def _is_contradicted(state: State, name: str) -> bool:
    """Whether every plausible curve is further from the shape than chance explains."""
    shapes = ((each.posterior, Shape((name,), each.degree)) for each in state.candidates)
    regions = (_region(posterior, shape, shape.grid) for posterior, shape in shapes)
    return all(region is None or region.p_value() < _LEVEL for region in regions)


def _log_gains(state: State, names: tuple[str, ...], flatness: float) -> dict[int, float]:
    """What the shape adds to the log evidence of each degree, judged under the likeliest noise."""
    selection, families = state.selection, (state.best.family, *state.families)
    degrees = np.array(list(max(families, key=lambda f: len(f.log_evidence)).log_evidence))
    weights = prior_weights(degrees, state.model.degree_prior)[np.argsort(degrees)]
    lifts = (
        _FLAT_POWER * flatness * np.log1p(np.minimum(selection.degrees, state.degree + _FLAT_TERMS))
    )
    with np.errstate(divide="ignore"):
        logs = selection.log_evidence + np.log(weights) + lifts
    odds = dict(zip(selection.degrees.tolist(), logs.tolist(), strict=True))
    known: dict[int, float] = {}
    gains, best, most = {}, -math.inf, 0.0
    for degree in sorted(odds, key=lambda degree: -odds[degree]):
        shape = Shape(names, degree)
        # The gain changes slowly with the degree, once a few degrees have followed the data.
        below = [known[lower] for lower in sorted(known) if lower < degree][-3:]
        gain = max(below) if len(below) == 3 and max(below) > -math.inf else most
        if not shape.is_possible or odds[degree] == -math.inf:
            gain = -math.inf
        elif near := [each for each in known if abs(each - degree) <= (degree - state.degree) // 4]:
            gain = known[near[0]]
        elif not odds[degree] + gain < best + math.log(_HOPELESS_ODDS):
            family = next(each for each in families if degree in each.log_evidence)
            gain = _log_probability(family.posterior(degree), shape)
            if gain > -math.inf and state.model.prior.has_evidence:
                credit = -_PRIOR_POWER * _log_probability(_prior(family, degree), shape)
                gain, most = gain + credit, max(most, credit)
            known[degree], best = gain, max(best, odds[degree] + gain)
        gains[degree] = gain
    if max(known.values(), default=-math.inf) == -math.inf:
        raise _impossible(names)
    return {degree: gains[degree] + lift for degree, lift in zip(odds, lifts.tolist(), strict=True)}


def _prior(family: Family, degree: int) -> StudentT:
    """One normal for the prior's cells, with the mean log widths of those that the data favour."""
    conditioned, noise = family.conditioned(degree), family.posterior(degree).noise
    problem, cells = conditioned.problem, conditioned.cells
    widths = np.exp(-conditioned.weights[0] @ np.log(cells.diagonals[0, :, cells.flat :]))
    widths = np.append(np.full(cells.flat, 100 * widths.max(initial=1)), widths)
    root = problem.displacements(np.diag(widths * (noise / problem.unit))[None])[0]
    return StudentT(problem.origin[0], root, math.inf, noise)


def _log_probability(free: Posterior, shape: Shape) -> float:
    if (region := _region(free, shape, shape.grid)) is None:
        return -math.inf
    return region.log_probability(np.random.default_rng(0)) if len(region.offsets) else 0.0


def _draws(free: Posterior, shape: Shape, count: int, flatness: float) -> Draws:
    """Draws keep the shape on a grid. Those that break it in between are dropped, and if they are
    many, the grid gains points where they do."""
    rng, points = np.random.default_rng(0), shape.grid
    if flatness and (region := _region(free, shape, points)) is not None and region.size:
        # Truncation pushes the curve off a wall that the truth may lie on, so start further back.
        mean = free.mean - flatness * free.root @ region.bias(rng)
        root = (1 + _FLAT_WIDENING * flatness) * free.root
        free = StudentT(mean, root, free.dof, free.noise, free.hyperparameters, free.noise_model)
    for _ in range(_REFINEMENTS):
        if not shape.is_possible or (region := _region(free, shape, points)) is None:
            break
        stretch = max(region.depth / _DEEPEST, 1.0)
        region = replace(region, offsets=region.offsets / stretch) if stretch > 1 else region
        # Every other draw of the chain is nearly independent of the last.
        z = region.draw(2 * count, rng)[::2] if region.size else np.empty((count, 0))
        coef = free.mean + stretch * z @ free.root.T
        kept, places = shape.check(coef)
        if kept.mean() > 0.5:
            noise = np.full(count, max(free.noise, np.finfo(float).tiny))
            if free.dof < math.inf:
                squares = free.dof + np.vecdot(z, z)
                noise *= np.sqrt(squares / rng.chisquare(free.dof + region.size, count))
            sample = coef[kept], np.log(noise[kept, None]), np.full(kept.sum(), np.inf)
            return Draws(*sample, free.hyperparameters, free.noise_model)
        points = np.union1d(points, rng.choice(places, 2 * shape.degree))
    raise _impossible(shape.names)


def _region(free: Posterior, shape: Shape, points: Array) -> Truncated | None:
    """The whitened coefficients that keep the shape at the points; None if there are none."""
    rows, unit = shape.rows(points), np.abs(free.root).max(initial=np.finfo(float).tiny)
    normals, root = rows @ (free.root / unit), np.abs(free.root / unit)
    lengths = np.linalg.norm(normals, axis=1)
    offsets, rounding = rows @ free.mean, ROUNDING * (np.abs(rows) @ np.abs(free.mean))
    # An exact point leaves the curve no freedom there.
    movable = lengths > ROUNDING * (np.abs(rows) @ root.sum(axis=1))
    if (offsets < -rounding)[~movable].any():
        return None
    lengths = lengths[movable]
    region = Truncated(
        normals[movable] / lengths[:, None], offsets[movable] / unit / lengths, free.dof
    )
    return None if region.is_empty else region


def _impossible(names: tuple[str, ...]) -> ValueError:
    return ValueError(
        f"No curve of the candidate degrees is {' and '.join(names)} and passes through any exact "
        "points. Raise the degree, check through=, or leave shape= out."
    )
