"""Cross-validation of linear fits: how they predict rows that they were not fitted to.

Where the noise is correlated, a prediction includes what the other rows tell of that row's noise.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayespoly._data.uncertainty import MAX_CORRELATED_POINTS
from bayespoly._engine.factor import CONTEXT
from bayespoly._engine.problem import Problem
from bayespoly._engine.solver import Cells, solve
from bayespoly._noise.rows import Rows
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Integers, Mask


class LeftOut(NamedTuple):
    """Some rows, each predicted by fits to all the others. Errors and slack are (fits, rows)."""

    positions: Integers
    #: The rows as `Rows.isolate` gives them, and the weight of each row's own y in that.
    columns: Array
    weight: Array
    #: 1 − leverage. Where it is near zero, the errors have lost digits.
    slack: Array
    #: Multiplied by `weight`, in the problem's unit.
    errors: Array


@dataclass(frozen=True, eq=False)
class LinearFits:
    """Several fits to one problem, each linear in y: one for each degree, penalty or prior."""

    problem: Problem
    #: (fits, terms), from the problem's origin and in its unit; NaN if the data cannot tell.
    curves: Array
    #: The squares of `components` @ a row of the design are the parts of that row's leverage.
    components: Array
    #: Sums those parts, from (components, rows) to (fits, rows).
    gather: Callable[[Array], Array]

    @classmethod
    def of_cells(cls, problem: Problem, cells: Cells) -> "LinearFits":
        """The posterior mean under each cell of a prior."""
        (means,), (inverses,) = solve(problem, cells)

        def gather(parts: Array) -> Array:
            return np.asarray(parts.reshape(len(cells), problem.size, parts.shape[1]).sum(axis=1))

        return cls._of(problem, means, np.concatenate(inverses.mT), gather)

    @classmethod
    def of_degrees(cls, problem: Problem, degrees: Integers, solvable: Mask) -> "LinearFits":
        """Least squares. In a basis that is orthonormal on the data, a degree only adds terms."""
        problem = problem.up_to(int(degrees[solvable].max(initial=degrees[0])))
        size = problem.size if solvable.any() else 0
        basis = np.zeros((size, problem.size))
        if size:
            basis = solve_triangular(problem.triangle[0], np.eye(size)).T
        included = (np.arange(size) < problem.sizes(degrees)[:, None]).astype(float)
        fits = cls._of(
            problem,
            (included * problem.target[:, :size]) @ basis,
            basis,
            partial(np.matmul, included),
        )
        fits.curves[~solvable] = np.nan
        return fits

    @classmethod
    def _of(
        cls, problem: Problem, means: Array, components: Array, gather: Callable[[Array], Array]
    ) -> "LinearFits":
        if problem.directions is not None:
            means, components = means @ problem.directions.T, components @ problem.directions.T
        return cls(problem, means, components, gather)

    def residuals(self, columns: Array) -> Array:
        """For each (fit, row) of a table such as `columns_of` gives."""
        return np.asarray(columns[:, -1] - self.curves @ columns[:, :-1].T)

    def leverage(self, columns: Array) -> Array:
        """For each (fit, row), the variance of the curve over that of the noise."""
        parts = self.components @ columns[:, :-1].T
        return self.gather(np.square(parts, out=parts))

    def leave_one_out(self, rows: Rows, numbers: int = 15_000) -> Iterator[LeftOut]:
        """The fitted rows in blocks, by the identity error = residual / (1 − leverage).

        It is Allen's (1974) PRESS residual, and holds for correlated rows once they are isolated.
        A block's arrays hold about so many `numbers`, unless that leaves too few rows.
        """
        cost = max(*self.components.shape, len(self.curves))
        size = max(numbers // cost, min(256, 2**21 // cost))
        for start, part, own in stretches(rows):
            columns, weight = (each[own] for each in part.isolate(columns_of(self.problem, part)))
            index = start + np.arange(len(weight))
            for block in blocks(len(index), size):
                slack = np.maximum(1 - self.leverage(columns[block]), 1e-14)
                errors = self.residuals(columns[block]) / slack
                yield LeftOut(index[block], columns[block], weight[block], slack, errors)

    def held_out(self, rows: Rows, held: Integers) -> Iterator[tuple[Integers, Array]]:
        """In blocks: the `held` rows, and the errors there of these fits to the other rows.

        `held` must rise. The errors are (fits, rows), in the problem's unit.
        """
        for start, part, own in stretches(rows):
            first = start - own.start
            out = held[slice(*held.searchsorted([first, first + len(part)]))] - first
            if not len(out):
                continue
            if part.correlation is None:
                errors = self.residuals(columns_of(self.problem, part[out]))
            else:
                errors = self.residuals(_given_the_rest(part, out, columns_of(self.problem, part)))
            inside = (out >= own.start) & (out < own.stop)
            yield first + out[inside], errors[:, inside]


def columns_of(problem: Problem, rows: Rows) -> Array:
    """[design | y] at the rows, with y counted from the problem's origin and in its unit."""
    matrix, origin = problem.design.matrix(rows.x), problem.origin[0]
    y = (rows.y - origin[0] - matrix[:, 1:] @ origin[1:]) / problem.unit
    return np.vstack([matrix.T, y]).T


def stretches(rows: Rows) -> Iterator[tuple[int, Rows, slice]]:
    """Long data in parts: each one's first row, its rows, and which of those are its own.

    Correlated rows come with neighbours on both sides, which tell all that the rest do of their
    noise (Vecchia, 1988). A covariance that the user stated always fits in one part.
    """
    margin = 0 if rows.correlation is None else CONTEXT
    if len(rows) <= MAX_CORRELATED_POINTS:
        yield 0, rows, slice(0, len(rows))
        return
    for block in blocks(len(rows), 4096):
        first = max(block.start - margin, 0)
        own = slice(block.start - first, block.stop - first)
        yield block.start, rows[first : block.stop + margin], own


def _given_the_rest(rows: Rows, out: Integers, columns: Array) -> Array:
    """The rows `out` of the columns, less what the other rows predict of them by correlation."""
    assert rows.correlation is not None
    chosen = np.zeros((len(rows), len(out)))
    chosen[out, np.arange(len(out))] = 1
    precision = rows.correlation.solve(chosen)
    pull = precision.T @ (columns * rows.weight[:, None])
    return np.asarray(np.linalg.solve(precision[out], pull) / rows.weight[out, None])
