"""The accuracy study: error, coverage and choice of degree, beside four other methods.

    python tests/benchmarks/accuracy.py [design] [unseen] [gaps] [clusters] [surfaces] [real]

Error is the geometric mean, over cells, of the mean squared error over σ² inside the data's range.
Coverage is that of the true curve by the 95% band. "Beyond" is the median of the largest error,
in σ, up to a quarter of the range outside. Real data are scored by ten-fold cross-validation.
"""

import itertools
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, j0
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import bayespoly as bp

REPEATS = 6
#: Each curve with its true degree, where that is scored. The default prior was designed on these.
DESIGN = [
    (lambda x: np.sin(2 * np.pi * x), None),
    (lambda x: np.exp(3 * x), None),
    (lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2), None),
    (lambda x: np.log(x + 0.05), None),
    (lambda x: expit(12 * (x - 0.4)), None),
    (lambda x: np.sin(11 * x + 1) * np.exp(-x), None),
    (lambda x: x, 1),
    (lambda x: (x - 0.3) ** 2, 2),
    (lambda x: (x - 0.1) * (x - 0.5) * (x - 0.8), 3),
    (lambda x: x + 0.02 * x**2, None),
]
#: Nothing was tuned on these.
UNSEEN = [
    (lambda x: x / (0.2 + x), None),
    (lambda x: np.exp(-(((x - 0.6) / 0.15) ** 2)), None),
    (lambda x: j0(10 * x), None),
    (lambda x: np.sqrt(x + 0.02), None),
    (lambda x: np.exp(-4 * x) - np.exp(-9 * x), None),
    (lambda x: np.cos(8 * x**2), None),
    (lambda x: np.hypot(x - 0.35, 0.1), None),
    (lambda x: 3 - 2 * x, 1),
    (lambda x: x * (1.3 - x), 2),
    (lambda x: (2 * x - 0.9) ** 4 - (2 * x - 0.9) ** 2 + 0.3 * x, 4),
]
SURFACES = [
    (lambda a, b: a - 2 * b, 1),
    (lambda a, b: -((a - 0.6) ** 2) - 2 * (b - 0.4) ** 2 + a * b, 2),
    (lambda a, b: np.sin(3 * a) * np.cos(4 * b), None),
    (lambda a, b: np.exp(a + b**2), None),
    (lambda a, b: np.exp(-5 * ((a - 0.5) ** 2 + (b - 0.3) ** 2)), None),
]
REAL = {
    "auto": ("horsepower", "mpg"),
    "cars": ("speed", "dist"),
    "lidar": ("range", "logratio"),
    "mcycle": ("times", "accel"),
    "crystal": ("time", "weight"),
    "arsenic": ("actual", "measured"),
}


def even(rng, n):
    return np.linspace(0, 1, n)[:, None]


def uniform(rng, n):
    return rng.uniform(size=(n, 1))


def with_gap(rng, n):
    x = rng.uniform(0, 0.7, (n, 1))
    return x + 0.3 * (x > rng.uniform(0.2, 0.5))


def clustered(rng, n):
    return (np.resize(np.linspace(0.05, 0.95, 5), n) + rng.normal(0, 0.02, n)).clip(0, 1)[:, None]


def square(rng, n):
    return rng.uniform(size=(n, 2))


STUDIES = {
    "design": (DESIGN, [even, uniform], [10, 25, 100]),
    "unseen": (UNSEEN, [even, uniform], [10, 25, 100]),
    "gaps": (UNSEEN, [with_gap], [10, 25, 100]),
    "clusters": (UNSEEN, [clustered], [10, 25, 100]),
    "surfaces": (SURFACES, [square], [25, 100]),
}


def answers(fit, new, of):
    return fit.predict(new), *fit.band(new, of=of), fit.degree


def degrees_up_to(limit, x):
    """Those that leave at least two residual degrees of freedom."""
    most = min(len(x) - 2, len(np.unique(x, axis=0)))
    terms = [d + 1 if x.shape[1] == 1 else (d + 1) * (d + 2) // 2 for d in range(limit + 1)]
    return [d for d, count in enumerate(terms) if count <= most]


def least_squares(criterion):
    def method(x, y, new, of):
        return answers(
            bp.least_squares.select(x, y, degrees_up_to(20, x), criterion=criterion), new, of
        )

    return method


def normal_band(mean, variance, noise_variance, of, degree):
    half_width = 1.96 * np.sqrt(np.maximum(variance - (of == "curve") * noise_variance, 0))
    return mean, mean - half_width, mean + half_width, degree


def bayesian_ridge(x, y, new, of):
    def model(degree):
        features = PolynomialFeatures(degree, include_bias=False)
        return make_pipeline(StandardScaler(), features, BayesianRidge(compute_score=True)).fit(
            x, y
        )

    best = max(map(model, degrees_up_to(15, x)[1:]), key=lambda m: m[-1].scores_[-1])
    mean, std = best.predict(new, return_std=True)
    return normal_band(mean, std**2, 1 / best[-1].alpha_, of, best[1].degree)


def gaussian_process(x, y, new, of):
    kernel = ConstantKernel(1, (1e-3, 1e6)) * RBF(1, (1e-2, 1e3)) + WhiteKernel(0.1, (1e-8, 10))
    process = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=1, random_state=0
    )
    mean, std = make_pipeline(StandardScaler(), process).fit(x, y).predict(new, return_std=True)
    return normal_band(mean, std**2, process.kernel_.k2.noise_level * y.var(), of, None)


METHODS = {
    "bayespoly": lambda x, y, new, of: answers(bp.fit(x, y), new, of),
    "AICc": least_squares("aicc"),
    "leave-one-out": least_squares("loo"),
    "BayesianRidge": bayesian_ridge,
    "Gaussian process": gaussian_process,
}


def trials(curves, layouts, counts):
    """Each data set, with the points and the truth to judge it by."""
    rng = np.random.default_rng(0)
    cells = itertools.product(curves, layouts, counts, [2, 10, 300])
    for cell, ((curve, degree), layout, n, ratio) in enumerate(cells):
        for _ in range(REPEATS):
            x = layout(rng, n)
            low, span = x.min(axis=0), np.ptp(x, axis=0)
            grid = np.linspace(0, 1, 200)[:, None] if x.shape[1] == 1 else square(rng, 200)
            sigma = curve(*grid.T).std() / ratio
            outside = np.array([[-0.25], [-0.1], [1.1], [1.25]]) * np.ones(x.shape[1])
            new = low + span * np.vstack([grid, outside])
            y = curve(*x.T) + rng.normal(0, sigma, n)
            yield cell, x, y, new, curve(*new.T), sigma, degree


def simulate(method, study):
    rows = []
    for cell, x, y, new, truth, sigma, true_degree in trials(*STUDIES[study]):
        mean, lower, upper, degree = method(x, y, new, "curve")
        error, covered = (mean - truth) / sigma, (lower <= truth) & (truth <= upper)
        found = np.nan if None in (degree, true_degree) else degree == true_degree
        inside, outside = slice(-4), np.flatnonzero(np.isfinite(truth[-4:])) - 4
        rows.append(
            {
                "cell": cell,
                "error": np.mean(error[inside] ** 2),
                "coverage": covered[inside].mean(),
                "found": found,
                "beyond": abs(error[outside]).max(),
                "held": covered[outside].mean(),
            }
        )
    table = pd.DataFrame(rows, dtype=float)
    return {
        "error": np.exp(np.log(table.groupby("cell").error.mean()).mean()),
        "coverage": table.coverage.mean(),
        "true degree": table.found.mean(),
        "beyond": table.beyond.median(),
        "coverage beyond": table.held.mean(),
    }


def cross_validate(method):
    """RMS error on each data set's held-out points, and their coverage by the observation band."""
    scores, covered = {}, []
    for name, (x_name, y_name) in REAL.items():
        data = pd.read_csv(Path(os.environ["BAYESPOLY_REFERENCE_DATA"]) / "real" / f"{name}.csv")
        x, y, errors = data[[x_name]].to_numpy(float), data[y_name].to_numpy(float), []
        for train, test in KFold(10, shuffle=True, random_state=0).split(x):
            mean, lower, upper, _ = method(x[train], y[train], x[test], "observation")
            errors += list(mean - y[test])
            covered += list((lower <= y[test]) & (y[test] <= upper))
        scores[name] = np.sqrt(np.mean(np.square(errors)))
    return scores | {"coverage": np.mean(covered)}


def main(studies):
    warnings.simplefilter("ignore")  # The peers warn of their optimisers, and log(x) of x < 0.
    for study in studies:
        results = {
            name: cross_validate(method) if study == "real" else simulate(method, study)
            for name, method in METHODS.items()
        }
        print(
            f"\n{study}\n{pd.DataFrame(results).T.to_string(float_format='{:.4g}'.format)}",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or [*STUDIES, "real"])
