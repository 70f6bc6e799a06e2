"""The degree of a least-squares fit, by a classical criterion."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast, get_args

import numpy as np

from bayespoly._data.observations import Observations, observe
from bayespoly._data.options import Degrees, check_choice, read_whole
from bayespoly._fit import Fit
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._types import Array, Data, Integers, Missing, Seed
from bayespoly.least_squares._degrees import Ladder
from bayespoly.least_squares._ordinary import LeastSquares, as_least_squares
from bayespoly.priors import Flat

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
    ladder = Ladder.of(data, degrees, through)
    if degrees is None:
        # Near interpolation the residual collapses, and AIC and BIC with it.
        modest = ladder.sizes <= max(ladder.count / 2, 2, ladder.sizes[0])
        ladder = replace(ladder, degrees=ladder.degrees[modest])
    if criterion == "kfold":
        scores = ladder.validation.on_folds(_folds(ladder.count, folds, seed))
    elif criterion == "holdout":
        scores = ladder.validation.on_folds([_share(ladder.count, holdout, seed)])
    else:
        scores = getattr(ladder, criterion)()

    degree = _winner(ladder, scores, _NAMES[criterion])
    pairs = zip(ladder.degrees.tolist(), scores.tolist(), strict=True)
    listed = [(d, score if np.isfinite(score) else None) for d, score in pairs]
    shown = ", ".join(f"{d}: {'undefined' if s is None else format(s, '.6g')}" for d, s in listed)
    notes = {
        "Degree": f"{degree}, chosen by {_NAMES[criterion]}. The error bars take it as given.",
        "Scores": f"{shown}.",
    }
    method = ByCriterion(notes, criterion=criterion, scores=listed)
    return SelectedFit(replace(_refit(data, ladder.model, degree), method=method))


def _winner(ladder: Ladder, scores: Array, name: str) -> int:
    defined = np.isfinite(scores) & np.isfinite(ladder.squares)
    if not defined.any():
        raise ValueError(
            f"There are too few distinct points to give the {name} of any of the degrees "
            f"{ladder.degrees.tolist()}. Pass lower degrees or more points, or use bp.fit."
        )
    # Past a degree that fits exactly, the scores differ only by rounding.
    exact = ladder.exact & defined
    eligible = defined & (exact.cumsum() <= exact)
    return int(ladder.degrees[np.where(eligible, scores, np.inf).argmin()])


def _refit(data: Observations, like: Model, degree: int) -> State:
    return as_least_squares(State.solve(data, Model(Flat(), (degree,), through=like.through)))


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
