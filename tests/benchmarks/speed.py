"""Every public call beside its fastest peer, or a stated baseline.

    python tests/benchmarks/speed.py [headline] [fits] [calls] [many] [compare] [questions]
                                     [dask] [sampler]

A ratio above 1 means that bayespoly is faster. The time of a fit includes reading its result.
"""

import itertools
import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
import xarray as xr
from numpy.polynomial import Polynomial
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from timing import race

import bayespoly as bp
from bayespoly.sklearn import BayesianPolynomialRegressor

LAYOUTS = {
    "even": lambda rng, n: np.linspace(0, 1, n),
    "uniform": lambda rng, n: rng.uniform(size=n),
    "normal": lambda rng, n: rng.normal(0.5, 0.15, n),
    "log-spaced": lambda rng, n: np.geomspace(1e-4, 1, n),
    "clustered": lambda rng, n: rng.integers(0, 4, n) / 3 + rng.normal(0, 0.01, n),
}


def data(n, layout="uniform", noise=0.1):
    rng = np.random.default_rng(0)
    x = LAYOUTS[layout](rng, n)
    return x, np.sin(2 * np.pi * x) + rng.normal(0, noise, n)


def powers(x, degree):
    return np.vander(x, degree + 1, increasing=True)


def ridge_over_degrees(x, y):
    models = [BayesianRidge(compute_score=True).fit(powers(x, d)[:, 1:], y) for d in range(1, 16)]
    return max(models, key=lambda model: model.scores_[-1])


def new_process(code):
    data = "import numpy as np; x = np.linspace(0, 1, 100); y = np.sin(6 * x) + np.cos(999 * x) / 9"
    return lambda: subprocess.run([sys.executable, "-c", f"{data}; {code}"], check=True)


def race_bands(fit, x, y, count):
    new = np.linspace(x.min(), x.max(), count)
    peer = sm.OLS(y, powers(x, fit.degree)).fit()
    degrees = np.count_nonzero(fit.selection.plausible)
    race(
        f"band of {degrees} degree(s) at {count:,} points",
        lambda: fit.band(new),
        statsmodels=lambda: peer.get_prediction(powers(new, fit.degree)).conf_int(),
    )


def race_headline_fits(noise):
    fit = partial(bp.fit, noise=noise)
    x, y = data(10**6)
    for degree in (3, 9, None):
        race(
            f"degree {degree or 'chosen'}, 1e6 points, {noise}",
            lambda d=degree: fit(x, y, d).cov,
            polyfit=lambda d=degree: np.polyfit(x, y, d or 9, cov=True),
        )
    x, y = data(100)
    race(
        f"degree chosen, 100 points, {noise}",
        lambda: fit(x, y).cov,
        BayesianRidge_1_to_15=lambda: ridge_over_degrees(x, y),
    )
    race(
        f"degree 3, 100 points, {noise}",
        lambda: fit(x, y, 3).cov,
        BayesianRidge=lambda: BayesianRidge().fit(powers(x, 3)[:, 1:], y),
    )


def headline():
    race_headline_fits("auto")
    race_headline_fits("plain")
    x, y = data(100)
    race_bands(bp.fit(x, y, 3), x, y, 10**6)
    race_bands(bp.fit(x, y), x, y, 10**5)
    race(
        "a new process that imports and fits",
        new_process("import bayespoly as bp; bp.fit(x, y).coef"),
        scikit_learn=new_process(
            "from sklearn.linear_model import BayesianRidge as B; B().fit(np.vander(x, 4), y)"
        ),
    )


def race_fits(n, layout, weighted, degree):
    x, y = data(n, layout)
    weights = np.random.default_rng(1).uniform(1, 4, n) if weighted else None
    root = None if weights is None else np.sqrt(weights)
    race(
        f"{n:,} {layout}{', weighted' * weighted}, degree {'chosen' if degree is None else degree}",
        lambda: bp.fit(x, y, degree, weights=weights).coef,
        polyfit=lambda: np.polyfit(x, y, degree or 9, w=root, cov=True),
        Polynomial_fit=lambda: Polynomial.fit(x, y, degree or 9, w=root),
    )


def fits():
    """The peers give no band, and where we choose the degree they fit degree 9 alone."""
    for n, layout, weighted in itertools.product((30, 10**3, 10**5, 10**7), LAYOUTS, (False, True)):
        if layout != "uniform":
            race_fits(n, layout, weighted, 3)
            race_fits(n, layout, weighted, None)


def race_calls(n):
    x, y = data(n)
    design, fit, column = powers(x, 5), bp.fit(x, y), x[:, None]
    peer = sm.OLS(y, design).fit()
    path = Path(tempfile.mkdtemp()) / "fit.json"
    classical, pipeline = bp.least_squares, make_pipeline(PolynomialFeatures(5), BayesianRidge())
    surface = np.column_stack([x, np.roll(x, 1)])

    def fresh_peer():
        return sm.OLS(y, design).fit()

    def draw(plot):
        figure, ax = plt.subplots()
        plot(ax)
        figure.canvas.draw()
        plt.close(figure)

    def ours_again():
        return bp.fit(x, y).coef

    def search_by_aic():
        return min(sm.OLS(y, powers(x, d)).fit().aic for d in range(10))

    races = {
        "predict": (lambda: fit.predict(x), {"Chebyshev": lambda: fit.polynomial(x)}),
        "observation band": (
            lambda: fit.band(x, of="observation"),
            {"statsmodels": lambda: peer.get_prediction(powers(x, 5)).conf_int(obs=True)},
        ),
        "fit and summary": (
            lambda: bp.fit(x, y, 5).summary(),
            {"statsmodels": lambda: str(fresh_peer().summary())},
        ),
        "fit and diagnostics": (
            lambda: bp.fit(x, y, 5).diagnostics(),
            {"statsmodels": lambda: fresh_peer().get_influence().resid_press},
        ),
        "plot": (
            lambda: draw(fit.plot),
            {"bare scatter": lambda: draw(lambda ax: ax.scatter(x, y))},
        ),
        "update by 10 points": (
            lambda: fit.update(x[:10], y[:10]).coef,
            {"fitting again": ours_again},
        ),
        "save and load": (
            lambda: (fit.save(path), bp.load(path)),
            {
                "statsmodels' pickle": lambda: (
                    peer.save(str(path)),
                    pickle.loads(path.read_bytes()),
                )
            },
        ),
        "two inputs, degree 5": (
            lambda: bp.fit(surface, y, 5).coef,
            {"BayesianRidge": lambda: pipeline.fit(surface, y)},
        ),
        "scikit-learn estimator": (
            lambda: BayesianPolynomialRegressor(5).fit(column, y).predict(column, return_std=True),
            {"BayesianRidge": lambda: pipeline.fit(column, y).predict(column, return_std=True)},
        ),
        "ridge": (
            lambda: classical.ridge(x, y, 5, 1e-3).coef,
            {"Ridge": lambda: Ridge(1e-3).fit(powers(x, 5)[:, 1:], y)},
        ),
        "ridge by leave-one-out": (
            lambda: classical.ridge(x, y, 5).coef,
            {
                "RidgeCV, 50 values": lambda: RidgeCV(np.geomspace(1e-9, 1e3, 50)).fit(
                    design[:, 1:], y
                )
            },
        ),
        "gradient descent": (
            lambda: classical.gradient_descent(x, y, 2).coef,
            {"SGDRegressor": lambda: SGDRegressor(random_state=0).fit(design[:, 1:3], y)},
        ),
        "select by AIC": (
            lambda: classical.select(x, y, range(10), criterion="aic").coef,
            {"statsmodels": search_by_aic},
        ),
    }
    for label, (ours, peers) in races.items():
        race(f"{label}, {n:,} points", ours, **peers)


def calls():
    for n in (30, 10**3, 10**5):
        race_calls(n)


def many():
    """A loop's time is that of 100 series, times 100."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 100)
    Y = powers(x, 3) @ rng.normal(0, 3, (4, 10_000)) + rng.normal(0, 0.1, (100, 10_000))
    design = powers(x, 3)[:, 1:]
    loops = {
        3: lambda: [BayesianRidge().fit(design, y) for y in Y.T[:100]],
        None: lambda: [ridge_over_degrees(x, y) for y in Y.T[:100]],
    }
    for (degree, loop), noise in itertools.product(loops.items(), ("auto", "plain")):
        label = f"10,000 series, degree {degree or 'chosen'}, {noise}"
        ours = partial(bp.fit_many, x, Y, degree, noise=noise)
        race(label, ours, times=100, BayesianRidge_loop=loop)
    gappy = xr.DataArray(
        np.where(rng.uniform(size=Y.shape) < 0.2, np.nan, Y), {"x": x}, ("x", "series")
    )
    options = {"prior": bp.priors.Flat(), "missing": "drop"}
    for label, call in {
        "fit_many, 20% gaps, flat prior": lambda: bp.fit_many(x, gappy.values, 3, **options),
        "fit_along, 20% gaps, flat prior": lambda: bp.fit_along(gappy, "x", 3, **options),
    }.items():
        race(label, call, xarray=lambda: gappy.polyfit("x", 3, cov=True))


def script(name):
    return lambda: subprocess.run([sys.executable, Path(__file__).with_name(name)], check=True)


SECTIONS = {
    "headline": headline,
    "fits": fits,
    "calls": calls,
    "many": many,
    "compare": script("compare_speed.py"),
    "questions": script("questions_speed.py"),
    "dask": script("dask_speed.py"),
    "sampler": script("sampler_speed.py"),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # polyfit warns of its own conditioning.
    plt.switch_backend("Agg")
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n{section}", flush=True)
        SECTIONS[section]()
