"""From replicated standards to detection limits, unknowns and code for the instrument.

The data are simulated: an absorbance that bends a little towards the highest standard.
"""

import matplotlib.pyplot as plt
import numpy as np

import bayespoly as bp

rng = np.random.default_rng(3)


def measure(concentration):
    absorbance = 0.012 + 0.1 * concentration - 0.0015 * concentration**2
    return rng.normal(absorbance, 0.004)


standards = np.repeat([0.0, 0.5, 1, 2, 4, 6, 8, 10], 3)
absorbances = measure(standards)
fit = bp.fit(standards, absorbances)
print(fit.summary(), end="\n\n")

# Each sample is measured twice, which lowers the limits.
limits = fit.detection_limits(replicates=2)
for name, limit in limits._asdict().items():
    print(f"{name} limit: {limit:.2f} mg/L")

truths = {"blank": 0.0, "trace": 0.2, "inflow": 6.4, "outflow": 6.1, "spill": 11.5}
readings = [measure(np.full(2, truth)).mean() for truth in truths.values()]
unknowns = fit.inverse(readings, replicates=2)
print()
for name, found in zip(truths, unknowns, strict=True):
    lower, upper = found.interval()
    if found.median() < limits.decision:
        remark = ", not detected"
    elif found.median() < limits.quantification:
        remark = ", detected but below the quantification limit"
    else:
        remark = ", extrapolated" if found.extrapolated else ""
    print(f"{name}: {found.median():.2f} mg/L, 95% interval {lower:.2f} to {upper:.2f}{remark}")

inflow, outflow = unknowns[2:4].rvs(4000, seed=0).T
print(f"removed: {np.mean(inflow - outflow):.2f} ± {np.std(inflow - outflow):.2f} mg/L\n")

dense = np.linspace(0, 10, 200)
print(bp.least_squares.fit(fit.predict(dense), dense, 4).export("c", name="concentration"))
print(fit.export("excel"))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
fit.plot(left)
left.set(xlabel="concentration (mg/L)", ylabel="absorbance", title="calibration")
grid = np.linspace(-0.2, 0.7, 400)
for name, found in zip(("blank", "trace"), unknowns[:2], strict=True):
    right.fill_between(grid, found.pdf(grid), alpha=0.5, label=f"{name}, truly {truths[name]:g}")
for (name, limit), style in zip(limits._asdict().items(), (":", "--", "-"), strict=True):
    right.axvline(limit, color="black", linestyle=style, linewidth=1, label=f"{name} limit")
right.set(xlabel="concentration (mg/L)", ylabel="probability density", title="near the blank")
right.legend(fontsize="small", edgecolor="none", loc="upper right")
figure.savefig("laboratory.png", dpi=150)
