"""The design: the terms that a curve is a sum of."""
