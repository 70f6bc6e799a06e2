"""The sampler against the closed form, gross outliers and published results.

BAYESPOLY_REFERENCE_DATA=... python tests/benchmarks/sampler_accuracy.py
"""

import functools
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bayespoly as bp
from bayespoly.priors import Flat, Gaussian, Smooth

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import nist
from support.data import wave

REFERENCE = Path(os.environ["BAYESPOLY_REFERENCE_DATA"])
sample = functools.partial(bp.sample, seed=0, progress=False)


def real(name):
    return pd.read_csv(REFERENCE / "real" / f"{name}.csv")


def against_the_closed_form():
    (x, y), filip = wave(50), nist.load(REFERENCE, "Filip")
    cases = [(x, y, 4), (1990 + 30 * x, y, 4), (x, 1e9 * y, 4), (filip.x, filip.y, 10)]

    def gaps(x, y, degree, prior):
        sampled, exact = sample(x, y, degree, prior=prior), bp.fit(x, y, degree, prior=prior)
        ours, theirs = sampled.curve(x), exact.curve(x)
        return {
            "mean": np.max(abs(ours.mean() - theirs.mean()) / theirs.std()),
            "std": np.max(abs(ours.std() / theirs.std() - 1)),
            "band": np.max(abs(np.subtract(sampled.band(x), exact.band(x))) / theirs.std()),
            "log evidence": abs(sampled.log_evidence - exact.log_evidence),
        } | {name: sampled.convergence[name] for name in ("r_hat", "divergences")}

    priors = Smooth(), Gaussian(), Flat()
    worst = {repr(p): pd.DataFrame([gaps(*case, p) for case in cases]).max() for p in priors}
    print(f"Largest gap, in standard deviations of the curve\n{pd.DataFrame(worst).T.round(3)}")


def against_outliers(seeds=20):
    ratios = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 1, 100)
        truth = 20 * (x - 0.1) * (x - 0.5) * (x - 0.8)
        y = truth + rng.normal(0, 0.1, 100)
        y[:10] += rng.choice([-1, 1], 10) * rng.uniform(2, 5, 10)
        fits = sample(x, y, likelihood="student"), bp.fit(x, y, noise="plain")
        robust, normal = (np.linalg.norm(fit.predict(x) - truth) for fit in fits)
        ratios.append(robust / normal)
    print(f"\n10% outliers, Student-t error over normal error: {np.sort(ratios).round(2)}")


def on_real_data():
    arc = real("arc_lbt_mods1r")
    fit = sample(arc.pixel, arc.wavelength, likelihood="student")
    print(f"\nArc: degree {fit.degree}, outliers {fit.outliers()}", end=", ")
    print(f"rejected {np.flatnonzero(arc.used == 0)}")

    x, y = real("lidar").to_numpy().T
    left = x < (x.min() + x.max()) / 2
    for noise_degree in range(3):
        fit = sample(x, y, noise="plain", noise_degree=noise_degree)
        lower, upper = fit.band(x, of="observation")
        inside = (lower < y) & (y < upper)
        print(
            f"Lidar, {noise_degree=}: degree {fit.degree}, leave-one-out "
            f"{fit.diagnostics().loo_log_density.sum():.1f}, "
            f"coverage {inside[left].mean():.3f} and {inside[~left].mean():.3f}"
        )

    iso = real("iso28037_errors_in_x")
    for prior in Flat(), Smooth():
        fit = sample(iso.x, iso.y, 1, sigma=iso.u_y, x_sigma=iso.u_x, prior=prior)
        print(f"ISO 28037, {prior}: {fit.coef.round(3)} ± {fit.stderr.round(3)}")


if __name__ == "__main__":
    against_the_closed_form()
    against_outliers()
    on_real_data()
