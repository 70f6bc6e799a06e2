"""Sampling with PyMC, for the models that have no closed form."""

from bayespoly._sampling.fit import SampledFit, sample

__all__ = ["SampledFit", "sample"]
