"""The trend and growth rate of CO2 at Mauna Loa, and what the diagnostics make of the fit.

The weekly record of Keeling and Whorf, 1958 to 2001, comes with statsmodels.
"""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import co2

import bayespoly as bp

weekly = co2.load_pandas().data["co2"].rename("CO2 (ppm)").rename_axis("date")
print(f"{len(weekly):,} weeks, of which {weekly.isna().sum()} are missing\n")

naive = bp.fit(weekly.index, weekly, missing="drop")
print(naive)

# The warning is right: the seasons, and slower swings, tie each week to its neighbours. So take
# the seasons out, average by year, and state the correlation that is left between the years,
# taking the covariance that has the best evidence.
trend = naive.predict(weekly.index)
season = (weekly - trend).groupby(weekly.index.month).transform("mean")
yearly = (weekly - season).resample("YS").mean().rename(weekly.name)
yearly.index += pd.Timedelta(days=182)

years = np.arange(len(yearly))
lags = np.abs(years[:, None] - years)
covariances = [size**2 * tie**lags for size in (0.4, 0.6, 0.8, 1.2) for tie in (0.4, 0.6, 0.8, 0.9)]
candidates = [bp.fit(yearly.index, yearly, range(11), noise_cov=cov) for cov in covariances]
careful = max(candidates, key=lambda fit: np.logaddexp.reduce(fit.selection.log_evidence))
print(f"\nYearly means with correlated noise: degree {careful.degree}")
print(textwrap.indent(str(careful.diagnostics()), "  "))

# Dates are counted in days, so the slope is per day.
print("\nGrowth in ppm a year, with 95% bands")
for date in pd.to_datetime(["1965", "1980", "1995"]):
    line = f"{date.year}"
    for name, fit in (("weeks as independent", naive), ("correlated years", careful)):
        lower, upper = 365.25 * np.array(fit.derivative().band(date))
        line += f"   {name}: {lower:.2f} to {upper:.2f}"
    print(line)

figure, axes = plt.subplots(2, 2, figsize=(12, 8), layout="constrained")
naive.plot(axes[0, 0]).set_title("weekly CO₂ and its trend")
bp.plots.residuals(naive, axes[0, 1]).set(
    title="a decade of its residuals: the seasons", xlim=pd.to_datetime(["1958", "1968"])
)
bp.plots.residuals(careful, axes[1, 1]).set_title("residuals of the yearly fit")
slopes = {"weeks as independent": naive.derivative(), "correlated years": careful.derivative()}
bp.plots.overlay(slopes, axes[1, 0], level=0.95)
axes[1, 0].set(title="growth rate", ylabel="ppm a day", ylim=(-0.002, 0.008))
per_year = axes[1, 0].secondary_yaxis("right", (lambda v: v * 365.25, lambda v: v / 365.25))
per_year.set_ylabel("ppm a year")
figure.savefig("mauna_loa.png", dpi=150)
