"""Which inputs of a model take data, which are state, and which of their axes is time."""
