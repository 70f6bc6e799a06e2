"""The choice of the degree: importance sampling weighs each, and the likeliest get chains."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm.auto import tqdm

from bayespoly._model.selection import Selection, prior_weights
from bayespoly._posterior.draws import Draws
from bayespoly._sampling.chains import Chains, Convergence
from bayespoly._sampling.evidence import Estimate, by_importance
from bayespoly._sampling.modes import LaplaceMixture
from bayespoly._sampling.specification import Options, Specification
from bayespoly._types import Array, Mask
from bayespoly.priors import Smooth

#: The search ends after this many degrees in a row that miss being plausible by this factor.
_PATIENCE, _MARGIN = 3, 2.5
_IMPORTANCE_DRAWS = 600
_STATUS = "{desc} [{elapsed}]"
#: A degree gets chains if its probability times the relative error of its importance sampling
#: exceeds the first of these, which is about the error of the best degree's chains. The second is
#: the most degrees that get chains.
_TOLERATED, _MOST_RUNS = 0.015, 5


@dataclass(frozen=True, eq=False)
class DegreeSearch:
    """The degrees that were weighed, with the chains of those that matter most."""

    spec: Specification
    options: Options
    mixtures: dict[int, LaplaceMixture]
    evidence: dict[int, Estimate]
    #: Whitened draws, which serve the degrees that get no chains.
    importance_draws: dict[int, Array]
    runs: dict[int, Chains]
    #: The degrees that were sampled as the best one, and so held to the full checks.
    sampled_as_best: set[int]

    @classmethod
    def of(cls, spec: Specification, options: Options) -> "DegreeSearch":
        search = cls(spec, options, {}, {}, {}, {}, set())
        compiling = "Compiling the model (about 10 s, once for each kind of model)"
        with tqdm(desc=compiling, disable=not options.progress, bar_format=_STATUS) as status:
            for degree in np.sort(spec.candidates).tolist():
                search._weigh(degree)
                status.set_description_str(f"Weighed degree {degree}")
                if search._seen_enough():
                    break
            # Each run sharpens its degree's evidence, which may make another degree plausible.
            while (waiting := search._needing_chains()) is not None:
                status.set_description_str(f"Sampling degree {waiting}")
                search._sample(waiting)
            status.set_description_str(f"Sampled degree {', '.join(map(str, sorted(search.runs)))}")
        return search

    @property
    def selection(self) -> Selection:
        degrees, candidates = np.array(list(self.evidence)), self.spec.candidates
        weights = prior_weights(candidates, self.spec.model.degree_prior)
        prior = dict(zip(candidates.tolist(), weights.tolist(), strict=True))
        values = np.array([estimate.value for estimate in self.evidence.values()])
        return Selection.weigh(degrees, values, [prior[degree] for degree in self.evidence])

    @property
    def best(self) -> int:
        selection = self.selection
        return int(selection.degrees[selection.best])

    @property
    def convergence(self) -> Convergence:
        """That of the best degree, and of any other plausible one whose chains are unusable."""
        plausible = self.selection.degrees[self.selection.plausible]
        checks = {d: run.convergence for d, run in self.runs.items() if d in plausible}
        return Convergence.worst(c for d, c in checks.items() if d == self.best or not c.usable)

    def posterior(self, degree: int) -> Draws:
        target, whitening = self.mixtures[degree].target, self.mixtures[degree].whitening
        whitened = (
            self.runs[degree].whitened if degree in self.runs else self.importance_draws[degree]
        )
        sample = target.sample(whitening, whitened.reshape(-1, whitening.size))
        return Draws(**vars(sample), hyperparameters=target.hyperparameters)

    def only(self, degree: int) -> "DegreeSearch":
        """As if that degree had been the only candidate. This search stays as it is."""
        alone = replace(
            self,
            options=replace(self.options, progress=False),
            evidence={degree: self.evidence[degree]},
            runs={d: run for d, run in self.runs.items() if d == degree},
            sampled_as_best=self.sampled_as_best & {degree},
        )
        if not alone.sampled_as_best:
            alone._sample(degree)
        return alone

    def _sample(self, degree: int) -> None:
        is_best = degree == self.best
        if degree not in self.runs or not self.runs[degree].convergence.passed:
            self.runs[degree] = Chains.of(self.mixtures[degree], self.options, is_best)
        if is_best:
            self.sampled_as_best.add(degree)
        if self.spec.model.prior.has_evidence:
            self.evidence[degree] = self.runs[degree].evidence

    def _weigh(self, degree: int) -> None:
        earlier = self.mixtures[max(self.mixtures)].inliers if self.mixtures else None
        self.mixtures[degree] = mixture = LaplaceMixture.of(self.spec, degree, earlier)
        self.evidence[degree] = Estimate(np.nan, np.nan)
        if len(self.spec.candidates) > 1:
            rng = self.options.rng(degree, 0)
            self.evidence[degree], self.importance_draws[degree] = by_importance(
                mixture, _IMPORTANCE_DRAWS, rng
            )

    def _seen_enough(self) -> bool:
        """Whether to stop weighing higher degrees; never if the user listed or weighted them."""
        model = self.spec.model
        if model.degrees or model.degree_prior or len(self.evidence) <= _PATIENCE:
            return False
        selection = self.selection
        hopeful = selection.probability.copy()
        hopeful[-_PATIENCE:] *= _MARGIN
        if replace(selection, probability=hopeful).plausible[-_PATIENCE:].any():
            return False
        # A curve with many turns gains nothing for several degrees, and then a great deal.
        best = self.mixtures[self.best]
        return all(
            self._closed_form_degree(rows) <= max(self.evidence) for rows in (None, best.inliers)
        )

    def _closed_form_degree(self, inliers: Mask | None) -> int:
        """The best degree in closed form, which weighs them all at once."""
        spec, degrees = self.spec, self.spec.candidates
        problem = spec.problem(int(degrees.max()), inliers)
        if spec.plain:
            evidence = spec.model.prior.log_evidence(problem, degrees)
        else:  # A stated σ leaves out the scatter from outliers and from errors in x.
            evidence = Smooth().log_evidence(replace(problem, noise=None), degrees)
        selection = Selection.weigh(degrees, evidence[0])
        return int(selection.degrees[selection.best])

    def _needing_chains(self) -> int | None:
        """The next degree to sample: the best, then the one with most Monte Carlo error."""
        if (best := self.best) not in self.sampled_as_best:
            return best
        if len(self.runs) >= _MOST_RUNS or not self.runs[best].convergence.passed:
            return None
        errors = {
            degree: share
            * np.exp(2 * error)
            * np.hypot(error, len(self.importance_draws[degree]) ** -0.5)
            for (degree, (_, error)), share in zip(
                self.evidence.items(), self.selection.probability, strict=True
            )
            if degree not in self.runs
        }
        if max(errors.values(), default=0) < _TOLERATED:
            return None
        return max(errors, key=errors.__getitem__)
