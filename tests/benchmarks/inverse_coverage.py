"""How often the default 95% interval of `inverse` holds a true x at the ends and in the middle.

Run as `python tests/benchmarks/inverse_coverage.py [repeats]`. Each repeat is a new calibration on
20 even standards from 0.05 to 1, with noise of 0.01, and four readings at each true x.
"""

import sys
import warnings

import numpy as np

import bayespoly as bp

STANDARDS = np.linspace(0.05, 1, 20)
TRUTH = np.tile([0, 0.05, 0.5, 1], (4, 1))
CURVES = {
    "x": lambda x: x,
    "x − 0.3x²": lambda x: x - 0.3 * x * x,
    "exp(−x)": lambda x: np.exp(-x),
    "tanh 1.5x": lambda x: np.tanh(1.5 * x),
    "1 − exp(−4x)": lambda x: 1 - np.exp(-4 * x),
}


def main(repeats=1000):
    warnings.filterwarnings("ignore", ".*reading")
    print("true x:", TRUTH[0])
    for name, curve in CURVES.items():
        rng, hits = np.random.default_rng(0), []
        for _ in range(repeats):
            fit = bp.fit(STANDARDS, rng.normal(curve(STANDARDS), 0.01))
            lower, upper = fit.inverse(rng.normal(curve(TRUTH), 0.01)).interval()
            hits.append((lower <= TRUTH) & (upper >= TRUTH))
        print(f"{name:14}", np.mean(hits, axis=(0, 1)).round(3), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
