"""The distribution that users get: any shape, any size, in their own units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from bayespoly._data.axes import Axis, describe
from bayespoly._data.columns import read_numbers, refuse
from bayespoly._data.options import read_level, read_whole
from bayespoly._numerics.arrays import blocks
from bayespoly._types import Array, Data, Index, Seed

_NUMBERS = Axis("value")


class Band(NamedTuple):
    """An interval, or one interval per point.

    Attributes
    ----------
    lower, upper : scalar or ndarray
        Its ends; dates or durations where the quantity is one.
    """

    lower: Any
    upper: Any


class Marginals(Protocol):
    """Distributions side by side. Each method takes and gives one value for each of them."""

    def mean(self) -> Array: ...
    def std(self) -> Array: ...
    def cdf(self, values: Array) -> Array: ...
    def logpdf(self, values: Array) -> Array: ...
    def ppf(self, probability: Array | float) -> Array: ...


class Poolable(Marginals, Protocol):
    @classmethod
    def pool(cls, parts: Sequence[Self], weights: Array) -> Self:
        """The mixture of `parts`."""


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The distribution of a quantity, or of an array of them, with SciPy's method names.

    Arguments broadcast against `shape`. Where the quantity is a date or a duration, so are the
    results, and densities are per day.
    """

    #: Builds the marginals of some entries of the flattened array, at most `_block` at a time.
    _marginals: Callable[[Index], Marginals]
    shape: tuple[int, ...]
    _block: int = 8192
    _axis: Axis = _NUMBERS
    #: Draws all entries jointly, shape (count, size). Without it they are independent.
    _draw: Callable[[int, np.random.Generator], Array] | None = None

    def mean(self) -> Any:
        """The expected value."""
        return self._axis.restore(self._each(lambda m: m.mean()))

    def std(self) -> Any:
        """The standard deviation; infinite for a Student-t with 2 degrees of freedom or fewer."""
        return self._axis.restore_length(self._each(lambda m: m.std()))

    def median(self) -> Any:
        """The value that the quantity is as likely to be above as below."""
        return self.ppf(0.5)

    def interval(self, level: float = 0.95) -> Band:
        """The central interval that holds the quantity with probability `level`."""
        tail = (1 - read_level(level)) / 2
        ends = self._each(lambda m: np.array([m.ppf(tail), m.ppf(1 - tail)]), (2,))
        return Band(*map(self._axis.restore, ends))

    def ppf(self, probability: Data) -> Any:
        """The quantile: the value that the quantity stays below with this probability."""
        given = read_numbers(probability, "probability")
        refuse((given < 0) | (given > 1), "probability", "impossible", "It runs from 0 to 1.")
        return self._axis.restore(self._at(lambda m, p: m.ppf(p), given))

    def cdf(self, value: Data) -> Any:
        """The probability that the quantity is at most `value`."""
        return self._at(lambda m, v: m.cdf(v), self._measure(value)).clip(0, 1)[()]

    def logpdf(self, value: Data) -> Any:
        """The log of `pdf`, which stays finite far into the tails."""
        return self._at(lambda m, v: m.logpdf(v), self._measure(value))[()]

    def pdf(self, value: Data) -> Any:
        """The probability density at `value`; a kernel estimate for an answer from draws."""
        return np.exp(self.logpdf(value))

    def rvs(self, size: int | tuple[int, ...] | None = None, seed: Seed = None) -> Any:
        """Random draws of shape `size + shape`. Each draw of a curve is one whole curve."""
        sizes = () if size is None else tuple(read_whole(n, "size") for n in np.ravel(size))
        rng = np.random.default_rng(seed)
        if self._draw is None:
            return self.ppf(rng.uniform(size=sizes + self.shape))
        return self._axis.restore(self._draw(math.prod(sizes), rng).reshape(sizes + self.shape))

    def __repr__(self) -> str:
        if self.shape:
            return f"<Distribution of shape {self.shape}>"
        return f"<Distribution: {self._in_words()}>"

    def _in_words(self) -> str:
        values = self._at(lambda m, p: m.ppf(p), np.array([0.5, 0.025, 0.975])).tolist()
        median, lower, upper = (describe(self._axis, v, values[2] - values[1]) for v in values)
        return f"median {median}, 95% interval {lower} to {upper}"

    def _measure(self, value: Data) -> Array:
        return self._axis.measure(self._axis.column(value, "value"))

    def _each(self, compute: Callable[[Marginals], Array], leading: tuple[int, ...] = ()) -> Array:
        result = np.empty((*leading, math.prod(self.shape)))
        for block in blocks(result.shape[-1], self._block):
            result[..., block] = compute(self._marginals(block))
        return result.reshape(leading + self.shape)

    def _at(self, compute: Callable[[Marginals, Array], Array], argument: Array) -> Array:
        entries = np.arange(math.prod(self.shape)).reshape(self.shape)
        entries, argument = np.broadcast_arrays(entries, argument)
        which, values, result = entries.ravel(), argument.ravel(), np.empty(entries.size)
        for block in blocks(len(result), self._block):
            result[block] = compute(self._marginals(which[block]), values[block])
        return result.reshape(entries.shape)
