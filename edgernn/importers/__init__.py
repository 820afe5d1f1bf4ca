"""Model files to float graphs. Files are read as data: nothing in them is ever run."""
