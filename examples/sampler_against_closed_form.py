"""Fit one model twice, in closed form and by NUTS, and check the chains with ArviZ."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(0)
x = rng.uniform(0, 4, 40)
y = 1 + 3 * x - 0.5 * x**2 + rng.normal(0, 0.4, len(x))

exact = bp.fit(x, y)
sampled = bp.sample(x, y, seed=0)
print(sampled.summary())
print(f"\nClosed form: coefficients {exact.coef.round(3)}, log evidence {exact.log_evidence:.3f}")
print(f"\n{az.summary(sampled.idata, var_names=['coef', 'sigma'])}")

figure, (curves, trace, density) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
sampled.plot(curves)
grid = np.linspace(x.min(), x.max(), 200)
edges = curves.plot(grid, np.transpose(exact.band(grid)), "k:")
edges[0].set_label("95% band in closed form")
curves.legend()
curves.set_title("The sampled fit")

chains = sampled.idata.posterior["coef"].sel(term="x^2").values
trace.plot(chains.T, linewidth=0.4, alpha=0.7)
trace.set(xlabel="draw", ylabel="coefficient of x²", title="Four chains")

independent = exact.to_arviz(draws=50_000, seed=0).posterior["coef"].sel(term="x^2").values
bins = np.linspace(chains.min(), chains.max(), 40)
density.hist(chains.ravel(), bins, density=True, alpha=0.5, label="NUTS")
density.hist(independent.ravel(), bins, density=True, histtype="step", color="k", label="exact")
density.set(xlabel="coefficient of x²", ylabel="probability density", title="Its posterior")
density.legend()
figure.savefig("sampler_against_closed_form.png", dpi=150)
