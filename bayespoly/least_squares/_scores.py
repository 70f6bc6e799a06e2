"""The scores of least squares at many degrees, each of which is a leading block of one factor."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from bayespoly._data.observations import Observations
from bayespoly._engine.factor import Factor
from bayespoly._engine.problem import Problem
from bayespoly._engine.validation import LinearFits
from bayespoly._model.model import Model
from bayespoly._noise.rows import Rows
from bayespoly._numerics.cached import cached_property
from bayespoly._types import Array, Integers, Mask
from bayespoly.least_squares._ordinary import rows_to_fit
from bayespoly.least_squares._validation import CrossValidation
from bayespoly.priors._flat import determined


@dataclass(frozen=True, eq=False)
class DegreeScores:
    """The scores of the candidate degrees, in rising order; NaN where a score has no meaning."""

    rows: Rows
    factor: Factor
    model: Model
    problem: Problem
    degrees: Integers

    @classmethod
    def of(cls, data: Observations, model: Model) -> "DegreeScores":
        """For the model's candidates, on the rows as its noise model leaves them."""
        rows = rows_to_fit(data, model)
        factor = Factor.of(rows, model.design(data.x))
        problem = Problem.of(factor, model.through)
        return cls(
            rows, factor, model, problem, np.sort(model.candidates(problem, factor.distinct))
        )

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def sizes(self) -> Integers:
        return self.problem.sizes(self.degrees)

    @cached_property
    def squares(self) -> Array:
        """The weighted sum of squared residuals, in the factor's unit."""
        problem = self.problem
        tails = _tails(problem.target[0]) + problem.misfit
        solvable = _solvable(problem, self.factor.distinct, self.degrees)
        return np.where(solvable, tails[self.sizes], np.nan)

    @property
    def exact(self) -> Mask:
        """Which degrees leave no more than rounding error."""
        return np.asarray(self.squares <= self.problem.rounding)

    def rmse(self) -> Array:
        return np.asarray(self.problem.unit * np.sqrt(self.squares / self.count))

    def r2(self) -> Array:
        factor = self.factor
        about_mean = _tails(factor.projection)[1] + factor.residual**2
        if not about_mean:
            return np.where(np.isnan(self.squares), np.nan, self.exact)  # As in metrics.r2.
        return np.asarray(1 - self.squares / about_mean)

    def aic(self) -> Array:
        return np.asarray(self._deviance() + 2 * self.sizes)

    def aicc(self) -> Array:
        if self.problem.noise is not None:
            return self.aic()  # The correction is for having estimated the noise.
        spare = self.count - self.sizes - 1
        correction = 2 * self.sizes * (self.sizes + 1) / np.where(spare > 0, spare, np.nan)
        return np.asarray(self.aic() + correction)

    def bic(self) -> Array:
        return np.asarray(self._deviance() + np.log(self.count) * self.sizes)

    def loo(self) -> Array:
        # Degrees that interpolate have no score, and would have every point refitted to show it.
        wanted = self.sizes < self.count
        errors = np.full(len(wanted), np.nan)
        if wanted.any():
            errors[wanted] = self._validation(self.degrees[wanted]).leave_one_out()
        return errors

    @property
    def validation(self) -> CrossValidation:
        return self._validation(self.degrees)

    def _validation(self, degrees: Integers) -> CrossValidation:
        def fits_to(factor: Factor) -> LinearFits:
            problem = Problem.of(factor, self.model.through)
            solvable = _solvable(problem, factor.distinct, degrees)
            return LinearFits.of_degrees(problem, degrees, solvable)

        return CrossValidation(self.rows, self.factor, self.model, fits_to)

    def _deviance(self) -> Array:
        """−2 log likelihood at its maximum."""
        problem, count = self.problem, self.count
        if problem.noise is None:
            # Below rounding level a smaller residual is no better a fit.
            log_variance = np.log(np.maximum(self.squares, problem.rounding) / count)
            misfit = np.where(self.sizes < count, count, np.nan)
        else:
            log_variance, misfit = 2 * np.log(problem.noise), self.squares / problem.noise**2
        per_point = np.log(2 * np.pi) + log_variance + 2 * np.log(problem.unit)
        return np.asarray(count * per_point + misfit - problem.log_precision)


def _tails(values: Array) -> Array:
    """For each k up to the length, the sum of the squares of values[k:]."""
    return np.append(np.square(values[::-1]).cumsum()[::-1], 0)


def _solvable(problem: Problem, distinct: int, degrees: Integers) -> Mask:
    """Which degrees the data determine."""

    def fails(degree: int) -> bool:
        return bool(problem.sizes(degree) > distinct or not determined(problem.up_to(degree)).all())

    return np.arange(len(degrees)) < bisect_left(degrees.tolist(), True, key=fails)
