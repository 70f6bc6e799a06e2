"""The table of classical and Bayesian scores by degree."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bayespoly._data.observations import Observations, observe
from bayespoly._data.options import Degrees
from bayespoly._data.variables import Variables
from bayespoly._model.state import State
from bayespoly._types import Data, Missing
from bayespoly.least_squares._degrees import Ladder

if TYPE_CHECKING:
    import pandas as pd


def compare(
    x: Data,
    y: Data,
    degrees: Degrees = None,
    *,
    test: tuple[Data, Data] | None = None,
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
    ladder = Ladder.of(data, degrees, through)
    default = replace(ladder.model, degrees=tuple(ladder.degrees.tolist()), noise=None)
    selection = State.solve(
        data, default if degrees is not None else replace(default, degrees=None)
    ).selection
    weighed = pd.DataFrame(vars(selection)).set_index("degrees").reindex(ladder.degrees)
    columns = {
        "rmse": ladder.rmse(),
        "r2": ladder.r2(),
        "loo_rmse": ladder.loo(),
        "aic": ladder.aic(),
        "aicc": ladder.aicc(),
        "bic": ladder.bic(),
        "log_evidence": weighed["log_evidence"].to_numpy(),
        "probability": weighed["probability"].fillna(0).to_numpy(),
    }
    if unseen is not None:
        columns["test_rmse"] = ladder.validation.on_test(unseen)
    return pd.DataFrame(columns, index=pd.Index(ladder.degrees, name="degree"))


def _read_test(test: tuple[Data, Data], variables: Variables, missing: Missing) -> Observations:
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise ValueError("test must be a pair. Pass test=(x_test, y_test).")
    try:
        return observe(*test, missing=missing, like=variables)
    except (TypeError, ValueError) as error:
        raise type(error)(f"In test=(x, y): {error}") from error
