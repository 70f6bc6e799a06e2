"""From the PyMC model to a Numba function of its log density and gradient, for data of any size."""

from functools import cache
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import get_mode
from pytensor.graph import FunctionGraph, clone_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.link.numba.dispatch import numba_funcify

from bayespoly._sampling.inputs import Inputs, Kind, shapes
from bayespoly._sampling.model import define

#: Rewrites that cost more in compiling than they save in running, or that look for a C compiler.
_SKIPPED = "inplace", "stabilize", "local_fill_to_alloc", "local_second_to_alloc", "local_usmm"


@cache
def density_and_gradient(kind: Kind) -> Any:
    """A function of the whitened parameters, as one row, and of the fields of `Inputs`."""
    data = Inputs._make(
        pytensor.shared(np.ones([n or 9 for n in s]), shape=s) for s in shapes(kind)
    )
    with pm.Model(model=None, check_bounds=False) as model:
        define(kind, data, pm.Flat("whitened", shape=(1, data.level_map.shape[0])))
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
    # and one seed would give two sets of draws.
    with pytensor.config.change_flags(numba__fastmath=False, numba__cache=False):
        function = numba_funcify(graph)
        function.compile((numba.float64[:, ::1],) * len(graph.inputs))
    return function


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
