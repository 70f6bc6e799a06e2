"""`sample`, and the fit that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from bayespoly._data.containers import is_chunked
from bayespoly._data.observations import observe
from bayespoly._data.options import MAX_DEGREE, Degrees, check_choice, read_positive, read_whole
from bayespoly._data.retained import Retained
from bayespoly._fit import Fit
from bayespoly._model.candidates import Family
from bayespoly._model.errors_in_x import has_errors_in_x, share_of_y
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.parts import NoiseOption
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.contract import Posterior, Sample
from bayespoly._posterior.draws import Draws
from bayespoly._posterior.pointwise import Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._report.summary import ERRORS_IN_X
from bayespoly._sampling.density import import_pytensor
from bayespoly._sampling.specification import Options, Specification
from bayespoly._types import Array, Data, Integers, Missing, Seed
from bayespoly.priors import Prior

if TYPE_CHECKING:
    from bayespoly._sampling.degrees import DegreeSearch


@dataclass(frozen=True, eq=False, kw_only=True)
class Sampling(Method):
    """What a sampled fit records of its chains, and keeps when it is saved."""

    name = "sampling"
    from_factor = False

    chains: int
    #: The fields of `Convergence`.
    convergence: dict[str, Any]
    #: The standard error of the log evidence of each degree that was weighed.
    log_evidence_error: list[float]
    #: The arguments of `to_arviz` that make `idata`.
    idata: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class SampledFit(Fit):
    """A `Fit` made of a sampler's draws, with `idata` for ArviZ and `model` for PyMC.

    `stderr` and `cov` are the posterior's standard deviations and covariance, and `dof` is
    infinite. With a Student-t likelihood, `noise_std` is the scale of that distribution.
    """

    #: None if the fit was loaded from a file.
    _search: "DegreeSearch | None" = None

    @cached_property
    def idata(self) -> Any:
        """The chains of the most probable degree, in the installed ArviZ's own format."""
        return self.to_arviz(**({} if self._search is None else self._method.idata))

    @cached_property
    def model(self) -> Any:
        """The `pymc.Model` of the most probable degree."""
        if self._search is None:
            raise ValueError("A loaded fit has no model, since it has no data. Sample again.")
        import_pytensor()
        from bayespoly._sampling.model import pymc_model

        mixture = self._search.mixtures[self.degree]
        return pymc_model(mixture.target, mixture.whitening)

    @property
    def convergence(self) -> dict[str, float]:
        """The worst `r_hat` and `ess` of the parameters, and the count of `divergences`.

        They are those of the most probable degree, and of any other whose chains failed badly.
        """
        return dict(self._method.convergence)

    @property
    def log_evidence_error(self) -> Array:
        """The standard error of each entry of `selection.log_evidence`."""
        return np.array(self._method.log_evidence_error, dtype=float)

    @property
    def noise_dof(self) -> float:
        """The posterior median of the noise's degrees of freedom; infinite if it is normal."""
        return float(np.median(self._draws.noise_dof))

    def outliers(self, threshold: float | None = None) -> Integers:
        """The positions, in the arrays that were passed, of the points far from the curve.

        They include any rows that the noise model discounts.

        Parameters
        ----------
        threshold : float, optional
            How far, in units of the half-width that holds 68% of the noise. By default at least
            3, and so far that normal noise gets there in one data set out of twenty.
        """
        data, average = self._state.require_data("outliers()"), self._state.average
        noise, nodes = self._state.noise, nodes_of(data)
        if threshold is None:
            if noise.shape is not None:  # A skewed tail is no blunder.
                return noise.discounted
            threshold = max(3, -ndtri(0.025 / len(data.y)))

        def standardised(_: Posterior, sample: Sample) -> Array:
            residuals = Pointwise(sample, average.design, data, nodes, noise).standardised()
            # Gross outliers make the tails heavy and the scale small; this width is steadier.
            return np.asarray(residuals / stdtrit(sample.noise_dof, ndtr(1))[:, None])

        residuals = average.simulate(201, np.random.default_rng(0), standardised)
        far = np.abs(np.median(residuals, axis=0)) > read_positive(threshold, "threshold")
        return np.union1d(data.rows[far], noise.discounted)

    def at_degree(self, degree: int) -> Self:
        """The fit of one of the degrees in `selection`, which is sampled now if it was not yet."""
        weighed = self.selection.degrees.tolist()
        if (degree := read_whole(degree, "degree")) not in weighed:
            raise ValueError(f"Degree {degree} was not weighed. Sample again with {degree=}.")
        if self._search is None:
            if degree != self.degree:
                raise ValueError(f"A loaded fit has no data. Sample again with {degree=}.")
            state, error = (
                self._state.at_degree(degree),
                self.log_evidence_error[self.selection.best],
            )
            method = replace(self._method, log_evidence_error=[float(error)])
            return replace(self, _state=replace(state, method=method))
        search = self._search.only(degree)
        state = _state_of(search, self._method.idata)
        if degree not in self._search.sampled_as_best:
            search.convergence.warn()
        return replace(self, _state=state, _search=search)

    def to_arviz(
        self,
        *,
        draws: int | None = None,
        chains: int | None = None,
        seed: Seed = None,
        log_likelihood: bool | None = None,
        posterior_predictive: bool = False,
    ) -> Any:
        """As `idata`, with other options.

        Parameters
        ----------
        draws, chains : int, optional
            Keep only the first so many.
        seed : int or numpy.random.Generator, optional
            For the posterior predictive draws.
        log_likelihood, posterior_predictive : bool
            As for `bp.sample`.
        """
        from bayespoly._report.arviz import assemble

        whole = self._draws
        index = np.arange(len(whole.coef)).reshape(self._method.chains, -1)
        for axis, (name, count) in enumerate({"chains": chains, "draws": draws}.items()):
            if count is not None and read_whole(count, name, 1) > index.shape[axis]:
                raise ValueError(f"The fit has {index.shape[axis]} {name}. Sample again for more.")
        kept = np.s_[: chains and int(chains), : draws and int(draws)]
        rows = index[kept].ravel()
        sample = Sample(whole.coef[rows], whole.log_noise[rows], whole.noise_dof[rows])
        whitened, statistics = None, {}
        if self._search is not None:
            run = self._search.runs[self.degree]
            whitened = run.whitened[kept].copy()
            statistics = {name: values[kept].copy() for name, values in run.statistics.items()}
        shape, rng = index[kept].shape, np.random.default_rng(seed)
        extras = log_likelihood, posterior_predictive
        return assemble(self._state, sample, shape, rng, *extras, whitened, statistics)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("idata", "model")}

    @property
    def _method(self) -> Sampling:
        return cast(Sampling, self._state.method)

    @property
    def _draws(self) -> Sample:
        draws = self._state.posterior
        assert isinstance(draws, Sample)
        return draws


def sample(
    x: Data,
    y: Data,
    degree: Degrees = None,
    *,
    likelihood: Literal["normal", "student"] = "normal",
    prior: Prior | None = None,
    degree_prior: Data = None,
    noise: NoiseOption = None,
    sigma: Data = None,
    weights: Data = None,
    noise_degree: int = 0,
    x_sigma: Data = None,
    through: Data = None,
    missing: Missing = "raise",
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    target_accept: float | None = None,
    cores: int | None = None,
    seed: Seed = None,
    progress: bool = True,
    log_likelihood: bool | None = None,
    posterior_predictive: bool = False,
) -> SampledFit:
    """Fit a polynomial by NUTS on a PyMC model: with outliers, varying noise or errors in x.

    The degree is chosen by the evidence of that model. The result answers the same calls as
    `bp.fit`'s, and has `idata` for ArviZ and `model` for PyMC.

    Parameters
    ----------
    x, y, degree, prior, degree_prior, sigma, weights, through, missing
        As for `bp.fit`.
    likelihood : {"normal", "student"}
        Student-t noise, whose degrees of freedom are learnt, discounts outliers.
    noise : str or list of str, optional
        As for `bp.fit`. The parts that `likelihood` and `noise_degree` do not describe are learnt
        in closed form, and the draws are conditional on the most probable of those noise models.
    noise_degree : int
        The degree of the polynomial in x that log σ follows.
    x_sigma : float or array_like, optional
        The known standard deviation of the errors in x; for dates, a duration or days. Needs one
        input.
    draws, tune : int, optional
        The draws that each chain keeps, and those that it first spends on tuning.
    chains : int
    target_accept : float, optional
        Nearer to 1, the sampler takes smaller steps. If left out, `draws`, `tune` and
        `target_accept` start at 1,000, 250 and 0.8 (0.9 with a `noise_degree`), and are raised if
        a run fails its checks.
    cores : int, optional
        How many chains run at once: by default one on small data, where more would be slower.
        It does not change the draws.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same draws.
    progress : bool
        Report compiling and sampling on standard error.
    log_likelihood : bool, optional
        Whether `idata` has the pointwise log likelihood, which `arviz.loo` needs. By default it
        does if that takes under 80 MB.
    posterior_predictive : bool
        Whether `idata` has draws of new observations at the same x.

    Returns
    -------
    SampledFit

    Warns
    -----
    UserWarning
        If R-hat, the effective sample size or divergences show that the draws are unreliable.

    Examples
    --------
    >>> import numpy as np, bayespoly as bp
    >>> x = np.arange(30.0)
    >>> y = 1 + 2 * x + 0.1 * np.cos(2.4 * x)
    >>> y[[4, 29]] += 50
    >>> fit = bp.sample(x, y, likelihood="student", seed=0, progress=False)
    >>> fit.degree, fit.outliers().tolist()
    (1, [4, 29])
    """
    check_choice("likelihood", likelihood, ("normal", "student"))
    model = Model.read(degree, prior, degree_prior, noise)
    if (noise_degree := read_whole(noise_degree, "noise_degree")) > MAX_DEGREE:
        raise ValueError(f"noise_degree is limited to {MAX_DEGREE}. Try 1, 2 or 3.")
    rng = np.random.default_rng(seed)
    options = Options.read(draws, tune, chains, target_accept, cores, progress, rng)
    if is_chunked(x) or is_chunked(y):
        raise TypeError("Sampling needs the data in memory. Call .compute() first, or use bp.fit.")
    data = observe(x, y, sigma=sigma, weights=weights, missing=missing, x_sigma=x_sigma)
    data = Retained.of(data).get() or data
    model = model.passing(through, data.variables)
    spec = Specification(data, model, likelihood == "student", noise_degree)

    from bayespoly._sampling.degrees import DegreeSearch

    search = DegreeSearch.of(spec, options)
    idata = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
    state = _state_of(search, idata | {"seed": int(rng.integers(2**53))})
    search.convergence.warn()
    state.warn()
    return SampledFit(state, _search=search)


def _state_of(search: "DegreeSearch", idata_options: Mapping[str, Any]) -> State:
    """The state of the fit, with the sampler's own lines of the summary."""
    spec, selection = search.spec, search.selection
    model = spec.model
    if len(selection.degrees) == 1 < len(spec.candidates):
        model = replace(model, degrees=tuple(selection.degrees.tolist()), degree_prior=None)
    plausible = selection.degrees[selection.plausible].tolist()
    convergence = search.convergence
    noise, closed = spec.noise, spec.closed_form
    posteriors = {d: replace(search.posterior(d), noise_model=noise) for d in plausible}
    notes = {"Noise": _describe_noise(spec, posteriors[search.best])}
    effort = search.runs[search.best].effort
    chains = f"{effort.chains} chain{'s' * (effort.chains > 1)} of {effort.draws:,} draws"
    notes["Sampler"] = f"NUTS, {chains}. {convergence} {convergence.advice()}".strip()
    if np.isfinite((evidence := search.evidence[search.best]).value):
        notes["Sampler"] += f" Log evidence {evidence.value:.3f} ± {evidence.error:.3f}."
    method = Sampling(
        notes,
        chains=search.options.chains,
        convergence=convergence._asdict(),
        log_evidence_error=[estimate.error for estimate in search.evidence.values()],
        idata=dict(idata_options),
    )
    by_degree = {degree: estimate.value for degree, estimate in search.evidence.items()}
    family = Family(model, noise, spec.factor, by_degree, posteriors=dict(posteriors))
    retained = Retained.of(spec.fitted)
    state = State(
        spec.data.variables,
        model,
        (family,),
        selection,
        retained,
        method,
        seen=spec.data.length,
        count=len(spec.data.y),
        share_of_y=share_of_y(spec.fitted, noise),
    )
    if closed is None:
        return state
    changed = set(closed.noise.names) ^ set(noise.names)
    probability = {name: p for name, p in closed.noise_probability.items() if name not in changed}
    return replace(state, noise_probability=probability, conflict=closed.conflict)


def _describe_noise(spec: Specification, draws: Draws) -> str:
    in_y = share_of_y(spec.fitted, spec.noise) or 1.0
    size = f"{in_y * draws.noise:.4g}"
    if spec.noise_degree:
        scales = in_y * np.exp(spec.noise_terms.matrix(spec.data.x) @ draws.log_noise.mean(axis=0))
        size = f"{scales.min():.3g} to {scales.max():.3g}"
    text = f"Student-t with scale {size}" if spec.student else f"standard deviation {size}"
    varies = spec.data.noise.precision is not None or "varying" in spec.noise.names
    text += " at average precision" * varies
    text += ", as stated" * spec.noise_stated
    if spec.noise_degree:
        text += f", whose log is a polynomial of degree {spec.noise_degree}"
    if spec.student:
        low, middle, high = np.quantile(draws.noise_dof, [0.025, 0.5, 0.975])
        text += f", and {middle:.1f} degrees of freedom (95%: {low:.1f} to {high:.1f})"
    return f"{text}.{ERRORS_IN_X * has_errors_in_x(spec.data)}"
