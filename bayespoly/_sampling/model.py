"""The PyMC model. One definition serves the compiled sampler and the `.model` that users get."""

from functools import cache
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import get_mode
from pytensor.gradient import disconnected_grad
from pytensor.graph import FunctionGraph, clone_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.link.numba.dispatch import numba_funcify

from bayespoly._posterior.true_x import NODE_WEIGHTS
from bayespoly._sampling.specification import Likelihood
from bayespoly._sampling.target import (
    DOF_RATE,
    DOF_SHAPE,
    ModelData,
    ScaledData,
    Target,
    Whitening,
    directions,
)
from bayespoly._types import Array

#: Rewrites that cost more in compiling than they save in running, or that look for a C compiler.
_SKIPPED = "inplace", "stabilize", "local_fill_to_alloc", "local_second_to_alloc", "local_usmm"


def define(
    likelihood: Likelihood, data: ModelData, whitened: Any, units: tuple[Array, Array] | None = None
) -> Any:
    """Add the priors and the observations to the current model, and return the coefficients' shift.

    Vectors lie along the last axis. With `units`, the user's y and the size of each row's unit,
    the observed variable is y itself rather than the residual.
    """
    level = log_scale = whitened @ data.level_map
    if likelihood.x_errors:
        # Errors in x can explain all the scatter, so 1/σ² would pile up at zero. The reference
        # prior of a variance component is 1/scale², where the scale takes in both sources.
        log_scale = pt.log((1 - data.x_share) * pt.exp(2 * level) + data.x_share) / 2
        pm.Potential("noise_prior", 2 * (level - log_scale))
    # Non-centring the coefficients on the noise's scale takes the funnel out of the posterior.
    stretch = pt.exp(data.coef_power * log_scale)
    shift = stretch * (whitened @ data.coef_map)
    squares = (data.prior_centre + stretch * (whitened @ data.prior_map)) ** 2
    cells = (squares * pt.exp(-2 * data.prior_power * log_scale)) @ data.cell_precision
    pm.Potential(
        "coef_prior",
        _log_sum_exp(data.cell_log_weight - cells, axis=-1) + data.scale_power * log_scale,
    )
    if likelihood.varying_noise:
        shape = whitened @ data.shape_map
        pm.Potential("noise_shape_prior", -0.5 * (data.shape_centre + shape) ** 2)
        level = level + shape @ data.noise_design
    # This keeps the noise from collapsing on exact data.
    pm.Potential("rounding", -data.rounding * pt.exp(-2 * level))

    family, parameters = pm.Normal, {}
    if likelihood.student:
        log_excess = data.dof_centre + whitened @ data.dof_map
        pm.Potential("noise_dof_prior", DOF_SHAPE * log_excess - DOF_RATE * pt.exp(log_excess))
        family, parameters = pm.StudentT, {"nu": 1 + pt.exp(log_excess)}

    sigma = pt.exp(level)
    if likelihood.x_errors:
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
    """The same as PyTensor's `logsumexp`, in half as many steps to compile."""
    top = disconnected_grad(logs.max(axis=axis, keepdims=True))
    return top + pt.log(pt.exp(logs - top).sum(axis=axis, keepdims=True))


def pymc_model(target: Target, whitening: Whitening) -> Any:
    """The model with observations and results in the user's units, for PyMC's own functions.

    It reads every row, where the sampler may have read the factor; the posterior is the same.
    Under correlated noise, what it observes are the whitened residuals.
    """
    spec, problem = target.spec, target.problem
    rows, unit, size = ScaledData.of_data(spec, problem), problem.unit[0], problem.size
    data = ModelData._make(
        pt.as_tensor(np.asarray(a, float)) for a in target.model_data(whitening, rows)
    )
    centre = target.sample(whitening, np.zeros((1, whitening.size)))
    names = spec.data.variables.names
    coords = {
        "parameter": np.arange(whitening.size),
        "term": list(problem.design.labels(names)),
        "observation": spec.rows.labels,
    }
    with pm.Model(coords=coords, model=None) as model:
        whitened = pm.Flat("whitened", dims="parameter")
        row_unit = unit * target.row_noise(whitening, rows) / spec.rows.weight
        units = (spec.rows.y, row_unit) if spec.rows.correlation is None else None
        shift = define(spec.likelihood, data, whitened, units)
        to_powers = problem.design.to_powers()
        change = unit * to_powers @ directions(problem)
        pm.Deterministic("coef", to_powers @ centre.coef[0] + change @ shift, dims="term")
        if target.learns_noise:
            pm.Deterministic(
                "sigma", pt.exp(centre.log_noise[0, 0] + whitened @ whitening.root[size])
            )
        if spec.student:
            pm.Deterministic(
                "noise_dof", 1 + pt.exp(whitening.centre[-1] + whitened @ whitening.root[-1])
            )
    return model


@cache
def density_and_gradient(likelihood: Likelihood) -> Any:
    """The model's log density and its gradient, compiled by Numba for data of any size.

    Its arguments are the whitened parameters, as one row, and the fields of `ModelData`.
    """
    data = ModelData._make(
        pytensor.shared(np.ones([n or 9 for n in s]), shape=s) for s in _shapes(likelihood)
    )
    with pm.Model(model=None, check_bounds=False) as model:
        define(likelihood, data, pm.Flat("whitened", shape=(1, data.level_map.shape[0])))
    arguments = {shared: shared.type() for shared in data}
    logp = rewrite_graph(
        clone_replace(model.logp(), arguments),
        include=[],
        custom_rewrite=in2out(_drop_checks),
    )
    (whitened,) = model.value_vars
    graph = FunctionGraph([whitened, *arguments.values()], [logp, pt.grad(logp, whitened)])
    in2out(_digamma_by_series).rewrite(graph)
    get_mode("NUMBA").excluding(*_SKIPPED).optimizer.rewrite(graph)
    # With fastmath, code read from the disk rounds differently from code that was just compiled,
    # and one seed would give two sets of draws. PyTensor's own cache would raise if damaged.
    with pytensor.config.change_flags(numba__fastmath=False, numba__cache=False):
        function = numba_funcify(graph)
        function.compile((numba.float64[:, ::1],) * len(graph.inputs))
    return function


def _shapes(likelihood: Likelihood) -> ModelData:
    """The shapes that are compiled for; None is any length.

    With two axes throughout, the graph has few reshaping steps for Numba to compile.
    """
    matrix, row, column, number = (None, None), (1, None), (None, 1), (1, 1)
    return ModelData(
        *(matrix, column, matrix, column, row, number),
        *(row, matrix, matrix, matrix, matrix, matrix),
        *(matrix, row, matrix, row),
        *(number, number, number, row if likelihood.varying_noise else number, number),
    )


@node_rewriter([pytensor.raise_op.CheckAndRaise])  # type: ignore[untyped-decorator]
def _drop_checks(graph: Any, node: Any) -> Any:
    """Shapes agree and scales are positive by construction."""
    return node.inputs[:1]


@node_rewriter([pt.psi])  # type: ignore[untyped-decorator]
def _digamma_by_series(graph: Any, node: Any) -> Any:
    """PyTensor 2 calls SciPy's digamma by its address, and such code cannot be cached on disk."""
    (x,) = node.inputs
    far = x + 8
    tail = (1 / 12 - (1 / 120 - 1 / (252 * far**2)) / far**2) / far**2  # Good to 2e-10.
    return [pt.log(far) - 0.5 / far - tail - sum(1 / (x + k) for k in range(8))]
