"""The time of each question beside that of the fit, and of many readings beside one at a time.

Run as `python tests/benchmarks/questions_speed.py`. Each question is asked of a new fit, and its
time includes reading an interval from the answer.
"""

import time
import warnings

import numpy as np

import bayespoly as bp

GRID = np.linspace(0, 1, 100)
CURVES = {
    "line": lambda x: x,
    "exponential": lambda x: np.exp(2 * x) / 6,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "Runge": lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
}
QUESTIONS = {
    "derivative band": lambda fit: fit.derivative().band(GRID),
    "integral": lambda fit: fit.integral(0.1, 0.9).interval(),
    "curvature, 1 point": lambda fit: fit.curvature(0.3).interval(),
    "curvature, 100 points": lambda fit: fit.curvature(GRID).interval(),
    "maximum": lambda fit: fit.maximum().x.interval(),
    "probability_monotone": lambda fit: fit.probability_monotone(),
    "simultaneous band": lambda fit: fit.band(GRID, simultaneous=True),
    "simultaneous slope": lambda fit: fit.derivative().band(GRID, simultaneous=True),
    "inverse": lambda fit: fit.inverse(0.5).interval(),
    "inverse, exact": lambda fit: fit.inverse(0.5, exact=True).interval(),
}
SURFACE_QUESTIONS = {
    "maximum": lambda fit: fit.maximum().x.interval(),
    "simultaneous band": lambda fit: fit.band([[0, 0], [1, 1]], simultaneous=True),
}


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def compare(title, x, y, questions, repeats=9):
    fitting = np.median([seconds(bp.fit, x, y) for _ in range(3 * repeats)])
    print(f"{title}: degree {bp.fit(x, y).degree}, fitted in {1e3 * fitting:.2f} ms")
    for name, ask in questions.items():
        asking = np.median([seconds(ask, bp.fit(x, y)) for _ in range(repeats)])
        print(f"  {name:24}{1e3 * asking:7.2f} ms {asking / fitting:6.1f}× the fit")


def compare_batch(fit, readings):
    def invert(y, exact):
        return fit.inverse(y, exact=exact).interval()

    for exact in (False, True):
        together = min(seconds(invert, readings, exact) for _ in range(3))
        apart = sum(seconds(invert, reading, exact) for reading in readings)
        print(
            f"  {len(readings):,} {'levels' if exact else 'readings':18}{1e3 * together:7.2f} ms "
            f"{apart / together:6.1f}× faster than one by one"
        )


def main():
    warnings.filterwarnings("ignore", ".*reading")
    rng = np.random.default_rng(0)
    for title, curve in CURVES.items():
        y = curve(GRID) + 0.03 * rng.standard_normal(100)
        compare(title, GRID, y, QUESTIONS)
        compare_batch(bp.fit(GRID, y), curve(rng.uniform(size=1000)))
    x = rng.uniform(size=(100, 2))
    y = np.sin(3 * x[:, 0]) * np.sin(2.5 * x[:, 1]) + 0.03 * rng.standard_normal(100)
    compare("two inputs", x, y, SURFACE_QUESTIONS)


if __name__ == "__main__":
    main()
