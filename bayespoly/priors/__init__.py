"""Priors on a polynomial's coefficients, for the `prior` argument of a fit."""

from bayespoly.priors._flat import Flat
from bayespoly.priors._gaussian import Gaussian
from bayespoly.priors._prior import Prior
from bayespoly.priors._ridge import Ridge as Ridge
from bayespoly.priors._smooth import Smooth

__all__ = ["Flat", "Gaussian", "Prior", "Smooth"]

#: Every prior, by the name that it is saved under.
PRIORS: dict[str, type[Prior]] = {
    prior.__name__: prior for prior in (Smooth, Gaussian, Flat, Ridge)
}
