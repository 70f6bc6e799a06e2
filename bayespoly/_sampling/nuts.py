"""nutpie's No-U-Turn sampler, on a compiled density."""

from typing import Any

import numpy as np
import pyarrow

from bayespoly._sampling.kernel import Density
from bayespoly._sampling.options import Effort
from bayespoly._types import Array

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


def run_nuts(
    density: Density, effort: Effort, cores: int | None, progress: bool, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """The draws, (chains, draws, size), and the sampler's statistics, (chains, draws)."""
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
