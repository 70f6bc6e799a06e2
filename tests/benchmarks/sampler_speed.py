"""Effective samples per second of `bp.sample` against Bambi's `y ~ poly(x, 3)`, whole call.

    python tests/benchmarks/sampler_speed.py [--points 100 10000] [--likelihood normal student]

Each tool runs with its defaults, four chains and no progress bar, in two new processes that share
a compile cache. "Cold" is the call that fills the cache, "first" is the first call of the second
process, and both include the imports. "Later" is that process's next call, on new data. The
effective sample size is the least bulk value over the coefficients and the noise.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

DEGREE = 3
TARGETS = {"normal": (2, 10), "student": (2, 5)}


def make_data(points, likelihood, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, points)
    noise = rng.standard_t(4, points) if likelihood == "student" else rng.normal(size=points)
    return x, 1 + 20 * (x - 0.1) * (x - 0.5) * (x - 0.8) + 0.2 * noise


def with_bayespoly(x, y, likelihood):
    import bayespoly as bp

    return bp.sample(x, y, DEGREE, likelihood=likelihood, seed=1, progress=False).idata


def with_bambi(x, y, likelihood):
    import bambi
    import pandas as pd

    family = {"normal": "gaussian", "student": "t"}[likelihood]
    model = bambi.Model(f"y ~ poly(x, {DEGREE})", pd.DataFrame({"x": x, "y": y}), family=family)
    return model.fit(chains=4, random_seed=1, progressbar=False)


def time_calls(tool, likelihood, points, calls):
    """In this process: the seconds and the effective sample size of each call."""
    results = []
    for seed in range(int(calls)):
        x, y = make_data(int(points), likelihood, seed)
        start = time.perf_counter()
        idata = {"bayespoly": with_bayespoly, "bambi": with_bambi}[tool](x, y, likelihood)
        seconds = time.perf_counter() - start
        import arviz as az

        sizes = az.ess(idata)
        names = [name for name in sizes.data_vars if name != "whitened"]
        results.append((seconds, min(float(sizes[name].min()) for name in names)))
    print(json.dumps(results))


def measure(tool, likelihood, points):
    with tempfile.TemporaryDirectory() as cache:
        caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}

        def in_new_process(calls):
            command = [sys.executable, __file__, "--child", tool, likelihood, str(points), calls]
            done = subprocess.run(
                command, env=os.environ | caches, capture_output=True, text=True, check=True
            )
            return json.loads(done.stdout.splitlines()[-1])

        return in_new_process("1") + in_new_process("2")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", nargs="+", type=int, default=[100, 10_000])
    parser.add_argument("--likelihood", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return time_calls(*options.child)
    print("likelihood  points  call    bayespoly: s    ESS  Bambi: s    ESS   ratio  target")
    for likelihood in options.likelihood:
        for points in options.points:
            ours, theirs = (measure(tool, likelihood, points) for tool in ("bayespoly", "bambi"))
            rows = zip(
                ("cold", "first", "later"), ours, theirs, ("", *TARGETS[likelihood]), strict=True
            )
            for call, (seconds, size), (their_seconds, their_size), target in rows:
                ratio = size / seconds / (their_size / their_seconds)
                print(
                    f"{likelihood:10} {points:7,}  {call:5} {seconds:14.2f} {size:6.0f} "
                    f"{their_seconds:9.2f} {their_size:6.0f} {ratio:6.1f}× {target:7}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
