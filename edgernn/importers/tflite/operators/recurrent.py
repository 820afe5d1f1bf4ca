"""The fused LSTM and RNN.

They keep their state in variable tensors, which LiteRT carries from each call to the next. The
converter gives those to every cell, so the caller may as well reset them before each sequence.
"""

from collections.abc import Sequence

import numpy as np

from edgernn.graph.floating import Function
from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.timeline import Size
from edgernn.importers.tflite.operators.elementwise import fused_activation
from edgernn.importers.tflite.operators.table import OperatorCall, reads

LSTMS = ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
SIMPLE_RNNS = ("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
FUSED_CELLS = (*LSTMS, *SIMPLE_RNNS)
CELL_FUNCTIONS: dict[str, Function] = {"NONE": "linear", "RELU": "relu", "TANH": "tanh"}
# The place of an input that only an LSTM with this extra has.
LSTM_EXTRAS = {"peepholes": 10, "a projection": 16, "layer normalization": 21}


@reads(*LSTMS)
def lstm(call: OperatorCall) -> Operand:
    """Its gates come in Keras's order."""
    extras = [extra for extra, place in LSTM_EXTRAS.items() if call.has(place)]
    if extras:
        raise Unsupported(
            f"is an LSTM with {' and '.join(extras)}",
            "Convert a step model of that cell, which takes one frame and its state.",
        )
    if not call.has(1) or call.option("kernelType") or call.option("diagonalRecurrentTensors"):
        raise Unsupported(
            "is an LSTM with coupled gates or a special kernel",
            "Convert a step model of that cell, which takes one frame and its state.",
        )
    cell = _cell(call, "lstm", on_x=range(1, 5), on_h=range(5, 9), biases=range(12, 16))
    return _outputs(call, cell, states=call.inputs[18:20])


@reads(*SIMPLE_RNNS)
def simple_rnn(call: OperatorCall) -> Operand:
    cell = _cell(call, "rnn", on_x=[1], on_h=[2], biases=[3])
    return _outputs(call, cell, states=call.inputs[4:5])


def _cell(
    call: OperatorCall, kind: str, on_x: Sequence[int], on_h: Sequence[int], biases: Sequence[int]
) -> CellWeights:
    """Each sequence has the place of an input for each gate."""
    activation = fused_activation(call)
    if activation not in CELL_FUNCTIONS:
        raise Unsupported(f"has the activation {activation}, but a cell's must be tanh or relu")
    weights, recurrent_weights, bias = (
        np.stack([call.weights(place) for place in places]) for places in (on_x, on_h, biases)
    )
    return CellWeights(
        kind,
        weights,
        recurrent_weights,
        np.stack([bias, np.zeros_like(bias)]),
        CELL_FUNCTIONS[activation],
        gate_function="sigmoid",
        clip=max(call.option("cellClip"), 0),
    )


def _outputs(call: OperatorCall, cell: CellWeights, states: list[Operand]) -> Operand:
    if "SEQUENCE" not in call.kind:
        return ops.squeeze(_run(call, ops.expand_dims(call.x, 0), cell, states), 0)
    if call.option("timeMajor"):
        return _run(call, call.x, cell, states)
    return ops.swap_axes(_run(call, ops.swap_axes(call.x, 0, 1), cell, states), 0, 1)


def _is_one_step(call: OperatorCall, x: Operand) -> bool:
    """An open length counts as one step only where the model's calls have one."""
    steps = x.shape[0]
    if isinstance(steps, Size):
        return steps.example == 1 and call.reader.graph.timeline.steps == 1
    return steps == 1


def _run(call: OperatorCall, x: Operand, cell: CellWeights, states: list[Operand]) -> Operand:
    """x is (steps, batch, features).

    A state that is a tensor is an initial state, which each call writes into the variable.
    """
    reader, name = call.reader, call.operator.name
    variables = [place for place, state in enumerate(states) if not isinstance(state, ops.Tensor)]
    is_carried = _is_one_step(call, x) or reader.carries_sequences
    first, kept = list(states), {}
    for place in variables:
        if is_carried:
            shape = int(x.shape[1]), cell.units
            first[place] = kept[place] = ops.state(reader.graph, name, shape, may_be_reset=True)
        else:
            first[place] = np.zeros((1, cell.units))
    outputs, finals = ops.recur(x, cell, first)
    for place, state in kept.items():
        ops.carry(state, finals[place])
    return outputs
