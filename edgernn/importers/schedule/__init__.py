"""Lay a tensor graph out in stages, as the nodes of a float graph. `scheduler.py` is the way in."""
