"""A response surface in two inputs, and the settings that give the highest yield.

The data are simulated: 36 runs of a reaction whose yield peaks at 87 minutes and 176 degrees.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayespoly as bp

rng = np.random.default_rng(0)
truth = {"time": 87, "temperature": 176}
levels = [np.linspace(70, 100, 6), np.linspace(160, 190, 6)]
runs = pd.MultiIndex.from_product(levels, names=list(truth)).to_frame(index=False)
u, v = (runs["time"] - truth["time"]) / 8, (runs["temperature"] - truth["temperature"]) / 7
runs["yield"] = 84 - u**2 - v**2 - 0.6 * u * v + rng.normal(0, 0.6, len(runs))

fit = bp.fit(runs[["time", "temperature"]], runs["yield"])
print(fit.summary())

peak = fit.maximum()
print(f"\nProbability that the peak is inside the tested range: {peak.probability_interior:.2f}")
answers = {name: (peak.x[name], truth[name]) for name in truth} | {"yield": (peak.y, 84)}
for name, (answer, true) in answers.items():
    lower, upper = answer.interval()
    print(f"{name:12}{answer.median():6.1f} (95%: {lower:.1f} to {upper:.1f}; truly {true})")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
fit.plot(left)
right.plot(*peak.x.rvs(1000, seed=0).T, ".", markersize=3, alpha=0.4, label="posterior draws")
right.plot(*truth.values(), "*", color="C3", markersize=14, label="true peak")
right.set(title="where the peak may be", xlabel="time", ylabel="temperature")
right.legend()
figure.savefig("response_surface.png", dpi=150)
