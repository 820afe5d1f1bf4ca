"""Text files as tables of cells. Nothing here knows what a column is for."""
