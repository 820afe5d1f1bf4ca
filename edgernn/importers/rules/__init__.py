"""Rewrites of the tensor graph. `rewriting.py` has their order."""
