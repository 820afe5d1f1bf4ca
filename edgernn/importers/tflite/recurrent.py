"""TFLite's fused LSTM and RNN, as operations on a tape.

They keep their state in tensors of their own. A call of one step only makes sense if that state
goes on to the next call. A longer call is a whole sequence, before which the caller resets it.
"""

from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.lowering.recurrent import STATE_COUNTS, CellWeights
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
LSTM_EXTRAS = {"peepholes": 10, "a projection": 16, "layer normalization": 21}


def recurrent(call: Call) -> Operand:
    cell, is_sequence = _cell(call), "SEQUENCE" in call.kind
    is_time_major = call.option("timeMajor") or not is_sequence

    def turned(own: np.ndarray) -> np.ndarray:
        return own if is_time_major else own.swapaxes(0, 1)

    x = ops.moved(call.x, lambda own: turned(own) if is_sequence else own[None])
    steps, batch, _ = ops.shape_of(x)
    count = STATE_COUNTS[cell.kind] * (steps == 1)
    before = [call.tape.input((batch, cell.weights.shape[1])) for _ in range(count)]
    y, *after = ops.recur(call.tape, x, cell, list(map(Traced, before)))
    call.tape.variables += [(old, new.ids) for old, new in zip(before, after, strict=False)]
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
