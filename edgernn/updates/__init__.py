"""Updates of an export's weights: whether a new model fits, and the file that holds it."""
