"""Many series on one x, each with a fit of its own, through the solver in batches."""

from bayespoly._many.along import fit_along
from bayespoly._many.fits import Fits, fit_many

__all__ = ["Fits", "fit_along", "fit_many"]
