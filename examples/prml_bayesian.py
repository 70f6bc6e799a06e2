"""The Bayesian curve fit of Bishop's Pattern Recognition and Machine Learning, chapter 3."""

import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(1)
x = (0.1 + 0.618 * np.arange(25)) % 1  # Each new point falls in a gap between the earlier ones.
y = np.sin(2 * np.pi * x) + rng.normal(0, 0.3, 25)
prior = bp.priors.Gaussian(alpha=5e-3, beta=11.1)

figure, axes = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
grid = np.linspace(0, 1, 200)


def show(fit, ax, title, **options):
    ax.plot(grid, np.sin(2 * np.pi * grid), "--", color="C2", label="sin 2πx")
    fit.plot(ax, span=(0, 1), legend=ax is axes[0, 2], **options)
    ax.set(title=title, ylim=(-3, 3))


# The predictive band narrows as points arrive, but never below the noise, 1/√β = 0.3.
print("points  predictive standard deviation, averaged over 0 to 1")
for ax, count in zip(axes[0], (2, 6, 25), strict=True):
    fit = bp.fit(x[:count], y[:count], 9, prior=prior)
    print(f"{count:6}  {fit.predictive(grid).std().mean():.3f}")
    show(fit, ax, f"{count} points")

few = bp.fit(x[:6], y[:6], 9, prior=prior)
show(few, axes[1, 0], "posterior curves, 6 points", level=None, samples=12, seed=1)

by_degree = bp.fit(x, y, range(10), prior=prior, degree_prior=np.ones(10))
print("\nlog evidence of degrees 0 to 9:", *by_degree.selection.log_evidence.round(1))
print("The evidence chooses degree", by_degree.degree)
bp.plots.evidence(by_degree, axes[1, 1]).set_title("evidence, 25 points")

# Left out, α and β are found by maximising the evidence.
tuned = bp.fit(x, y, 9, prior=bp.priors.Gaussian())
alpha, beta, gamma = (tuned.hyperparameters[name] for name in ("alpha", "beta", "gamma"))
print(f"\nBy evidence: alpha = {alpha:.2g}, beta = {beta:.3g}; {gamma:.1f} effective parameters")
show(tuned, axes[1, 2], f"by evidence: α = {alpha:.2g}, β = {beta:.3g}")
figure.savefig("prml_bayesian.png", dpi=150)
