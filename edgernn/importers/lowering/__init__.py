"""Tensor operations to the nodes of a float graph, once for every file format."""
