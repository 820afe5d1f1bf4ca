"""Learn normal running with no labels, and raise an alarm when a column departs from it."""
