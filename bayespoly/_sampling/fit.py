"""The fit that sampling returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from bayespoly._data.options import read_positive, read_whole
from bayespoly._fit import Fit
from bayespoly._posterior.contract import Posterior, Sample
from bayespoly._posterior.pointwise import Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._sampling.method import Sampling
from bayespoly._types import Array, Integers, Seed

if TYPE_CHECKING:
    from bayespoly._sampling.degrees import Search


@dataclass(frozen=True, eq=False, repr=False)
class SampledFit(Fit):
    """A `Fit` made of a sampler's draws, with `idata` for ArviZ and `model` for PyMC.

    `stderr` and `cov` are the posterior's standard deviations and covariance, and `dof` is
    infinite. With a Student-t likelihood, `noise_std` is the scale of that distribution.
    """

    #: None if the fit was loaded from a file.
    _search: "Search | None" = None

    @cached_property
    def idata(self) -> Any:
        """The chains of the most probable degree, in the installed ArviZ's own format."""
        return self.to_arviz(**({} if self._search is None else self._method.idata))

    @cached_property
    def model(self) -> Any:
        """The `pymc.Model` of the most probable degree."""
        from bayespoly._sampling.kernel import import_pytensor

        import_pytensor()
        from bayespoly._sampling.export import pymc_model

        if self._search is None:
            raise ValueError("A loaded fit has no model, since it has no data. Sample again.")
        return pymc_model(self._search.landscapes[self.degree])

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

        Parameters
        ----------
        threshold : float, optional
            How far, in units of the half-width that holds 68% of the noise. By default at least
            3, and so far that normal noise gets there in one data set out of twenty.
        """
        data, average = self._state.require_data("outliers()"), self._state.average
        if threshold is None:
            threshold = max(3, -ndtri(0.025 / len(data.y)))
        nodes = nodes_of(data)

        def standardised(_: Posterior, sample: Sample) -> Array:
            residuals = Pointwise(sample, average.design, data, nodes).standardised()
            # Gross outliers make the tails heavy and the scale small; this width is steadier.
            return np.asarray(residuals / stdtrit(sample.noise_dof, ndtr(1))[:, None])

        residuals = average.simulate(201, np.random.default_rng(0), standardised)
        far = np.abs(np.median(residuals, axis=0)) > read_positive(threshold, "threshold")
        return np.asarray(data.rows[far])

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
        from bayespoly._sampling.describe import describe, warn_unless_converged

        search = self._search.only(degree)
        state = describe(search, self._method.idata)
        if degree not in self._search.led:
            warn_unless_converged(state)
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
