"""The root finder: many bracketed roots at once."""

from collections.abc import Callable

import numpy as np

from bayespoly._types import Array, Integers


def rising_roots(
    evaluate: Callable[[Integers, Array], tuple[Array, Array]],
    lower: Array,
    upper: Array,
    start: Array,
    tolerance: Array | float = 1e-9,
    resolution: float = 4e-7,
) -> Array:
    """Find where functions that are negative at `lower` and positive at `upper` are zero.

    `evaluate(which, at)` gives the values of some of the functions, and the steps to subtract from
    `at`: for Newton's method, value / slope. A step that leaves the bracket gives way to bisection.

    The search ends with a step shorter than `tolerance`, whose default suits Newton's method on
    arguments of about unit size. A function that jumps over zero gives the lower end of a bracket
    that has shrunk to `resolution` times the tolerance.
    """
    roots, tolerance = start.copy(), np.zeros_like(start) + tolerance
    active: Integers = np.arange(len(start))
    guess, moving = start, upper > lower
    for _ in range(200):
        if not moving.all():
            active, guess, tolerance = active[moving], guess[moving], tolerance[moving]
            lower, upper = lower[moving], upper[moving]
        if not len(active):
            break
        with np.errstate(all="ignore"):  # A step that is not finite also gives way to bisection.
            value, step = evaluate(active, guess)
            stepped = np.where(value == 0, guess, guess - step)
        lower, upper = np.where(value < 0, guess, lower), np.where(value > 0, guess, upper)
        settled = np.abs(stepped - guess) <= tolerance
        middle = lower / 2 + upper / 2
        roots[active] = np.where(settled, np.minimum(np.maximum(stepped, lower), upper), lower)
        moving = ~settled & (np.minimum(middle - lower, upper - middle) > resolution * tolerance)
        guess = np.where((stepped > lower) & (stepped < upper), stepped, middle)
    return roots
