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
from bayespoly._sampling.inputs import Inputs, Kind
from bayespoly._types import Array


class Density:
    """The log density of the whitened parameters, for one set of inputs."""

    def __init__(self, kind: Kind, inputs: Inputs, constant: float = 0.0) -> None:
        self.size, self.constant = len(inputs.level_map), constant
        arrays = tuple(np.require(np.atleast_2d(array), float, ["C", "W"]) for array in inputs)
        #: The value and the gradient at one point, without the constant.
        self.at = partial(compiled(kind), arrays)

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The log density at each row of `points`, −inf where it fails, and the gradients."""
        values, gradients = zip(*map(self.at, np.require(points, float, ["C", "W"])), strict=True)
        return np.array(values) + self.constant, np.array(gradients)


@dataclass(frozen=True)
class _LazyGraph:
    """Stands for the model's function. Numba keys its cache on the fields, and asks for the type
    only when it has to compile."""

    kind: Kind
    fingerprint: str

    @property
    def _numba_type_(self) -> Any:
        import numba

        import_pytensor()
        from bayespoly._sampling.graph import density_and_gradient

        return numba.typeof(density_and_gradient(self.kind))


@cache
def compiled(kind: Kind) -> Callable[[tuple[Array, ...], Array], tuple[float, Array]]:
    graph: Any = _LazyGraph(kind, _fingerprint())

    def log_density(inputs: tuple[Array, ...], point: Array) -> tuple[float, Array]:
        value, gradient = graph(point.reshape((1, len(point))), *inputs)
        if np.isfinite(value.item() + gradient.sum()):
            return value.item(), gradient[0].copy()
        return -np.inf, np.zeros(len(point))

    # Cached functions of one name would be taken for each other once they are loaded together.
    log_density.__qualname__ = "log_density_" + "".join(str(int(flag)) for flag in kind)
    return kernel(f"UniTuple({writes(2)}, {len(Inputs._fields)})", writes(1))(log_density)


def import_pytensor() -> None:
    """Call this before importing the model, so that PyTensor loads without a writable home."""
    flags = "{old},base_compiledir='{folder}',compiledir='{folder}/compiled'"
    import_with_cache("pytensor.link.numba.dispatch", "PYTENSOR_FLAGS", flags)


def _fingerprint() -> str:
    """Changes with anything that the graph is made from."""
    files = (Path(__file__).with_name(f"{name}.py") for name in ("inputs", "model", "graph"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{source} {NODE_WEIGHTS} {version('pymc')} {version('pytensor')}"
