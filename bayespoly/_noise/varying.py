"""Noise whose size changes with x, or with the height of the curve."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from bayespoly._data.axes import Axis
from bayespoly._noise.learning import Learnable, Residuals, Trial
from bayespoly._noise.rows import Rows
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Mask

#: The degrees tried for log σ, with their shares of the prior; the rest is the power law's.
_DEGREES = {1: 0.3, 2: 0.15, 6: 0.1}
_POWER_SHARE = 1 - sum(_DEGREES.values())
#: Where the noise stops shrinking with the curve, as shares of the curve's range.
_FLOORS = np.geomspace(1e-4, 0.3, 6)
#: The prior of the power is normal, between counting noise (1/2) and proportional noise (1).
_POWER, _POWER_SPREAD = 0.75, 0.4
_MOST_TERMS = 30
#: A form whose own fit promises a log posterior this far below the lead's is not tried.
_HOPELESS = 5.0


class _Proposal(NamedTuple):
    part: "Varying"
    #: How far it raises the log likelihood of the residuals that it was learnt from.
    gain: float


@dataclass(frozen=True, eq=False)
class Varying(Learnable):
    """σ is proportional to exp g(x) for a polynomial g, or to g(x) to some power.

    In the second form g is the curve's height above its lowest point, or below its highest, plus a
    floor. With a power of 1, that is the weighting by 1/x² of analytical chemistry.
    """

    name, stage, odds = "varying", 3, 0.15

    design: Design
    coef: Array
    #: Zero for the first form.
    power: float = 0.0
    floor: float = 0.0

    def spread(self, x: Array, spread: Array) -> Array:
        design = self.design
        # A straight line can be trusted some way beyond the data, and a bend cannot.
        margin = design.radius * (design.degree == 1)
        result = design.evaluate(
            np.clip(x, design.lower - margin, design.upper + margin), self.coef
        )
        if self.power:
            return np.asarray(spread * (np.maximum(result, 0) + self.floor) ** self.power)
        return np.asarray(spread * np.exp(result))

    def apply(self, rows: Rows) -> Rows:
        return replace(rows.with_spread(self.spread(rows.x, rows.spread)), known=False)

    def shifted(self, by: Array) -> Self:
        return replace(self, design=self.design.shifted(by))

    def is_valid(self, inputs: int) -> bool:
        return len(self.coef) == self.design.size and (self.floor > 0 or not self.power)

    def sizes(self, sigma: Callable[[Array], Array], ratio: float) -> dict[str, Any]:
        design = self.design
        unit = np.random.default_rng(0).uniform(-1, 1, (200, design.inputs))
        grid = np.vstack([design.lower, design.upper, design.centre + design.radius * unit])
        sizes = sigma(grid)
        return {"least_std": float(sizes.min()), "greatest_std": float(sizes.max())}

    def describe(self, sizes: Mapping[str, Any], axes: Sequence[Axis]) -> str:
        along = axes[0].name if len(axes) == 1 else "the inputs"
        ends = f"from {sizes['least_std']:.3g} to {sizes['greatest_std']:.3g}"
        return f"the noise varies with {'the curve' if self.power else along}, {ends}"

    @classmethod
    def suspected(cls, residuals: Residuals) -> Mask:
        """Score tests for a trend, a bend and waves in the residuals' sizes, along ranks."""
        variables = [*residuals.x.T, residuals.fitted]
        sizes = np.abs(residuals.studentized)
        sizes -= residuals.present * (sizes.sum(axis=1) / residuals.count)[:, None]
        variance = np.vecdot(sizes, sizes) / 2 + 1e-300
        least = np.ones(len(sizes))
        for variable in variables:
            ranked = np.take_along_axis(sizes, residuals.order(variable), axis=1)
            count = residuals.count[: 1 if residuals.present.all() else None, None]
            angle = (np.arange(ranked.shape[1]) + 0.5) * np.pi / count
            waves = np.array([np.vecdot(ranked, np.cos(k * angle)) for k in range(1, 5)])
            statistics = np.square(waves).cumsum(axis=0) / variance
            chances = special.chdtrc([[1], [4]], statistics[[0, 3]]) * [[1], [2]]
            least = np.minimum(least, chances.min(axis=0))
        learnt = not residuals.known  # A stated σ gives way to an excess first.
        # The more rows there are, the more it takes for the evidence to follow a hint.
        level = np.clip(2 / residuals.count, 0.005, 0.08)
        return np.asarray((least * len(variables) < level) & (residuals.dof >= 6) & learnt)

    @classmethod
    def propose(cls, trial: Trial, assumed: bool) -> Sequence[Trial]:
        if trial.resolution > 2.5 * np.median(trial.sigma) and not assumed:
            return []  # The scatter of such coarse readings shows only where their steps fall.
        x, dof = trial.observed.x, trial.residuals.dof[0] + len(trial.observed) - len(trial.rows)
        forms: list[Callable[[Trial], _Proposal]] = [_power_law] * (
            trial.estimate.design.degree > 0
        )
        for degree, share in _DEGREES.items():
            design = Polynomial.spanning(x, degree)
            if degree == 1 or design.size <= min(_MOST_TERMS, dof / 5):
                forms.append(partial(_log_polynomial, design, share))
        proposals = [form(trial) for form in forms]
        promise = np.array([each.gain + each.part.log_weight for each in proposals])
        hopeful = np.flatnonzero(
            promise > max(promise.max() / 2 - 2 * _HOPELESS, -_HOPELESS - math.log(cls.odds))
        )
        hopeful = np.append(hopeful, promise.argmax()) if assumed and not len(hopeful) else hopeful
        forms, trials = (
            [forms[k] for k in hopeful],
            [trial.having(proposals[k].part) for k in hopeful],
        )
        # The weights move the curve, which moves the residuals. Only the contenders go on.
        for margin in (12, 6, 4) if trials else ():
            best = max(each.log_posterior for each in trials)
            trials = [
                max(each, each.having(form(each).part), key=lambda one: one.log_posterior)
                if each.log_posterior > best - margin > trial.log_posterior - 3 * margin
                else each
                for form, each in zip(forms, trials, strict=True)
            ]
        return trials


def _log_polynomial(design: Design, share: float, trial: Trial) -> _Proposal:
    spreads = 1 / design.orders[1:] / design.inputs**0.25
    features = design.matrix(trial.observed.x)[None, :, 1:]
    coef, gain, occam = _regress(trial, features, np.zeros(len(spreads)), spreads)
    part = Varying(math.log(share) + float(occam[0]), design, np.append(0, coef[0]))
    return _Proposal(part, float(gain[0]))


def _power_law(trial: Trial) -> _Proposal:
    design, mean = trial.estimate[:2]
    shape = np.append(0, mean[1:])
    curve = design.matrix(trial.observed.x) @ shape
    extent = np.ptp(curve) or 1.0
    ends, signs = np.array([curve.min(), curve.max()]), np.array([1.0, -1.0])
    heights = (curve - ends[:, None]) * signs[:, None] / extent
    features = np.log(heights[:, None] + _FLOORS[:, None]).reshape(-1, len(curve), 1)
    power, fit, occam = _regress(trial, features, np.array([_POWER]), np.array([_POWER_SPREAD]))
    best = int((fit + occam).argmax())
    side, floor = divmod(best, len(_FLOORS))
    weight = np.logaddexp.reduce(fit + occam) - fit[best] + math.log(_POWER_SHARE / len(fit))
    shape[0] = -ends[side]
    coef = signs[side] * shape / extent
    part = Varying(float(weight), design, coef, float(power[best, 0]), float(_FLOORS[floor]))
    return _Proposal(part, float(fit[best]))


def _regress(
    trial: Trial, features: Array, centre: Array, spreads: Array
) -> tuple[Array, Array, Array]:
    """Fit log σ to each of a batch of (observations, features), under a normal prior.

    The squared residuals follow a gamma regression (Verbyla, 1993), which Newton's method solves.
    Returns the coefficients, the gain in log likelihood, and Laplace's log Occam factor.
    """
    squares, slack = _squares(trial)
    features = features - (slack @ features / slack.sum())[:, None]
    half, precision = slack.sum() / 2, np.diag(spreads**-2.0)
    coef = np.zeros((len(features), len(centre)))
    information = 2 * (features.mT * slack) @ features + precision
    for _ in range(30):
        scaled = squares * np.exp(-2 * (features @ coef[..., None])[..., 0])
        total = scaled.sum(axis=1, keepdims=True)
        shares = scaled / total
        middle = (shares[:, None] @ features)[:, 0]
        gradient = 2 * half * middle - (coef - centre) @ precision
        centred = features - middle[:, None]
        hessian = 4 * half * (centred.mT * shares[:, None]) @ centred + precision
        # The expected information steadies the step where a few rows hold all the squares.
        step = np.linalg.solve((hessian + information) / 2, gradient[..., None])[..., 0]
        if np.vecdot(step, gradient).max() < 0.01:
            break
        coef += step
    prior = -np.square((coef - centre) / spreads).sum(axis=1) / 2 - np.log(spreads).sum()
    gain = half * np.log(squares.sum() / total[:, 0])
    return coef, gain, prior - np.linalg.slogdet(information)[1] / 2


def _squares(trial: Trial) -> tuple[Array, Array]:
    """Each observation's squared residual, as if the noise did not vary, and its degrees of
    freedom. An observation that was averaged with others has a share of their row's."""
    observed, rows, residuals = trial.observed, trial.rows, trial.residuals
    kept, place = trial.place >= 0, np.maximum(trial.place, 0)
    members = np.bincount(place[kept], minlength=len(rows))[place]
    z, slack = residuals.z[0, place], residuals.slack[0, place]
    within = np.where(kept, observed.y - rows.y[place], 0) / trial.sigma
    squares = z**2 / members + within**2 / max(1 - trial.noise.shared, 1e-30)
    slack = kept * (1 - (1 - slack) / members)
    # Readings that agree only because they are rounded are no sign of a small noise.
    squares = kept * squares + slack * ((trial.resolution / trial.sigma) ** 2 / 12 + 1e-12)
    even = trial.noise.without(Varying.name).spread(observed.x, observed.spread)
    ratio = trial.noise.spread(observed.x, observed.spread) / even
    return squares * (ratio / ratio.max()) ** 2, slack
