"""Tables and arrays: read them as people save them, and cut them into sequences with answers."""
