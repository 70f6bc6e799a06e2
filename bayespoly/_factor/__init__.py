"""Reduces observations to the triangular factor of [design | y], in one mergeable pass."""
