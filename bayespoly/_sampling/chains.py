"""Chains of the No-U-Turn sampler (Hoffman and Gelman 2014), by nutpie, and their checks."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from scipy.special import softmax

from bayespoly._numerics.arviz import mixing
from bayespoly._sampling.density import Density
from bayespoly._sampling.evidence import Estimate, by_bridge
from bayespoly._sampling.modes import LaplaceMixture, resample
from bayespoly._sampling.specification import Effort, Options
from bayespoly._types import Array

_MAX_R_HAT, _MIN_ESS = 1.01, 400
#: The draws that each chain keeps and spends on tuning, at the first attempt.
_DRAWS, _TUNE = 1000, 250
#: From this many rows a run gets a progress bar and all the cores. With fewer, each step is so
#: short that parallel chains would only queue for the GIL.
_MANY_ROWS = 3000
#: Beyond this size, rounding in the log density swamps the changes that the sampler steers by.
_LARGEST_LOG = 1e12
#: ArviZ's names for nutpie's statistics.
_STATISTICS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "energy_error": "energy_error",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}


class Convergence(NamedTuple):
    """The worst R-hat and effective sample size of the parameters (Vehtari et al. 2021)."""

    r_hat: float
    ess: float
    divergences: int

    @classmethod
    def of(cls, draws: Array, diverging: Array) -> "Convergence":
        r_hat, ess = mixing(draws)
        # A chain that never moved gives NaN.
        r_hat, ess = np.nan_to_num(r_hat, nan=np.inf), np.nan_to_num(ess)
        return cls(float(r_hat.max()), float(ess.min()), int(diverging.sum()))

    @classmethod
    def worst(cls, runs: Iterable["Convergence"]) -> "Convergence":
        r_hats, sizes, divergences = zip(*runs, strict=True)
        return cls(max(r_hats), min(sizes), sum(divergences))

    @property
    def mixed(self) -> bool:
        return self.r_hat < _MAX_R_HAT and self.ess >= _MIN_ESS

    @property
    def passed(self) -> bool:
        return self.mixed and not self.divergences

    @property
    def usable(self) -> bool:
        """Good enough for a degree that only has a share in the bands."""
        return self.r_hat < 1.05 and self.ess >= _MIN_ESS / 4 and self.divergences <= 20

    def __str__(self) -> str:
        return (
            f"R-hat at most {self.r_hat:.3f}, effective sample size at least {self.ess:,.0f}, "
            f"{self.divergences or 'no'} divergence{'s' * (self.divergences != 1)}."
        )

    def warn(self) -> None:
        """Warn if the checks failed. Call this from the function that the user called."""
        if not self.passed:
            warnings.warn(f"The sampler's checks failed: {self} {self.advice()}", stacklevel=3)

    def advice(self) -> str:
        """What is wrong and what to do about it; empty if nothing is."""
        faults = {
            f"R-hat is over {_MAX_R_HAT}, so the chains disagree: raise draws and tune, or lower "
            "the degree.": self.r_hat >= _MAX_R_HAT,
            f"The effective sample size is under {_MIN_ESS}, too few for reliable intervals: raise "
            "draws.": self.ess < _MIN_ESS,
            "Divergences mean that part of the posterior may have been missed: raise target_accept "
            "towards 1, or lower the degree or noise_degree.": self.divergences > 0,
        }
        return " ".join(text for text, found in faults.items() if found)


@dataclass(frozen=True, eq=False)
class Chains:
    """The draws of one degree, with their checks and the evidence that they give."""

    effort: Effort
    whitened: Array  # (chains, draws, size)
    statistics: dict[str, Array]
    convergence: Convergence
    evidence: Estimate

    @classmethod
    def of(cls, mixture: LaplaceMixture, options: Options, is_best: bool) -> "Chains":
        """Sample, and repeat up to twice with more effort if the checks fail.

        The best degree gives the coefficients, so it must pass them; others need only be usable.
        """
        rng = options.rng(mixture.target.problem.design.degree, 1)
        # Where the noise is small the posterior is narrow, and needs smaller steps.
        first = options.effort(_DRAWS, _TUNE, 0.9 if mixture.target.spec.noise_degree else 0.8)
        run = cls._once(mixture, first, options, rng)
        for target_accept in (0.95, 0.99):
            last, checks = run.effort, run.convergence
            if checks.passed if is_best else checks.usable:
                break
            harder = options.effort(
                last.draws if checks.mixed else 3 * _DRAWS,
                4 * _TUNE,
                target_accept if checks.divergences else last.target_accept,
            )
            if harder != last:
                run = cls._once(mixture, harder, options, rng)
        return run

    @classmethod
    def _once(
        cls, mixture: LaplaceMixture, effort: Effort, options: Options, rng: np.random.Generator
    ) -> "Chains":
        rows = mixture.target.scaled_data()
        density = Density(mixture.modes[0].target, mixture.whitening, rows)
        if not abs(density(np.zeros((1, density.size)))[0][0] - density.constant) < _LARGEST_LOG:
            raise ValueError(
                "The data lie a million standard deviations or more from what the stated noise or "
                "prior allows, too far to sample. Check that sigma, alpha and beta suit the units "
                "of y, or leave them out; or raise the degree."
            )
        is_long = len(rows.matrix) * len(rows.y) >= _MANY_ROWS
        cores = options.cores or (None if is_long else 1)
        whitened, statistics = _nuts(density, effort, cores, options.progress and is_long, rng)
        logp = statistics["lp"] + density.constant
        evidence = by_bridge(density, whitened, logp, rng)
        if len(mixture.modes) > 1:
            points, their_logp = mixture.allocate(rows, whitened.reshape(-1, density.size), rng)
            log_weights = their_logp.reshape(logp.shape) - logp
            evidence = evidence.plus(Estimate.of_mean(log_weights.ravel()))
            # Resampled in order and chain by chain, so that the checks see what that costs.
            chains = zip(points.reshape(whitened.shape), log_weights, strict=True)
            whitened = np.array([z[resample(softmax(w), len(w), rng)] for z, w in chains])
        convergence = Convergence.of(whitened, statistics["diverging"])
        return cls(effort, whitened, statistics, convergence, evidence)


def _nuts(
    density: Density, effort: Effort, cores: int | None, progress: bool, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """The draws, (chains, draws, size), and the sampler's statistics, (chains, draws)."""
    # Not at the top: nutpie imports ArviZ, which `_numerics.arviz` has to load first.
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    size = density.size
    model = from_pyfunc(
        size,
        make_logp_fn=lambda: density.at,
        make_expand_fn=lambda *seeds: lambda point: {"whitened": point},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["whitened"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )
    sampler = nutpie.sample(
        model,
        **vars(effort),
        cores=cores,
        seed=int(rng.integers(2**63)),
        progress_bar=progress,
        return_raw_trace=True,
        blocking=False,  # Blocking, it would answer an interrupt with the chains so far.
    )
    try:
        draws, statistics = sampler.wait().get_arrow_trace()
    except KeyboardInterrupt:
        sampler.cancel()
        raise

    def column(batches: list[Any], name: str) -> Array:
        return np.array([batch.column(name).to_numpy() for batch in batches])[:, effort.tune :]

    whitened = np.array([pyarrow.array(batch.column("whitened")).flatten() for batch in draws])
    whitened = whitened.reshape(effort.chains, -1, size)[:, effort.tune :]
    return whitened, {ours: column(statistics, theirs) for ours, theirs in _STATISTICS.items()}
