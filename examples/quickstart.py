"""Fit a yield against temperature, and let the evidence choose the degree."""

from pathlib import Path

import pandas as pd

import bayespoly as bp

runs = pd.read_csv(Path(__file__).parent / "data" / "temperature.csv")

fit = bp.fit(runs["temperature"], runs["yield"])
print(fit.summary())

lower, upper = fit.band(75, of="observation")
print(f"\nA new run at 75 degrees: {fit.predict(75):.2f} (95%: {lower:.2f} to {upper:.2f})")

fit.plot().figure.savefig("quickstart.png", dpi=150)
print("Saved quickstart.png")
