"""Several inputs: error, coverage and time, beside a Gaussian process with a length per input.

    python tests/benchmarks/several_inputs.py [design] [unseen] [concrete] [speed] [--no-peer]

Error is the RMS error over the function's standard deviation, at new points in the data's box, as
a geometric mean over the repeats. Coverage is that of the function by the 95% band.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayespoly as bp

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import simulators as f

#: The function, its inputs, the rows, and the noise. The prior was tuned on "design" alone.
STUDIES = {
    "design": [
        (f.ishigami, 3, 100, 0), (f.ishigami, 3, 300, 0), (f.borehole, 8, 80, 0),
        (f.borehole, 8, 300, 0), (f.friedman, 10, 100, 1), (f.friedman, 10, 300, 1),
        (f.sine, 8, 300, 0.1), (f.damped, 2, 25, 0.05),
    ],
    "unseen": [
        (f.circuit, 6, 100, 0), (f.piston, 7, 150, 0), (f.wing, 10, 100, 0),
        (f.wing, 10, 150, 5), (f.branin, 2, 40, 0), (f.branin, 6, 100, 3), (f.franke, 2, 100, 0.02),
    ],
}  # fmt: skip


def polynomial(x, y, new):
    fit = bp.fit(x, y)
    return fit.predict(new), *fit.band(new)


def gaussian_process(x, y, new):
    lengths = RBF(np.full(x.shape[1], 3.0), (0.1, 1e3))
    kernel = ConstantKernel(1, (1e-2, 1e5)) * lengths + WhiteKernel(0.01, (1e-9, 1))
    process = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0
    )
    mean, std = make_pipeline(StandardScaler(), process).fit(x, y).predict(new, return_std=True)
    half = 1.96 * np.sqrt(np.maximum(std**2 - process.kernel_.k2.noise_level * y.var(), 0))
    return mean, mean - half, mean + half


def score(method, function, inputs, count, sigma):
    found = []
    for seed in range(100, 102 if count > 200 else 104 if count > 50 else 120):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=(count, inputs))
        y = function(x) + rng.normal(0, sigma, count)
        new = rng.uniform(x.min(axis=0), x.max(axis=0), (1000, inputs))
        start, truth = time.perf_counter(), function(new)
        mean, lower, upper = method(x, y, new)
        error = np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()
        covered = np.mean((lower <= truth) & (truth <= upper))
        found.append((np.log(error), covered, time.perf_counter() - start))
    error, coverage, seconds = np.mean(found, axis=0)
    return {"error": np.exp(error), "coverage": coverage, "seconds": seconds}


def simulate(study, methods):
    ratios = []
    for case in STUDIES[study]:
        scores = [score(method, *case) for method in methods]
        ratios.append(scores[0]["error"] / scores[-1]["error"])
        cells = ("{error:.2g}; {coverage:.2f} | {seconds:.2f} s".format(**each) for each in scores)
        print(f"| {case[0].__name__} | {' | '.join([*map(str, case[1:]), *cells])} |", flush=True)
    print(f"Ratio of errors: geometric mean {np.exp(np.log(ratios).mean()):.2g}, ", end="")
    print(f"median {np.median(ratios):.2g}")


def concrete():
    data = pd.read_csv(Path(os.environ["BAYESPOLY_REFERENCE_DATA"]) / "real" / "concrete.csv")
    y, x, errors = data.pop("compressive_strength").to_numpy(), data.to_numpy(float), []
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        errors += list(bp.fit(x[train], y[train]).predict(x[test]) - y[test])
    print(f"Five-fold RMS error: {np.sqrt(np.mean(np.square(errors))):.3g}")


def speed():
    def timed(name, call):
        start, result = time.perf_counter(), call()
        print(f"{name}: {time.perf_counter() - start:.2g} s", flush=True)
        return result

    rng = np.random.default_rng(0)
    for count, inputs in ((1000, 10), (100_000, 10), (2000, 100), (3000, 61)):
        x = rng.uniform(size=(count, inputs))
        y, degree = f.friedman(x) + rng.normal(size=count), 2 if inputs == 61 else None
        fit = timed(f"{count:,} rows of {inputs} inputs", lambda: bp.fit(x, y, degree))  # noqa: B023
    timed("its maximum, at degree 2", fit.maximum)
    timed("its simultaneous band", lambda: fit.band(x[:100], simultaneous=True))


def main(arguments):
    warnings.simplefilter("ignore")  # The peer warns of its optimiser.
    methods = [polynomial] + [gaussian_process] * ("--no-peer" not in arguments)
    bp.fit(np.eye(9)[:, :2].cumsum(axis=0), np.arange(9.0)).maximum()  # Loads the kernels.
    for study in [a for a in arguments if a != "--no-peer"] or [*STUDIES, "concrete", "speed"]:
        print(f"\n{study}")
        if study in STUDIES:
            simulate(study, methods)
        else:
            {"concrete": concrete, "speed": speed}[study]()


if __name__ == "__main__":
    main(sys.argv[1:])
