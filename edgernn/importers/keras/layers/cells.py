"""The weights of Keras's recurrent cells, in the tensor graph's form."""

from typing import Any

import numpy as np

from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.tensors.cells import GATES, CellWeights

# By the name of the layer. That of its cell has "Cell" added.
CELL_KINDS = {
    "SimpleRNN": "rnn",
    "GRU": "gru",
    "LSTM": "lstm",
    "CuDNNGRU": "gru",
    "CuDNNLSTM": "lstm",
}
CELLS = ("SimpleRNNCell", "GRUCell", "LSTMCell")
STACK = "StackedRNNCells"


def cell_weights(cell: SavedLayer) -> CellWeights:
    kind = CELL_KINDS[cell.kind.removesuffix("Cell")]
    matrices = cell.weights["kernel"], cell.weights["recurrent_kernel"]
    kernel, recurrent = (w.T.reshape(GATES[kind], -1, len(w)) for w in matrices)
    biases = np.zeros((2, *kernel.shape[:2]))  # for x, and for h
    if "bias" in cell.weights:
        given = cell.weights["bias"].reshape(-1, *kernel.shape[:2])
        biases[: len(given)] = given
    if cell.kind.startswith("CuDNN"):  # each gate's matrix lies in memory the other way round
        kernel, recurrent = (w.swapaxes(1, 2).reshape(w.shape) for w in (kernel, recurrent))
        return CellWeights(kind, kernel, recurrent, biases, "tanh", "sigmoid", kind == "gru")
    gate_function: Any = "sigmoid" if kind == "rnn" else cell.function("recurrent_activation")
    reset_after = bool(cell.config.get("reset_after"))  # False in files from before the option
    return CellWeights(kind, kernel, recurrent, biases, cell.function(), gate_function, reset_after)
