"""Test functions of several inputs, each on the unit box.

They are those of the literature on computer experiments, by their usual names.
"""

import numpy as np


def _between(u, *ranges):
    lower, upper = np.array(ranges, float).T
    return (lower + u * (upper - lower)).T


def ishigami(u):
    a, b, c = _between(u, *[(-np.pi, np.pi)] * 3)
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def borehole(u):
    well, reach, upper, head, lower, foot, length, conductivity = _between(
        u, (0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110), (63.1, 116), (700, 820),
        (1120, 1680), (9855, 12_045),
    )  # fmt: skip
    log = np.log(reach / well)
    resistance = 1 + 2 * length * upper / (log * well**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (head - foot) / (log * resistance)


def friedman(u):
    a, b, c, d, e = u.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def sine(u):
    return np.sin(2 * np.pi * u[:, 0])


def damped(u):
    return np.exp(u[:, 0]) * np.cos(3 * u[:, 1])


def circuit(u):
    first, second, feedback, collector, load, gain = _between(
        u, (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)
    )
    base, drive = 12 * second / (first + second), gain * (load + 9)
    total = (base + 0.74) * drive + 11.35 * feedback + 0.74 * feedback * drive / collector
    return total / (drive + feedback)


def piston(u):
    mass, area, volume, spring, pressure, ambient, gas = _between(
        u, (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90e3, 110e3), (290, 296),
        (340, 360),
    )  # fmt: skip
    force, work = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume
    work = work * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def wing(u):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, weight, paint = _between(
        u, (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6),
        (1700, 2500), (0.025, 0.08),
    )  # fmt: skip
    cos = np.cos(np.radians(sweep))
    shape = (aspect / cos**2) ** 0.6 * taper**0.04 * (100 * thickness / cos) ** -0.3
    size = area**0.758 * fuel**0.0035 * pressure**0.006 * (load * weight) ** 0.49
    return 0.036 * shape * size + area * paint


def branin(u):
    a, b = _between(u[:, :2], (-5, 10), (0, 15))
    valley = b - 5.1 * (a / 2 / np.pi) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def franke(u):
    a, b = 9 * u.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )
