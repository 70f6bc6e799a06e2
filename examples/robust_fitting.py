"""A tenth of the points are gross errors. The default fit and Student-t noise both find them."""

import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(1)
x = np.linspace(0, 10, 80)
truth = 2 + 0.08 * (x - 1) * (x - 5) * (x - 9)
y = truth + rng.normal(0, 0.2, len(x))
spoilt = np.sort(rng.choice(len(x), 8, replace=False))
y[spoilt] += rng.uniform(4, 9, len(spoilt))

fits = {
    "Plain": bp.fit(x, y, noise="plain"),
    "Learnt": bp.fit(x, y),
    "Student-t": bp.sample(x, y, likelihood="student", seed=0),
}
print(fits["Learnt"].summary())
print(f"\nSpoilt rows: {spoilt}")

figure, panels = plt.subplots(1, 3, figsize=(12, 4), sharey=True, layout="constrained")
for ax, (name, fit) in zip(panels, fits.items(), strict=True):
    error, found = np.sqrt(np.mean((fit.predict(x) - truth) ** 2)), fit.outliers()
    print(f"{name} noise: the curve is off by {error:.3f} (root mean square); outliers {found}")
    ax.plot(x, y, ".", color="gray", label="data")
    ax.plot(x, fit.predict(x), label="fit")
    ax.fill_between(x, *fit.band(x), alpha=0.3, label="95% band of the curve")
    ax.plot(x, truth, "k:", label="true curve")
    ax.plot(x[found], y[found], "o", color="C3", fillstyle="none", label="outliers()")
    ax.set(xlabel="x", title=f"{name} noise: degree {fit.degree}")
panels[0].set_ylabel("y")
figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=5)
figure.savefig("robust_fitting.png", dpi=150)
