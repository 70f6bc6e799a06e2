"""Simulated experiments, and how often the 95% answers about them hold the truth."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

import bayespoly as bp

GRID = np.linspace(0, 1, 101)


class Scene(NamedTuple):
    truth: Chebyshev
    count: int
    noise: float
    options: dict


def series(function):
    return Chebyshev.interpolate(function, 20, domain=[0, 1]).trim(1e-12)


HILL = series(lambda x: 1 - 4 * (x - 0.6) ** 2 + (x - 0.6) ** 3)
WAVE = series(lambda x: np.sin(2 * np.pi * x))
SCENES = {
    "cubic, Flat(), 12 points": Scene(HILL, 12, 0.03, {"degree": 3, "prior": bp.priors.Flat()}),
    "cubic, default, 40 points": Scene(HILL, 40, 0.01, {}),
    "sine, default, 50 points": Scene(WAVE, 50, 0.1, {}),
}


def holds(band, truth):
    return (band.lower <= truth) & (truth <= band.upper)


def coverage(scene, repeats, seed):
    rng, truth = np.random.default_rng(seed), scene.truth
    x, fine = np.linspace(0, 1, scene.count), np.linspace(0, 1, 100_001)
    peak, curve, slope = fine[truth(fine).argmax()], truth(GRID), truth.deriv()(GRID)
    crossing = peak / 2
    hits = []
    for _ in range(repeats):
        fit = bp.fit(x, truth(x) + scene.noise * rng.standard_normal(len(x)), **scene.options)
        unknown = rng.uniform(size=10)
        readings = truth(unknown) + scene.noise * rng.standard_normal(10)
        level = fit.inverse(truth(crossing), bounds=(0, 0.9 * peak), exact=True)
        hits.append(
            {
                "whole curve": holds(fit.band(GRID, simultaneous=True), curve).all(),
                "whole slope": holds(fit.derivative().band(GRID, simultaneous=True), slope).all(),
                "slope": holds(fit.derivative().band(GRID), slope).mean(),
                "peak": holds(fit.maximum().x.interval(), peak),
                "inverse": holds(fit.inverse(readings).interval(), unknown).mean(),
                "crossing": holds(level.interval(), crossing),
            }
        )
    return {what: np.mean([hit[what] for hit in hits]) for what in hits[0]}
