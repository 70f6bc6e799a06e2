"""From a reading back to the x behind it."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.polynomial import chebyshev

from bayespoly._data.axes import Axis
from bayespoly._data.columns import read_column, read_numbers, refuse
from bayespoly._data.points import NewPoints
from bayespoly._data.uncertainty import NewNoise
from bayespoly._model.state import State
from bayespoly._numerics.arrays import blocks
from bayespoly._numerics.cached import cached_property
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._posterior.piecewise import Piecewise
from bayespoly._questions.box import Box
from bayespoly._questions.polynomials import monotone_edges
from bayespoly._questions.readings import Readings
from bayespoly._questions.unknowns import Domain, UnitBranch, Unknowns
from bayespoly._types import Array, Data, Index, Integers, Mask

_BLOCK = 1024
#: Each reading is weighed against this many of a sampler's draws, at hundreds of x.
_MOST_DRAWS = 256
_Summary = TypeVar("_Summary")


@dataclass(frozen=True, eq=False)
class Branch:
    """One of the places where the curve takes the value that was read.

    Attributes
    ----------
    probability : float
        The probability that x is on this branch. Over a reading's branches it sums to 1.
    x : Distribution
        The distribution of x, if it is.
    bounds : (lower, upper)
        The part of the range that counts towards this branch.
    increasing : bool
        Whether the curve rises here.
    """

    probability: float
    x: Distribution
    bounds: Band
    increasing: bool


@dataclass(frozen=True, eq=False, repr=False)
class Inverse(Distribution):
    """The distribution of the x behind each reading.

    A reading that is `extrapolated` relies on the curve beyond the data. One that is `out_of_range`
    gives NaN or NaT. One that is `ambiguous` has several `branches`, which no single value or
    interval describes. The last two give a warning when a summary such as `median` or `interval`
    is read. Index the result for some of its readings. Each draw of `rvs` shares one curve.
    """

    _solver: "_Solver" = field(kw_only=True)
    #: Which of the solver's readings each entry is.
    _entries: Integers = field(kw_only=True)

    @property
    def out_of_range(self) -> Any:
        """Whether there is no x to give: the reading is missing, or the curve cannot explain it."""
        return self._solver.branch_counts(self._entries) == 0

    @property
    def extrapolated(self) -> Any:
        """Whether the reading is above or below all the curve's values among the data."""
        return self._solver.extrapolated[self._entries]

    @property
    def ambiguous(self) -> Any:
        """Whether the reading has more than one branch."""
        return self._solver.branch_counts(self._entries) > 1

    @cached_property
    def branches(self) -> Any:
        """The reading's branches from left to right, as a tuple. For many, a list of those."""
        found = np.empty(self._entries.size, object)
        for block, unknowns in self._solver.each_block(self._entries.ravel()):
            for reading in range(len(unknowns.number)):
                found[block.start + reading] = self._solver.branches(unknowns, reading)
        return found.reshape(self.shape).tolist()

    @property
    def expected_crossings(self) -> Any:
        """How often the curve crosses an exact level within the bounds, on average."""
        if not self._solver.readings.exact:
            raise ValueError("Only a level has crossings. Call inverse(y, exact=True).")

        counts = np.zeros(self._entries.size)
        for block, unknowns in self._solver.each_block(self._entries.ravel()):
            if unknowns.posterior is not None:
                counts[block][unknowns.number >= 0] = np.exp(unknowns.posterior.log_total)
        return counts.reshape(self.shape)[()]

    def mean(self) -> Any:
        return self._warned(super().mean())

    def std(self) -> Any:
        return self._warned(super().std())

    def median(self) -> Any:
        return self._warned(super().ppf(0.5))

    def interval(self, level: float = 0.95) -> Band:
        return self._warned(super().interval(level))

    def ppf(self, probability: Data) -> Any:
        return self._warned(super().ppf(probability))

    def __getitem__(self, index: Any) -> "Inverse":
        return self._solver.result(np.asarray(self._entries[index]))

    def __repr__(self) -> str:
        if self.shape:
            flags = self.extrapolated & ~self.out_of_range, self.out_of_range, self.ambiguous
            counts = "{} extrapolated, {} out of range, {} ambiguous".format(
                *map(np.count_nonzero, flags)
            )
            return f"<Inverse of shape {self.shape}: {counts}>"
        mark = ", extrapolated" if self.extrapolated else ""
        texts = [branch.x._in_words() + mark for branch in self.branches]
        if len(texts) < 2:
            return f"<Inverse: {texts[0] if texts else 'out of range'}>"
        lines = (
            f"\n  probability {branch.probability:.3g}: {text}"
            for branch, text in zip(self.branches, texts, strict=True)
        )
        return f"<Inverse: ambiguous, {len(texts)} branches{''.join(lines)}>"

    def _warned(self, summary: _Summary) -> _Summary:
        causes = {
            "out of range, so there is no x to give. Check out_of_range, or give wider bounds.": (
                self.out_of_range
            ),
            "ambiguous: the curve takes that value more than once, and this summary mixes the "
            "places. Use branches, or narrow bounds.": self.ambiguous,
        }
        for cause, affected in causes.items():
            if count := np.count_nonzero(affected):
                many = f"{count} of {math.prod(self.shape)} readings {'are' if count > 1 else 'is'}"
                warnings.warn(f"{many if self.shape else 'The reading is'} {cause}", stacklevel=3)
        return summary


def inverse(
    state: State, y: Data, bounds: Data, sigma: Data, weights: Data, replicates: Data, exact: bool
) -> Inverse:
    axis, box = state.variables.only_axis("inverse"), Box.read(state, bounds)
    column = read_column(y, "y", state.variables.response_unit)
    values = (column if column.values.ndim else column.complete()).numbers()
    if exact:
        if sigma is not None or weights is not None or np.any(np.not_equal(replicates, 1)):
            raise ValueError(
                "An exact level has no noise. Leave out sigma, weights and replicates, or exact."
            )
        rounding = np.finfo(float).eps * np.abs(state.average.mean[1:]).sum()
        noise = NewNoise(np.full(values.size, max(rounding, 1e-300)), known=True)
    else:
        each = NewPoints(values.reshape(-1, 1), values.shape)
        single = NewNoise.read(state.noise.stated, state.variables, each, sigma, weights)
        noise = replace(single, replicates=_counts(replicates, values.shape))
    # A stated noise may be far narrower than the gaps between a sampler's draws.
    average = state.average.moment_matched if noise.known else state.average.thinned(_MOST_DRAWS)
    readings = Readings(average, values.flatten(), noise, bool(exact))
    solver = _Solver(readings, box, axis)
    return solver.result(np.arange(values.size).reshape(values.shape))


def _counts(replicates: Data, shape: tuple[int, ...]) -> Array:
    counts = read_numbers(replicates, "replicates")
    remedy = "It counts the readings that each y is the mean of: a whole number, 1 or more."
    refuse((counts < 1) | (counts % 1 != 0), "replicates", "impossible", remedy)
    try:
        return np.broadcast_to(counts, shape).reshape(-1)
    except ValueError as error:
        raise ValueError(
            f"replicates has shape {counts.shape}, but y has {shape}. {remedy}"
        ) from error


class _Solver:
    """Works out readings a block at a time, and remembers the last few blocks."""

    def __init__(self, readings: Readings, box: Box, axis: Axis) -> None:
        self.readings, self.box, self.axis = readings, box, axis
        domain = Domain.of(readings.average, box)
        self._solve = lru_cache(4)(
            lambda key: Unknowns.of(readings[np.frombuffer(key, np.intp)], domain)
        )
        self._counts = np.full(len(readings.values), -1)  # Of branches; −1 until worked out.

    @cached_property
    def extrapolated(self) -> Mask:
        coef, values = self.readings.average.most_probable.mean, self.readings.values
        heights = chebyshev.chebval(monotone_edges(coef, -1, 1), coef)
        rounding = 64 * np.finfo(float).eps * np.abs(coef).sum()
        return np.asarray((values < heights.min() - rounding) | (values > heights.max() + rounding))

    def solve(self, entries: Integers) -> Unknowns:
        unknowns = self._solve(entries.astype(np.intp).tobytes())
        self._counts[entries] = unknowns.is_branch.sum(axis=1)
        return unknowns

    def each_block(self, entries: Integers) -> Iterator[tuple[slice, Unknowns]]:
        return ((block, self.solve(entries[block])) for block in blocks(len(entries), _BLOCK))

    def branch_counts(self, entries: Integers) -> Any:
        unknown = entries[self._counts[entries] < 0]
        for block in blocks(len(unknown), _BLOCK):
            self.solve(unknown[block])
        return self._counts[entries]

    def result(self, entries: Integers) -> Inverse:
        flat = entries.ravel()

        def marginals(index: Index) -> _Positions:
            distinct, place = np.unique(flat[index], return_inverse=True)
            unknowns = self.solve(distinct)
            return _Positions(unknowns.posterior, unknowns.number[place], self.box)

        def draw(count: int, rng: np.random.Generator) -> Array:
            distinct, place = np.unique(flat, return_inverse=True)
            return self._draw(distinct, count, rng)[:, place]

        return Inverse(
            marginals, entries.shape, _BLOCK, self.axis, draw, _solver=self, _entries=entries
        )

    def _draw(self, entries: Integers, count: int, rng: np.random.Generator) -> Array:
        """Joint draws of x, (count, entries), by a copula that keeps each reading's posterior.

        Each draw simulates new readings from one curve, at the median of every branch. Where one
        comes out high on a rising branch, the x behind the actual reading is low by the same rank.
        """
        draws = np.full((count, len(entries)), np.nan)
        table = [
            (block.start + reading, branch.probability, branch.increasing)
            for block, unknowns in self.each_block(entries)
            for reading in range(len(unknowns.number))
            for branch in unknowns.branches(reading)
        ]
        if not table:
            return draws
        owner, share, rising = map(np.array, zip(*table, strict=True))
        present, first = np.unique(owner, return_index=True)
        below = np.append(0, share.cumsum()[:-1])
        below = (below - below[first][present.searchsorted(owner)]).clip(0, 1)
        medians = self._quantiles(entries[owner], (below + share / 2)[None])[0]
        ranks = self.readings.simulate_ranks(entries[owner], medians, count, rng)
        probability = below + share * np.where(rising, 1 - ranks, ranks)
        # Which branch a reading is on does not depend on the others.
        luck = np.arange(len(present)) + rng.uniform(size=(count, len(present)))
        chosen = (present.searchsorted(owner) + below).searchsorted(luck, side="right") - 1
        draws[:, present] = self._quantiles(
            entries[present], np.take_along_axis(probability, chosen, 1)
        )
        return draws

    def _quantiles(self, entries: Integers, probability: Array) -> Array:
        """On this axis as floats, for each row of `probability`, which has one column per entry."""
        # Entry by entry, so that each block of readings is solved only once.
        numbers = replace(self.result(entries[:, None]), _axis=Axis("x"))
        return np.asarray(Distribution.ppf(numbers, probability.T.clip(0, 1)).T)

    def branches(self, unknowns: Unknowns, reading: int) -> tuple[Branch, ...]:
        def branch(span: UnitBranch) -> Branch:
            assert unknowns.posterior is not None
            own = unknowns.posterior.only(int(unknowns.number[reading]), span.lower, span.upper)
            x = Distribution(
                lambda index: _Positions(own, np.zeros(1, int)[index], self.box),
                (),
                _axis=self.axis,
            )
            ends = self.box.from_unit(np.array([span.lower, span.upper]))
            return Branch(span.probability, x, Band(*self.axis.restore(ends)), span.increasing)

        return tuple(map(branch, unknowns.branches(reading)))


@dataclass(frozen=True)
class _Positions:
    """Some densities of `posterior`, in the units of x. Those numbered −1 give NaN."""

    posterior: Piecewise | None
    numbers: Integers
    box: Box

    def mean(self) -> Array:
        return self.box.from_unit(self._known(Piecewise.mean))

    def std(self) -> Array:
        return self._known(Piecewise.std) * self.box.design.radius

    def cdf(self, values: Array) -> Array:
        return self._known(Piecewise.cdf, self.box.to_unit(values))

    def logpdf(self, values: Array) -> Array:
        logs = self._known(Piecewise.logpdf, self.box.to_unit(values))
        return np.asarray(logs - np.log(self.box.design.radius))

    def ppf(self, probability: Array | float) -> Array:
        wanted = np.broadcast_to(probability, self.numbers.shape)
        return self.box.from_unit(self._known(Piecewise.ppf, wanted))

    def _known(self, method: Callable[..., Array], *arguments: Array) -> Array:
        result, known = np.full(len(self.numbers), np.nan), self.numbers >= 0
        if self.posterior is not None:
            result[known] = method(
                self.posterior, self.numbers[known], *(a[known] for a in arguments)
            )
        return result
