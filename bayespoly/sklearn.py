"""A scikit-learn estimator. It needs the `sklearn` extra."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from bayespoly._data.containers import check_indexes, without_labels
from bayespoly._data.options import Degrees
from bayespoly._data.units import is_quantity, magnitude_of
from bayespoly._fit import Fit, fit
from bayespoly._noise.parts import NoiseOption
from bayespoly._shape.shapes import ShapeOption
from bayespoly._types import Array, Data
from bayespoly.priors import Prior

__all__ = ["BayesianPolynomialRegressor"]


class BayesianPolynomialRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`bp.fit` as a scikit-learn regressor. The inputs need no scaling.

    Parameters
    ----------
    degree, prior, degree_prior, noise, x_sigma, through, shape
        As for `bp.fit`. For cross-validation, `x_sigma` must be one value.

    Attributes
    ----------
    fit_ : Fit
        The whole fit, with its bands, summary and questions.
    degree_ : int
    intercept_ : float
    coef_ : ndarray
        The other coefficients, which `fit_.terms[1:]` label. At a given `degree` they are those of
        `PolynomialFeatures(include_bias=False)`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(0, 1, 20)[:, None]
    >>> BayesianPolynomialRegressor().fit(X, X[:, 0] ** 2).degree_
    2
    """

    fit_: Fit

    def __init__(
        self,
        degree: Degrees = None,
        *,
        prior: Prior | None = None,
        degree_prior: Data = None,
        noise: NoiseOption = None,
        x_sigma: float | None = None,
        through: Data = None,
        shape: ShapeOption = None,
    ) -> None:
        self.degree = degree
        self.prior = prior
        self.degree_prior = degree_prior
        self.noise = noise
        self.x_sigma = x_sigma
        self.through = through
        self.shape = shape

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the data. `sample_weight` holds relative precisions, not counts of repeats."""
        # A copy takes the names and the count of the features, so that a failure changes nothing.
        draft = copy(self)
        X, y, sample_weight = draft._checked(X, y, sample_weight, ensure_min_samples=2)
        draft.fit_ = fit(draft._named(X), y, weights=sample_weight, **self.get_params(deep=False))
        self.__dict__ = draft.__dict__
        return self

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add data, in constant memory, as if all had been fitted at once. Start with two rows."""
        if not hasattr(self, "fit_"):
            return self.fit(X, y, sample_weight)
        X, y, sample_weight = self._checked(X, y, sample_weight, reset=False)
        if sample_weight is None and self._mean_weight() is not None:
            sample_weight = 1.0
        self.fit_ = self.fit_.update(X, y, weights=sample_weight)
        return self

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """The curve at `X`, and with `return_std` the spread of a new observation too.

        That spread is the σ of the normal whose 95% interval is as wide as the prediction's, at
        average weight. The predictive's own standard deviation would be ruled by its far tails,
        and infinite for very few points.
        """
        check_is_fitted(self)
        if np.ma.is_masked(X):
            raise ValueError("X has masked values, which have no prediction. Remove or fill them.")
        X = _with_unit(validate_data(self, _bare(X), reset=False), X)
        mean = self.fit_.predict(X)
        if not return_std:
            return mean
        lower, upper = self.fit_.band(X, of="observation", weights=self._mean_weight())
        return mean, (upper - lower) / (2 * ndtri(0.975))

    @property
    def degree_(self) -> int:
        return self.fit_.degree

    @property
    def intercept_(self) -> float:
        return float(self.fit_.coef[0])

    @property
    def coef_(self) -> Array:
        return self.fit_.coef[1:]

    def _checked(self, X: Data, y: Data, weights: Data, **options: Any) -> tuple[Data, ...]:
        """scikit-learn's checks, which by themselves would lose indexes, masks and units."""
        check_indexes({"X": X, "y": y, "sample_weight": weights})
        X, y, weights = _unmasked(X, y, weights)
        arrays = validate_data(self, _bare(X), _bare(y), y_numeric=True, **options)
        return *map(_with_unit, arrays, (X, y)), weights

    def _named(self, X: Array) -> Data:
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else dict(zip(names, np.transpose(X), strict=True))

    def _mean_weight(self) -> float | None:
        stated = self.fit_._state.noise.stated
        return float(stated.scale**-2) if stated.kind == "weights" else None


def _bare(data: Data) -> Data:
    return magnitude_of(without_labels(data))


def _with_unit(array: Array, given: Data) -> Data:
    return without_labels(given) if is_quantity(without_labels(given)) else array


def _unmasked(*arrays: Data) -> tuple[Data, ...]:
    """Without the rows that any of them masks, since scikit-learn would strip the masks."""
    masks = [a.mask.reshape(len(a), -1).any(axis=1) for a in arrays if np.ma.is_masked(a)]
    if not masks:
        return arrays
    check_consistent_length(*arrays)
    kept = ~np.any(masks, axis=0)
    return tuple(None if a is None else _safe_indexing(a, kept) for a in arrays)
