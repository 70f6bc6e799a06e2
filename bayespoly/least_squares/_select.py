"""Choosing the degree of least squares by a classical criterion, and the table of them all."""

import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, cast, get_args

import numpy as np

from bayespoly._data.observations import Observations, observe
from bayespoly._data.options import Degrees, check_choice, read_degrees, read_whole
from bayespoly._data.variables import Variables
from bayespoly._fit import Fit
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.parts import NoiseOption, read_noise
from bayespoly._noise.rows import Rows
from bayespoly._types import Array, Data, Integers, Missing, Seed
from bayespoly.least_squares._ordinary import LeastSquares, as_least_squares
from bayespoly.least_squares._scores import DegreeScores
from bayespoly.priors import Flat
from bayespoly.priors._smooth import Smooth

if TYPE_CHECKING:
    import pandas as pd

Criterion = Literal["aic", "aicc", "bic", "loo", "kfold", "holdout"]
_NAMES = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "loo": "leave-one-out RMS error",
    "kfold": "k-fold RMS error",
    "holdout": "hold-out RMS error",
}
_SPELLINGS: dict[str, Criterion] = {name: name for name in get_args(Criterion)}
_SPELLINGS |= {"leave-one-out": "loo", "k-fold": "kfold", "hold-out": "holdout"}


@dataclass(frozen=True, eq=False, kw_only=True)
class ByCriterion(LeastSquares):
    name = "selected least squares"

    criterion: str
    #: Each candidate degree with its score, or None where that is undefined.
    scores: list[tuple[int, float | None]]

    def updated(self) -> Method:
        return LeastSquares()  # The scores do not hold for the new data.


@dataclass(frozen=True, eq=False, repr=False)
class SelectedFit(Fit):
    """The least-squares fit of the degree that scored best. Its bands take that degree as given."""

    @property
    def criterion(self) -> str:
        """The name of the criterion, such as "aicc"."""
        return self._method.criterion

    @property
    def scores(self) -> dict[int, float]:
        """The score of each candidate degree: lower is better, and NaN is undefined."""
        return {d: np.nan if s is None else s for d, s in self._method.scores}

    def at_degree(self, degree: int) -> Self:
        """The least-squares fit of one of the candidate degrees, to all the data."""
        state = self._state
        if read_whole(degree, "degree") not in self.scores:
            raise ValueError(
                f"Degree {degree} was not among the candidates, {list(self.scores)}. "
                f"Use bp.least_squares.fit with degree={degree}."
            )
        if degree == self.degree:
            return self
        other = _refit(state.require_data("at_degree"), state.model, degree)
        return replace(self, _state=replace(other, method=replace(state.method, notes={})))

    def update(self, x: Data, y: Data, **options: Any) -> Fit:
        """As `Fit.update`. The result keeps this degree, and has no scores."""
        return Fit(self._state).update(x, y, **options)

    @property
    def _method(self) -> ByCriterion:
        return cast(ByCriterion, self._state.method)


def select(
    x: Data,
    y: Data,
    degrees: Degrees = None,
    criterion: Criterion = "aicc",
    *,
    folds: int = 5,
    holdout: float = 0.25,
    seed: Seed = 0,
    noise: NoiseOption = "plain",
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    through: Data = None,
    missing: Missing = "raise",
) -> SelectedFit:
    """Choose the degree by a classical criterion, and fit it to all the data by least squares.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    y : array_like, shape (n,)
    degrees : iterable of int, optional
        By default 0 to 32, as far as there are two points for each coefficient.
    criterion : {"aicc", "aic", "bic", "loo", "kfold", "holdout"}
        An information criterion, as statsmodels defines it; or the root mean squared error on
        leaving out each point, each of several random folds, or one random share of the points.
    folds : int
        The number of folds, for "kfold".
    holdout : float
        The share of the points that are held out, for "holdout".
    seed : int or numpy.random.Generator, optional
        For the random split. By default it is the same on every call; None draws a fresh one.
    noise : str or list of str
        As for `bp.fit`, but "plain" by default. Other noise is learnt first, and then held.
    sigma, weights, noise_cov, through, missing
        As for `bp.fit`.

    Returns
    -------
    SelectedFit
        A `Fit` that also has `criterion`, and the `scores` by degree.

    Examples
    --------
    >>> import numpy as np, bayespoly as bp
    >>> x = np.arange(12.0)
    >>> y = 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x)
    >>> fit = bp.least_squares.select(x, y, range(6), "loo")
    >>> fit.degree, list(fit.scores)
    (2, [0, 1, 2, 3, 4, 5])
    """
    criterion = _SPELLINGS.get(str(criterion).lower(), criterion)
    check_choice("criterion", criterion, list(_NAMES))
    data = observe(x, y, sigma=sigma, weights=weights, noise_cov=noise_cov, missing=missing)
    table = DegreeScores.of(data, _model(data, degrees, through, noise))
    if degrees is None:
        # Near interpolation the residual collapses, and AIC and BIC with it.
        modest = table.sizes <= max(table.count / 2, 2, table.sizes[0])
        table = replace(table, degrees=table.degrees[modest])
    if criterion == "kfold":
        scores = table.validation.on_folds(_folds(table.count, folds, seed))
    elif criterion == "holdout":
        scores = table.validation.on_folds([_share(table.count, holdout, seed)])
    else:
        scores = getattr(table, criterion)()

    degree = _winner(table, scores, _NAMES[criterion])
    pairs = zip(table.degrees.tolist(), scores.tolist(), strict=True)
    listed = [(d, score if np.isfinite(score) else None) for d, score in pairs]
    shown = ", ".join(f"{d}: {'undefined' if s is None else format(s, '.6g')}" for d, s in listed)
    notes = {
        "Degree": f"{degree}, chosen by {_NAMES[criterion]}. The error bars take it as given.",
        "Scores": f"{shown}.",
    }
    method = ByCriterion(notes, criterion=criterion, scores=listed)
    state = replace(_refit(data, table.model, degree), method=method)
    state.warn()
    return SelectedFit(state)


def _model(data: Observations, degrees: Degrees, through: Data, noise: NoiseOption) -> Model:
    """That of `bp.fit`, whose candidates are the ones to score."""
    parts = read_noise("plain" if noise is None else noise)
    model = Model(Smooth(), read_degrees(degrees, "degrees"), noise=parts)
    return model.passing(through, data.variables)


def _winner(table: DegreeScores, scores: Array, name: str) -> int:
    defined = np.isfinite(scores) & np.isfinite(table.squares)
    if not defined.any():
        raise ValueError(
            f"There are too few distinct points to give the {name} of any of the degrees "
            f"{table.degrees.tolist()}. Pass lower degrees or more points, or use bp.fit."
        )
    # Past a degree that fits exactly, the scores differ only by rounding.
    exact = table.exact & defined
    eligible = defined & (exact.cumsum() <= exact)
    return int(table.degrees[np.where(eligible, scores, np.inf).argmin()])


def _refit(data: Observations, like: Model, degree: int) -> State:
    return as_least_squares(State.solve(data, replace(like, prior=Flat(), degrees=(degree,))))


def _folds(count: int, folds: int, seed: Seed) -> list[Integers]:
    if read_whole(folds, "folds", least=2) > count:
        raise ValueError(
            f"{count} points cannot fill {folds} folds. Pass fewer folds, or criterion='loo'."
        )
    order = np.random.default_rng(seed).permutation(count)
    return list(map(np.sort, np.array_split(order, int(folds))))


def _share(count: int, share: float, seed: Seed) -> Integers:
    if not (isinstance(share, numbers.Real) and 0 < share < 1):
        raise ValueError(f"holdout must lie between 0 and 1, not {share!r}. Use 0.25 for 25%.")
    held = max(min(round(count * share), count - 1), 1)
    return np.sort(np.random.default_rng(seed).permutation(count)[:held])


def compare(
    x: Data,
    y: Data,
    degrees: Degrees = None,
    *,
    test: tuple[Data, Data] | None = None,
    noise: NoiseOption = None,
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    through: Data = None,
    missing: Missing = "raise",
) -> "pd.DataFrame":
    """Score each degree by the classical criteria and by the evidence, from one factorisation.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    y : array_like, shape (n,)
    degrees : iterable of int, optional
        By default those that `bp.fit` tries: 0 to 32, as far as the distinct x allow.
    test : (x_test, y_test), optional
        Further points, on which each least-squares fit is scored without weights.
    noise : str or list of str, optional
        As for `bp.fit`, for every column. By default least squares takes the noise as "plain", and
        the evidence takes it as "auto".
    sigma, weights, noise_cov, through, missing
        As for `bp.fit`.

    Returns
    -------
    pandas.DataFrame
        Indexed by degree. `rmse`, `r2`, `loo_rmse`, `aic`, `aicc`, `bic` and `test_rmse` score
        least squares, and are NaN where the data do not define them. The information criteria
        follow statsmodels, which counts the coefficients but not the noise. `log_evidence` and
        `probability` are those of `bp.fit` with its default prior.

    Examples
    --------
    >>> import numpy as np, bayespoly as bp
    >>> x = np.arange(12.0)
    >>> table = bp.compare(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x), range(6))
    >>> int(table["loo_rmse"].idxmin()), int(table["probability"].idxmax())
    (2, 2)
    """
    import pandas as pd

    data = observe(x, y, sigma=sigma, weights=weights, noise_cov=noise_cov, missing=missing)
    unseen = None if test is None else _read_test(test, data.variables, missing)
    table = DegreeScores.of(data, _model(data, degrees, through, noise))
    bayesian = table.model if noise is not None else replace(table.model, noise=None)
    selection = State.solve(data, bayesian).selection
    weighed = pd.DataFrame(vars(selection)).set_index("degrees").reindex(table.degrees)
    columns = {
        "rmse": table.rmse(),
        "r2": table.r2(),
        "loo_rmse": table.loo(),
        "aic": table.aic(),
        "aicc": table.aicc(),
        "bic": table.bic(),
        "log_evidence": weighed["log_evidence"].to_numpy(),
        "probability": weighed["probability"].fillna(0).to_numpy(),
    }
    if unseen is not None:
        columns["test_rmse"] = table.validation.on_test(Rows.of(unseen))
    return pd.DataFrame(columns, index=pd.Index(table.degrees, name="degree"))


def _read_test(test: tuple[Data, Data], variables: Variables, missing: Missing) -> Observations:
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise ValueError("test must be a pair. Pass test=(x_test, y_test).")
    try:
        return observe(*test, missing=missing, like=variables)
    except (TypeError, ValueError) as error:
        raise type(error)(f"In test=(x, y): {error}") from error
