"""The recurrent layers of every network that edgernn trains."""

from collections.abc import Callable
from typing import Any

import keras
from keras import layers

from edgernn.training.settings import NetworkSettings

# Their defaults give orthogonal recurrent weights, and a forget bias of 1 to an LSTM.
CLASSES = {"gru": layers.GRU, "lstm": layers.LSTM, "rnn": layers.SimpleRNN}
DROPOUT = 0.1


def after_cell(settings: NetworkSettings, name: str, rate: float = DROPOUT) -> Callable[[Any], Any]:
    """Layer normalization if it was asked for, and dropout. All calls share those layers."""
    norm = layers.LayerNormalization(name=f"{name}_norm")
    dropout = layers.Dropout(rate, name=f"{name}_dropout")
    return lambda x: dropout(norm(x) if settings.layer_norm else x)


def _cells_in(model: keras.Model) -> list[keras.Layer]:
    found = []
    for layer in model.layers:
        if isinstance(layer, layers.Bidirectional):
            found += [layer.forward_layer.cell, layer.backward_layer.cell]
        elif isinstance(layer, layers.RNN):
            found.append(layer.cell)
    return found


def start_remembering(model: keras.Model) -> None:
    """A GRU's update gate does the forget gate's work, so it gets the same bias of 1."""
    for cell in _cells_in(model):
        if isinstance(cell, layers.GRUCell):
            bias = cell.bias.numpy()
            bias[0, : cell.units] = 1
            cell.bias.assign(bias)
