"""What each ONNX operator means. Importing a module here puts its operators in the table."""

from edgernn.importers.onnx.operators import (
    activations,
    arithmetic,
    control,
    indexing,
    lists,
    normalization,
    products,
    recurrent,
    reductions,
    resizing,
    scatters,
    shapes,
    sliding,
)
from edgernn.importers.onnx.operators.table import OPERATORS

__all__ = [
    "OPERATORS",
    "activations",
    "arithmetic",
    "control",
    "indexing",
    "lists",
    "normalization",
    "products",
    "recurrent",
    "reductions",
    "resizing",
    "scatters",
    "shapes",
    "sliding",
]
