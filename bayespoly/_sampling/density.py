"""The model's log density and its gradient, as machine code that is kept on disk.

`nutpie.compile_pymc_model` fixes the number of parameters, and builds the model again in every
process. This function takes its sizes from its arguments, so all degrees and data sets share it,
and a later process needs neither PyMC nor the compiler.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bayespoly._numerics.compiler import kernel, writes
from bayespoly._numerics.imports import import_with_cache
from bayespoly._posterior.true_x import NODE_WEIGHTS
from bayespoly._sampling.specification import Likelihood
from bayespoly._sampling.target import ModelData, ScaledData, Target, Whitening
from bayespoly._types import Array


class Density:
    """The target's log density in whitened parameters, scaled to integrate to the evidence."""

    def __init__(self, target: Target, whitening: Whitening, rows: ScaledData) -> None:
        self.size, self.constant = whitening.size, target.log_constant(whitening, rows)
        inputs = target.model_data(whitening, rows)
        arrays = tuple(np.require(np.atleast_2d(array), float, ["C", "W"]) for array in inputs)
        #: The value and the gradient at one point, without the constant.
        self.at = partial(compiled(target.spec.likelihood), arrays)

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The log density at each row of `points`, −inf where it fails, and the gradients."""
        values, gradients = zip(*map(self.at, np.require(points, float, ["C", "W"])), strict=True)
        return np.array(values) + self.constant, np.array(gradients)


@dataclass(frozen=True)
class _LazyGraph:
    """Stands in for the model's function, which is slow to build.

    Numba keys its cache on the fields, and asks for `_numba_type_` only when it has to compile.
    """

    likelihood: Likelihood
    fingerprint: str

    @property
    def _numba_type_(self) -> Any:
        import numba

        import_pytensor()
        from bayespoly._sampling.model import density_and_gradient

        return numba.typeof(density_and_gradient(self.likelihood))


@cache
def compiled(likelihood: Likelihood) -> Callable[[tuple[Array, ...], Array], tuple[float, Array]]:
    """A function of the fields of `ModelData` and a point, that gives the value and gradient."""
    graph: Any = _LazyGraph(likelihood, _fingerprint())

    def log_density(inputs: tuple[Array, ...], point: Array) -> tuple[float, Array]:
        value, gradient = graph(point.reshape((1, len(point))), *inputs)
        if np.isfinite(value.item() + gradient.sum()):
            return value.item(), gradient[0].copy()
        return -np.inf, np.zeros(len(point))

    # Cached functions of one name would be taken for each other once they are loaded together.
    log_density.__qualname__ = "log_density_" + "".join(str(int(flag)) for flag in likelihood)
    return kernel(f"UniTuple({writes(2)}, {len(ModelData._fields)})", writes(1))(log_density)


def import_pytensor() -> None:
    """Call this before importing the model, so that PyTensor loads without a writable home."""
    flags = "{old},base_compiledir='{folder}',compiledir='{folder}/compiled'"
    import_with_cache("pytensor.link.numba.dispatch", "PYTENSOR_FLAGS", flags)


def _fingerprint() -> str:
    """A text that changes with anything that the graph is made from."""
    files = (Path(__file__).with_name(f"{name}.py") for name in ("target", "model"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{source} {NODE_WEIGHTS} {version('pymc')} {version('pytensor')}"
