"""Numerical tools that know nothing of fits."""
