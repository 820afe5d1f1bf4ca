"""Charts, and the HTML page of `edgernn report`."""
