"""Look at the files once, and say how they are to be read: the recipe."""
