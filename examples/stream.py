"""Fit a stream batch by batch, in memory that does not grow with its length.

The data are simulated. So that it ends in seconds, the stream has 20 million points (0.3 GB),
which would fit in memory. For one that would not, raise BATCHES: 40,000 of them make 160 GB.
"""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

BATCHES = 80
POINTS_PER_BATCH = 250_000


def drift(hours):
    return np.log1p(hours / 6) + 0.2 * np.sin(hours / 4)


def stream():
    """A noisy sensor over one day. Each batch lies beyond the range of all those before it."""
    rng = np.random.default_rng(0)
    for batch in range(BATCHES):
        hours = (batch + rng.uniform(size=POINTS_PER_BATCH)) * 24 / BATCHES
        yield hours, drift(hours) + rng.normal(0, 1, POINTS_PER_BATCH)


tracemalloc.start()
print(f"{'points':>14}{'data so far':>14}{'peak memory':>14}{'degree':>8}")
fit = None
for count, batch in enumerate(stream(), start=1):
    fit = bp.fit(*batch) if fit is None else fit.update(*batch)
    if count % max(BATCHES // 5, 1) == 0:
        points, peak = count * POINTS_PER_BATCH, tracemalloc.get_traced_memory()[1]
        print(f"{points:14,}{16 * points / 1e6:11,.0f} MB{peak / 1e6:11.0f} MB{fit.degree:8}")
tracemalloc.stop()

grid = np.linspace(0, 24, 400)
error = fit.predict(grid) - drift(grid)
print(f"\nThe noise is {fit.noise_std:.4f}; the curve is off by at most {abs(error).max():.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
fit.plot(left).set(title="the fit to all the batches", xlabel="hours", ylabel="drift")
right.fill_between(grid, *(fit.band(grid) - drift(grid)), alpha=0.28, lw=0, label="95% band")
right.plot(grid, error, label="fit")
right.axhline(0, color="black", linestyle=":")
right.set(title="less the true curve", xlabel="hours")
right.legend()
figure.savefig("stream.png", dpi=150)
