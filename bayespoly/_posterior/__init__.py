"""Posteriors of the coefficients, and the distributions of what follows from them."""
