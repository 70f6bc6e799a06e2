"""The basis in doubled precision: its values at points, and its terms in raw powers."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import mul

import numpy as np

from bayespoly._terms.design import Design
from bayespoly._types import Array
from bayespoly.least_squares._doubled import Doubled


def terms_at(design: Design, points: Array) -> Doubled:
    """The transpose of `design.matrix(points)`."""

    def each_input() -> Iterator[Doubled]:
        for axis, (stretch, shift) in enumerate(_maps(design)):
            u = Doubled.of(points[:, axis]) * stretch + shift
            yield _chebyshev(np.ones(len(points)), partial(mul, u), design.degree)[
                design.exponents[:, axis]
            ]

    return reduce(mul, each_input())


def terms_in_powers(design: Design) -> Doubled:
    """`design.to_powers()`."""
    constant = np.eye(design.degree + 1)[0]
    # The highest power is still zero when it wraps round to the constant's place.
    lower = np.arange(design.degree + 1) - 1

    def times_u(stretch: Doubled, shift: Doubled, polynomial: Doubled) -> Doubled:
        return polynomial[lower] * stretch + polynomial * shift

    tables = (_chebyshev(constant, partial(times_u, *m), design.degree) for m in _maps(design))
    pairs = zip(tables, design.exponents.T, strict=True)
    return reduce(mul, (table[exponents, exponents[:, None]] for table, exponents in pairs))


def _maps(design: Design) -> Iterator[tuple[Doubled, Doubled]]:
    """For each input, u = x·stretch + shift."""
    for centre, radius in zip(design.centre, design.radius, strict=True):
        stretch = Doubled.reciprocal(radius)
        yield stretch, Doubled.of(-centre) * stretch


def _chebyshev(one: Array, times_u: Callable[[Doubled], Doubled], degree: int) -> Doubled:
    """T_0 to T_degree as rows, in any representation that can be multiplied by u."""
    rows = [Doubled.of(one)]
    rows.append(times_u(rows[0]))
    for _ in range(degree - 1):
        rows.append(times_u(rows[-1]).twice() - rows[-2])
    return Doubled.stack(rows[: degree + 1])
