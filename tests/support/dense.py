"""Textbook formulas on full n × n matrices, which share no code with the package."""

from types import SimpleNamespace

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import gammaln, logsumexp


def smooth_cells(count, degree):
    """The default prior's cells: the probability of each, and its variances g."""
    decays = [0.0] * (degree > 32) + [0.3, 1.2, 2.0, 3.0]
    cells = [(a, b) for a in np.arange(-6, 90.1, 1.5) for b in decays]
    a, b = np.array(cells).T
    seen = (count * np.exp(a - b * (degree - 1))) ** 2
    scale = {11: 3.0}.get(count, 4.5) if degree == 1 and count < 12 else 1.5
    prior = (1e-3 + seen / (1 + seen)) / (1 + (a / scale) ** 2)
    return prior / prior.sum(), np.exp(a[:, None] - np.outer(b, np.arange(degree)))


def smooth(x, y, degree, weights=None, sigma=None, prior_count=None):
    """The default prior's log evidence and moment-matched posterior, cell by cell."""
    n = len(x)
    design = chebvander((2 * x - x.min() - x.max()) / np.ptp(x), degree)
    precision = np.ones(n) if weights is None else weights
    if sigma is not None:
        precision = np.broadcast_to(sigma, n) ** -2.0
    variance = 1 / precision.mean()
    precision = precision / precision.mean()
    root = np.sqrt(precision)
    # The evidence under a flat intercept is the density of the contrasts of y.
    contrasts = np.linalg.svd(root[None])[2][1:]
    z, shape = contrasts @ (root * y), contrasts @ (root[:, None] * design[:, 1:])

    logs, means, scales, variances = [], [], [], []
    for weight, g in zip(*smooth_cells(prior_count or n, degree), strict=True):
        vectors, singular, _ = np.linalg.svd(shape * np.sqrt(g))
        eigenvalues = 1 + np.pad(singular**2, (0, n - 1 - len(singular)))
        squares = ((vectors.T @ z) ** 2 / eigenvalues).sum()
        log = np.log(weight) + (np.log(precision).sum() - np.log(eigenvalues).sum() - np.log(n)) / 2
        if sigma is None:
            variance = squares / (n - 1)
            log += gammaln((n - 1) / 2) - (n - 1) / 2 * np.log(np.pi * squares)
        else:
            log -= squares / (2 * variance) + (n - 1) / 2 * np.log(2 * np.pi * variance)
        inverse = np.linalg.inv(design.T * precision @ design + np.diag([0, *(1 / g)]))
        logs.append(log)
        means.append(inverse @ (design.T * precision @ y))
        scales.append(variance * inverse)
        variances.append(variance)
    share = np.exp(logs - logsumexp(logs))
    central = share
    if sigma is None and degree:
        variances = np.array(variances)
        size = min(max(min(n - 1, n // 2 + 2), 2), degree + 1)
        columns, spare = root[:, None] * design[:, :size], max(n - size, 1)
        residuals = root * y - columns @ np.linalg.lstsq(columns, root * y)[0]
        classical = residuals @ residuals / spare if spare <= 2 and degree < n else np.inf
        typical = np.exp(np.average(np.log(variances), weights=share**2))
        typical = min(typical, classical * (n - 1) / spare)
        central = share * np.minimum(10 * classical / variances, 1) ** 2
        share = share * np.minimum(10 * typical / variances, 1)
    mean = np.average(means, axis=0, weights=central)
    between = (means - mean).T * share @ (means - mean)
    scale = np.tensordot(share, scales, 1) + between * (1 if sigma is not None else 1 - 2 / (n - 1))
    return SimpleNamespace(
        log_evidence=logsumexp(logs),
        mean=mean,
        curve_scale=np.sqrt(np.einsum("ij,jk,ik->i", design, scale, design)),
        noise=np.sqrt(share @ variances),
    )
