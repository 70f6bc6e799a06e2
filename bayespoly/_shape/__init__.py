"""Curves that are known to rise, to fall, to bend one way or to stay positive."""
