"""A decaying count of orders: compare degrees, then find where the curve levels off."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayespoly as bp

table = pd.read_csv(Path(__file__).parent / "data" / "orders.csv").query("2 <= id <= 19")
x, y = table["id"], table["orders"]

classical = {f"degree {degree}": bp.least_squares.fit(x, y, degree) for degree in range(1, 6)}
print(f"{'least squares':14}{'RMS':>10}{'SSE':>16}{'R^2':>9}")
for name, each in classical.items():
    rms, sse, r2 = (f(y, each.predict(x)) for f in (bp.metrics.rmse, bp.metrics.sse, bp.metrics.r2))
    print(f"{name:14}{rms:10.2f}{sse:16,.0f}{r2:9.5f}")

# Those scores can only improve with the degree. The evidence knows when to stop.
fit = bp.fit(x, y)
print(f"\n{fit}\n")

slope = fit.derivative()
for at in (3, 6, 12):
    lower, upper = slope.band(at)
    print(f"Slope at id {at:2}: {slope.predict(at):7,.0f} (95%: {lower:,.0f} to {upper:,.0f})")

# Curvature depends on the units. In ten thousands, the orders span about as much as the ids do.
grid = np.linspace(2, 19, 171)
curvature = bp.fit(x, y / 10_000).curvature(grid, seed=0)
band = curvature.interval()
knee = band.lower.argmax()  # The curvature may be higher at the last id, but is unknown there.
print(f"Knee at id {grid[knee]:.1f}: curvature {band.lower[knee]:.2f} to {band.upper[knee]:.2f}")

figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
bp.plots.overlay(classical, axes[0, 0]).set_title("least squares")
bp.plots.evidence(fit, axes[0, 1]).set_title("evidence")
bp.plots.fit(slope, axes[1, 0]).set_title("slope")
axes[1, 1].plot(grid, curvature.median(), label="median")
axes[1, 1].fill_between(grid, *band, alpha=0.28, linewidth=0, label="95% band")
axes[1, 1].set(title="curvature, with orders in ten thousands", xlabel="id", ylim=(0, 0.5))
axes[1, 1].legend(fontsize="small", edgecolor="none")
for ax in (axes[0, 0], *axes[1]):
    ax.set_xticks(range(2, 20, 2))
figure.savefig("orders.png", dpi=150)
