"""Plots of fits, of the choice of degree and of errors. None shows a figure or changes a style."""

from bayespoly.plots._curves import fit, overlay
from bayespoly.plots._degrees import degrees, evidence
from bayespoly.plots._errors import cost, error_by_degree, error_by_penalty
from bayespoly.plots._inputs import slices, sobol, surface
from bayespoly.plots._residuals import residuals

__all__ = [
    "cost",
    "degrees",
    "error_by_degree",
    "error_by_penalty",
    "evidence",
    "fit",
    "overlay",
    "residuals",
    "slices",
    "sobol",
    "surface",
]
