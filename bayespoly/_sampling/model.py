"""The PyMC model. One definition serves the compiled sampler and the `.model` that users get."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from bayespoly._posterior.true_x import NODE_WEIGHTS
from bayespoly._sampling.inputs import DOF_RATE, DOF_SHAPE, Inputs, Kind
from bayespoly._types import Array


def define(
    kind: Kind, data: Inputs, whitened: Any, units: tuple[Array, Array] | None = None
) -> Any:
    """Add the priors and the observations to the current model, and return the coefficients' shift.

    Vectors lie along the last axis. With `units`, the user's y and the size of each row's unit,
    the observed variable is y itself rather than the residual.
    """
    level = log_scale = whitened @ data.level_map
    if kind.x_errors:
        # Errors in x can explain all the scatter, so 1/σ² would pile up at zero. The reference
        # prior of a variance component is 1/scale², where the scale takes in both sources.
        log_scale = pt.log((1 - data.x_share) * pt.exp(2 * level) + data.x_share) / 2
        pm.Potential("noise_prior", 2 * (level - log_scale))
    # The coefficients' spread follows the scale; saying so takes the funnel out of the posterior.
    stretch = pt.exp(data.coef_power * log_scale)
    shift = stretch * (whitened @ data.coef_map)
    squares = (data.prior_centre + stretch * (whitened @ data.prior_map)) ** 2
    cells = (squares * pt.exp(-2 * data.prior_power * log_scale)) @ data.cell_precision
    pm.Potential(
        "coef_prior",
        _log_sum_exp(data.cell_log_weight - cells, axis=-1) + data.scale_power * log_scale,
    )
    if kind.varying_noise:
        shape = whitened @ data.shape_map
        pm.Potential("noise_shape_prior", -0.5 * (data.shape_centre + shape) ** 2)
        level = level + shape @ data.noise_design
    # This keeps the noise from collapsing on exact data.
    pm.Potential("rounding", -data.rounding * pt.exp(-2 * level))

    family, parameters = pm.Normal, {}
    if kind.student:
        log_excess = data.dof_centre + whitened @ data.dof_map
        pm.Potential("noise_dof_prior", DOF_SHAPE * log_excess - DOF_RATE * pt.exp(log_excess))
        family, parameters = pm.StudentT, {"nu": 1 + pt.exp(log_excess)}

    sigma = pt.exp(level)
    if kind.x_errors:
        # The true x are summed out over nodes, so they add no parameters, and a small σ is easy.
        by_node = len(NODE_WEIGHTS), -1
        mean = data.node_centre + (shift @ data.matrix).reshape(by_node)
        rise = data.rise_centre + (shift @ data.rise_design).reshape(by_node)
        sigma = pt.sqrt(sigma**2 + rise**2)
        logs = pm.logp(family.dist(mu=mean, sigma=sigma, **parameters), data.residual)
        pm.Potential("y", _log_sum_exp(logs + np.log(NODE_WEIGHTS)[:, None], axis=0))
    elif units is None:
        family("y", mu=shift @ data.matrix, sigma=sigma, observed=data.residual, **parameters)
    else:
        y, unit = units
        mean = y + unit * (shift @ data.matrix - data.residual)
        family("y", mu=mean, sigma=unit * sigma, observed=y, dims="observation", **parameters)
    return shift


def _log_sum_exp(logs: Any, axis: int) -> Any:
    """As PyTensor's own, in half as many steps to compile."""
    top = disconnected_grad(logs.max(axis=axis, keepdims=True))
    return top + pt.log(pt.exp(logs - top).sum(axis=axis, keepdims=True))
