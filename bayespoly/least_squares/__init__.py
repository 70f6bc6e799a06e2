"""The classical fits. Each returns a `Fit`, and so answers the same calls as a Bayesian one."""

from bayespoly.least_squares._descent import DescentFit, gradient_descent
from bayespoly.least_squares._ordinary import fit
from bayespoly.least_squares._ridge import RidgeFit, ridge
from bayespoly.least_squares._select import SelectedFit, select

__all__ = ["DescentFit", "RidgeFit", "SelectedFit", "fit", "gradient_descent", "ridge", "select"]
