"""`sample`: the user's arguments, checked before anything slow is loaded."""

from typing import Literal

import numpy as np

from bayespoly._data.axes import in_days
from bayespoly._data.containers import is_chunked
from bayespoly._data.observations import observe
from bayespoly._data.options import MAX_DEGREE, Degrees, check_choice, read_whole
from bayespoly._data.retained import Retained
from bayespoly._engine.factor import Factor
from bayespoly._model.copies import without_copies
from bayespoly._model.model import Model
from bayespoly._noise.rows import Rows
from bayespoly._sampling.fit import SampledFit
from bayespoly._sampling.options import Options
from bayespoly._sampling.setting import Setting
from bayespoly._types import Data, Missing, Seed
from bayespoly.priors import Prior


def sample(
    x: Data,
    y: Data,
    degree: Degrees = None,
    *,
    likelihood: Literal["normal", "student"] = "normal",
    prior: Prior | None = None,
    degree_prior: Data = None,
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
        How many chains run at once. It does not change the draws.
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
    model = Model.read(degree, prior, degree_prior)
    if (noise_degree := read_whole(noise_degree, "noise_degree")) > MAX_DEGREE:
        raise ValueError(f"noise_degree is limited to {MAX_DEGREE}. Try 1, 2 or 3.")
    rng = np.random.default_rng(seed)
    options = Options.read(draws, tune, chains, target_accept, cores, progress, rng)
    if is_chunked(x) or is_chunked(y):
        raise TypeError("Sampling needs the data in memory. Call .compute() first, or use bp.fit.")
    x_sigma = None if x_sigma is None else in_days(x_sigma, "x_sigma")
    data = observe(x, y, sigma=sigma, weights=weights, missing=missing, x_sigma=x_sigma)
    data = without_copies(Retained.of(data).get() or data, model)
    model = model.passing(through, data.variables)
    factor = Factor.of(Rows.of(data), model.design(data.x))
    setting = Setting(data, factor, model, likelihood == "student", noise_degree)
    setting.check_size()

    from bayespoly._sampling.degrees import Search
    from bayespoly._sampling.describe import describe, warn_unless_converged

    search = Search.of(setting, options)
    idata = {"log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
    state = describe(search, idata | {"seed": int(rng.integers(2**53))})
    warn_unless_converged(state)
    state.warn()
    return SampledFit(state, _search=search)
