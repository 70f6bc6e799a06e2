"""The noise study: error and coverage under each kind of noise, beside plain noise and AICc.

    python tests/benchmarks/noise.py [tuned] [unseen] [clean] [real]

The error is the mean squared error over σ², averaged over four repeats and then geometrically over
the curves. `real` needs BAYESPOLY_REFERENCE_DATA.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayespoly as bp

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import noise_study

#: The priors were chosen on seeds below this.
SEED = 100
METHODS = {
    "default": bp.fit,
    "plain": partial(bp.fit, noise="plain"),
    "AICc": bp.least_squares.select,
}
REAL = {
    "mcycle": ["times", "accel"],
    "lidar": ["range", "logratio"],
    "auto": ["horsepower", "mpg"],
    "toluene": ["amount", "peak_area"],
    "cars": ["speed", "dist"],
}


def study(curves):
    print(f"{'':18}", *(f"{name:>12}" for name in METHODS))
    cells = []
    for kind in noise_study.NOISES:
        for n in (30, 120):
            row = [noise_study.cell(f, kind, n, seed=SEED, curves=curves) for f in METHODS.values()]
            cells.append([(np.log(error), coverage) for error, coverage, _ in row])
            print(f"{kind:14}{n:4}", *(f"{e:7.3f} {c:.2f}" for e, c, _ in row), flush=True)
    print(f"{'all':18}", *(f"{np.exp(e):6.3f} {c:.3f}" for e, c in np.mean(cells, axis=0)))


def clean():
    """The default's error over that of plain noise, and how often plain noise wins."""
    for n in (10, 15, 20, 30, 60, 120):
        (error, _, fits), (plain, *_) = (
            noise_study.cell(METHODS[name], "clean", n, seed=SEED, repeats=12)
            for name in ("default", "plain")
        )
        wins = np.mean([not fit.noise_model.parts for fit in fits])
        print(f"{n:4} points: {error / plain:.3f}, plain in {wins:.1%}", flush=True)


def real():
    """The RMS error and the mean log density of held-out points: the default, and plain noise."""
    for name, columns in REAL.items():
        data = pd.read_csv(Path(os.environ["BAYESPOLY_REFERENCE_DATA"]) / "real" / f"{name}.csv")
        x, y = data[columns].to_numpy(float).T
        scores = (noise_study.held_out(METHODS[each], x, y) for each in ("default", "plain"))
        print(f"{name:8}", *(f"{error:10.4g} {density:7.3f}" for error, density in scores))


SECTIONS = {
    "tuned": partial(study, noise_study.CURVES),
    "unseen": partial(study, noise_study.UNSEEN),
    "clean": clean,
    "real": real,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n{section}", flush=True)
        SECTIONS[section]()
