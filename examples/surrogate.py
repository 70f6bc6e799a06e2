"""A surrogate of a simulator, and a ranking of its inputs.

The simulator is the borehole function (Harper and Gupta, 1983): the flow of water through a well
between two aquifers, in cubic metres a year.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import qmc

import bayespoly as bp

RANGES = {
    "radius": (0.05, 0.15),
    "reach": (100, 50_000),
    "upper_transmissivity": (63_070, 115_600),
    "upper_head": (990, 1110),
    "lower_transmissivity": (63.1, 116),
    "lower_head": (700, 820),
    "length": (1120, 1680),
    "conductivity": (9855, 12_045),
}


def simulate(x):
    log, upper = np.log(x.reach / x.radius), x.upper_transmissivity
    well = 2 * x.length * upper / (log * x.radius**2 * x.conductivity)
    resistance = log * (1 + well + upper / x.lower_transmissivity)
    return (2 * np.pi * upper * (x.upper_head - x.lower_head) / resistance).rename("flow")


def design(count, seed):
    shares = qmc.LatinHypercube(len(RANGES), seed=seed).random(count)
    return pd.DataFrame(
        qmc.scale(shares, *zip(*RANGES.values(), strict=True)), columns=list(RANGES)
    )


runs, new = design(120, seed=0), design(2000, seed=1)
fit = bp.fit(runs, simulate(runs))
truth, (lower, upper) = simulate(new), fit.band(new)
error = np.sqrt(np.mean((fit.predict(new) - truth) ** 2)) / truth.std()
print(f"{len(fit.terms)} terms from {len(runs)} runs. On {len(new):,} new runs, the RMS error is")
held = truth.between(lower, upper).mean()
print(f"{error:.2%} of the spread, and the 95% band holds {held:.0%}.\n")
print(fit.sobol().sort_values("total", ascending=False).round(3).to_string())

well = fit.at(runs.mean().drop("radius").to_dict())
radius = well.inverse(100).median()
print(f"\nWith the other inputs at their means, a flow of 100 needs a radius of {radius:.4f}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
bp.plots.sobol(fit, left)
well.plot(right)
right.set_title("the other inputs at their means")
figure.savefig("surrogate.png", dpi=150)
