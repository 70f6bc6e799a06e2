"""`load`, which sits above every method of fitting because it must know them all."""

import os

from bayespoly._fit import Fit
from bayespoly._model.method import Method
from bayespoly._report import storage
from bayespoly._sampling.fit import SampledFit, Sampling
from bayespoly._shape.constrained import Constrained
from bayespoly.least_squares import DescentFit, RidgeFit, SelectedFit
from bayespoly.least_squares._descent import Descent
from bayespoly.least_squares._ordinary import LeastSquares
from bayespoly.least_squares._ridge import RidgeRegression
from bayespoly.least_squares._select import ByCriterion

#: Each method of fitting, with the class of its fits.
_FITS: dict[type[Method], type[Fit]] = {
    Method: Fit,
    Constrained: Fit,
    ByCriterion: SelectedFit,
    LeastSquares: Fit,
    RidgeRegression: RidgeFit,
    Descent: DescentFit,
    Sampling: SampledFit,
}


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It gives the same bands and answers as the original.

    The file is only data: loading it runs no code. A truncated, foreign or newer file raises
    `ValueError`.
    """
    state = storage.read(path, _FITS)
    return _FITS[type(state.method)](state)
