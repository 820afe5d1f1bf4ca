"""From what a board prints to a table: bytes, lines, cells, readings and then rows."""
