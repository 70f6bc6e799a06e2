"""A fitted model: what it holds, and its coefficients, curve and bands."""
