"""The model's log density as machine code that nutpie calls without Python.

`nutpie.compile_pymc_model` fixes the number of parameters, and compiles again in every process.
This function takes its sizes from its arguments, so all degrees and data sets share it, and it is
kept on disk, so a later process needs neither PyMC nor the compiler.
"""

import ctypes
import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import carray, types
from nutpie.compile_pymc import address_as_void_pointer

from bayespoly._posterior.true_x import NODE_WEIGHTS
from bayespoly._sampling.inputs import Inputs, Kind
from bayespoly._types import Array

_NUMBERS = types.CPointer(types.double)
_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4)
#: nutpie takes a positive status as a divergence.
_NOT_FINITE = 4


class Density:
    """The log density of the whitened parameters, for one set of inputs."""

    def __init__(self, kind: Kind, inputs: Inputs, constant: float = 0.0) -> None:
        #: Added to the values of a call, but not to those that nutpie sees.
        self.constant = constant
        self.function, self.size = compiled(kind), len(inputs.level_map)
        self._arrays = [np.ascontiguousarray(np.atleast_2d(a), dtype=float) for a in inputs]
        #: The address and shape of each input.
        self.table = np.array([[a.ctypes.data, *a.shape] for a in self._arrays], dtype=np.int64)

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The log density at each row of `points`, −inf where it fails, and the gradients."""
        points = np.ascontiguousarray(points, dtype=float)
        values, gradients = np.empty(len(points)), np.empty_like(points)
        call, table, step = _CALL(self.function.address), self.table.ctypes.data, 8 * self.size
        point, gradient, value = (a.ctypes.data for a in (points, gradients, values))
        for i in range(len(points)):
            if call(self.size, point + i * step, gradient + i * step, value + 8 * i, table):
                values[i], gradients[i] = -np.inf, 0
        return values + self.constant, gradients


@dataclass(frozen=True)
class _Graph:
    """Stands for the model's function. Numba keys its cache on the fields, and asks for the type
    only when it has to compile."""

    kind: Kind
    fingerprint: str

    @property
    def _numba_type_(self) -> Any:
        from bayespoly._sampling.graph import density_and_gradient

        return numba.typeof(density_and_gradient(self.kind))


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _at(entry: Any) -> Any:
    return carray(address_as_void_pointer(entry[0]), (entry[1], entry[2]), np.float64)


@cache
def compiled(kind: Kind) -> Any:
    graph: Any = _Graph(kind, _fingerprint())

    def log_density(size: int, point: Any, gradient: Any, value: Any, table: Any) -> int:
        t = carray(table, (21, 3), np.int64)
        logp, slopes = graph(
            carray(point, (1, size)),
            _at(t[0]), _at(t[1]), _at(t[2]), _at(t[3]), _at(t[4]), _at(t[5]), _at(t[6]),
            _at(t[7]), _at(t[8]), _at(t[9]), _at(t[10]), _at(t[11]), _at(t[12]), _at(t[13]),
            _at(t[14]), _at(t[15]), _at(t[16]), _at(t[17]), _at(t[18]), _at(t[19]), _at(t[20]),
        )  # fmt: skip
        value[0] = total = logp.item()
        for i in range(size):
            gradient[i] = slopes[0, i]
            total += slopes[0, i]
        return 0 if np.isfinite(total) else _NOT_FINITE

    # Cached functions of one name would be taken for each other once they are loaded together.
    log_density.__qualname__ = "log_density_" + "".join(str(int(flag)) for flag in kind)
    signature = types.int64(types.int64, _NUMBERS, _NUMBERS, _NUMBERS, types.voidptr)
    return numba.cfunc(signature, cache=True)(log_density)


@cache
def copier() -> Any:
    """What nutpie calls to turn a point into a draw; here they are the same."""

    def copy(size: int, _size: int, point: Any, draw: Any, _table: Any) -> int:
        for i in range(size):
            draw[i] = point[i]
        return 0

    signature = types.int64(types.int64, types.int64, _NUMBERS, _NUMBERS, types.voidptr)
    return numba.cfunc(signature, cache=True)(copy)


def _fingerprint() -> str:
    """Changes with anything that the graph is made from."""
    files = (Path(__file__).with_name(f"{name}.py") for name in ("inputs", "model", "graph"))
    source = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{source} {NODE_WEIGHTS} {version('pymc')} {version('pytensor')}"
