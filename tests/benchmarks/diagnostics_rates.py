"""How often the summary warns: on clean data, on exact data, and on data with a known fault.

Usage: python tests/benchmarks/diagnostics_rates.py [clean|exact|power] [repeats]
"""

import sys
import warnings
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
from scipy.signal import lfilter

import bayespoly as bp
from bayespoly._diagnostics import findings

plain = partial(bp.fit, noise="plain")
CURVES = [
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.exp(3 * x) / 8,
    lambda x: 1 / (1 + np.exp(-12 * (x - 0.4))),
    lambda x: x,
    lambda x: 4 * (x - 0.3) ** 2,
]
DESIGNS = {
    "even": lambda n, rng: np.linspace(0, 1, n),
    "random": lambda n, rng: rng.uniform(size=n),
    "skewed": lambda n, rng: rng.permutation(np.geomspace(1e-3, 1, n)),
    "pairs": lambda n, rng: np.linspace(0, 1, n // 2).repeat(2),
    "5 levels": lambda n, rng: np.resize(np.linspace(0, 1, 5), n),
}
MODELS = ["default", "plain", "least squares", "weights", "sigma", "noise_cov", "two inputs"]


def clean_fit(model, x, rng):
    n, size = len(x), 10 ** rng.uniform(-3, -0.5)
    truth, noise = CURVES[rng.integers(len(CURVES))](x), size * rng.standard_normal(n)
    uneven = np.exp(rng.uniform(-2, 2, n))
    if model == "least squares":
        return bp.least_squares.fit(x, CURVES[-1](x) + noise, 2)
    if model == "weights":
        return plain(x, truth + uneven * noise, weights=uneven**-2)
    if model == "sigma":
        return plain(x, truth + uneven * noise, sigma=size * uneven)
    if model == "noise_cov":
        cov = 0.7 ** np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
        return plain(x, truth + np.linalg.cholesky(cov) @ noise, noise_cov=size**2 * cov)
    if model == "two inputs":
        other = rng.uniform(size=n)
        return plain(np.column_stack([x, other]), x * other + x**2 + noise, range(5))
    return bp.fit(x, truth + noise, noise="auto" if model == "default" else "plain")


def clean(repeats, rng):
    sizes, kinds, cells = [6, 10, 20, 50, 200, 1000, 20_000], Counter(), {}
    for model, n, design in product(MODELS, sizes, DESIGNS):
        if model == "noise_cov" and n > 200:
            continue
        count = repeats if n <= 1000 else repeats // 10
        found = [
            findings(clean_fit(model, DESIGNS[design](n, rng), rng)._state) for _ in range(count)
        ]
        kinds.update(" ".join(text.split()[:2]) for each in found for text in each)
        cells[model, n, design] = [bool(each) for each in found]
    print("Share of clean data sets with any warning")
    for position, rows in ((0, MODELS), (2, DESIGNS)):
        print(f"\n{'n':14}" + "".join(f"{n:>8}" for n in sizes))
        for row in rows:
            pooled = (
                [w for key, ws in cells.items() if (key[position], key[1]) == (row, n) for w in ws]
                for n in sizes
            )
            print(f"{row:14}" + "".join(f"{np.mean(p):8.1%}" if p else " " * 8 for p in pooled))
    every = np.concatenate(list(cells.values()))
    print(f"\nIn all, {every.mean():.2%} of {len(every):,}: {dict(kinds)}")


def exact(repeats, rng):
    for name in ("polynomial", "timestamps", "float32", "smooth curve"):
        warned = []
        for _, n in product(range(repeats), (5, 12, 30, 100, 2000)):
            x = DESIGNS[rng.choice(list(DESIGNS))](n, rng)
            y = np.polyval(rng.standard_normal(rng.integers(1, 7)), x) * 10.0 ** rng.integers(-9, 9)
            if name == "smooth curve":
                y = CURVES[rng.integers(2)](x)
            x = 1.7e9 + 600 * x if name == "timestamps" else x
            y = y.astype(np.float32) if name == "float32" else y
            warned.append(bool(findings(bp.fit(x, y)._state)))
        print(f"{name:14}{np.mean(warned):8.1%} of {len(warned)}")


def faulty_fit(fault, n, rng):
    x, noise, options = np.linspace(0, 1, n), rng.standard_normal(n), {}
    if fault == "one outlier of 6 sd":
        noise[rng.integers(n)] = 6
    elif fault == "first point off by 30 sd":
        noise[0] = 30
    elif fault == "5% outliers of 10 sd":
        noise[rng.choice(n, n // 20, replace=False)] = 10
    elif fault == "noise grows 5-fold":
        noise *= 5 ** (x - 0.5)
    elif fault == "correlation 0.6":
        noise = lfilter([0.8], [1, -0.6], noise)
    elif fault == "sigma half the truth":
        options["sigma"] = 0.05
    elif fault == "bend of 1 sd, degree 1":
        return plain(x, x + 0.1 * (noise + 13.4 * (x - 0.5) ** 2), 1)
    elif fault == "repeats share 1 sd":
        x = np.linspace(0, 1, n // 5).repeat(5)
        noise += rng.standard_normal(n // 5).repeat(5)
    return plain(x, CURVES[-1](x) + 0.1 * noise, **options)


def power(repeats, rng):
    sizes = [20, 50, 100, 500]
    faults = {
        "one outlier of 6 sd": "Outlier",
        "first point off by 30 sd": "Outlier",
        "5% outliers of 10 sd": "Outlier",
        "noise grows 5-fold": "The noise varies",
        "correlation 0.6": "Serial",
        "sigma half the truth": "The stated noise",
        "bend of 1 sd, degree 1": "Lack of fit",
        "repeats share 1 sd": "Lack of fit",
    }
    print("Share in which the fault is named (and in which another is)")
    print(f"{'n':24}" + "".join(f"{n:>12}" for n in sizes))
    for fault, start in faults.items():
        line = f"{fault:24}"
        for n in sizes:
            found = [findings(faulty_fit(fault, n, rng)._state) for _ in range(repeats)]
            right = [[text.startswith(start) for text in each] for each in found]
            named, other = np.mean([(any(each), not all(each)) for each in right], axis=0)
            line += f"{f'{named:.0%} ({other:.0%})':>12}"
        print(line)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The evidence is still rising|The fit discounts")
    studies = {"clean": clean, "exact": exact, "power": power}
    for study in sys.argv[1:2] or studies:
        studies[study](int(sys.argv[2]) if len(sys.argv) > 2 else 100, np.random.default_rng(1))
