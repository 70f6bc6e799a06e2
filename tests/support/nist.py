"""NIST's Statistical Reference Datasets for linear regression, and the digits a fit gets right.

Run as a script, with BAYESPOLY_REFERENCE_DATA set, it prints the table of docs/least-squares.md.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bayespoly as bp

NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NAMES += [f"Wampler{k}" for k in range(1, 6)]


class Dataset(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    degree: int
    through: list | None
    #: Certified values. A set through the origin has none for the intercept.
    coef: np.ndarray
    stderr: np.ndarray
    noise_std: float


def load(reference, name):
    lines = (reference / "nist" / f"{name}.dat").read_text().splitlines()
    header, table = "\n".join(lines[:60]), np.loadtxt(lines[60:])
    index, coef, stderr = np.array(re.findall(r"(?m)^ *B(\d+) +(\S+) +(\S+) *$", header), float).T
    noise_std = float(re.search(r"Residual\s+Standard Deviation +(\S+)", header)[1])
    x, degree = (table[:, 1], int(index[-1])) if table.shape[1] == 2 else (table[:, 1:], 1)
    return Dataset(x, table[:, 0], degree, [(0, 0)] if index[0] else None, coef, stderr, noise_std)


def digits(values, certified):
    """The fewest correct digits, up to the 15 certified: the log relative error.

    Where the certified value is zero, it is the log absolute error.
    """
    error = np.abs(values - certified) / np.where(certified == 0, 1, np.abs(certified))
    return float(-np.log10(np.maximum(np.max(error), 1e-15)))


def score(data):
    """Correct digits in the coefficients and in the standard errors."""
    fit = bp.least_squares.fit(data.x, data.y, data.degree, through=data.through)
    certified = slice(-len(data.coef), None)
    return digits(fit.coef[certified], data.coef), digits(fit.stderr[certified], data.stderr)


def score_polyfit(data):
    coef, cov = np.polyfit(data.x, data.y, data.degree, cov=True)
    with np.errstate(invalid="ignore"):
        stderr = np.nan_to_num(np.sqrt(cov.diagonal()))
    return max(digits(coef[::-1], data.coef), 0), max(digits(stderr[::-1], data.stderr), 0)


if __name__ == "__main__":
    print("| set | coefficients | standard errors | `numpy.polyfit` |\n|---|---|---|---|")
    for name in NAMES:
        data = load(Path(os.environ["BAYESPOLY_REFERENCE_DATA"]), name)
        plain = data.x.ndim == 1 and not data.through
        theirs = "{:.1f} and {:.1f}".format(*score_polyfit(data)) if plain else "–"
        print("| {} | {:.1f} | {:.1f} | {} |".format(name, *score(data), theirs))
