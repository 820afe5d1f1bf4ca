"""ONNX's GRU, LSTM and RNN, in terms of the lowering."""

import numpy as np

from edgernn.importers.lowering import arrays
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.elements import Traced
from edgernn.importers.lowering.frames import Function
from edgernn.importers.lowering.recurrent import CellWeights
from edgernn.importers.onnx.operators import Call, function_of

# Each operator's cell, where Keras's gates lie among its own, and its default activations.
CELLS: dict[str, tuple[str, list[int], list[bytes]]] = {
    "RNN": ("rnn", [0], [b"Tanh"]),
    "GRU": ("gru", [0, 1, 2], [b"Sigmoid", b"Tanh"]),
    "LSTM": ("lstm", [0, 2, 3, 1], [b"Sigmoid", b"Tanh", b"Tanh"]),
}
LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES = 4, 5, 6, 7  # positions among the inputs


def recurrent(call: Call) -> list[Traced]:
    """The output at every step, and each final state."""
    ids = call.ids()
    _check_shapes(call)
    if (call.weights(LENGTHS, len(ids)) != len(ids)).any() or call.weights(PEEPHOLES, 0).any():
        raise Unsupported("has peepholes or sequence lengths")
    is_reversed = call.attributes.get("direction") == b"reverse"
    directions = [
        arrays.Direction(_cell(call, side), _initial(call, side), is_reversed or side == 1)
        for side in range(len(call.weights(1)))
    ]
    return arrays.recurrent(call.elements, ids, directions)


def _check_shapes(call: Call) -> None:
    """ONNX's checker does not, and PyTorch writes an LSTM with proj_size in the wrong shapes."""
    gates, features = len(CELLS[call.kind][1]), call.ids().shape[-1]
    sides = 2 if call.attributes.get("direction") == b"bidirectional" else 1
    units = int(call.attributes.get("hidden_size") or call.weights(2).shape[-1])
    rows = gates * units
    batch = call.ids().shape[1]
    needed = {
        "W": (1, (sides, rows, features)),
        "R": (2, (sides, rows, units)),
        "B": (3, (sides, 2 * rows)),
        "initial_h": (INITIAL_H, (sides, batch, units)),
        "initial_c": (INITIAL_C, (sides, batch, units)),
    }
    for name, (index, shape) in needed.items():
        value = call.input(index)
        array = value.ids if isinstance(value, Traced) else value
        if array is not None and (given := array.shape) != shape:
            cause = ". ONNX cannot hold PyTorch's proj_size" * (name in ("R", "initial_c"))
            raise Unsupported(
                f"has {name} of shape {given}, but {units} units on {features} features need "
                f"{shape}{cause}"
            )


def _cell(call: Call, side: int) -> CellWeights:
    kind, order, defaults = CELLS[call.kind]
    sides, rows, units = call.weights(2).shape
    weights, recurrent_weights = (
        call.weights(index)[side].reshape(len(order), units, -1)[order] for index in (1, 2)
    )
    biases = call.weights(3, np.zeros((sides, 2 * rows)))[side].reshape(2, -1, units)[:, order]
    functions = _functions(call, defaults * sides)[side * len(defaults) :][: len(defaults)]
    if kind == "lstm" and functions[1] != functions[2]:
        raise Unsupported("has different activations for its candidate and its output")
    gate_function = "sigmoid" if kind == "rnn" else functions[0]
    reset_after = bool(call.attributes.get("linear_before_reset"))
    return CellWeights(
        kind, weights, recurrent_weights, biases, functions[-1], gate_function, reset_after
    )


def _functions(call: Call, defaults: list[bytes]) -> list[Function]:
    """Only the activations that have an alpha and a beta take one from the lists."""
    alphas, betas = (iter(call.attributes.get(f"activation_{k}", [])) for k in ("alpha", "beta"))
    return [
        function_of(name, next(alphas, 0.2), next(betas, 0.5))
        if name in ("HardSigmoid", "Affine")
        else function_of(name)
        for name in map(bytes.decode, call.attributes.get("activations", defaults))
    ]


def _initial(call: Call, side: int) -> list[arrays.Operand]:
    zeros = np.zeros((2, 1, call.weights(2).shape[2]))
    places = (INITIAL_H, INITIAL_C) if call.kind == "LSTM" else (INITIAL_H,)
    states = [call.operand(place, zeros) for place in places]
    return [Traced(s.ids[side]) if isinstance(s, Traced) else s[side] for s in states]
