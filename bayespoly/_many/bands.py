"""The bands of a batch of series, each over its own plausible degrees."""

import numpy as np

from bayespoly._data.uncertainty import NewNoise
from bayespoly._many.batches import Batch
from bayespoly._numerics.arrays import blocks
from bayespoly._posterior.mixture import Mixture
from bayespoly._posterior.student import add_noise, project
from bayespoly._types import Array


def bands(
    batch: Batch, points: Array, tail: float, noise: NewNoise | None, weighted: bool
) -> Array:
    """The lower and upper ends, (2, points, series). `weighted` says that the data had weights."""
    plausible = batch.selection.plausible
    needed = np.flatnonzero(plausible.any(axis=0)).tolist()
    posteriors = {k: batch.condition(k, plausible[:, k]).moments() for k in needed}
    design = batch.problem.design.up_to(int(batch.selection.degrees[needed[-1]]))
    components = plausible.sum(axis=1)
    ends = np.empty((2, len(points), len(plausible)))
    for block in blocks(len(points), 2**20 // plausible.size):
        matrix = design.matrix(points[block])
        fields = np.empty((5, *plausible.shape, len(matrix)))
        for k, moments in posteriors.items():
            members = plausible[:, k]
            own_noise = moments.noise / (batch.noise_scale[members] if weighted else 1)
            constants = batch.selection.probability[members, k], moments.dof, own_noise
            fields[:3, members, k] = np.array(constants)[..., None]
            fields[3:, members, k] = project(matrix, moments.mean, moments.root)
        # Series with equally many plausible degrees make one rectangular mixture.
        for count in np.unique(components):
            series = np.flatnonzero(components == count)
            candidates = np.nonzero(plausible[series])[1].reshape(-1, count).T
            weights, dof, own_noise, loc, scale = fields[:, series, candidates].reshape(
                5, count, -1
            )
            # Series without degrees of freedom are blanked by the caller.
            dof = np.maximum(dof[:1, :1] if (dof == dof[0, 0]).all() else dof, 1)
            mixture = Mixture(weights / weights.sum(axis=0), loc, scale, dof)
            if noise is not None:
                spread = np.tile(noise.values[block], len(series))
                mixture = add_noise(
                    mixture, spread * (1 if noise.known else own_noise), noise.known
                )
            for end, probability in zip(ends, (tail, 1 - tail), strict=True):
                end[block, series] = mixture.ppf(probability).reshape(len(series), -1).T
    return ends
