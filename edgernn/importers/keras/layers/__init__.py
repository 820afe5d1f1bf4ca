"""The classes of Keras layer that edgernn reads. Importing each module enters them in the table."""

from edgernn.importers.keras.layers import (  # noqa: F401
    activations,
    attention,
    core,
    merging,
    normalization,
    recurrent,
    reshaping,
    windows,
)
from edgernn.importers.keras.layers.table import LAYERS

__all__ = ["LAYERS"]
