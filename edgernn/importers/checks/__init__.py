"""Hold a float graph to the model that it was read from. `checked.py` is the way in.

All later checks compare with the float graph, so they cannot see a model that was misread.
"""
