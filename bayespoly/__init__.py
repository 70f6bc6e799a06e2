"""Bayesian polynomial regression: the degree by evidence, and error bars that hold."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayespoly import priors
from bayespoly._diagnostics import Diagnostics
from bayespoly._fit import Fit, fit
from bayespoly._model.selection import Selection
from bayespoly._posterior.distribution import Band, Distribution
from bayespoly._questions.calculus import Derivative
from bayespoly._questions.detection import DetectionLimits
from bayespoly._questions.extremum import Extremum, Position
from bayespoly._questions.inverse import Branch, Inverse
from bayespoly._questions.stationary import Stationary
from bayespoly._report.centred import Centred
from bayespoly._report.noise import NoiseModel
from bayespoly._report.summary import Summary

if TYPE_CHECKING:
    from bayespoly import least_squares, metrics, plots
    from bayespoly._load import load
    from bayespoly._many import Fits, fit_along, fit_many
    from bayespoly._sampling.fit import SampledFit, sample
    from bayespoly.least_squares._select import compare

__version__ = "0.1.0"
__all__ = [
    "Band",
    "Branch",
    "Centred",
    "Derivative",
    "DetectionLimits",
    "Diagnostics",
    "Distribution",
    "Extremum",
    "Fit",
    "Fits",
    "Inverse",
    "NoiseModel",
    "Position",
    "SampledFit",
    "Selection",
    "Stationary",
    "Summary",
    "compare",
    "fit",
    "fit_along",
    "fit_many",
    "least_squares",
    "load",
    "metrics",
    "plots",
    "priors",
    "sample",
]

#: Names that load on first use, with their modules, so that importing the package stays quick.
_LAZY = {
    "Fits": "_many",
    "SampledFit": "_sampling",
    "compare": "least_squares._select",
    "fit_along": "_many",
    "fit_many": "_many",
    "least_squares": "least_squares",
    "load": "_load",
    "metrics": "metrics",
    "plots": "plots",
    "sample": "_sampling",
    "sklearn": "sklearn",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'bayespoly' has no attribute {name!r}")
        module = import_module(f"bayespoly.{_LAZY[name]}")
        return module if name == _LAZY[name] else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
