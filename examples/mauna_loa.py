"""The trend and growth rate of CO2 at Mauna Loa, whose weeks are far from independent.

The weekly record of Keeling and Whorf, 1958 to 2001, comes with statsmodels.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from statsmodels.datasets import co2

import bayespoly as bp

weekly = co2.load_pandas().data["co2"].rename("CO2 (ppm)").rename_axis("date")
print(f"{len(weekly):,} weeks, of which {weekly.isna().sum()} are missing\n")

naive = bp.fit(weekly.index, weekly, noise="plain", missing="drop")
learnt = bp.fit(weekly.index, weekly, missing="drop")
print(learnt)

# Dates are counted in days, so the slope is per day.
print("\nGrowth in ppm a year, with 95% bands")
for date in pd.to_datetime(["1965", "1980", "1995"]):
    line = f"{date.year}"
    for name, fit in (("weeks as independent", naive), ("learnt noise", learnt)):
        lower, upper = 365.25 * np.array(fit.derivative().band(date))
        line += f"   {name}: {lower:.2f} to {upper:.2f}"
    print(line)

figure, axes = plt.subplots(2, 2, figsize=(12, 8), layout="constrained")
learnt.plot(axes[0, 0]).set_title("weekly CO₂ and its trend")
bp.plots.residuals(naive, axes[0, 1]).set(
    title="weeks as independent: the seasons remain", xlim=pd.to_datetime(["1958", "1968"])
)
bp.plots.residuals(learnt, axes[1, 1]).set(
    title="learnt noise: each week given the others", xlim=pd.to_datetime(["1958", "1968"])
)
slopes = {"weeks as independent": naive.derivative(), "learnt noise": learnt.derivative()}
bp.plots.overlay(slopes, axes[1, 0], level=0.95)
axes[1, 0].set(title="growth rate", ylabel="ppm a day", ylim=(-0.002, 0.008))
per_year = axes[1, 0].secondary_yaxis(
    "right", functions=(lambda v: v * 365.25, lambda v: v / 365.25)
)
per_year.set_ylabel("ppm a year")
figure.savefig("mauna_loa.png", dpi=150)
