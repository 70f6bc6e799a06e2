"""`fit`, and the object that every method of fitting returns."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bayespoly._data.observations import observe
from bayespoly._data.options import Degrees
from bayespoly._diagnostics import Diagnostics, diagnose, findings
from bayespoly._model.chunks import digest_chunks, is_chunked
from bayespoly._model.copies import without_copies
from bayespoly._model.digest import Digest
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._model.update import updated
from bayespoly._questions.answers import Answers
from bayespoly._report import storage
from bayespoly._report.summary import Summary, summarise
from bayespoly._types import Data, Missing, Seed
from bayespoly.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Answers):
    """A fitted polynomial with its uncertainty. It is immutable and can be pickled.

    `coef` and `predict` belong to the most probable degree. Bands, distributions and the answers
    to questions cover all the plausible degrees.
    """

    def summary(self) -> Summary:
        """The equation, the coefficients, the noise and the degree, as text for people."""
        return summarise(self)

    def diagnostics(self) -> Diagnostics:
        """Leave-one-out residuals, leverage, χ², lack of fit, and what contradicts the model."""
        return diagnose(self._state)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> Any:
        """Draw the data, the curve and both bands. See `bp.plots.fit` for the options."""
        from bayespoly import plots

        return plots.fit(self, ax, **options)

    def to_arviz(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        seed: Seed = None,
        log_likelihood: bool | None = None,
        posterior_predictive: bool = False,
    ) -> Any:
        """Exact, independent draws from the most probable degree, in ArviZ's format.

        `log_likelihood` and `posterior_predictive` are as for `bp.sample`.
        """
        from bayespoly._report.arviz import to_arviz

        return to_arviz(self._state, draws, chains, seed, log_likelihood, posterior_predictive)

    def update(
        self,
        x: Data,
        y: Data,
        *,
        sigma: Data = None,
        weights: Data = None,
        noise_cov: Data = None,
        missing: Missing = "raise",
    ) -> "Fit":
        """The fit to all the data so far, in constant memory. This fit stays as it is.

        The new points may leave the old range, and the degree is chosen afresh. The result holds
        no observations, so it has no diagnostics. The arguments are those of `bp.fit`; a single
        known `sigma` carries over, and the new points' noise is independent of the old. A degree
        from `least_squares.select`, and a penalty that `ridge` chose, stay as they are.
        """
        state = updated(
            self._state, x, y, missing, sigma=sigma, weights=weights, noise_cov=noise_cov
        )
        state.warn_if_still_rising()
        # The scores by which a criterion chose the degree do not hold for the new data.
        return Fit(state) if "criterion" in self._state.details else replace(self, _state=state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, without its observations, as JSON that `bp.load` reads."""
        # The findings need the observations, so they are saved in words.
        details = {**self._state.details, "findings": findings(self._state)}
        storage.write(replace(self._state, details=details), path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def fit(
    x: Data,
    y: Data,
    degree: Degrees = None,
    *,
    prior: Prior | None = None,
    degree_prior: Data = None,
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    through: Data = None,
    missing: Missing = "raise",
) -> Fit:
    """Fit a polynomial in closed form, choosing its degree by the evidence.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
        Numbers, dates or durations; a DataFrame names its inputs. Dask collections are reduced
        chunk by chunk, in one pass.
    y : array_like, shape (n,)
    degree : int or iterable of int, optional
        One degree, or candidates. By default 0 to 32, as far as the distinct x allow.
    prior : Prior, optional
        `bp.priors.Smooth()`, the default; `Gaussian(...)`; or `Flat()`.
    degree_prior : array_like, optional
        One weight per candidate. By default proportional to 1 / (degree + 1).
    sigma : float or array_like, optional
        The known standard deviation of the noise. It is never rescaled.
    weights : array_like, optional
        Relative precisions, proportional to 1 / variance. A zero drops its row.
    noise_cov : array_like, shape (n, n), optional
        The known covariance of correlated noise. Give at most one of these three.
    through : list of points, optional
        Points that the curve must pass through, such as `[(0, 0)]`.
    missing : {"raise", "drop"}
        What to do with rows that hold NaN, NaT or `pd.NA`. Masked rows are always dropped.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import numpy as np, bayespoly as bp
    >>> x = np.arange(12.0)
    >>> fit = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x))
    >>> fit.degree, fit.coef.round(1)
    (2, array([ 1. ,  2. , -0.3]))
    """
    model = Model.read(degree, prior, degree_prior)
    options = {"sigma": sigma, "weights": weights, "noise_cov": noise_cov}
    state = solve(x, y, model, through=through, missing=missing, **options)
    state.warn_if_still_rising()
    return Fit(state)


def solve(x: Data, y: Data, model: Model, *, through: Data = None, **options: Any) -> State:
    """The closed form for the user's data. `options` are those of `observe`."""
    if is_chunked(x) or is_chunked(y):
        digest = digest_chunks(x, y, model.highest_degree, **options)
        return State.solve(digest.passing(through), model)
    data = without_copies(observe(x, y, **options), model)
    digest = Digest.of(data, model.highest_degree(data.x.shape[1]))
    return State.solve(digest.passing(through), model, data)
