"""Noise that grows with x. The fit learns that, so the band of a new point grows with it."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(3)


def measure(x):
    return 1 + 2 * x - 0.15 * x**2 + rng.normal(0, 0.1 * np.exp(0.3 * x))


x, new_x = rng.uniform(0, 10, 150), np.linspace(0, 10, 400)
y, new_y = measure(x), measure(new_x)
constant = bp.fit(x, y, noise="plain")
varying = bp.fit(x, y)
print(varying.summary())
print(f"\nNoise at x = 0, 5 and 10: {varying.noise([0, 5, 10]).median().round(2)}")
draws = {"constant": constant.to_arviz(seed=0), "varying": varying.to_arviz(seed=0)}
print(f"\n{az.compare(draws)}\n")

figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, name, fit in zip(panels, ("Constant", "Varying"), (constant, varying), strict=True):
    lower, upper = fit.band(new_x, of="observation")
    left, right = ((lower < new_y) & (new_y < upper)).reshape(2, -1).mean(axis=1)
    print(f"{name} noise: the 95% band holds {left:.0%} of new points below 5, {right:.0%} above")
    fit.plot(ax)
    ax.set_title(f"{name} noise")
figure.savefig("varying_noise.png", dpi=150)
