"""What each operator of a .tflite file means. Importing a module enters its operators."""

from edgernn.importers.tflite.operators import (  # noqa: F401
    control,
    elementwise,
    lists,
    moves,
    products,
    recurrent,
    reductions,
    resizing,
    shapes,
    windows,
)
from edgernn.importers.tflite.operators.table import OPERATORS, OperatorCall

__all__ = ["OPERATORS", "OperatorCall"]
