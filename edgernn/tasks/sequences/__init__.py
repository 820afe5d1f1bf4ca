"""What the tasks on tables and arrays share: windows, batches and the body of a network."""
