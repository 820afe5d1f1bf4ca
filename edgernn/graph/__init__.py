"""The data types that every other package shares. Nothing here computes a network."""
