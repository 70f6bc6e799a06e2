"""Probability distributions of the quantities that a fit is asked about."""
