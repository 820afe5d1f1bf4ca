"""Integer graphs as C libraries. This package decides nothing about numbers.

`runtime/` is the C that every export shares, and `templates/` is what differs by model.
"""
