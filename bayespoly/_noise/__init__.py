"""Noise models. Each is what the user stated, with any parts that were learnt."""
