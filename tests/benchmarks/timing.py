"""Times of calls side by side, and their peak memory."""

import timeit
import tracemalloc

import numpy as np


def seconds(*calls, rounds=5):
    """The best time of each call, taking them in turn so that all meet the same machine."""
    first = [timeit.timeit(call, number=1) for call in calls]
    if max(first) > 2:
        return np.array(first)
    numbers = [max(1, int(0.02 / time)) for time in first]
    pairs = list(zip(calls, numbers, strict=True))
    return np.min([[timeit.timeit(c, number=n) / n for c, n in pairs] for _ in range(rounds)], 0)


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(label, ours, times=1, **peers):
    """Print our time and memory beside the fastest peer's time, which counts `times` over."""
    own, *others = seconds(ours, *peers.values())
    theirs, name = min(zip(times * np.array(others), peers, strict=True))
    print(
        f"{label:52}{1e3 * own:10.2f} ms{peak_megabytes(ours):7.1f} MB"
        f"{theirs / own:8.1f}x  {name} ({1e3 * theirs:.2f} ms)",
        flush=True,
    )
