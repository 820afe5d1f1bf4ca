"""Give values: the next rows of a column, or whatever numbers some arrays have as answers."""
