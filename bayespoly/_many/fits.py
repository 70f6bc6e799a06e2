"""`fit_many`, and the fits that it returns."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from bayespoly._data.options import Degrees, check_choice, read_level
from bayespoly._data.points import NewPoints
from bayespoly._data.uncertainty import NewNoise, Uncertainty
from bayespoly._fit import Fit
from bayespoly._many.bands import bands
from bayespoly._many.batches import Batch, batches
from bayespoly._many.screening import need_search
from bayespoly._many.table import Table
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._model.terms import exponents_of, ordered, terms_of
from bayespoly._noise.parts import NoiseOption
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.distribution import Band
from bayespoly._terms.design import Design
from bayespoly._terms.polynomial import Polynomial
from bayespoly._types import Array, Data, Integers, Missing
from bayespoly.priors import Prior

OK, NO_ERROR_BARS, TOO_FEW = "ok", "no error bars", "too few points"


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """The fits of many series. `fits[label]`, or `fits[position]`, is one of them as a `Fit`.

    Attributes
    ----------
    degree : ndarray of int, shape (series,)
        The most probable degree; −1 for a series with too few points.
    coef, stderr : ndarray, shape (series, terms)
        In ascending powers, and zero for the terms that a series' own curve lacks.
    terms : tuple of str
    noise_std, dof, log_evidence, count : ndarray, shape (series,)
    outlier_count : ndarray of int, shape (series,)
        How many rows each fit discounts. `fits[label].outliers()` names them.
    status : ndarray of str, shape (series,)
        "ok"; "too few points", with NaN for every result; or "no error bars", where least
        squares has exactly as many points as coefficients.
    """

    degree: Integers
    coef: Array
    stderr: Array
    terms: tuple[str, ...]
    noise_std: Array
    dof: Array
    log_evidence: Array
    count: Integers
    outlier_count: Integers
    status: NDArray[np.str_]
    _table: Table
    _model: Model
    #: For groups of series: their indices, basis and Chebyshev coefficients.
    _curves: list[tuple[Integers, Design, Array]]
    #: The series whose noise was searched for, one at a time.
    _searched: list[int]

    def __len__(self) -> int:
        return len(self.degree)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The name of each series, if Y was a DataFrame."""
        return self._table.names

    def __getitem__(self, key: float | str) -> Fit:
        return self._fit(self._table.find(key))

    def _fit(self, series: int) -> Fit:
        if self.status[series] == TOO_FEW:
            key = self.names[series] if self.names else series
            raise ValueError(
                f"Series {key!r} has too few points ({self.count[series]}) for a fit. "
                "Check `status` first."
            )
        data = self._table.observations(series)
        return Fit(State.solve(data, self._model))

    def __iter__(self) -> Iterator[Fit | None]:
        """Each series' `Fit`, or None where it has too few points."""
        return (None if status == TOO_FEW else self._fit(i) for i, status in enumerate(self.status))

    def coef_interval(self, level: float = 0.95) -> Band:
        """The interval of each coefficient, as `(lower, upper)` in the shape of `coef`."""
        half_width = self.stderr * stdtrit(self.dof, (1 + read_level(level)) / 2)[:, None]
        return Band(self.coef - half_width, self.coef + half_width)

    def predict(self, x: Data) -> Array:
        """Each series' curve at `x`, of shape (points, series) like Y."""
        points = NewPoints.read(self._table.shared.variables, x)
        values = np.full((len(points.rows), len(self)), np.nan)
        for series, design, mean in self._curves:
            for block in blocks(len(values), 2**20 // (design.size + len(series))):
                values[block, series] = design.matrix(points.rows[block]) @ mean.T
        return points.fill(values)

    def band(
        self,
        x: Data,
        level: float = 0.95,
        *,
        of: Literal["curve", "observation"] = "curve",
        sigma: Data = None,
        weights: Data = None,
    ) -> Band:
        """Each series' band at `x`, over its plausible degrees, as for `Fit.band`.

        Both ends have shape (points, series). `sigma` and `weights` are one value, or one for each
        new point.
        """
        check_choice("of", of, ("curve", "observation"))
        variables = self._table.shared.variables
        points = NewPoints.read(variables, x)
        tail, noise = (1 - read_level(level)) / 2, None
        if of == "observation":
            noise = NewNoise.read(
                Uncertainty(self._table.noise_kind), variables, points, sigma, weights
            )
        elif sigma is not None or weights is not None:
            raise ValueError("sigma and weights describe new points. Add of='observation'.")
        weighted = self._table.noise_kind == "weights"
        ends = np.full((2, len(points.rows), len(self)), np.nan)
        for batch in _all_batches(self._table, self._model, progress=False):
            ends[..., batch.series] = bands(batch, points.rows, tail, noise, weighted)
        ends[..., self.status != OK] = np.nan
        lower, upper = map(points.fill, ends)
        for series in (each for each in self._searched if self.status[each] == OK):
            own = self._fit(series).band(x, level, of=of, sigma=sigma, weights=weights)
            lower[..., series], upper[..., series] = own
        return Band(lower, upper)

    def __repr__(self) -> str:
        fitted = self.degree[self.degree >= 0]
        counts = [f"{n:,} of degree {d}" for d, n in enumerate(np.bincount(fitted)) if n]
        counts += [f"{len(self) - len(fitted):,} with {TOO_FEW}"] * (len(fitted) < len(self))
        return f"<Fits of {len(self):,} series: {', '.join(counts)}>"


def fit_many(
    x: Data,
    Y: Data,
    degree: Degrees = None,
    *,
    prior: Prior | None = None,
    degree_prior: Data = None,
    noise: NoiseOption = None,
    sigma: Data = None,
    weights: Data = None,
    through: Data = None,
    missing: Missing = "raise",
    x_per_series: bool | None = None,
    progress: bool = False,
) -> Fits:
    """Fit each column of `Y` as `bp.fit` would: with its own degree, noise and posterior.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    Y : array_like, shape (n, series)
    degree, prior, degree_prior, noise, through
        As for `bp.fit`, and the same for every series.
    sigma, weights : array_like, optional
        One value, or shape (n,), (1, series) or (n, series).
    missing : {"raise", "drop"}
        With "drop", each series has its own gaps. A series left with too few points gets NaN and
        a `status`, and does not fail the others.
    x_per_series : bool, optional
        True if x has the shape of `Y`, and each series has its own column of it; False if the
        columns are inputs that all the series share. Needed only where x could be either.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> import numpy as np, bayespoly as bp
    >>> x = np.linspace(0, 1, 30)
    >>> Y = np.column_stack([2 * x, x**2]) + np.random.default_rng(0).normal(0, 0.01, (30, 2))
    >>> bp.fit_many(x, Y).degree
    array([1, 2])
    """
    model = Model.read(degree, prior, degree_prior, noise)
    table = Table.read(x, Y, sigma, weights, missing, x_per_series)
    model, inputs = model.passing(through, table.shared.variables), table.shared.x.shape[1]
    fits = _collect(table, model, progress)
    rising = np.count_nonzero(model.still_rising(fits.degree, inputs))
    if rising and not model.chooses_terms(inputs):
        warnings.warn(
            f"For {rising:,} series the evidence is still rising at the highest degree tried by "
            f"default. Pass {model.higher_degrees(0, inputs)} to try more.",
            stacklevel=2,
        )
    if model.noise is None and (discounting := np.count_nonzero(fits.outlier_count)):
        warnings.warn(
            f"The fits of {discounting:,} series discount some rows as outliers; see "
            "outlier_count. To count every row in full, pass noise='plain'.",
            stacklevel=2,
        )
    return fits


def _all_batches(table: Table, model: Model, progress: bool) -> Iterator[Batch]:
    from tqdm.auto import tqdm

    with tqdm(total=len(table), unit=" series", disable=not progress) as bar:
        for series in table.slices():
            for batch in batches(table, model, series):
                yield batch
                bar.update(len(batch.series))
        bar.update(len(table) - bar.n)


def _all_terms(model: Model, x: Array, designs: list[Design]) -> Design:
    """Those of every series, and any that the user asked for."""
    if model.prior.candidates(model.degrees, x.shape[1]):
        designs = [model.design(x)]
    terms = ordered({term for design in designs for term in terms_of(design.exponents)})
    return Polynomial(x.min(axis=0), x.max(axis=0), exponents_of(terms, x.shape[1]))


def _collect(table: Table, model: Model, progress: bool) -> Fits:
    degree, outliers = np.full(len(table), -1), np.zeros(len(table), int)
    noise_std, dof, log_evidence = np.full((3, len(table)), np.nan)
    curves, powers, searched = [], [], []
    for batch in _all_batches(table, model, progress):
        best = batch.selection.best
        for candidate in np.unique(best):
            members = best == candidate
            series, conditioned = batch.series[members], batch.condition(candidate, members)
            moments, (mean, root) = conditioned.moments(), conditioned.in_powers()
            design = batch.problem.design.up_to(int(batch.selection.degrees[candidate]))
            degree[series], noise_std[series] = design.degree, moments.noise
            dof[series] = moments.dof
            log_evidence[series] = batch.selection.log_evidence[members, candidate]
            alone = need_search(table, model, series, design, moments, batch.noise_scale[members])
            curves.append((series[~alone], design, moments.mean[~alone]))
            with np.errstate(over="ignore"):  # As in Design.to_powers.
                both = np.array([mean, np.hypot.reduce(root, axis=2)])
            powers.append((series[~alone], both[:, ~alone]))
            for index in series[alone].tolist():
                fit = Fit(State.solve(table.observations(index), model))
                degree[index], dof[index] = fit.degree, fit.dof
                log_evidence[index], outliers[index] = fit.log_evidence, len(fit.outliers())
                errors = fit.stderr if fit.dof else np.zeros_like(fit.coef)
                noise_std[index] = fit.noise_std if fit.dof else 0
                curves.append((np.array([index]), fit._state.design, fit._state.best.mean[None]))
                powers.append((np.array([index]), np.array([[fit.coef], [errors]])))
                searched.append(index)

    design = _all_terms(model, table.shared.x, [own for series, own, _ in curves if len(series)])
    place = {term: k for k, term in enumerate(terms_of(design.exponents))}
    coef, stderr = both = np.zeros((2, len(table), design.size))
    for (series, found), (_, own, _) in zip(powers, curves, strict=True):
        if len(series):
            both[:, series[:, None], [place[term] for term in terms_of(own.exponents)]] = found
    both[:, degree < 0] = stderr[dof == 0] = noise_std[dof == 0] = np.nan
    status = np.where(degree < 0, TOO_FEW, np.where(dof == 0, NO_ERROR_BARS, OK))
    count = np.concatenate([table.block(s).present.sum(axis=1) for s in table.slices()])
    arrays: Any = degree, coef, stderr, noise_std, dof, log_evidence, count, outliers, status
    for array in arrays:
        array.flags.writeable = False
    terms = design.labels(table.shared.variables.names)
    return Fits(
        degree, coef, stderr, terms, noise_std, dof, log_evidence, count, outliers, status, table,
        model, curves, searched,
    )  # fmt: skip
