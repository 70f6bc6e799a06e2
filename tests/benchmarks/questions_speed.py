"""The time of each question beside that of the fit, and of many readings beside one at a time.

Usage: python tests/benchmarks/questions_speed.py

Each question is the first that a new fit is asked, so it pays for the posteriors of all the
plausible degrees. Its time includes reading an interval from the answer.
"""

import warnings
from functools import partial

import numpy as np
from timing import peak_megabytes, seconds

import bayespoly as bp

GRID = np.linspace(0, 1, 100)
CURVES = {
    "line": lambda x: x,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "logarithm": lambda x: 1 + np.log(x + 0.05) / 3,
    "Runge": lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
}
QUESTIONS = {
    "derivative band": lambda fit: fit.derivative().band(GRID),
    "integral": lambda fit: fit.integral(0.1, 0.9).interval(),
    "curvature": lambda fit: fit.curvature(GRID).interval(),
    "maximum": lambda fit: fit.maximum().x.interval(),
    "probability_monotone": lambda fit: fit.probability_monotone(),
    "simultaneous band": lambda fit: fit.band(GRID, simultaneous=True),
    "simultaneous slope": lambda fit: fit.derivative().band(GRID, simultaneous=True),
    "inverse": lambda fit: fit.inverse(0.5).interval(),
    "inverse, exact": lambda fit: fit.inverse(0.5, exact=True).interval(),
    "diagnostics": lambda fit: fit.diagnostics(),
}
SURFACE_QUESTIONS = {
    "maximum": lambda fit: fit.maximum().x.interval(),
    "simultaneous band": lambda fit: fit.band([[0, 0], [1, 1]], simultaneous=True),
    "diagnostics": lambda fit: fit.diagnostics(),
}


def time_questions(title, x, y, questions):
    def fit_and(ask):
        return ask(bp.fit(x, y))

    fit = bp.fit(x, y)
    fitting, *both = seconds(
        lambda: bp.fit(x, y), *(partial(fit_and, q) for q in questions.values())
    )
    print(
        f"{title}: degree {fit.degree}, {fit.selection.plausible.sum()} plausible, "
        f"fitted in {1e3 * fitting:.2f} ms"
    )
    for name, asking in zip(questions, both - fitting, strict=True):
        print(f"  {name:24}{1e3 * asking:7.2f} ms {asking / fitting:6.1f}x the fit", flush=True)


def time_batch(fit, readings, exact):
    def invert(y):
        return fit.inverse(y, exact=exact).interval()

    # Every twentieth reading stands for the rest.
    together, apart = seconds(lambda: invert(readings), lambda: [*map(invert, readings[::20])])
    print(
        f"  {len(readings):,} {'levels' if exact else 'readings':18}{1e3 * together:7.2f} ms "
        f"{20 * apart / together:6.1f}x faster than one by one",
        flush=True,
    )


def time_large(count, rng):
    x = rng.uniform(size=count)
    y = np.sin(5 * x) + 0.1 * rng.standard_normal(count)
    calls = {
        "the fit": lambda: bp.fit(x, y),
        "with summary": lambda: bp.fit(x, y).summary(),
        "with diagnostics": lambda: bp.fit(x, y).diagnostics(),
    }
    print(f"{count:,} points")
    for (name, call), time in zip(calls.items(), seconds(*calls.values(), rounds=3), strict=True):
        print(f"  {name:24}{time:7.2f} s {peak_megabytes(call):7.0f} MB", flush=True)


def main():
    warnings.filterwarnings("ignore", ".*reading")
    rng = np.random.default_rng(0)
    for title, curve in CURVES.items():
        y = curve(GRID) + 0.03 * rng.standard_normal(100)
        time_questions(title, GRID, y, QUESTIONS)
        for exact in (False, True):
            time_batch(bp.fit(GRID, y), curve(rng.uniform(size=1000)), exact)
    x = rng.uniform(size=(100, 2))
    y = np.sin(3 * x[:, 0]) * np.sin(2.5 * x[:, 1]) + 0.03 * rng.standard_normal(100)
    time_questions("two inputs", x, y, SURFACE_QUESTIONS)
    for count in (10**6, 10**7):
        time_large(count, rng)


if __name__ == "__main__":
    main()
