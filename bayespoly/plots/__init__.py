"""Plots of fits, of the choice of degree and of errors. None shows a figure or changes a style."""

from bayespoly.plots._curves import fit, overlay
from bayespoly.plots._degrees import degrees, evidence
from bayespoly.plots._inputs import slices, surface

__all__ = ["degrees", "evidence", "fit", "overlay", "slices", "surface"]
