"""TFLite's fused LSTM and RNN, as operations on a tape.

They keep their state in variable tensors, which LiteRT carries from each call to the next. The
converter gives those to every cell, so the caller may also reset them before each sequence.
"""

from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.lowering.recurrent import CellWeights
from edgernn.importers.tflite.calls import Call
from edgernn.importers.tflite.operators import FUNCTIONS, fused_function
from edgernn.importers.tracing import operations as ops

CELLS = {
    "LSTM": "lstm",
    "RNN": "rnn",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "lstm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "rnn",
}
# Where the weights on x, the weights on h and the biases lie among the inputs, in Keras's order.
PLACES = {"lstm": (range(1, 5), range(5, 9), range(12, 16)), "rnn": ([1], [2], [3])}
STATE_PLACES = {"lstm": (18, 19), "rnn": (4,)}
LSTM_EXTRAS = {"peepholes": 10, "a projection": 16, "layer normalization": 21}


def recurrent(call: Call, carries_sequences: bool) -> Operand:
    """Without `carries_sequences`, a call of several steps starts from a reset."""
    cell, is_sequence = _cell(call), "SEQUENCE" in call.kind
    is_time_major = call.option("timeMajor") or not is_sequence

    def turned(own: np.ndarray) -> np.ndarray:
        return own if is_time_major else own.swapaxes(0, 1)

    x = ops.moved(call.x, lambda own: turned(own) if is_sequence else own[None])
    steps, batch, _ = ops.shape_of(x)
    states = [call.inputs[place] for place in STATE_PLACES[cell.kind]]
    shape, kept = (batch, cell.weights.shape[1]), {}
    for number, state in enumerate(states):
        if isinstance(state, Traced):  # each call writes an initial state into the variable
            continue
        if steps == 1 or carries_sequences:
            kept[number] = call.tape.input(shape)
        states[number] = Traced(kept[number]) if number in kept else np.zeros(shape)
    y, *after = ops.recur(call.tape, x, cell, states)
    call.tape.variables += [(before, after[number].ids) for number, before in kept.items()]
    call.tape.fused_variables += len(kept)
    return ops.moved(y, lambda own: turned(own) if is_sequence else own[0])


def _cell(call: Call) -> CellWeights:
    kind = CELLS[call.kind]
    for extra in (extra for extra, place in LSTM_EXTRAS.items() if call.has(place)):
        raise Unsupported(f"is an LSTM with {extra}")
    if not call.has(1) or call.option("kernelType") or call.option("diagonalRecurrentTensors"):
        raise Unsupported("is an LSTM with coupled gates or a special kernel")
    weights, recurrent, bias = (np.stack(list(map(call.weights, own))) for own in PLACES[kind])
    function: Any = FUNCTIONS.get(fused_function(call))
    if function not in ("linear", "relu", "tanh"):
        raise Unsupported(f"has the activation {fused_function(call)}")
    biases, clip = np.stack([bias, 0 * bias]), max(call.option("cellClip"), 0)
    return CellWeights(kind, weights, recurrent, biases, function, "sigmoid", clip=clip)
