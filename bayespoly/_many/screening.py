"""Which series need a search of their own for the noise. The others stay in their batch."""

import numpy as np

from bayespoly._engine.conditioned import Moments
from bayespoly._many.table import Table
from bayespoly._model.inference import learns_noise
from bayespoly._model.model import Model
from bayespoly._model.pilot import PILOT
from bayespoly._model.search import suspects
from bayespoly._noise.learning import LEAST_SLACK, Residuals, is_exact
from bayespoly._numerics.arrays import blocks
from bayespoly._terms.design import Design
from bayespoly._types import Array, Integers, Mask


def need_search(
    table: Table, model: Model, series: Integers, design: Design, moments: Moments, scale: Array
) -> Mask:
    """By the same hints as a single fit, for series whose plain fits have these `moments`.

    `scale` is the spread of each one's point of average precision.
    """
    x = table.shared.x
    if model.chooses_terms(x.shape[1]):
        return np.ones(len(series), bool)
    if model.noise == ():
        return np.zeros(len(series), bool)
    if model.noise or not model.screens_itself or table.own_x is not None or len(x) > PILOT:
        return np.ones(len(series), bool)
    dated = tuple(axis.kind != "number" for axis in table.shared.variables.axes)
    known, found = table.noise_kind in ("sigma", "sigmas"), []
    for part in blocks(len(series), 2**18 // (len(x) * design.size)):
        block, (mean, root, _, sigma) = table.block(series[part]), (m[part] for m in moments)
        present, sigma = block.present, sigma[:, None]
        matrix = design.matrix(np.where(present.any(axis=0, keepdims=True).T, x, design.centre))
        weight = present * scale[part, None] / block.spread
        fitted = mean[:, 1:] @ matrix[:, 1:].T
        errors = (root.mT / sigma[..., None]) @ matrix.T
        slack = np.maximum(1 - np.einsum("ijk,ijk->ik", errors, errors) * weight**2, LEAST_SLACK)
        z = (block.y - mean[:, :1] - fitted) * weight / sigma
        residuals = Residuals(
            x, z, slack * present, fitted, weight, is_exact(sigma[:, 0], mean), known, dated
        )
        enough = np.array([learns_noise(model, design, n) for n in residuals.count.tolist()])
        if enough.any():
            hints = suspects(residuals)
            enough = np.any(list(hints.values()), axis=0) & enough
        found.append(enough)
    return np.concatenate(found)
