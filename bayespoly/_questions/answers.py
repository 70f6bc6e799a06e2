"""The questions as methods of a fit."""

from dataclasses import dataclass
from typing import Literal

from bayespoly._posterior.distribution import Distribution
from bayespoly._questions import calculus, extremum
from bayespoly._questions.calculus import Derivative
from bayespoly._questions.draws import DRAWS
from bayespoly._questions.extremum import Extremum
from bayespoly._questions.inverse import Inverse, inverse
from bayespoly._questions.regression import Regression
from bayespoly._types import Data, Seed


@dataclass(frozen=True, eq=False, repr=False)
class Answers(Regression):
    def derivative(self, order: int = 1, *, by: str | int | None = None) -> Derivative:
        """A derivative of the curve, which answers `predict`, `curve` and `band` exactly.

        Parameters
        ----------
        order : int
            1 for the slope. For dates and durations it is per day.
        by : str or int, optional
            The input to differentiate by, as its name or position; needed if there are several.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> fit = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x))
        >>> fit.derivative().predict([0, 10]).round(1)
        array([ 2., -4.])
        """
        return calculus.differentiate(self, order, by)

    def integral(self, a: Data, b: Data) -> Distribution:
        """The exact distribution of the area under the curve from `a` to `b`.

        Parameters
        ----------
        a, b : array_like
            The limits, which broadcast together. Between dates, the area is in y times days.
        """
        return calculus.integral(self._state, a, b)

    def curvature(self, x: Data, *, draws: int = DRAWS, seed: Seed = None) -> Distribution:
        """The distribution of the curvature |f''| / (1 + f'²)^(3/2) at `x`.

        It depends on the units of x and y. Dates count in days.

        Parameters
        ----------
        x : array_like
        draws : int
            How many curves to draw from the posterior.
        seed : int or Generator, optional
            Changes the draws. Without it, they are the same on every call.
        """
        return calculus.curvature(self._state, x, draws, seed)

    def maximum(self, bounds: Data = None, *, draws: int = DRAWS, seed: Seed = None) -> Extremum:
        """The highest point of the curve, with the doubt about where and how high it is.

        Parameters
        ----------
        bounds : (lower, upper), optional
            Where to look; by default, and for an end that is None, as far as the data reach. With
            several inputs, one pair for each, or a dict of pairs by name.
        draws : int
            How many curves to draw from the posterior.
        seed : int or Generator, optional
            Changes the draws. Without it, they are the same on every call.

        Returns
        -------
        Extremum
            The distributions `x` and `y`, and `probability_interior`.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> peak = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x)).maximum()
        >>> print(peak.x.median().round(1), peak.probability_interior)
        3.3 1.0
        """
        return extremum.extremum(self._state, 1, bounds, draws, seed)

    def minimum(self, bounds: Data = None, *, draws: int = DRAWS, seed: Seed = None) -> Extremum:
        """The lowest point of the curve. See `maximum` for the arguments and the result."""
        return extremum.extremum(self._state, -1, bounds, draws, seed)

    def probability_monotone(
        self,
        direction: Literal["either", "increasing", "decreasing"] = "either",
        *,
        bounds: Data = None,
        draws: int = DRAWS,
        seed: Seed = None,
    ) -> float:
        """The probability that the curve rises throughout, or falls throughout.

        A constant does neither.

        Parameters
        ----------
        direction : {"either", "increasing", "decreasing"}
        bounds, draws, seed
            As for `maximum`.
        """
        return extremum.probability_monotone(self._state, direction, bounds, draws, seed)

    def inverse(
        self,
        y: Data,
        *,
        bounds: Data = None,
        sigma: Data = None,
        weights: Data = None,
        replicates: Data = 1,
        exact: bool = False,
    ) -> Inverse:
        """The distribution of the x behind a new reading, under a uniform prior on x.

        Parameters
        ----------
        y : array_like
            One reading, or an array of separate readings, each with its own x.
        bounds : (lower, upper), optional
            Where x may lie; by default, and for an end that is None, as far as the data reach.
        sigma, weights : array_like, optional
            The known σ, or the weight, of a single reading. By default it has the fit's own noise.
            One of them is needed after a fit that had them per point.
        replicates : int or array_like
            How many readings of the same x each `y` is the mean of. For three such readings, call
            `inverse(np.mean(readings), replicates=3)`.
        exact : bool
            Take `y` as a level of the curve itself, without noise, and find where the curve
            crosses it. `inverse(0, exact=True)` gives the roots.

        Returns
        -------
        Inverse
            A distribution that also has `branches`, `ambiguous` and `out_of_range`.

        Examples
        --------
        >>> import numpy as np, bayespoly as bp
        >>> x = np.arange(12.0)
        >>> fit = bp.fit(x, 1 + 2 * x - 0.3 * x**2 + 0.1 * np.cos(2.4 * x))
        >>> print(fit.inverse(-5).median().round(1))
        8.9
        >>> [round(branch.x.median().item(), 1) for branch in fit.inverse(3).branches]
        [1.2, 5.4]
        """
        return inverse(self._state, y, bounds, sigma, weights, replicates, exact)
