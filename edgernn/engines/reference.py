"""The numpy fixed-point reference: the definition of what every other engine must compute."""

import numpy as np

from edgernn.engines.fixed_point import activate, add, multiply, product, subtract
from edgernn.engines.stepper import Stepper
from edgernn.graph import integer
from edgernn.graph.structure import Node, Recurrent


def simple_rnn(node: integer.SimpleRnn, x: np.ndarray, h: np.ndarray) -> list[np.ndarray]:
    return [activate(node.activation, product(node.linear, np.hstack([x, h]))[0])]


def lstm(node: integer.Lstm, x: np.ndarray, h: np.ndarray, c: np.ndarray) -> list[np.ndarray]:
    i, f, g, o = product(node.linear, np.hstack([x, h]))
    i, f, o = (activate(node.gate, gate) for gate in (i, f, o))
    g = activate(node.candidate, g)
    c = add(multiply(f, c, node.gate.output_bits), multiply(i, g, node.write_shift))
    h = multiply(o, activate(node.squash, c), node.output_shift)
    return [h, c]


def gru(node: integer.Gru, x: np.ndarray, h: np.ndarray) -> list[np.ndarray]:
    gate_bits, recurrent = node.gate.output_bits, node.recurrent_linear
    x_z, x_r, x_n = product(node.input_linear, x)
    h_z, h_r = product(recurrent, h, slice(0, 2))
    z = activate(node.gate, add(x_z, h_z))
    r = activate(node.gate, add(x_r, h_r))
    if node.reset_after:
        h_n = multiply(r, product(recurrent, h, slice(2, 3))[0], gate_bits)
    else:
        h_n = product(recurrent, multiply(r, h, gate_bits), slice(2, 3))[0]
    n = activate(node.candidate, add(x_n, h_n))
    return [add(n, multiply(z, subtract(h, n), gate_bits))]


def elementwise(node: integer.Elementwise, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if node.operation == "multiply":
        return multiply(a, b, node.shift)
    functions = {"add": add, "subtract": subtract, "maximum": np.maximum, "minimum": np.minimum}
    return functions[node.operation](a, b)  # type: ignore[operator]


class Reference(Stepper):
    dtype = np.int32

    def cell(self, node: Recurrent, x: np.ndarray, states: list[np.ndarray]) -> list[np.ndarray]:
        match node:
            case integer.SimpleRnn():
                return simple_rnn(node, x, *states)
            case integer.Lstm():
                return lstm(node, x, *states)
            case integer.Gru():
                return gru(node, x, *states)
        raise NotImplementedError(node)

    def compute(self, node: Node, inputs: list[np.ndarray], sequences: int) -> np.ndarray:
        match node:
            case integer.Dense():
                frames = inputs[0].reshape(-1, node.linear.weights.shape[2])
                return activate(node.activation, product(node.linear, frames)).reshape(
                    sequences, -1
                )
            case integer.Activate():
                return activate(node.activation, inputs[0])
            case integer.Constant():
                return np.broadcast_to(node.elements.astype(np.int32), (sequences, node.size))
            case integer.Elementwise():
                return elementwise(node, *inputs)
            case integer.Lookup():
                rows = node.table.take(inputs[0], axis=0, mode="clip")
                return rows.reshape(sequences, -1).astype(np.int32)
        raise NotImplementedError(node)
