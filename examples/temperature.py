"""Yield against temperature: gradient descent, beside the exact and the Bayesian fit."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import bayespoly as bp

runs = pd.read_csv(Path(__file__).parent / "data" / "temperature.csv")
x, y = runs["temperature"], runs["yield"]

line = bp.least_squares.gradient_descent(x, y, 1, rate=0.1)
quadratic = bp.least_squares.gradient_descent(x, y, 2, rate=0.1)
bayesian = bp.fit(x, y)
fits = {
    "line, gradient descent": line,
    "line, exact": bp.least_squares.fit(x, y, 1),
    "quadratic, gradient descent": quadratic,
    "quadratic, exact": bp.least_squares.fit(x, y, 2),
    f"Bayesian, degree {bayesian.degree}": bayesian,
}

print(f"{'':28}{'RMS':>6}  coefficients of 1, t, t^2")
for name, fit in fits.items():
    coefficients = " ".join(f"{value:9.5f}" for value in fit.coef)
    print(f"{name:28}{bp.metrics.rmse(y, fit.predict(x)):6.3f} {coefficients}")
print(f"\nDescent took {line.iterations:,} and {quadratic.iterations:,} iterations.")
print("The Bayesian curve bends less: on 15 noisy points, its prior still counts.")

figure, axes = plt.subplots(1, 3, figsize=(13, 4.2), layout="constrained")
descents = {"line": line, "quadratic": quadratic}
bp.plots.cost(descents, axes[0]).set_title("cost of gradient descent")
bp.plots.overlay(descents, axes[1]).set_title("where it arrives")
exact = fits["quadratic, exact"]
bp.plots.overlay({"exact quadratic": exact, "Bayesian": bayesian}, axes[2], level=0.95)
axes[2].set_title("with 95% bands")
figure.savefig("temperature.png", dpi=150)
