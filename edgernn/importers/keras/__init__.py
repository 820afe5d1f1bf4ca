"""Keras 2 and Keras 3 files, as calls of the lowering."""
