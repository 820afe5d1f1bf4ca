"""The functions of keras.ops, and those of TensorFlow in a Keras 2 model, that edgernn reads.

Importing a module enters its functions in the table.
"""

from edgernn.importers.keras.operations import arithmetic, moves, reductions  # noqa: F401
from edgernn.importers.keras.operations.table import operation_named, plain_name

__all__ = ["operation_named", "plain_name"]
