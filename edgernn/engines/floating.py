"""Runs a float graph: the model as it was trained, without the framework that trained it."""

import numpy as np

from edgernn.engines.stepper import Stepper
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays
from edgernn.graph.structure import Node, Recurrent, Stage


def apply(function: floating.Function, x: np.ndarray) -> np.ndarray:
    match function:
        case "relu":
            x = np.maximum(x, 0)
        case "tanh":
            x = np.tanh(x)
        case "sigmoid":
            x = 0.5 + 0.5 * np.tanh(0.5 * x)
        case "hard_sigmoid" | "hard_sigmoid_5":
            x = np.clip(x * floating.HARD_SIGMOID_SLOPES[function] + 0.5, 0, 1)
    return x


def _product(weights: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    result: np.ndarray = x @ weights.swapaxes(-1, -2) + bias[..., None, :]
    return result


class FloatEngine(Stepper):
    dtype = np.float64

    def __init__(self, stage: Stage[Node]) -> None:
        super().__init__(stage)
        # What the last step computed inside its nodes, by "node:part". Calibration reads it.
        self.inner: Arrays = {}

    def cell(self, node: Recurrent, x: np.ndarray, states: list[np.ndarray]) -> list[np.ndarray]:
        assert isinstance(node, floating.Cell)
        h = states[0]
        from_x = _product(node.weights, node.bias, x)
        from_h = _product(node.recurrent_weights, node.recurrent_bias, h)
        inner = {"x": x, "h": h, "initial": np.hstack(states)}
        match node:
            case floating.Lstm():
                i, f, g, o = from_x + from_h
                inner["gates"], inner["candidate"] = np.hstack([i, f, o]), g
                i, f, o = (apply(node.gate_function, gate) for gate in (i, f, o))
                c = f * states[1] + i * apply(node.function, g)
                states = [o * apply(node.function, c), c]
            case floating.Gru():
                inner["gates"] = np.hstack(from_x[:2] + from_h[:2])
                z, r = apply(node.gate_function, from_x[:2] + from_h[:2])
                if not node.reset_after:
                    inner["reset_h"] = r * h
                    from_h[2] = _product(node.recurrent_weights[2], node.recurrent_bias[2], r * h)
                inner["candidate"] = from_x[2] + (r * from_h[2] if node.reset_after else from_h[2])
                inner["from_x"], inner["from_h"] = np.hstack([*from_x]), np.hstack([*from_h])
                n = apply(node.function, inner["candidate"])
                states = [n + z * (h - n)]
            case _:
                inner["candidate"] = from_x[0] + from_h[0]
                states = [apply(node.function, inner["candidate"])]
        self.inner |= {f"{node.name}:{part}": value for part, value in inner.items()}
        return states

    def compute(self, node: Node, inputs: list[np.ndarray], sequences: int) -> np.ndarray:
        value: np.ndarray
        match node:
            case floating.Dense():
                frames = inputs[0].reshape(-1, node.weights.shape[1])
                sums = _product(node.weights, node.bias, frames)
                self.inner |= {f"{node.name}:x": frames, f"{node.name}:candidate": sums}
                value = apply(node.function, sums).reshape(sequences, -1)
            case floating.Activate():
                value = apply(node.function, inputs[0])
            case floating.Affine():
                value = inputs[0] * node.gain + node.offset
            case floating.Elementwise():
                value = getattr(np, node.operation)(*inputs)
            case floating.Lookup():
                rows = node.table.take(inputs[0].astype(np.intp), axis=0, mode="clip")
                value = rows.reshape(sequences, -1).astype(np.float64)
            case floating.Counter():
                so_far = self.states[node.name] * (inputs[-1] <= 0 if node.restarts else 1)
                value = np.minimum(so_far + (inputs[0] > 0 if node.mask else 1), node.limit)
            case floating.Standardize():
                centred = inputs[0] - inputs[0].mean(axis=1, keepdims=True)
                self.inner[f"{node.name}:centred"] = centred
                value = centred / np.sqrt(centred.var(axis=1, keepdims=True) + node.epsilon)
            case _:
                raise NotImplementedError(node)
        return value
