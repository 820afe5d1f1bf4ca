"""From an integer model to the files of an export folder."""
