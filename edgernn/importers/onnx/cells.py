"""The weights and activations of ONNX's GRU, LSTM and RNN, in edgernn's form."""

from collections.abc import Iterator

import numpy as np

from edgernn.graph.floating import Function
from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.functions import function_values, hard_sigmoid_named

# The places of a cell's inputs.
WEIGHTS, RECURRENT_WEIGHTS, BIASES, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES = range(1, 8)
# Where each of Keras's gates lies among ONNX's.
GATE_ORDERS = {"RNN": [0], "GRU": [0, 1, 2], "LSTM": [0, 2, 3, 1]}
DEFAULT_ACTIVATIONS = {
    "RNN": [b"Tanh"],
    "GRU": [b"Sigmoid", b"Tanh"],
    "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"],
}
INPUT_GATE, FORGET_GATE = 0, 1  # of an LSTM, in Keras's order
LARGEST_SUM = 1e30
NEGLIGIBLE_CHANGE = 2**-14  # of an activation: about one step of its 16-bit integers


def direction_count(node: OnnxNode) -> int:
    return 2 if node.option("direction") == "bidirectional" else 1


def check_shapes(node: OnnxNode, batch: int, features: int) -> None:
    """ONNX's checker does not, and PyTorch writes an LSTM with proj_size in the wrong shapes."""
    units = node.option("hidden_size") or node.constant(RECURRENT_WEIGHTS).shape[-1]
    sides, rows = direction_count(node), len(GATE_ORDERS[node.kind]) * units
    state = (batch, sides, units) if node.option("layout") else (sides, batch, units)
    needed = {
        "W": (WEIGHTS, (sides, rows, features)),
        "R": (RECURRENT_WEIGHTS, (sides, rows, units)),
        "B": (BIASES, (sides, 2 * rows)),
        "initial_h": (INITIAL_H, state),
        "initial_c": (INITIAL_C, state),
    }
    for name, (index, shape) in needed.items():
        given = ops.example_shape(node.input(index)) if node.has_input(index) else shape
        if given != shape:
            cause = ". ONNX cannot hold PyTorch's proj_size" if name in ("R", "initial_c") else ""
            raise Unsupported(
                f"has {name} of shape {given}, but {units} units on {features} features need "
                f"{shape}{cause}"
            )


def cell_of(node: OnnxNode, side: int) -> CellWeights:
    """For one of its directions."""
    if node.weights(PEEPHOLES, 0).any():
        raise Unsupported("has peepholes, which edgernn's LSTM lacks", "Train it without them.")
    order = GATE_ORDERS[node.kind]
    sides, rows, units = node.constant(RECURRENT_WEIGHTS).shape
    weights, recurrent_weights = (
        node.weights(index)[side].reshape(len(order), units, -1)[order]
        for index in (WEIGHTS, RECURRENT_WEIGHTS)
    )
    biases = node.weights(BIASES, np.zeros((sides, 2 * rows)))[side].reshape(2, -1, units)[:, order]
    gate_function, function = _functions(node, side)
    if node.option("input_forget"):  # the forget gate is 1 - sigmoid(a), which is sigmoid(-a)
        if "sigmoid" not in gate_function:
            raise Unsupported("has input_forget=1, which edgernn follows only for sigmoid gates")
        for by_gate in (weights, recurrent_weights, *biases):
            by_gate[FORGET_GATE] = -by_gate[INPUT_GATE]
    return CellWeights(
        node.kind.lower(),
        weights,
        recurrent_weights,
        biases,
        function,
        "sigmoid" if node.kind == "RNN" else gate_function,
        reset_after=bool(node.option("linear_before_reset")),
        gate_limit=_gate_limit(node, [gate_function, function]),
    )


def _gate_limit(node: OnnxNode, functions: list[Function]) -> float:
    """`clip` bounds each gate's sum and, as in onnxruntime, not an LSTM's c.

    A cell with a limit is slower, so one that changes nothing is dropped: a sigmoid is flat beyond
    about 10, and a tanh beyond about 5.
    """
    limit = node.option("clip")
    if limit is None:
        return 0
    if not limit > 0:
        raise Unsupported(f"has clip={limit:g}, which must be above 0")
    sums = np.array([-LARGEST_SUM, LARGEST_SUM])
    clipped = sums.clip(-limit, limit)
    changes = [function_values(name, sums) - function_values(name, clipped) for name in functions]
    return limit if np.abs(changes).max() > NEGLIGIBLE_CHANGE else 0


def _functions(node: OnnxNode, side: int) -> tuple[Function, Function]:
    """That of the gates, and that of the candidate and the output. An RNN has only one."""
    defaults = DEFAULT_ACTIVATIONS[node.kind]
    names = node.option("activations", defaults * direction_count(node))
    alphas, betas = (iter(node.option(f"activation_{key}", [])) for key in ("alpha", "beta"))
    of_all_sides = [_function(name.decode(errors="replace"), alphas, betas) for name in names]
    functions = of_all_sides[side * len(defaults) :][: len(defaults)]
    if len(functions) < len(defaults):
        raise Unsupported(f"needs {len(defaults)} activations for each direction")
    if node.kind == "LSTM" and functions[1] != functions[2]:
        raise Unsupported("has different activations for its candidate and its output")
    return functions[0], functions[-1]


def _function(name: str, alphas: Iterator[float], betas: Iterator[float]) -> Function:
    """Only an activation that has an alpha and a beta takes the next ones. Case is ignored."""
    function: Function | None = None
    match name.lower():
        case "relu":
            function = "relu"
        case "tanh":
            function = "tanh"
        case "sigmoid":
            function = "sigmoid"
        case "affine" if (next(alphas, 1), next(betas, 0)) == (1, 0):
            function = "linear"
        case "hardsigmoid":
            function = hard_sigmoid_named(next(alphas, 0.2), next(betas, 0.5))
    if function is None:
        raise Unsupported(
            f"has the activation {name!r}",
            "A cell may have Relu, Tanh, Sigmoid, HardSigmoid with alpha 1/5 or 1/6 and beta 1/2, "
            "and Affine with alpha 1 and beta 0.",
        )
    return function
