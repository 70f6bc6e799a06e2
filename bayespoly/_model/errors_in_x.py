"""Known errors in x, by the generalised distance regression of ISO/TS 28037.

Each point slides along the curve's tangent to its most probable true x, and its variance gains the
square of the slope times its error in x. That leaves an ordinary regression, whose noise and degree
are weighed as usual. Only to reweigh the points where they were measured would flatten the curve.

Unless the noise is plain, the terms of next order in the errors are kept too (Fuller, 1987).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayespoly._data.columns import refuse
from bayespoly._data.observations import Observations
from bayespoly._data.uncertainty import Uncertainty
from bayespoly._engine.factor import Factor
from bayespoly._model.candidates import Candidate, Family
from bayespoly._model.inference import conclude, infer
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.excess import Excess
from bayespoly._noise.noise import UNSTATED, Noise
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import levels
from bayespoly._noise.skewed import Skewed
from bayespoly._noise.varying import Varying
from bayespoly._numerics.cached import cached_property
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask

#: The most searches for the degree and the noise, and the most steps between two of them.
_SEARCHES, _STEPS = 4, 200
#: In standard errors, the change in the curve that ends the steps, with plain noise and otherwise.
_PRECISE, _ROUGH = 1e-7, 1e-3
#: A point that would have to slide further than this many of its errors is off in y instead.
_FARTHEST = 5.0
#: The first curve may leave this many times the squares that the best one does.
_NEARLY = 1.5
_EPSILON = np.finfo(float).eps


def has_errors_in_x(data: Observations) -> bool:
    return bool(np.any(data.extra.get("x_sigma", 0)))


def check_x_sigma(data: Observations) -> None:
    if (x_sigma := data.extra.get("x_sigma")) is None:
        return
    data.variables.only_axis("x_sigma")
    refuse(x_sigma < 0, "x_sigma", "negative", "It is a standard deviation, or zero.")
    x = data.x[:, 0]
    if x_sigma.any() and np.median(x_sigma) >= np.hypot.reduce(x - x.mean()) / np.sqrt(len(x)):
        raise ValueError(
            "x_sigma is as large as the whole spread of x, which leaves nothing to fit a "
            "curve to. Check that it is in the units of x; for dates, those are days."
        )


def solve_observations(data: Observations, model: Model) -> State:
    """Weigh the candidates in closed form, whether or not x is exact."""
    check_x_sigma(data)
    if not has_errors_in_x(data):
        return State.solve(data, model)
    if data.noise.root is not None or model.prior.states_noise:
        other = "a prior's beta" if data.noise.root is None else "noise_cov"
        raise ValueError(
            f"x_sigma cannot be combined with {other}. State the noise in y as sigma=."
        )
    # A stated σ leaves out the scatter that x causes, so the first curve does without it.
    first = replace(model, noise=() if model.noise == () else None)
    found = infer(replace(Rows.of(data), known=False), UNSTATED, first, data.variables)
    state = State.of(data.variables, first, found)
    curve = _simplest(state)
    # Errors in x look like noise that varies, or is skewed.
    noise = state.noise.without(Varying.name, Skewed.name)
    for _ in range(_SEARCHES):
        assumed = curve.degree, noise.names, noise.discounted.tolist()
        state = _Regression(data, model, noise, curve.design).solve(curve.mean)
        curve, noise = state.best, state.noise
        if assumed == (curve.degree, noise.names, noise.discounted.tolist()):
            break
        if Excess.name in noise.names:  # Only as a multiple can it be told from the errors in x.
            noise = noise.having(Excess(0.0, 0.0))
    return state


def _simplest(state: State) -> Candidate:
    """The lowest degree that follows the data nearly as well as the best, and has a slope.

    Points that slide along a bend tend to confirm it, so bends must be earned from below.
    """
    family, problem = state.best.family, state.problem
    enough = _NEARLY * problem.up_to(state.degree).misfit[0]
    near = [d for d in family.log_evidence if problem.up_to(d).misfit[0] <= enough]
    near += [each.degree for each in state.candidates if each.family is family]
    return Candidate(family, min((d for d in near if 0 < d <= state.degree), default=0), 1.0)


def share_of_y(data: Observations, noise: Noise) -> float | None:
    """The noise in y over the scatter of the linearised points, at average precision."""
    if data.linearised is None:
        return None
    return noise.apply(Rows.of(replace(data, linearised=None))).scale / noise.scale


class _Tangents(NamedTuple):
    """The curve at each point's estimated true x. All are in the unit of y."""

    height: Array
    #: The first and second derivatives, in steps of the point's error in x.
    slope: Array
    bend: Array
    #: y less the tangent's value at the measured x.
    miss: Array


@dataclass(frozen=True, eq=False)
class _Regression:
    """The search for the curve and the true x, at one degree and under one noise model.

    A `slide` is each true x less the measured one, over its error. A `size` is the multiple of the
    noise model's spread that gives the noise in y.
    """

    data: Observations
    model: Model
    noise: Noise
    design: Design

    def solve(self, coef: Array) -> State:
        """By Gauss–Newton steps from this curve. Then every candidate is weighed on its rows."""
        slide: Array = np.zeros(len(self.data.y))
        pace, last = 1.0, np.inf
        model = replace(self.model, degrees=(self.design.degree,), degree_prior=None)
        size = self._size(self._tangents(coef, slide))
        for _ in range(_STEPS):
            for _ in range(2):
                slide = self._slid(slide, self._tangents(coef, slide), size)
            tangents = self._tangents(coef, slide)
            size = self._size(tangents)
            rows = self.noise.apply(Rows.of(self._linearised(slide, tangents, size)))
            factor = Factor.of(rows, self.design)
            step = Family.weigh(model, self.noise, factor).posterior(self.design.degree).mean - coef
            change = np.hypot.reduce(factor.triangle @ step) / (size * rows.scale)
            rounding = np.abs(step).max() <= 64 * _EPSILON * np.abs(coef).sum()
            if rounding or change < (_PRECISE if self._plain else _ROUGH):
                break
            pace = max(pace / 2, 0.1) if change > last else min(1.2 * pace, 1)
            coef, last = coef + pace * step, change
        else:
            if change > 1:
                raise ValueError(
                    f"With this x_sigma, no curve of degree {self.design.degree} stands out from "
                    "the rest. Lower the degree, or use bp.sample."
                )
        points = self._linearised(slide, tangents, size)
        if not self._plain:
            points = self._contracted(points, coef, tangents, size)
        return self._state(replace(self.data, linearised=points), tangents, size)

    def _tangents(self, coef: Array, slide: Array) -> _Tangents:
        derivative = self.design.derivative(0) * self.design.radius
        steps, at = self._x_sigma / self.design.radius, self._true_x(slide)
        height, slope = (self.design.evaluate(at, each) for each in (coef, derivative @ coef))
        bend = self.design.evaluate(at, derivative @ derivative @ coef) * steps**2
        return _Tangents(height, slope * steps, bend, self.data.y - height + slope * steps * slide)

    def _slid(self, slide: Array, tangents: _Tangents, size: float) -> Array:
        """Newton's step towards the place on the curve that is nearest to each point."""
        total = self._total(tangents, size)
        slope, error = tangents.slope / total, (self.data.y - tangents.height) / total
        gradient = error * slope - slide * (1 - slope**2)
        curvature = 1 + np.maximum(-error * tangents.bend / total, 0)
        step = np.bincount(self._level, gradient) / np.bincount(self._level, curvature)
        reach = np.maximum(np.abs(slide), 1)
        slide = slide + np.clip(step[self._level], -reach, reach)
        return np.asarray(slide if self._plain else np.clip(slide, -_FARTHEST, _FARTHEST))

    def _size(self, tangents: _Tangents) -> float:
        """The mode of its log, under Jeffreys' prior. Unlike the likelihood's, it is never nil."""
        from scipy.optimize import brentq

        if self._stated:
            return 1.0
        kept = self._kept
        miss, scatter = (
            each[kept] / self._spread[kept] for each in (tangents.miss, self._scatter(tangents))
        )
        spare = max(len(miss) - self.design.size + len(self.model.through), 0.5) / len(miss)

        def gradient(log_size: float) -> float:
            total = np.hypot(np.exp(log_size), scatter)
            share = (np.exp(log_size) / total) ** 2
            prior = 2 - 2 * (share**3).sum() / (share**2).sum()
            return float(share @ ((miss / total) ** 2 - spare) + prior)

        rounding = _EPSILON * (np.abs(self.data.y).max() or 1) / self._spread.max()
        most = np.log(10 * max(np.abs(miss).max(), scatter.max(), rounding) / np.sqrt(spare))
        least = most - 50
        return float(np.exp(brentq(gradient, least, most) if gradient(least) > 0 else most))

    def _linearised(self, slide: Array, tangents: _Tangents, size: float) -> Observations:
        """The points at their true x. Their noise, once the noise model has acted, is the total."""
        y = tangents.height + tangents.miss
        if not self._plain:  # Errors in x scatter points to the outside of a bend.
            y = y + tangents.bend * self._doubt(tangents, size) / 2
        stated = Rows.of(self.data).spread
        noise = Uncertainty.from_sigma(stated * (self._total(tangents, size) / size / self._spread))
        noise = noise if self.data.noise.known else replace(noise, kind="weights")
        return replace(self.data, x=self._true_x(slide), y=y, noise=noise, extra={})

    def _contracted(
        self, points: Observations, coef: Array, tangents: _Tangents, size: float
    ) -> Observations:
        """Estimated x are spread more widely than true ones, and so seem to tell more of the curve.

        Drawing the points together along it leaves the curve as it is, and gives a line's slope
        Fuller's variance.
        """
        total, x = self._total(tangents, size), points.x[:, 0]
        weights = self._kept * (total.min() / total) ** 2
        centre, errors = np.average(x, weights=weights), (self._x_sigma / self.design.radius) ** 2
        doubt = self._doubt(tangents, size)
        # Where the noise in y is learnt, so is the share of the scatter that x causes.
        widened = doubt if self._stated else 2 / self._repeats - doubt
        seen, blur, lost = (
            float(np.average(each, weights=weights))
            for each in (((x - centre) / self.design.radius) ** 2, errors * doubt, errors * widened)
        )
        true = max(seen - blur, seen / 4)
        at = centre + (points.x - centre) * true / np.sqrt(seen * (true + lost))
        y = points.y - tangents.height + self.design.evaluate(at, coef)
        return replace(points, x=at, y=y)

    def _state(self, data: Observations, tangents: _Tangents, size: float) -> State:
        """The fit of the linearised points, on the range of the measured x."""
        rows, model = Rows.of(data), self.model
        scatter, total = self._scatter(tangents), self._total(tangents, size)
        if model.noise is None and np.hypot.reduce(tangents.miss / total) ** 2 < len(rows) / 10:
            model = replace(model, noise=())  # What little is left is not the noise.
        found = infer(rows, Noise.as_stated(data.noise), model, data.variables)
        reduced = []
        for family in found.families:
            factor = family.factor.widened(family.factor.design.including(data.x))
            evidence, degree = family.marginal
            posterior = family.posterior(degree)
            if posterior.dof and not factor.noise_known:
                # The errors in x stand, even where the points happen to scatter less.
                spread = family.noise.spread(data.x, rows.spread) / factor.noise_scale
                least = np.mean((scatter / factor.unit / spread)[self._kept] ** 2)
                lacking = max(least - (posterior.noise / factor.unit) ** 2, 0)
                lacking *= min(posterior.dof, factor.count)
                factor = replace(factor, residual=float(np.hypot(factor.residual, lacking**0.5)))
            reduced.append((family.noise, factor, family.log_prior + evidence))
        model = replace(found.families[0].model, noise=self.model.noise)
        found = conclude(model, reduced, found.probability)
        state = State.of(data.variables, self.model, found, data)
        return replace(state, share_of_y=share_of_y(data, state.noise))

    def _true_x(self, slide: Array) -> Array:
        return np.asarray(self.data.x + (slide * self._x_sigma)[:, None])

    def _scatter(self, tangents: _Tangents) -> Array:
        """The standard deviation that the error in x gives to y."""
        return np.asarray(np.hypot(tangents.slope, 0 if self._plain else tangents.bend / 2**0.5))

    def _total(self, tangents: _Tangents, size: float) -> Array:
        return np.asarray(np.hypot(size * self._spread, self._scatter(tangents)))

    def _doubt(self, tangents: _Tangents, size: float) -> Array:
        """The variance of each estimated true x, over that of the measured one."""
        return np.asarray((1 - (tangents.slope / self._total(tangents, size)) ** 2) / self._repeats)

    @property
    def _plain(self) -> bool:
        return self.model.noise == ()

    @cached_property
    def _x_sigma(self) -> Array:
        return np.broadcast_to(self.data.extra["x_sigma"], self.data.y.shape)

    @cached_property
    def _stated(self) -> bool:
        """Whether the size of the noise in y is known."""
        return self.noise.apply(Rows.of(self.data)).known

    @cached_property
    def _spread(self) -> Array:
        return self.noise.spread(self.data.x, Rows.of(self.data).spread)

    @cached_property
    def _kept(self) -> Mask:
        place = self.noise.apply(Rows.of(self.data)).place
        return np.ones(len(self.data.y), bool) if place is None else place >= 0

    @cached_property
    def _level(self) -> Integers:
        """Repeats slide together, so that an error which they share can still be learnt."""
        alone = np.arange(len(self.data.y))
        if self._plain:
            return alone
        level = np.where(self._kept, levels(self.data.x), -1 - alone)
        return np.unique(level, return_inverse=True)[1]

    @cached_property
    def _repeats(self) -> Integers:
        return np.bincount(self._level)[self._level]
