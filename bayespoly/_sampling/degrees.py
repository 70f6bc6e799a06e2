"""Which degrees to weigh, and which of those to sample."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm.auto import tqdm

from bayespoly._model.selection import Selection, prior_weights
from bayespoly._posterior.draws import Draws
from bayespoly._sampling.evidence import Estimate, by_importance
from bayespoly._sampling.landscape import Landscape
from bayespoly._sampling.options import Options
from bayespoly._sampling.run import Run
from bayespoly._sampling.setting import Setting
from bayespoly._types import Array, Mask
from bayespoly.priors import Smooth

#: The search ends after this many degrees in a row that miss being plausible by this factor.
_PATIENCE, _MARGIN = 3, 2.5
_IMPORTANCE_DRAWS = 600
_STATUS = "{desc} [{elapsed}]"
#: A degree enters the bands by importance sampling if its probability times the relative error of
#: that is under this, which is about the error of the best degree's chains. Else it gets chains,
#: until this many degrees have them.
_TOLERATED, _MOST_RUNS = 0.015, 5


@dataclass(frozen=True, eq=False)
class Search:
    """The degrees that were weighed, with the chains of those that matter most."""

    setting: Setting
    options: Options
    landscapes: dict[int, Landscape]
    evidence: dict[int, Estimate]
    #: Whitened draws by importance sampling.
    sketches: dict[int, Array]
    runs: dict[int, Run]
    #: The degrees whose runs were held to the full checks.
    led: set[int]

    @classmethod
    def of(cls, setting: Setting, options: Options) -> "Search":
        search = cls(setting, options, {}, {}, {}, {}, set())
        compiling = "Compiling the model (about 10 s, once for each kind of model)"
        with tqdm(desc=compiling, disable=not options.progress, bar_format=_STATUS) as status:
            for degree in np.sort(setting.candidates).tolist():
                search._weigh(degree)
                status.set_description_str(f"Weighed degree {degree}")
                if search._seen_enough():
                    break
            # Each run sharpens its degree's evidence, which may make another degree plausible.
            while (waiting := search._needing_chains()) is not None:
                status.set_description_str(f"Sampling degree {waiting}")
                search._run(waiting)
            status.set_description_str(f"Sampled degree {', '.join(map(str, sorted(search.runs)))}")
        return search

    @property
    def selection(self) -> Selection:
        degrees, candidates = np.array(list(self.evidence)), self.setting.candidates
        weights = prior_weights(candidates, self.setting.model.degree_prior)
        prior = dict(zip(candidates.tolist(), weights.tolist(), strict=True))
        values = np.array([estimate.value for estimate in self.evidence.values()])
        return Selection.weigh(degrees, values, [prior[degree] for degree in self.evidence])

    @property
    def best(self) -> int:
        selection = self.selection
        return int(selection.degrees[selection.best])

    def posterior(self, degree: int) -> Draws:
        target, frame = self.landscapes[degree].target, self.landscapes[degree].frame
        whitened = self.runs[degree].whitened if degree in self.runs else self.sketches[degree]
        sample = target.sample(frame, whitened.reshape(-1, frame.size))
        return Draws(**vars(sample), hyperparameters=target.hyperparameters)

    def only(self, degree: int) -> "Search":
        """As if that degree had been the only candidate. This search stays as it is."""
        alone = replace(
            self,
            options=replace(self.options, progress=False),
            evidence={degree: self.evidence[degree]},
            runs={d: run for d, run in self.runs.items() if d == degree},
            led=self.led & {degree},
        )
        if not alone.led:
            alone._run(degree)
        return alone

    def _run(self, degree: int) -> None:
        leads = degree == self.best
        if degree not in self.runs or not self.runs[degree].convergence.passed:
            self.runs[degree] = Run.of(self.landscapes[degree], self.options, leads)
        if leads:
            self.led.add(degree)
        if self.setting.model.prior.has_evidence:
            self.evidence[degree] = self.runs[degree].evidence

    def _weigh(self, degree: int) -> None:
        earlier = self.landscapes[max(self.landscapes)].inliers if self.landscapes else None
        self.landscapes[degree] = landscape = Landscape.of(self.setting, degree, earlier)
        self.evidence[degree] = Estimate(np.nan, np.nan)
        if len(self.setting.candidates) > 1:
            rng = self.options.rng(degree, 0)
            self.evidence[degree], self.sketches[degree] = by_importance(
                landscape, _IMPORTANCE_DRAWS, rng
            )

    def _seen_enough(self) -> bool:
        """Candidates that the user listed or weighted are all weighed."""
        model = self.setting.model
        if model.degrees or model.degree_prior or len(self.evidence) <= _PATIENCE:
            return False
        selection = self.selection
        hopeful = selection.probability.copy()
        hopeful[-_PATIENCE:] *= _MARGIN
        if replace(selection, probability=hopeful).plausible[-_PATIENCE:].any():
            return False
        # A curve with many turns gains nothing for several degrees, and then a great deal.
        best = self.landscapes[self.best]
        return all(self._hint(rows) <= max(self.evidence) for rows in (None, best.inliers))

    def _hint(self, inliers: Mask | None) -> int:
        """The best degree in closed form, which weighs them all at once."""
        setting, degrees = self.setting, self.setting.candidates
        problem = setting.problem(int(degrees.max()), inliers)
        if setting.plain:
            evidence = setting.model.prior.log_evidence(problem, degrees)
        else:  # A stated σ leaves out the scatter from outliers and from errors in x.
            evidence = Smooth().log_evidence(replace(problem, noise=None), degrees)
        selection = Selection.weigh(degrees, evidence[0])
        return int(selection.degrees[selection.best])

    def _needing_chains(self) -> int | None:
        """The best degree; then the one that importance sampling serves worst, if that matters."""
        if (best := self.best) not in self.led:
            return best
        if len(self.runs) >= _MOST_RUNS or not self.runs[best].convergence.passed:
            return None
        harm = {
            degree: share * np.exp(2 * error) * np.hypot(error, len(self.sketches[degree]) ** -0.5)
            for (degree, (_, error)), share in zip(
                self.evidence.items(), self.selection.probability, strict=True
            )
            if degree not in self.runs
        }
        if max(harm.values(), default=0) < _TOLERATED:
            return None
        return max(harm, key=harm.__getitem__)
