"""Fits in ArviZ's format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayespoly._data.options import read_whole
from bayespoly._model.state import State
from bayespoly._numerics.arviz import from_groups
from bayespoly._posterior.contract import Sample
from bayespoly._posterior.pointwise import Pointwise
from bayespoly._posterior.true_x import nodes_of
from bayespoly._types import Array, Seed

#: The pointwise log likelihood is included unasked up to this many numbers, and refused over that.
_SMALL, _LARGEST = 10_000_000, 500_000_000


def to_arviz(
    state: State,
    draws: int,
    chains: int,
    seed: Seed,
    log_likelihood: bool | None,
    posterior_predictive: bool,
) -> Any:
    """Independent draws from the posterior of the most probable degree and noise model."""
    shape = read_whole(chains, "chains", 1), read_whole(draws, "draws", 1)
    rng = np.random.default_rng(seed)
    sample = state.posterior.draw(shape[0] * shape[1], rng)
    return assemble(state, sample, shape, rng, log_likelihood, posterior_predictive)


def assemble(
    state: State,
    sample: Sample,
    shape: tuple[int, int],
    rng: np.random.Generator,
    log_likelihood: bool | None,
    posterior_predictive: bool,
    whitened: Array | None = None,
    statistics: Mapping[str, Array] | None = None,
) -> Any:
    """`sample` holds one chain after another, and `shape` is (chains, draws)."""
    state.require_whole("to_arviz")
    names, design = state.variables.names, state.factor.design
    noise_terms = design.covering(sample.log_noise.shape[1])
    # Converting the departures from the mean keeps their digits where raw powers cancel.
    to_powers, mean = state.design.to_powers(), state.posterior.mean
    with np.errstate(over="ignore", invalid="ignore"):  # As in Design.to_powers.
        centre = to_powers @ mean if state.powers is None else state.powers
        posterior: dict[str, Array] = {"coef": centre + (sample.coef - mean) @ to_powers.T}
    if np.ptp(sample.log_noise[:, 0]):
        posterior["sigma"] = np.exp(sample.log_noise[:, 0]) * (state.share_of_y or 1.0)
    coords: dict[str, Any] = {"term": list(state.design.labels(names))}
    if noise_terms.degree:
        posterior["log_sigma_coef"] = sample.log_noise @ noise_terms.to_powers().T
        coords["noise_term"] = list(noise_terms.labels(names))
    if np.isfinite(sample.noise_dof).all():
        posterior["noise_dof"] = sample.noise_dof
    drawn = {"posterior": posterior}
    groups: dict[str, Any] = {}

    size = len(sample.coef) * state.count
    if log_likelihood is None:
        log_likelihood = state.data is not None and size <= _SMALL
    if log_likelihood or posterior_predictive:
        data = state.require_data("A pointwise log likelihood or posterior predictive")
        if size > _LARGEST:
            raise ValueError(
                f"A value for each draw and point makes {size:,} numbers, over the limit of "
                f"{_LARGEST:,}. Pass fewer draws to to_arviz()."
            )
        both = design.up_to(max(state.degree, noise_terms.degree))
        pointwise = Pointwise(sample, both, data, nodes_of(data), state.noise)
        if log_likelihood:
            drawn["log_likelihood"] = {"y": pointwise.log_likelihood()}
        if posterior_predictive:
            drawn["posterior_predictive"] = {"y": pointwise.replicate(rng)}
    for group, variables in drawn.items():
        groups[group] = {n: v.reshape(*shape, *v.shape[1:]) for n, v in variables.items()}
    if whitened is not None:
        groups["posterior"]["whitened"] = whitened
    if statistics:
        groups["sample_stats"] = dict(statistics)
    if (kept := state.data) is not None:
        groups["observed_data"], groups["constant_data"] = (
            {"y": kept.y.copy()},
            {"x": kept.x.copy()},
        )
        coords |= {"observation": kept.rows, "input": list(names)}
    dims = {
        "coef": ["term"],
        "log_sigma_coef": ["noise_term"],
        "whitened": ["parameter"],
        "y": ["observation"],
        "x": ["observation", "input"],
    }
    return from_groups(groups, coords, dims)
