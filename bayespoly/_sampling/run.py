"""The chains of one degree, run until they pass the checks or more effort seems vain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from bayespoly._sampling.carry import carry, systematic
from bayespoly._sampling.convergence import Convergence
from bayespoly._sampling.evidence import Estimate, by_bridge
from bayespoly._sampling.landscape import Landscape
from bayespoly._sampling.nuts import run_nuts
from bayespoly._sampling.options import Effort, Options
from bayespoly._types import Array

_DRAWS, _TUNE = 1000, 250
#: From this many rows a run gets a progress bar and all the cores. With fewer, each step is so
#: short that parallel chains would only queue for the GIL.
_MANY_ROWS = 3000
#: Beyond this size, rounding in the log density swamps the changes that the sampler steers by.
_LARGEST_LOG = 1e12


@dataclass(frozen=True, eq=False)
class Run:
    effort: Effort
    whitened: Array  # (chains, draws, size)
    statistics: dict[str, Array]
    convergence: Convergence
    evidence: Estimate

    @classmethod
    def of(cls, landscape: Landscape, options: Options, leads: bool) -> "Run":
        """A degree that `leads` gives the coefficients, so it is held to the full checks."""
        rng = options.rng(landscape.target.problem.design.degree, 1)
        # Where the noise shrinks it pins the curve, and such narrows need smaller steps.
        first = options.effort(_DRAWS, _TUNE, 0.9 if landscape.target.setting.noise_degree else 0.8)
        run = cls._once(landscape, first, options, rng)
        for target_accept in (0.95, 0.99):
            last, checks = run.effort, run.convergence
            if checks.passed if leads else checks.usable:
                break
            harder = options.effort(
                last.draws if checks.mixed else 3 * _DRAWS,
                4 * _TUNE,
                target_accept if checks.divergences else last.target_accept,
            )
            if harder != last:
                run = cls._once(landscape, harder, options, rng)
        return run

    @classmethod
    def _once(
        cls, landscape: Landscape, effort: Effort, options: Options, rng: np.random.Generator
    ) -> "Run":
        rows = landscape.target.rows()
        density = landscape.modes[0].density(rows)
        if not abs(density(np.zeros((1, density.size)))[0][0] - density.constant) < _LARGEST_LOG:
            raise ValueError(
                "The data lie a million standard deviations or more from what the stated noise or "
                "prior allows, too far to sample. Check that sigma, alpha and beta suit the units "
                "of y, or leave them out; or raise the degree."
            )
        is_long = len(rows.matrix) * len(rows.y) >= _MANY_ROWS
        cores = options.cores or (None if is_long else 1)
        whitened, statistics = run_nuts(density, effort, cores, options.progress and is_long, rng)
        logp = statistics["lp"] + density.constant
        evidence = by_bridge(density, whitened, logp, rng)
        if len(landscape.modes) > 1:
            carried = carry(landscape, rows, whitened.reshape(-1, density.size), rng)
            log_weights = carried.logp.reshape(logp.shape) - logp
            evidence = evidence.plus(Estimate.of_mean(log_weights.ravel()))
            # Resampled in order and chain by chain, so that the checks see what that costs.
            chains = zip(carried.whitened.reshape(whitened.shape), log_weights, strict=True)
            whitened = np.array([z[systematic(softmax(w), len(w), rng)] for z, w in chains])
        convergence = Convergence.of(whitened, statistics["diverging"])
        return cls(effort, whitened, statistics, convergence, evidence)
