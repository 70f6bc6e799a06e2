"""Smooth curves under noise of seven kinds, with each fit's error and its band's coverage."""

import itertools

import numpy as np
from scipy.signal import lfilter
from sklearn.model_selection import KFold

CURVES = [
    lambda x: x,
    lambda x: (x - 0.3) ** 2,
    lambda x: (x - 0.1) * (x - 0.5) * (x - 0.8),
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.exp(3 * x),
    lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
    lambda x: np.log(x + 0.05),
    lambda x: np.sin(11 * x + 1) * np.exp(-x),
]
#: Curves that played no part in choosing the priors.
UNSEEN = [
    lambda x: 2 - 3 * x,
    lambda x: np.tanh(6 * x - 2),
    lambda x: np.sqrt(x + 0.1),
    lambda x: x / (0.15 + x),
    lambda x: np.exp(-(((x - 0.4) / 0.2) ** 2)),
    lambda x: x**4 - x,
    lambda x: np.cos(9 * x**2),
    lambda x: np.exp(-4 * x) + 0.3 * x,
]
RATIOS = 2, 10, 100


def autoregressive(rho):
    def draw(x, rng):
        steps = rng.standard_normal(len(x)) * np.sqrt(1 - rho**2)
        steps[0] /= np.sqrt(1 - rho**2)
        return lfilter([1], [1, -rho], steps)

    return draw


def blunders(x, rng):
    noise, count = rng.standard_normal(len(x)), round(0.05 * len(x))
    rows = rng.choice(len(x), count, replace=False)
    noise[rows] += rng.choice([-1, 1], count) * rng.uniform(8, 40, count)
    return noise


def lognormal(x, rng, s=0.75):
    mean = np.exp(s**2 / 2)
    return (rng.lognormal(0, s, len(x)) - mean) / (mean * np.sqrt(np.expm1(s**2)))


def triplicates(x, rng):
    shared = rng.standard_normal(len(x) // 3).repeat(3)
    return np.sqrt(0.9) * shared + np.sqrt(0.1) * rng.standard_normal(len(x))


NOISES = {
    "clean": lambda x, rng: rng.standard_normal(len(x)),
    "AR(1), 0.5": autoregressive(0.5),
    "AR(1), 0.8": autoregressive(0.8),
    "growing": lambda x, rng: np.exp(2.3 * x) / 4.6 * rng.standard_normal(len(x)),
    "blunders": blunders,
    "Student-t, 3": lambda x, rng: rng.standard_t(3, len(x)) / np.sqrt(3),
    "lognormal": lognormal,
    "triplicates": triplicates,
}


def cases(kind, n, repeats=4, seed=0, curves=CURVES):
    """(x, y, the true curve) for each curve and ratio of its size to the noise's, which is 1."""
    rng = np.random.default_rng([seed, n, list(NOISES).index(kind)])
    for curve, ratio, repeat in itertools.product(curves, RATIOS, range(repeats)):
        x = np.linspace(0, 1, n)
        if kind == "triplicates":
            x = np.linspace(0, 1, n // 3).repeat(3)
        elif repeat % 2 and not kind.startswith("AR"):
            x = np.sort(rng.uniform(size=n))
        scale = ratio / curve(np.linspace(0, 1, 200)).std()
        yield x, scale * curve(x) + NOISES[kind](x, rng), lambda x, c=curve, s=scale: s * c(x)


def score(fit, x, truth):
    """The mean squared error at the data's x, and the share of those x where the band holds."""
    lower, upper = fit.band(x)
    true = truth(x)
    return np.mean((fit.predict(x) - true) ** 2), np.mean((lower <= true) & (true <= upper))


def cell(fitter, kind, n, **options):
    """The geometric mean of the cases' mean errors, the mean coverage, and the fits."""
    fits = [(fitter(x, y), x, truth) for x, y, truth in cases(kind, n, **options)]
    errors, coverage = np.array([score(*each) for each in fits]).T
    by_case = errors.reshape(-1, options.get("repeats", 4)).mean(axis=1)
    return np.exp(np.log(by_case).mean()), coverage.mean(), [fit for fit, *_ in fits]


def held_out(fitter, x, y, seed=0):
    """The RMS error and the mean log density of ten-fold cross-validation."""
    errors, densities = np.empty((2, len(y)))
    for train, test in KFold(10, shuffle=True, random_state=seed).split(x):
        fit = fitter(x[train], y[train])
        errors[test] = fit.predict(x[test]) - y[test]
        densities[test] = fit.predictive(x[test]).logpdf(y[test])
    return np.sqrt(np.mean(errors**2)), densities.mean()
