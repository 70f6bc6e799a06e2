"""Turns what users pass into checked float64 arrays. Nothing later checks input again."""
