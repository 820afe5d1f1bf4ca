"""The ways to run a graph on the host: in float, in numpy fixed point, and on a TFLite runtime."""
