"""ONNX's GRU, LSTM and RNN, as operations on a tape."""

import numpy as np

from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.frames import Function
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.lowering.recurrent import CellWeights
from edgernn.importers.onnx.calls import Call
from edgernn.importers.tracing import operations as ops

# Each operator's cell, where Keras's gates lie among its own, and its default activations.
CELLS: dict[str, tuple[str, list[int], list[bytes]]] = {
    "RNN": ("rnn", [0], [b"Tanh"]),
    "GRU": ("gru", [0, 1, 2], [b"Sigmoid", b"Tanh"]),
    "LSTM": ("lstm", [0, 2, 3, 1], [b"Sigmoid", b"Tanh", b"Tanh"]),
}
LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES = 4, 5, 6, 7  # positions among the inputs


def recurrent(call: Call) -> list[Operand]:
    """The output at every step, and each final state."""
    steps, is_reversed = call.shape[0], call.attributes.get("direction") == b"reverse"
    _check_shapes(call)
    if (call.weights(LENGTHS, steps) != steps).any() or call.weights(PEEPHOLES, 0).any():
        raise Unsupported("has peepholes or sequence lengths")
    sides = [
        ops.recur(
            call.tape, call.x, _cell(call, side), _initial(call, side), is_reversed or side == 1
        )
        for side in range(len(call.weights(1)))
    ]
    outputs, *states = ([y.ids for y in same] for same in zip(*sides, strict=True))
    return [Traced(np.stack(outputs, 1)), *(Traced(np.stack(state)) for state in states)]


def _check_shapes(call: Call) -> None:
    """ONNX's checker does not, and PyTorch writes an LSTM with proj_size in the wrong shapes."""
    gates, features = len(CELLS[call.kind][1]), call.shape[-1]
    sides = 2 if call.attributes.get("direction") == b"bidirectional" else 1
    units = int(call.attributes.get("hidden_size") or call.weights(2).shape[-1])
    rows = gates * units
    batch = call.shape[1]
    needed = {
        "W": (1, (sides, rows, features)),
        "R": (2, (sides, rows, units)),
        "B": (3, (sides, 2 * rows)),
        "initial_h": (INITIAL_H, (sides, batch, units)),
        "initial_c": (INITIAL_C, (sides, batch, units)),
    }
    for name, (index, shape) in needed.items():
        if call.input(index) is not None and (given := ops.shape_of(call.operand(index))) != shape:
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
        _function(name, next(alphas, 0.2), next(betas, 0.5))
        if name in ("HardSigmoid", "Affine")
        else _function(name)
        for name in map(bytes.decode, call.attributes.get("activations", defaults))
    ]


def _function(name: str, alpha: float = 0.2, beta: float = 0.5) -> Function:
    plain: dict[str, Function] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
    if name in plain:
        return plain[name]
    if name == "Affine" and (alpha, beta) == (1, 0):
        return "linear"
    if name == "HardSigmoid" and (function := frames.hard_sigmoid(alpha, beta)):
        return function
    raise Unsupported(f"has the activation {name!r}, with alpha {alpha:g} and beta {beta:g}")


def _initial(call: Call, side: int) -> list[Operand]:
    zeros = np.zeros((2, call.shape[1], call.weights(2).shape[2]))
    places = (INITIAL_H, INITIAL_C) if call.kind == "LSTM" else (INITIAL_H,)
    return [ops.moved(call.operand(place, zeros), lambda x: x[side]) for place in places]
