"""Name the class of a sequence, or of each of its steps."""
