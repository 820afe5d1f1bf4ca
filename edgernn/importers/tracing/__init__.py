"""Follow a file's operations on a tape, find the cells and the state in it, and lower it."""
