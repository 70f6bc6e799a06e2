"""Simulation-based calibration of `bp.sample` under the default prior.

    python tests/benchmarks/sampler_calibration.py [--repeats 200] [--models normal student ...]

Each repeat draws a degree, a curve and the noise from the prior, simulates 40 points, and notes
where each truth falls in its posterior. If the sampler is right those ranks are uniform, and the
best degree is the true one as often as it claims. The intercept and the size of the noise have
improper priors, but no rank depends on them, so they are fixed.
"""

import argparse
import warnings

import numpy as np
from numpy.polynomial.chebyshev import chebval
from scipy import stats

import bayespoly as bp
from bayespoly._model.selection import prior_weights
from bayespoly.priors._smooth import DECAYS, LEVELS

POINTS, DEGREES, AT, X_SIGMA = 40, np.arange(4), 0.8, 0.03
MODELS = {
    "normal": {},
    "student": {"likelihood": "student"},
    "varying": {"noise_degree": 2},
    "student+varying": {"likelihood": "student", "noise_degree": 1},
    "x_errors": {"x_sigma": X_SIGMA, "sigma": 1},
}


def simulate(options, rng):
    """The data; and the true degree, and the curve, noise and a new observation at `AT`."""
    chances = prior_weights(DEGREES, None)
    degree = rng.choice(DEGREES, p=chances / chances.sum())
    cells = [(level, decay) for level in LEVELS for decay in DECAYS]
    level, decay = rng.choice(cells, p=np.exp(bp.priors.Smooth.log_weights(POINTS, degree)))
    coef = np.append(0, rng.normal(0, np.exp((level - decay * np.arange(degree)) / 2)))
    log_noise = np.append(0, rng.normal(0, 1 / np.arange(1, options.get("noise_degree", 0) + 1)))
    dof = 1 + rng.gamma(2, 10) if "likelihood" in options else 1e12

    x = rng.normal(size=POINTS)
    x = 2 * (x - x.min()) / np.ptp(x) - 1
    true = x
    if "x_sigma" in options:  # Given the measured x, for true x that are normal too.
        trust = 1 - X_SIGMA**2 / x.var()
        true = rng.normal(x.mean() + trust * (x - x.mean()), X_SIGMA * np.sqrt(trust))
    curve, scale = chebval([*true, AT], coef), np.exp(chebval([*x, AT], log_noise))
    y = curve + scale * rng.standard_t(dof, POINTS + 1)
    return x, y[:-1], (degree, curve[-1], scale[-1], y[-1])


def repeat(options, rng):
    while True:
        x, y, (degree, curve, scale, new) = simulate(options, rng)
        # Rounding would hide the noise. Choosing by the data alone leaves the ranks uniform.
        if np.std(y - np.polyval(np.polyfit(x, y, DEGREES.max()), x)) > 1e-11 * np.std(y):
            break
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        fit = bp.sample(x, y, DEGREES, seed=rng, progress=False, cores=1, **options)
    noise = np.nan if "sigma" in options else fit.noise(AT).cdf(scale)
    ranks = fit.curve(AT).cdf(curve), noise, fit.predictive(AT).cdf(new)
    return *ranks, fit.degree == degree, fit.selection.probability.max(), bool(warned)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    print("Coverage of the 95% interval (and the Kolmogorov-Smirnov p of the ranks)")
    print(f"{'model':16}{'curve':>14}{'noise':>14}{'new point':>14}  degree right, claimed  warned")
    for name in arguments.models:
        seeds = range(arguments.repeats)
        results = np.array([repeat(MODELS[name], np.random.default_rng(s)) for s in seeds], float)
        *ranks, right, claimed, warned = results.T
        cells = "".join(
            f"{np.mean(abs(r - 0.5) < 0.475):7.3f} ({stats.kstest(r, 'uniform').pvalue:.2f})"
            if np.isfinite(r).all()
            else f"{'stated':>14}"
            for r in ranks
        )
        print(
            f"{name:16}{cells}{right.mean():14.2f},{claimed.mean():8.2f}{warned.sum():8.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
