"""Monte Carlo estimates of the log evidence, which is the log of the target's integral."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_t

from bayespoly._sampling.density import Density
from bayespoly._sampling.modes import LaplaceMixture, resample
from bayespoly._types import Array


class Estimate(NamedTuple):
    """A log evidence and its standard error."""

    value: float
    error: float

    @classmethod
    def of_mean(cls, logs: Array) -> "Estimate":
        """The log of the mean of independent weights, given their logs."""
        value = logsumexp(logs) - np.log(len(logs))
        return cls(float(value), float(np.exp(logs - value).std() / np.sqrt(len(logs))))

    def plus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, float(np.hypot(self.error, other.error)))


def by_importance(
    mixture: LaplaceMixture, count: int, rng: np.random.Generator
) -> tuple[Estimate, Array]:
    """The evidence by importance sampling from Student-t proposals at the modes.

    It needs no chains. Also returns `count // 2` whitened draws, resampled by their weights.
    """
    size = mixture.whitening.size
    proposal = multivariate_t(np.zeros(size), df=max(4, 2 * size))
    points = proposal.rvs(count, random_state=rng).reshape(count, size)
    whitened, logp = mixture.allocate(mixture.target.scaled_data(), points, rng)
    logs = logp - proposal.logpdf(points)
    return Estimate.of_mean(logs), whitened[resample(softmax(logs), count // 2, rng)]


def by_bridge(density: Density, draws: Array, logp: Array, rng: np.random.Generator) -> Estimate:
    """The evidence by bridge sampling, with the optimal bridge of Meng and Wong (1996).

    `draws` has shape (chains, draws, size), and `logp` is their log density. The first half of
    each chain shapes the proposal and the second half is bridged to it, since using the same draws
    for both would bias the result.
    """
    half, size = draws.shape[1] // 2, density.size
    early, late = draws[:, :half].reshape(-1, size), draws[:, half:].reshape(-1, size)
    centred = early - early.mean(axis=0)
    # The identity counts as a few draws, which keeps short runs from being singular.
    spread = (centred.T @ centred + size * np.eye(size)) / (len(early) + size)
    proposal = multivariate_t(early.mean(axis=0), spread, df=max(20, 2 * size))
    points = proposal.rvs(len(late), random_state=rng).reshape(late.shape)
    at_draws = logp[:, half:].ravel() - proposal.logpdf(late)
    at_points = density(points)[0] - proposal.logpdf(points)

    value = float(np.median(at_draws))
    for _ in range(200):
        above, below = expit(at_points - value) + 1e-300, expit(value - at_draws)
        value += (change := float(np.log(above.mean() / below.mean())))
        if abs(change) < 1e-6:
            break
    # Means of batches take in the correlation between successive draws.
    batches = np.array([part.mean() for part in np.array_split(below, min(20, len(below)))])
    variance = sum(part.var(ddof=1) / part.mean() ** 2 / len(part) for part in (above, batches))
    return Estimate(value, float(np.sqrt(variance)))
