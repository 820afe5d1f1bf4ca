"""Integer graphs as C libraries. This package decides nothing about numbers.

`lower` turns a graph into a `plan`, which fixes every cost. `costs` reads estimates from that plan,
and `render` writes it as C that calls the headers in `runtime/`.
"""
