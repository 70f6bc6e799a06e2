"""Simulation-based calibration of the closed form: python tests/benchmarks/calibration.py

Curves are drawn from the prior and data from the curves. If the posterior is right, the truth's
quantile in it is uniform. The constant term and σ have improper priors, but shifting or scaling y
changes no quantile, so they are held at 0 and 1.
"""

import numpy as np
import pandas as pd
from numpy.polynomial import Chebyshev, Polynomial
from scipy import stats

import bayespoly as bp
from bayespoly.priors._smooth import DECAYS, LEVELS

TRIALS = 2000
DEGREES = np.arange(9)


def smooth_curve(rng, x, degree=None):
    if degree is None:
        degree = rng.choice(DEGREES, p=1 / (DEGREES + 1) / (1 / (DEGREES + 1)).sum())
    weights = np.exp(bp.priors.Smooth.log_weights(len(x), degree))
    level, decay = divmod(rng.choice(len(weights), p=weights), len(DECAYS))
    spread = np.exp((LEVELS[level] - DECAYS[decay] * np.arange(degree)) / 2)
    if spread.max(initial=0) > 1e12:  # In float64 the noise would be lost.
        return smooth_curve(rng, x, degree)
    return Chebyshev([0, *rng.normal(0, spread)], [x.min(), x.max()])


def cubic(rng, x):
    return smooth_curve(rng, x, 3)


def gaussian_cubic(rng, x):
    return Polynomial(rng.normal(0, 10, 4))


MODELS = {
    "Smooth, degree 3": (cubic, {"degree": 3}),
    "Smooth, degree 3, known σ": (cubic, {"degree": 3, "sigma": 1}),
    "Smooth, degree chosen": (smooth_curve, {"degree": DEGREES}),
    "Gaussian, degree 3": (gaussian_cubic, {"degree": 3, "prior": bp.priors.Gaussian(0.01, 1)}),
    "Flat, degree 3": (gaussian_cubic, {"degree": 3, "prior": bp.priors.Flat()}),
}


def quantiles(rng, count, draw_curve, options):
    x, new = rng.uniform(size=count), rng.uniform()
    curve = draw_curve(rng, x)
    fit = bp.fit(x, curve(x) + rng.normal(size=count), **options)
    return {
        "curve": fit.curve(new).cdf(curve(new)),
        "beyond": fit.curve(1.25).cdf(curve(1.25)),
        "observation": fit.predictive(new).cdf(curve(new) + rng.normal()),
    }


def main():
    rng, rows = np.random.default_rng(0), {}
    for name, model in MODELS.items():
        for count in (8, 40):
            found = pd.DataFrame([quantiles(rng, count, *model) for _ in range(TRIALS)])
            for quantity, values in found.items():
                rows[name, count, quantity] = {
                    "in 50%": (abs(values - 0.5) < 0.25).mean(),
                    "in 95%": (abs(values - 0.5) < 0.475).mean(),
                    "p uniform": stats.kstest(values, "uniform").pvalue,
                }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
