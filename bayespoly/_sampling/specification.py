"""What the user asked of the sampler: the data, the model, and how long to run."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayespoly._data.observations import Observations, step_of
from bayespoly._data.options import read_whole
from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._model.errors_in_x import check_x_sigma, has_errors_in_x, solve_observations
from bayespoly._model.inference import measured
from bayespoly._model.model import Model
from bayespoly._model.selection import prior_weights
from bayespoly._model.state import State
from bayespoly._noise.correlated import Correlated
from bayespoly._noise.excess import Excess
from bayespoly._noise.learning import resolution
from bayespoly._noise.negligible import Negligible
from bayespoly._noise.noise import Noise
from bayespoly._noise.outliers import Outliers
from bayespoly._noise.rows import Rows
from bayespoly._noise.shared import Shared, shared_rounding
from bayespoly._noise.skewed import Skewed
from bayespoly._noise.varying import Varying
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.pointwise import Nodes
from bayespoly._posterior.true_x import NODE_WEIGHTS, nodes_of
from bayespoly._sampling.robust import guess_inliers
from bayespoly._terms.design import Design
from bayespoly._types import Integers, Mask

MAX_SAMPLED_TERMS = 300
#: The most numbers in the design of a model that reads every row at every step.
MAX_DESIGN = 50_000_000
#: The parts that were learnt from the noise in y alone, whatever the errors in x.
_BESIDE_QUADRATURE = {Outliers.name, Negligible.name, Excess.name}


class Likelihood(NamedTuple):
    """The choices that change the model's graph. Each combination is compiled once."""

    student: bool
    varying_noise: bool
    x_errors: bool


@dataclass(frozen=True, eq=False)
class Specification:
    """The data and the model that the user asked for, checked against each other."""

    data: Observations
    model: Model
    student: bool
    noise_degree: int

    def __post_init__(self) -> None:
        self._check_size()
        for name in self.model.noise or ():
            if name in self._sampled_parts:
                raise ValueError(
                    f"noise={name!r} and {self._sampled_parts[name]} describe the same thing. "
                    "Leave out one."
                )
        if self.noise_degree and (self.data.noise.known or self.model.prior.states_noise):
            raise ValueError(
                "noise_degree learns how the noise varies, but sigma or beta states it. Leave out "
                "one; for known relative precisions, pass weights=."
            )
        if self.noise_degree and self.noise_terms.size >= len(self.data.y) // 2:
            raise ValueError(
                f"noise_degree={self.noise_degree} has {self.noise_terms.size} terms, too many for "
                f"{len(self.data.y)} points. Lower it."
            )
        check_x_sigma(self.data)

    @cached_property
    def closed_form(self) -> State | None:
        """The fit that the noise model is learnt from, unless the noise is as stated."""
        return None if self.model.noise == () else solve_observations(self.data, self.model)

    @cached_property
    def fitted(self) -> Observations:
        """The data, with any errors in x linearised if they cannot be summed out row by row."""
        if self.closed_form is None or set(self._learnt.names) <= _BESIDE_QUADRATURE:
            return self.data
        return self.closed_form.require_data("Sampling")

    @cached_property
    def rows(self) -> Rows:
        """What the likelihood reads."""
        return self._learnt.apply(measured(Rows.of(self.fitted), self.model))

    @cached_property
    def noise(self) -> Noise:
        return replace(self._learnt, scale=self.rows.scale)

    @cached_property
    def design(self) -> Design:
        return self.model.design(self.data.x)

    @cached_property
    def factor(self) -> Factor:
        return Factor.of(self.rows, self.design)

    @cached_property
    def likelihood(self) -> Likelihood:
        return (
            self._requested._replace(x_errors=False) if self.fitted.linearised else self._requested
        )

    @property
    def plain(self) -> bool:
        """Whether this is the closed form's own model."""
        return not any(self.likelihood)

    @property
    def noise_stated(self) -> bool:
        return self.factor.noise_known or self.model.prior.states_noise

    @property
    def noise_terms(self) -> Design:
        return self.design.up_to(self.noise_degree)

    @cached_property
    def nodes(self) -> Nodes:
        if not self.likelihood.x_errors:
            return Nodes.exactly(self.rows.x)
        nodes, kept = nodes_of(self.data), self.data.rows.searchsorted(self.rows.labels)
        return Nodes(nodes.centres[:, kept], nodes.width[kept], nodes.weights)

    @cached_property
    def scatter_from_x(self) -> float:
        """Roughly how much scatter in y the errors in x cause, the same for every degree."""
        x, y = (np.abs(v - np.median(v)) for v in (self.data.x[:, 0], self.data.y))
        # Where most of y is one value, its median deviation is zero.
        rise = np.median(y) or y.mean()
        return float(rise * (np.mean(self.data.extra["x_sigma"]) / x.mean()))

    @cached_property
    def resolution(self) -> float:
        """The step that y is rounded to. A Student-t or varying noise would collapse onto ties."""
        x, y = self.data.x, self.data.y
        # Repeats that agree only because they are rounded have ties among their means too.
        if self.model.noise != () and len(np.unique(y)) <= len(y) / 4:
            return resolution(y) or step_of(x, y)
        return step_of(x, y)

    @cached_property
    def candidates(self) -> Integers:
        """The degrees that may be weighed."""
        factor, count = self.factor, len(self.rows)
        problem = Problem.of(factor, self.model.through)
        degrees = self.model.candidates(problem, factor.distinct)
        prior_weights(degrees, self.model.degree_prior)  # A wrong length is refused now.
        if self.closed_form is not None and self.closed_form.conflict:
            return np.array([self.closed_form.degree])  # It is not raised to meet a wrong point.
        # Unless the prior scales with the noise, an interpolating curve leaves it undefined.
        prior = self.model.prior
        learns_noise = not self.noise_stated and (prior.scales_with_noise or not self.plain)
        if learns_noise and not (prior.scales_with_noise and prior.has_evidence):
            spare = problem.sizes(degrees) < count
            if not spare.all() and (
                self.model.degrees or self.model.degree_prior or not spare.any()
            ):
                raise ValueError(
                    f"Degree {degrees[~spare].min()} leaves none of the {count} points to tell the "
                    "noise by. Lower the degree, pass a known sigma=, or use the default prior."
                )
            degrees = degrees[spare]
        return degrees

    @property
    def _requested(self) -> Likelihood:
        return Likelihood(self.student, self.noise_degree > 0, has_errors_in_x(self.data))

    @cached_property
    def _learnt(self) -> Noise:
        """The most probable noise model, less the parts that the sampled model describes."""
        if self.closed_form is None:
            return Noise.as_stated(self.data.noise)
        noise, sampled = self.closed_form.noise, set(self._sampled_parts)
        if self.model.noise is None and any(self._requested):
            rounding = shared_rounding(Rows.of(self.data), self.resolution)
            if rounding and rounding.share > noise.shared:
                noise = noise.without(Skewed.name).having(rounding)
        mimics = {Varying.name, Correlated.name} & set(noise.names)
        if self.student and self.model.noise is None and mimics:
            sampled |= mimics - set(self._noise_of_inliers(self.closed_form.design).names)
        # Averaging or filtering would spread a blunder over rows that a Student-t cannot part.
        if {Shared.name, Correlated.name} & (set(noise.names) - sampled):
            sampled.discard(Outliers.name)
        return noise.without(*sampled)

    @property
    def _sampled_parts(self) -> dict[str, str]:
        """The parts of the noise that the sampled model describes, each with its argument."""
        parts = dict.fromkeys([Outliers.name, Skewed.name] * self.student, "likelihood='student'")
        return parts | dict.fromkeys([Varying.name] * bool(self.noise_degree), "noise_degree")

    def _noise_of_inliers(self, design: Design) -> Noise:
        """A run of outliers can pass for noise that varies or drifts, until it is left out."""
        inliers = self.data.only(guess_inliers(Rows.of(self.data), design)[0])
        inliers = replace(inliers, noise=inliers.noise.renormalised())
        return solve_observations(
            inliers, replace(self.model.free(design.inputs), noise=None)
        ).noise

    def _check_size(self) -> None:
        """Refuse a model that is too large, before anything is computed from the data."""
        curve, count = self.design, len(self.data.y)
        if self.model.prior.candidates(self.model.degrees, curve.inputs) is None:
            # The default candidates are weighed from the lowest up, and seldom far.
            curve = curve.up_to(min(curve.degree, 5))
        for name, size in {"degree": curve.size, "noise_degree": self.noise_terms.size}.items():
            if size > MAX_SAMPLED_TERMS:
                raise ValueError(
                    f"This {name} has {size:,} terms, and sampling is limited to "
                    f"{MAX_SAMPLED_TERMS}. Lower the {name}, or use bp.fit."
                )
        terms = curve.size + self.noise_terms.size
        nodes = len(NODE_WEIGHTS) if self._requested.x_errors else 1
        if any(self._requested) and count * terms * nodes > MAX_DESIGN:
            raise ValueError(
                f"This model reads every point at every step, and {count:,} points of {terms} "
                f"terms are over the limit of {MAX_DESIGN:,} numbers (a ninth of that with "
                "x_sigma). Pass lower degrees or fewer points, or use bp.fit."
            )

    def problem(self, degree: int, inliers: Mask | None = None) -> Problem:
        """The closed form's problem. Outliers are left out, so that they set none of its scales."""
        factor = self.factor
        if inliers is not None and not inliers.all():
            factor = Factor.of(self.rows[np.flatnonzero(inliers)], factor.design.up_to(degree))
        return Problem.of(factor, self.model.through).up_to(degree)


@dataclass(frozen=True)
class Effort:
    """The settings of one run of NUTS."""

    draws: int
    tune: int
    chains: int
    target_accept: float


@dataclass(frozen=True)
class Options:
    """What the user asked of the sampler. Whatever is None is raised when a run needs it."""

    draws: int | None
    tune: int | None
    chains: int
    target_accept: float | None
    cores: int | None
    progress: bool
    #: Each degree's random numbers derive from this, so they do not depend on the other degrees.
    entropy: int

    @classmethod
    def read(
        cls,
        draws: Any,
        tune: Any,
        chains: Any,
        target_accept: Any,
        cores: Any,
        progress: bool,
        rng: np.random.Generator,
    ) -> "Options":
        is_share = isinstance(target_accept, numbers.Real) and 0 < float(target_accept) < 1
        if not (is_share or target_accept is None):
            raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
        return cls(
            None if draws is None else read_whole(draws, "draws", 10),
            None if tune is None else read_whole(tune, "tune", 10),
            read_whole(chains, "chains", 1),
            None if target_accept is None else float(target_accept),
            None if cores is None else read_whole(cores, "cores", 1),
            bool(progress),
            int(rng.integers(2**63)),
        )

    def rng(self, degree: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.entropy, degree, purpose])

    def effort(self, draws: int, tune: int, target_accept: float) -> Effort:
        """The user's own figures, and these where there are none."""
        return Effort(
            self.draws or draws, self.tune or tune, self.chains, self.target_accept or target_accept
        )
