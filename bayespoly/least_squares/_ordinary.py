"""Least squares at one degree."""

from dataclasses import dataclass, replace

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._fit import Fit, solve
from bayespoly._model.inference import infer, measured
from bayespoly._model.method import Method
from bayespoly._model.model import Model
from bayespoly._model.state import State
from bayespoly._noise.noise import Noise
from bayespoly._noise.parts import NoiseOption
from bayespoly._noise.rows import Rows
from bayespoly._types import Data, Missing
from bayespoly.least_squares._refine import refined
from bayespoly.priors import Flat, Prior


@dataclass(frozen=True, eq=False)
class LeastSquares(Method):
    name = "least squares"
    bayesian = False


def fit(
    x: Data,
    y: Data,
    degree: int,
    *,
    noise: NoiseOption = "plain",
    sigma: Data = None,
    weights: Data = None,
    noise_cov: Data = None,
    x_sigma: Data = None,
    through: Data = None,
    missing: Missing = "raise",
) -> Fit:
    """Fit a polynomial by least squares, with the classical standard errors and bands.

    Where rounding would cost digits, the solution is refined in twice the precision of float64.
    With as many coefficients as points the curve interpolates: the fit has its coefficients and
    its predictions, and refuses to give error bars.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, inputs)
    y : array_like, shape (n,)
    degree : int
    noise : str or list of str
        As for `bp.fit`, but "plain" by default. Other noise is learnt first, and then held.
    sigma, weights, noise_cov, x_sigma, through, missing
        As for `bp.fit`. With `x_sigma` this is orthogonal distance regression.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import bayespoly as bp
    >>> line = bp.least_squares.fit([0, 1, 2, 3], [1, 3, 5, 8], 1)
    >>> line.coef.round(2), line.stderr.round(2)
    (array([0.8, 2.3]), array([0.32, 0.17]))
    """
    stated = {"sigma": sigma, "weights": weights, "noise_cov": noise_cov, "x_sigma": x_sigma}
    model = one_degree(Flat(), degree, noise)
    state = solve(x, y, model, through=through, missing=missing, **stated)
    state.warn()
    return Fit(as_least_squares(state))


def one_degree(prior: Prior, degree: int, noise: NoiseOption) -> Model:
    if degree is None or np.iterable(degree):
        raise ValueError(
            f"degree must be one whole number, not {degree!r}. To choose among degrees, use "
            "bp.least_squares.select or bp.fit."
        )
    return Model.read(degree, prior, noise=noise)


def rows_to_fit(data: Observations, model: Model) -> Rows:
    """The rows as the model's most probable noise leaves them."""
    rows = Rows.of(data)
    if model.noise == ():
        return rows
    learnt = infer(rows, Noise.as_stated(data.noise), model, data.variables).families[0].noise
    return learnt.apply(measured(rows, model))


def as_least_squares(state: State) -> State:
    """The closed form under a flat prior is least squares, once its digits are restored."""
    return replace(refined(state), method=LeastSquares())
