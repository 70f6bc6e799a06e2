"""A map of linear trends from gridded data with gaps, each cell with its own error bar.

The data are simulated: 40 yearly temperatures on a grid, warming faster towards the north. The
east has many more gaps than the west, and one lake has no record at all.
"""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import bayespoly as bp

rng = np.random.default_rng(0)
coords = {"year": np.arange(1985, 2025), "lat": np.arange(30, 70), "lon": np.arange(0, 60)}
noise = xr.DataArray(rng.normal(0, 0.5, (40, 40, 60)), coords)
year, lat, lon = noise.year, noise.lat, noise.lon
true_trend = 0.001 * (lat - 35)
lake = (lat - 50) ** 2 + (lon - 20) ** 2 < 16
gaps = noise.copy(data=rng.uniform(size=noise.shape)) < 0.7 * lon / 60
temperature = (noise + true_trend * (year - 1985)).where(~gaps & ~lake)

# The default prior would pull weak trends towards zero. A flat one leaves each as it is measured.
fits = bp.fit_along(temperature, "year", 1, prior=bp.priors.Flat(), missing="drop")
trend, error, lower, upper = (fits[v].sel(power=1) for v in ("coef", "stderr", "lower", "upper"))

fitted = fits["status"] == "ok"
print(f"{int(fitted.sum()):,} cells fitted; {int((~fitted).sum())} have too few points")
print(f"{'':6}{'years a cell':>14}{'error a decade':>16}{'95% intervals that hold':>25}")
for name, side in (("west", lon < 30), ("east", lon >= 30)):
    years, typical, held = (
        float(values.where(fitted & side).mean())
        for values in (fits["count"], 10 * error, (lower < true_trend) & (true_trend < upper))
    )
    print(f"{name:6}{years:14.0f}{typical:16.3f}{held:25.1%}")

figure, axes = plt.subplots(1, 3, figsize=(14, 3.8), layout="constrained")
per_decade = {"label": "°C a decade"}
(10 * trend).plot(ax=axes[0], robust=True, cbar_kwargs=per_decade)
(10 * error).plot(ax=axes[1], robust=True, cbar_kwargs=per_decade)
clear = trend.where((lower > 0) | (upper < 0))
(10 * clear).plot(ax=axes[2], norm=axes[0].collections[0].norm, cmap="RdBu_r", add_colorbar=False)
titles = "trend", "its standard error", "trends whose 95% interval excludes zero"
for ax, title in zip(axes, titles, strict=True):
    ax.set(title=title, facecolor="0.8")
figure.savefig("trend_map.png", dpi=150)
