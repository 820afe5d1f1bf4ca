"""The tensor graph: what every reader makes of a model, and what the scheduler takes."""
