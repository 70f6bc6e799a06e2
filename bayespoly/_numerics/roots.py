"""Many bracketed roots at once."""

from collections.abc import Callable

import numpy as np

from bayespoly._types import Array, Integers

_RESOLUTION = 4 * np.finfo(float).eps


def rising_roots(
    evaluate: Callable[[Integers, Array], tuple[Array, Array]],
    lower: Array,
    upper: Array,
    start: Array,
) -> Array:
    """Where functions, negative at `lower` and positive at `upper`, are zero.

    `evaluate(which, at)` gives the values and slopes of some of them. The arguments should be of
    about unit size. This is Newton's method, kept inside the brackets by bisection.
    """
    roots, guess = start.copy(), start
    active: Integers = np.arange(len(start))
    for _ in range(100):
        if not len(active):
            break
        value, slope = evaluate(active, guess)
        lower, upper = np.where(value < 0, guess, lower), np.where(value > 0, guess, upper)
        with np.errstate(all="ignore"):  # A step that is not finite is replaced by bisection.
            stepped = np.where(value == 0, guess, guess - value / slope)
        inside = (stepped >= lower) & (stepped <= upper)
        roots[active] = stepped = np.where(inside, stepped, (lower + upper) / 2)
        # The error left after a step of Newton's is about its square.
        moving = np.abs(stepped - guess) > np.where(inside, 1e-9, _RESOLUTION)
        active, guess, lower, upper = active[moving], stepped[moving], lower[moving], upper[moving]
    return roots
