"""Float graph to integer graph. Every decision about numbers is made in this package."""
