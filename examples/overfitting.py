"""Overfit ten noisy points of sin 2πx, then cure it in three ways (after PRML §1.1)."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayespoly as bp

rng = np.random.default_rng(1)


def observe(count):
    x = np.linspace(0, 1, count)
    return x, np.sin(2 * np.pi * x) + rng.normal(0, 0.3, count)


x, y = observe(10)
more = observe(100)
test = observe(1000)

fits = {f"degree {degree}": bp.least_squares.fit(x, y, degree) for degree in (0, 1, 3, 9)}
coefficients = pd.DataFrame({name: pd.Series(fit.coef, fit.terms) for name, fit in fits.items()})
print("Least-squares coefficients, which explode at degree 9")
print(coefficients.to_string(na_rep="", float_format="{:.2f}".format))

fits["degree 9, ridge 0.001"] = bp.least_squares.ridge(x, y, 9, penalty=0.001)
fits["degree 9, 100 points"] = bp.least_squares.fit(*more, 9)
fits["degrees up to 9, Bayesian"] = bp.fit(x, y, range(10))

print(f"\n{'RMS error (the noise is 0.3)':30}training    test")
for name, fit in fits.items():
    training = more if "100 points" in name else (x, y)
    errors = [bp.metrics.rmse(ys, fit.predict(xs)) for xs, ys in (training, test)]
    print(f"{name:30}{errors[0]:8.3f}{errors[1]:8.3f}")

figure, axes = plt.subplots(3, 3, figsize=(11, 9), layout="constrained")
for ax, (name, fit) in zip(axes.flat, fits.items(), strict=False):
    ax.plot(test[0], np.sin(2 * np.pi * test[0]), "--", color="C2", label="sin 2πx")
    fit.plot(ax, level=0.95 if "Bayesian" in name else None, label="fit", legend=ax is axes[0, 0])
    ax.set(title=name, ylim=(-2, 2))

bp.plots.error_by_degree(bp.compare(x, y, range(10), test=test)[["rmse", "test_rmse"]], axes[2, 1])
ridges = [bp.least_squares.ridge(x, y, 9, penalty) for penalty in np.exp(np.arange(-34, 3, 2))]
bp.plots.error_by_penalty(ridges, axes[2, 2], test=test)
axes[2, 1].set_title("least squares")
axes[2, 2].set_title("ridge at degree 9")
figure.savefig("overfitting.png", dpi=150)
