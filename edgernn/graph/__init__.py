"""The graph that every other package shares: its shape, and each kind of node's equations."""
