"""The model in the user's units, for use with PyMC's own functions."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespoly._sampling.inputs import Inputs
from bayespoly._sampling.landscape import Landscape
from bayespoly._sampling.model import define
from bayespoly._sampling.rows import Rows, directions


def pymc_model(landscape: Landscape) -> Any:
    """It reads every row, where the sampler may have read the factor; the posterior is the same."""
    target, frame = landscape.target, landscape.frame
    setting, problem = target.setting, target.problem
    rows, unit, size = Rows.of_data(setting, problem), problem.unit[0], problem.size
    data = Inputs._make(pt.as_tensor(np.asarray(a, float)) for a in target.inputs(frame, rows))
    centre = target.sample(frame, np.zeros((1, frame.size)))
    names = setting.data.variables.names
    coords = {
        "parameter": np.arange(frame.size),
        "term": list(problem.design.labels(names)),
        "observation": setting.data.rows,
    }
    with pm.Model(coords=coords, model=None) as model:
        whitened = pm.Flat("whitened", dims="parameter")
        row_unit = unit * target.row_noise(frame, rows) / setting.root_precision
        shift = define(setting.kind, data, whitened, (setting.data.y, row_unit))
        to_powers = problem.design.to_powers()
        change = unit * to_powers @ directions(problem)
        pm.Deterministic("coef", to_powers @ centre.coef[0] + change @ shift, dims="term")
        if target.learns_noise:
            pm.Deterministic("sigma", pt.exp(centre.log_noise[0, 0] + whitened @ frame.root[size]))
        if setting.student:
            pm.Deterministic("noise_dof", 1 + pt.exp(frame.centre[-1] + whitened @ frame.root[-1]))
    return model
