"""The reference that a fit is held against: what the default fit makes of the same data."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bayespoly._data.observations import Observations
from bayespoly._diagnostics.classical import Regression
from bayespoly._diagnostics.residuals import normal_rows, rounding_error, sampled_parts
from bayespoly._model.inference import discounting, extended, learn, learns_noise, measured
from bayespoly._model.model import Model
from bayespoly._model.pilot import pilot_of, with_neighbours
from bayespoly._model.state import State
from bayespoly._noise.learning import resolution
from bayespoly._noise.noise import Noise, Part
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers

#: How probable it must be that the noise has some part, for the likeliest to count; and how
#: probable any further part must be.
_LIKELY, _SURE = 0.8, 0.95
#: The chance that the test of the furthest point names one in clean data.
_OUTLIER_LEVEL = 0.006


@dataclass(frozen=True, eq=False)
class Reference:
    """The terms and the parts of the noise that the data clearly call for."""

    state: State
    observed: Rows
    design: Design
    noise: Noise

    @classmethod
    def of(cls, state: State, data: Observations) -> "Reference":
        rows, model = measured(normal_rows(state, data), state.model), state.model
        free = replace(model.free(state.design.inputs), noise=None)
        searched = model.noise is None
        found = cls(state, rows, state.design, state.noise)
        if not learns_noise(free, state.factor.design, len(rows)):
            return found
        if not (searched and model.screens_itself and not model.degrees):
            design, noise = _learn(rows, data, free)
            found = cls(state, rows, design, state.noise if searched else noise)
        if found.noise.shape is None:
            return found._with_furthest_point()
        # A long tail may be a few blunders, if the other rows do not lean. A fit that allows for
        # the tail is told of one at most, and only if they show no sign of it.
        noise, allowed = found.noise.without("skewed"), state.noise.shape is not None
        if not allowed:
            blunders = _learn(rows, data, replace(free, noise=("outliers",)))[1].discounted
            noise = discounting(noise, blunders)
        rival = replace(found, noise=noise)._with_furthest_point()
        return rival if abs(rival.regression.skewness()) < (1 if allowed else 2.4) else found

    @property
    def lacking(self) -> list[Part]:
        """The parts that the fit does not allow for."""
        own = self.state.noise
        if not np.isin(self.noise.discounted, own.discounted).all():
            own = own.without("outliers")
        allowed = {*own.names, *sampled_parts(self.state)}
        return [part for part in self.noise.parts if part.name not in allowed]

    @cached_property
    def pilot(self) -> Rows:
        """The observations that the classical tests use: all, or of many, runs of neighbours."""
        return _pilot(self.observed)

    @cached_property
    def regression(self) -> Regression:
        """Least squares with these terms and this noise, which should leave white noise."""
        return Regression.of(self.noise.apply(self.pilot), self.design)

    @cached_property
    def rounding(self) -> float:
        # Means of repeats no longer show the precision that y was stored in.
        return max(rounding_error(self.state, rows) for rows in (self.pilot, self.regression.rows))

    @property
    def exact(self) -> bool:
        """Whether nothing is left to check but rounding error."""
        return self.regression.noise <= self.rounding

    def sigma(self, x: Array, stated: Array | None = None) -> Array:
        """The noise at points whose spread was `stated` so; by default, at average precision."""
        spread = self.noise.spread(
            x, np.full(len(x), self.pilot.scale) if stated is None else stated
        )
        return spread / self.regression.rows.scale * max(self.regression.noise, self.rounding)

    def distances(self, labels: Integers) -> Array:
        """How far these discounted rows lie from the curve, in standard deviations."""
        rows = self.observed.uncorrelated[self.observed.labels.searchsorted(labels)]
        misses, doubt = self.regression.predict(rows)
        return np.asarray(np.abs(misses) / np.hypot(doubt, self.sigma(rows.x, rows.spread)))

    def _with_furthest_point(self) -> "Reference":
        """With one more outlier, if Bonferroni's test finds it. Among few points the default is
        slow to discount a row, and one that it keeps may still deserve a look."""
        if set(self.noise.names) - {"excess"} or self.observed.correlation is not None:
            return self
        if self.regression.dof < 2 or self.exact:
            return self
        label = self.pilot.labels[[self.regression.furthest()]]
        without = replace(self, noise=discounting(self.noise, label))
        rest = without.regression
        # One step of coarse readings is no outlier.
        coarseness = resolution(rest.rows.y) / 2 / max(rest.noise, without.rounding)
        distance = without.distances(label)[0] / max(coarseness, 1)
        chance = 2 * special.stdtr(rest.dof, -distance) * len(self.observed)
        return without if chance < _OUTLIER_LEVEL else self


def _learn(rows: Rows, data: Observations, model: Model) -> tuple[Design, Noise]:
    """The model's terms, and those parts of its noise that are clear. Of many rows a pilot is
    fitted, and the rest are only searched for blunders."""
    pilot = _pilot(rows)
    pilot = rows if pilot is rows else with_neighbours(pilot, rows)
    learnt = learn(replace(pilot, place=None), Noise.as_stated(data.noise), model, data.variables)
    best, probability = learnt.best, learnt.probability
    ranked = sorted(best.noise.names, key=lambda name: -probability[name])
    # Rival parts, such as a long tail and a few blunders, share their probability.
    leading = int(sum(probability.values()) > _LIKELY)
    doubtful = {name for name in ranked[leading:] if probability[name] < _SURE}
    estimate = best.under(best.noise.without(*doubtful)).estimate
    noise = estimate.noise if pilot is rows else extended(estimate, rows, model, len(rows))
    if noise.parts:
        return estimate.design, noise
    # A blunder of which the evidence is unsure may have made the whole curve pass for noise.
    rivals = (t.estimate.design for t, _ in learnt.trials if t.noise.names == ("outliers",))
    return max([estimate.design, *rivals], key=lambda design: design.degree), noise


def _pilot(rows: Rows) -> Rows:
    return pilot_of(rows) if rows.correlation is None else rows
