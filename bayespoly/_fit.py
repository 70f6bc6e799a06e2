"""`fit`, and the object that every method of fitting returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.polynomial import Chebyshev

from bayespoly._data.containers import is_chunked
from bayespoly._data.observations import observe
from bayespoly._data.options import Degrees, check_choice, read_whole
from bayespoly._diagnostics import Diagnostics, diagnose, findings
from bayespoly._model.chunks import solve_chunks
from bayespoly._model.errors_in_x import solve_observations
from bayespoly._model.model import Model
from bayespoly._model.selection import Selection
from bayespoly._model.slices import hold
from bayespoly._model.state import State
from bayespoly._model.stream import updated
from bayespoly._noise.parts import NoiseOption
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._questions import calculus, extremum
from bayespoly._questions.calculus import Derivative
from bayespoly._questions.curve import Curve
from bayespoly._questions.detection import DetectionLimits, detection_limits
from bayespoly._questions.draws import DRAWS
from bayespoly._questions.extremum import Extremum
from bayespoly._questions.inverse import Inverse, inverse
from bayespoly._questions.observation import noise_size, observation_band, predictive
from bayespoly._questions.sobol import sobol
from bayespoly._questions.stationary import Stationary, stationary
from bayespoly._report import storage
from bayespoly._report.centred import Centred
from bayespoly._report.export import export
from bayespoly._report.noise import NoiseModel
from bayespoly._report.summary import Summary, summarise
from bayespoly._shape.constrained import constrain, drawn, shape_of
from bayespoly._shape.shapes import ShapeOption, read_shape
from bayespoly._types import Array, Data, Integers, Missing, Seed
from bayespoly.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted polynomial with its uncertainty. It is immutable and can be pickled.

    `coef` and `predict` belong to the most probable degree. Bands, distributions and the answers
    to questions cover all the plausible degrees.
    """

    _state: State

    @property
    def degree(self) -> int:
        """The most probable degree."""
        return self._state.degree

    @property
    def terms(self) -> tuple[str, ...]:
        """The label of each coefficient, such as `("1", "x", "x^2")`."""
        return self._state.design.labels(self._state.variables.names)

    @property
    def coef(self) -> Array:
        """The posterior mean at the most probable degree, in ascending powers of x."""
        return self._state.coef.copy()

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient: the scale of its Student-t."""
        return self._state.stderr

    @property
    def cov(self) -> Array:
        """The scale matrix of the coefficients' Student-t: the classical covariance estimate."""
        root = self._state.coef_root
        return root @ root.T

    @property
    def dof(self) -> float:
        """The degrees of freedom of that Student-t; infinite where the noise is known."""
        return self._state.posterior.dof

    @property
    def noise_std(self) -> float:
        """The noise's standard deviation, for a point of average precision."""
        return self._state.noise_std

    @property
    def noise_model(self) -> NoiseModel:
        """What was learnt about the noise: its `parts`, their `probability` and their `sizes`."""
        return NoiseModel.of(self._state)

    def outliers(self) -> Integers:
        """The rows that the fit discounts, as positions in the arrays that were passed."""
        return self._state.noise.discounted

    @property
    def log_evidence(self) -> float:
        """log p(y | degree) at the most probable degree; NaN for a flat prior."""
        return float(self.selection.log_evidence[self.selection.best])

    @property
    def hyperparameters(self) -> dict[str, float]:
        """Such as `alpha`, `beta` and `gamma` under a Gaussian prior; for most fits, empty."""
        return dict(self._state.posterior.hyperparameters)

    @property
    def selection(self) -> Selection:
        """The arrays `degrees`, `log_evidence` and `probability` of the candidates."""
        return self._state.selection

    @property
    def polynomial(self) -> Chebyshev:
        """The curve as a NumPy polynomial, which evaluates stably at any degree."""
        self._state.variables.only_axis("polynomial")
        centre, radius = self._state.design.centre[0], self._state.design.radius[0]
        return Chebyshev(self._state.posterior.mean, domain=[centre - radius, centre + radius])

    @property
    def centred(self) -> Centred:
        """`origin`, `scale`, and `coef` and `cov` in powers of (x − origin) / scale.

        Use these in other programs: raw powers cancel where x is far from 0.
        """
        return Centred(self._state)

    def coef_interval(self, level: float = 0.95) -> Band:
        """The interval of each coefficient, as `(lower, upper)`."""
        return self._state.coef_interval(level)

    def at_degree(self, degree: int) -> Self:
        """The fit of one of the candidate degrees, as if it had been the only one."""
        return replace(self, _state=drawn(self._state.at_degree(read_whole(degree, "degree"))))

    def predict(self, x: Data) -> Any:
        """The values of the most probable degree's polynomial, one for each point of `x`."""
        return self._curve.predict(x)

    def curve(self, x: Data) -> Distribution:
        """The distribution of the curve at `x`, over all plausible degrees."""
        return self._curve.distribution(x)

    def predictive(self, x: Data, *, sigma: Data = None, weights: Data = None) -> Distribution:
        """The distribution of a new observation at `x`, over all plausible degrees.

        After a fit with per-point `sigma` or `weights`, pass the same for the new points.
        """
        return predictive(self._state, x, sigma, weights)

    def noise(self, x: Data) -> Distribution:
        """The distribution of the noise's scale at `x`, for a point of average stated precision."""
        return noise_size(self._state, x)

    def band(
        self,
        x: Data,
        level: float = 0.95,
        *,
        of: Literal["curve", "observation"] = "curve",
        simultaneous: bool = False,
        sigma: Data = None,
        weights: Data = None,
    ) -> Band:
        """The uncertainty band at `x`, over all plausible degrees, as `(lower, upper)`.

        Parameters
        ----------
        x : array_like
        level : float
            The probability that the band holds what it is `of`.
        of : {"curve", "observation"}
            The true curve, or a new observation, which has noise too.
        simultaneous : bool
            Hold the whole curve over the span of `x`, rather than each point taken alone.
        sigma, weights : array_like, optional
            The noise of the new observations; needed after a fit that had them per point.
        """
        check_choice("of", of, ("curve", "observation"))
        if of == "curve":
            if sigma is not None or weights is not None:
                raise ValueError("sigma and weights describe new points. Add of='observation'.")
            return self._curve.band(x, level, simultaneous=simultaneous)
        if simultaneous:
            raise ValueError(
                "No band holds every future observation at once. Use of='curve', or leave out "
                "simultaneous."
            )
        return observation_band(self._state, x, level, sigma, weights)

    def derivative(self, order: int = 1, *, by: str | int | None = None) -> Derivative:
        """A derivative of the curve, which answers `predict`, `curve` and `band` exactly.

        Parameters
        ----------
        order : int
            1 for the slope. For dates and durations it is per day.
        by : str or int, optional
            The input to differentiate by, as its name or position; needed if there are several.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> fit = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x))
        >>> fit.derivative().predict([0, 10]).round(1)
        array([ 2., -4.])
        """
        return calculus.differentiate(self._curve, order, by)

    def integral(self, a: Data, b: Data) -> Distribution:
        """The exact distribution of the area under the curve from `a` to `b`.

        Parameters
        ----------
        a, b : array_like
            The limits, which broadcast together. Between dates, the area is in y times days.
        """
        return calculus.integral(self._state, a, b)

    def curvature(self, x: Data, *, draws: int = DRAWS, seed: Seed = None) -> Distribution:
        """The distribution of the curvature |f''| / (1 + f'²)^(3/2) at `x`.

        It depends on the units of x and y. Dates count in days.

        Parameters
        ----------
        x : array_like
        draws : int
            How many curves to draw from the posterior.
        seed : int or Generator, optional
            Changes the draws. Without it, they are the same on every call.
        """
        return calculus.curvature(self._state, x, draws, seed)

    def maximum(self, bounds: Data = None, *, draws: int = DRAWS, seed: Seed = None) -> Extremum:
        """The highest point of the curve, with the doubt about where and how high it is.

        Parameters
        ----------
        bounds : (lower, upper), optional
            Where to look; by default, and for an end that is None, as far as the data reach. With
            several inputs, one pair for each, or a dict of pairs by name. The search then stays
            in the ellipsoid that holds the data, unless the bounds pass them or name every input.
        draws : int
            How many curves to draw from the posterior.
        seed : int or Generator, optional
            Changes the draws. Without it, they are the same on every call.

        Returns
        -------
        Extremum
            The distributions `x` and `y`, and `probability_interior`.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> peak = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x)).maximum()
        >>> print(peak.x.median().round(1), peak.probability_interior)
        3.3 1.0
        """
        return extremum.extremum(self._state, 1, bounds, draws, seed)

    def minimum(self, bounds: Data = None, *, draws: int = DRAWS, seed: Seed = None) -> Extremum:
        """The lowest point of the curve. See `maximum` for the arguments and the result."""
        return extremum.extremum(self._state, -1, bounds, draws, seed)

    def stationary(self, *, draws: int = DRAWS, seed: Seed = None) -> Stationary:
        """The point where the curve is level in every input, and whether it is a peak or a saddle.

        `draws` and `seed` are as for `maximum`.

        Returns
        -------
        Stationary
            The distributions `x` and `y`, the `eigenvalues` and `axes`, and `probability` by kind.
        """
        return stationary(self._state, draws, seed)

    def sobol(self, level: float = 0.95, *, draws: int = DRAWS, seed: Seed = None) -> "DataFrame":
        """Sobol's indices, for inputs that are independent and uniform over the data's box.

        `draws` and `seed` are as for `maximum`, and affect only the intervals.

        Returns
        -------
        DataFrame
            A row for each input. `first` is the share of the curve's variance that the input
            explains alone, and `total` adds its interactions. `first_lower`, `first_upper`,
            `total_lower` and `total_upper` are their intervals of probability `level`.
        """
        return sobol(self._state, level, draws, seed)

    def at(self, values: Mapping[Any, Data] | None = None, /, **named: Data) -> "Fit":
        """The fit with some inputs held, as a curve in the others, with all of its uncertainty.

        Name the inputs as keywords, as in `at(heat=170)`, or in a dict. With one input left, the
        result answers `inverse`, `integral` and the other questions that need a single input.
        """
        if twice := set(values or ()) & set(named):
            raise ValueError(f"at was given {twice.pop()} twice. Keep one of them.")
        return Fit(hold(self._state, {**(values or {}), **named}))

    def probability_monotone(
        self,
        direction: Literal["either", "increasing", "decreasing"] = "either",
        *,
        bounds: Data = None,
        draws: int = DRAWS,
        seed: Seed = None,
    ) -> float:
        """The probability that the curve rises throughout, or falls throughout.

        A constant does neither.

        Parameters
        ----------
        direction : {"either", "increasing", "decreasing"}
        bounds, draws, seed
            As for `maximum`.
        """
        return extremum.probability_monotone(self._state, direction, bounds, draws, seed)

    def inverse(
        self,
        y: Data,
        *,
        bounds: Data = None,
        sigma: Data = None,
        weights: Data = None,
        replicates: Data = 1,
        exact: bool = False,
    ) -> Inverse:
        """The distribution of the x behind a new reading, under a uniform prior on x.

        Parameters
        ----------
        y : array_like
            One reading, or an array of separate readings, each with its own x.
        bounds : (lower, upper), optional
            Where x may lie. By default, and for an end that is None, it may lie beyond the data,
            as far as the curve says anything.
        sigma, weights : array_like, optional
            The known σ, or the weight, of a single reading. By default it has the fit's own noise.
            One of them is needed after a fit that had them per point.
        replicates : int or array_like
            How many readings of the same x each `y` is the mean of. For three such readings, call
            `inverse(np.mean(readings), replicates=3)`.
        exact : bool
            Take `y` as a level of the curve itself, without noise, and find where the curve
            crosses it. `inverse(0, exact=True)` gives the roots.

        Returns
        -------
        Inverse
            A distribution that also has `extrapolated`, `out_of_range`, `ambiguous` and `branches`.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> fit = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x))
        >>> print(fit.inverse(-5).median().round(1))
        8.9
        >>> [round(branch.x.median().item(), 1) for branch in fit.inverse(3).branches]
        [1.2, 5.4]
        """
        return inverse(self._state, y, bounds, sigma, weights, replicates, exact)

    def detection_limits(
        self,
        alpha: float = 0.01,
        beta: float | None = None,
        k: float = 3,
        *,
        sigma: Data = None,
        weights: Data = None,
        replicates: int = 1,
    ) -> DetectionLimits:
        """The `decision`, `detection` and `quantification` limits of DIN 32645 and ISO 11843.

        Parameters
        ----------
        alpha, beta : float
            The probabilities of finding analyte in a blank, which is x = 0, and of missing it at
            the detection limit. By default `beta` is `alpha`.
        k : float
            At the quantification limit, the interval of level 1 − `alpha` is x ± x / k.
        sigma, weights : float or callable, optional
            The known σ, or the weight, of a single reading, or a function that gives it for an
            array of x. One of them is needed after a fit that had them per point.
        replicates : int
            How many readings of a sample are averaged.
        """
        return detection_limits(self._state, alpha, beta, k, sigma, weights, replicates)

    def export(self, language: Literal["python", "c", "excel"], name: str = "curve") -> str:
        """Source text that gives the values of `predict`, in centred Horner form.

        Python and C get a function called `name`. Excel gets a formula of the cell A1, and of B1
        and so on for further inputs.
        """
        return export(self._state, language, name)

    def summary(self) -> Summary:
        """Any findings, then the curve, its goodness of fit, range, noise and degree, as text."""
        return summarise(self._state)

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
        """The fit to all the data so far, in bounded memory. This fit stays as it is.

        The new points may leave the old range, and the degree is chosen afresh. The result holds
        no observations, so it has no diagnostics. The arguments are those of `bp.fit`; a single
        known `sigma` carries over, and the new points' noise is independent of the old. A degree
        from `least_squares.select`, and a penalty that `ridge` chose, stay as they are.
        """
        state = updated(
            self._state, x, y, missing, sigma=sigma, weights=weights, noise_cov=noise_cov
        )
        state = constrain(state, shape_of(self._state))
        state.warn(since=self._state.seen)
        return replace(self, _state=state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, without its observations, as JSON that `bp.load` reads."""
        self._state.require_whole("save")
        # The findings need the observations, so they are saved in words.
        storage.write(replace(self._state, findings=findings(self._state)), path)

    @property
    def _curve(self) -> Curve:
        return Curve(self._state)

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
    noise: NoiseOption = None,
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    x_sigma: Data = None,
    through: Data = None,
    shape: ShapeOption = None,
    missing: Missing = "raise",
) -> Fit:
    """Fit a polynomial in closed form, choosing its degree by the evidence.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
        Numbers, dates or durations; a DataFrame names its inputs. Dask collections are reduced
        chunk by chunk, in one pass.
    y : array_like, shape (n,)
    degree : int, iterable of int or dict, optional
        One degree, or candidates. By default 0 to 32, as far as the distinct x allow. With several
        inputs, a number means all the terms up to it, and a dict gives each input's highest power;
        by default the evidence chooses the terms one by one.
    prior : Prior, optional
        `bp.priors.Smooth()`, the default; `Gaussian(...)`; or `Flat()`.
    degree_prior : array_like, optional
        One weight per candidate. By default proportional to 1 / (degree + 1).
    noise : str or list of str, optional
        "auto", the default under `Smooth`, lets the evidence choose among the parts "shared",
        "correlated", "varying", "outliers", "excess", "skewed" and "negligible". "plain", the
        default under other priors, takes the noise exactly as stated, or else as independent and of
        one size. A part's name, or a list of names, assumes those and learns their sizes.
    sigma : float or array_like, optional
        The known standard deviation of the noise. It stands unless the data clearly scatter more.
    weights : array_like, optional
        Relative precisions, proportional to 1 / variance. A zero drops its row.
    noise_cov : array_like, shape (n, n), optional
        The known covariance of correlated noise. Give at most one of these three.
    x_sigma : float or array_like, optional
        The known standard deviation of the errors in x; for dates, a duration or days. Bands and
        predictions are for exact x. It needs one input, and excludes `noise_cov` and Dask.
    through : list of points, optional
        Points that the curve must pass through, such as `[(0, 0)]`.
    shape : str or list of str, optional
        What the curve is known to be over the range of the data: "increasing", "decreasing",
        "convex", "concave" or "positive". It needs a single input.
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
    model = Model.read(degree, prior, degree_prior, noise)
    names = read_shape(shape)
    options = {"sigma": sigma, "weights": weights, "noise_cov": noise_cov, "x_sigma": x_sigma}
    state = solve(x, y, model, through=through, missing=missing, **options)
    state = constrain(state, names)
    state.warn()
    return Fit(state)


def solve(x: Data, y: Data, model: Model, *, through: Data = None, **options: Any) -> State:
    """The closed form for the user's data. `options` are those of `observe`."""
    if is_chunked(x) or is_chunked(y):
        if options.pop("x_sigma", None) is not None:
            raise ValueError("x_sigma needs the data in memory. Call .compute() first.")
        return solve_chunks(x, y, model, through, **options)
    data = observe(x, y, **options)
    return solve_observations(data, model.passing(through, data.variables))
