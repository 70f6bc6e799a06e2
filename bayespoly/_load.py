"""`load`, which sits above every method of fitting because it must know them all."""

import os

from bayespoly._fit import Fit
from bayespoly._report import storage
from bayespoly._sampling.fit import SampledFit
from bayespoly.least_squares import DescentFit, RidgeFit, SelectedFit
from bayespoly.least_squares._ridge import Ridge
from bayespoly.priors import Flat, Gaussian, Prior, Smooth

_PRIORS: dict[str, type[Prior]] = {
    "Smooth": Smooth,
    "Gaussian": Gaussian,
    "Flat": Flat,
    "Ridge": Ridge,
}
_FITS: dict[str, type[Fit]] = {
    "ridge": RidgeFit,
    "gradient descent": DescentFit,
    "sampling": SampledFit,
}


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It gives the same bands and answers as the original.

    The file is only data: loading it runs no code. A truncated, foreign or newer file raises
    `ValueError`.
    """
    state = storage.read(path, _PRIORS)
    kind = SelectedFit if "criterion" in state.details else _FITS.get(state.method, Fit)
    return kind(state)
