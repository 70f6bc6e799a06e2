"""What the PyMC model is built from: its kind, and arrays of any size."""

from typing import Any, NamedTuple


class Kind(NamedTuple):
    """The choices that change the model's graph. Each kind is compiled once."""

    student: bool
    varying_noise: bool
    x_errors: bool


class Inputs(NamedTuple):
    """The model's data, as NumPy arrays or as PyTensor variables.

    The model speaks of departures from a centre near the posterior mode, in units of the noise
    there, so its numbers are of order one whatever the user's units. Each `*_map` takes the
    whitened parameters to such a departure.
    """

    coef_map: Any
    level_map: Any  # to the constant term of the log noise
    shape_map: Any  # to its other terms, over their prior spread
    dof_map: Any  # to log(degrees of freedom − 1)
    shape_centre: Any
    dof_centre: Any

    residual: Any
    matrix: Any  # (coefficients, nodes × rows)
    noise_design: Any
    node_centre: Any
    rise_design: Any  # how far the curve rises over the width of a node
    rise_centre: Any

    prior_map: Any  # to the prior's rows times the coefficients
    prior_centre: Any
    cell_precision: Any  # halved
    cell_log_weight: Any

    prior_power: Any  # 1 if the prior widens with the scale of the noise, else 0
    coef_power: Any  # the power of that scale which the coefficients' spread follows
    scale_power: Any  # its power in the Jacobian and the normalising constants
    rounding: Any  # half the squares that rounding would leave; by row, if the noise varies
    x_share: Any  # the part of the squared scale that comes from errors in x


_MATRIX, _ROW, _COLUMN, _NUMBER = (None, None), (1, None), (None, 1), (1, 1)


def shapes(kind: Kind) -> Inputs:
    """The shapes that are compiled for; None is any length.

    With two axes throughout, the graph has few reshaping steps for Numba to compile.
    """
    return Inputs(
        *(_MATRIX, _COLUMN, _MATRIX, _COLUMN, _ROW, _NUMBER),
        *(_ROW, _MATRIX, _MATRIX, _MATRIX, _MATRIX, _MATRIX),
        *(_MATRIX, _ROW, _MATRIX, _ROW),
        *(_NUMBER, _NUMBER, _NUMBER, _ROW if kind.varying_noise else _NUMBER, _NUMBER),
    )


#: The degrees of freedom, less 1, have the prior Gamma(DOF_SHAPE, DOF_RATE).
DOF_SHAPE, DOF_RATE = 2.0, 0.1
