"""One step of one stage as a .tflite file.

Input 0 is the frame and output 0 the result. The states follow in the same order on both sides.
"""

from edgernn.graph import integer
from edgernn.graph.structure import Delay, Node, Recurrent, Select, Stage, Vector, split
from edgernn.tflite.flatbuffer import Flatbuffer, Tensor
from edgernn.tflite.operations import Operations


def build_tflite(model: integer.IntegerModel, stage: Stage[Node]) -> Flatbuffer:
    return _Writer(model, stage).write()


class _Writer:
    def __init__(self, model: integer.IntegerModel, stage: Stage[Node]) -> None:
        self._model, self._stage = model, stage
        self._ops = Operations()
        self._values: dict[str, Tensor] = {}

    def write(self) -> Flatbuffer:
        model, stage, ops = self._model, self._stage, self._ops
        # Stages of a chain pass int16 whatever the model's own inputs and outputs are.
        narrow = model.io == "int8" and model.graph.streams
        frame = ops.variable(
            stage.input_size, model.bits[stage.feeds[0].name], "int8" if narrow else "int16"
        )
        wide, start = ops.apply("CAST", [frame], frame.bits) if narrow else frame, 0
        for feed in stage.feeds:
            self._values[feed.name] = ops.slice(wide, start, feed.size)
            start += feed.size
        old = {
            name: ops.variable(size, model.bits[name]) for name, size in stage.state_sizes.items()
        }
        self._values |= old

        for node in stage.nodes:
            if isinstance(node, Recurrent):
                self._values |= self._recur(node)
            elif not isinstance(node, Delay):
                self._values[node.name] = self._compute(node)

        taken = {tensor.index for tensor in (frame, *old.values())}

        def own(tensor: Tensor, bits: int) -> int:
            """Every input and output must be a tensor of its own."""
            if tensor.index in taken or tensor.bits != bits:
                tensor = ops.copy(tensor, bits)
            taken.add(tensor.index)
            return tensor.index

        outputs = {"output": self._narrow_output() if narrow else own(*self._wide_output())}
        for node in stage.nodes:
            for name in node.states:
                new = self._read(node.inputs[0]) if isinstance(node, Delay) else self._values[name]
                outputs[f"{name}.next"] = own(new, old[name].bits)
        ops.file.set_ends({"input": frame.index} | {n: t.index for n, t in old.items()}, outputs)
        return ops.file

    def _wide_output(self) -> tuple[Tensor, int]:
        return self._read(self._stage.output), self._model.bits[self._stage.output[0].value]

    def _narrow_output(self) -> int:
        ops, wide = self._ops, self._read(self._stage.output)
        output = ops.apply("CAST", [ops.clamp(wide, -128, 127)], wide.bits, "int8")
        encoding = self._model.encodings[self._model.graph.outputs[0].name]
        zero_point = round(float(-encoding.offset[0] / encoding.scale[0]))
        ops.file.label(output.index, float(encoding.scale[0]), max(-128, min(zero_point, 127)))
        return output.index

    def _read(self, vector: Vector) -> Tensor:
        ops = self._ops
        return ops.concatenate([ops.slice(self._values[s.value], s.start, s.size) for s in vector])

    def _compute(self, node: Node) -> Tensor:
        ops, bits = self._ops, self._model.bits[node.name]
        match node:
            case integer.Dense():
                frames = split(node.inputs[0], node.linear.weights.shape[2])
                return ops.concatenate([self._dense(node, self._read(frame)) for frame in frames])
            case integer.Lookup():
                indices = split(node.inputs[0], 1)
                return ops.concatenate(
                    [ops.lookup(node.table, self._read(i), bits) for i in indices]
                )
            case integer.Constant():
                return ops.constant(node.elements, node.size, bits)
            case integer.Activate():
                return ops.activate(node.activation, self._read(node.inputs[0]))
            case integer.Elementwise():
                a, b = map(self._read, node.inputs)
                if node.operation == "multiply":
                    return ops.multiply(a, b, node.shift)
                return ops.combine(node.operation, a, b)
            case Select():
                return ops.select(*map(self._read, node.inputs))
        raise NotImplementedError(node)

    def _dense(self, node: integer.Dense | integer.SimpleRnn, x: Tensor) -> Tensor:
        return self._activated(node.linear, 0, self._ops.operand(x), node.activation)

    def _activated(
        self, linear: integer.Linear, gate: int, operand: Tensor, activation: integer.Activation
    ) -> Tensor:
        ops = self._ops
        return ops.activate(activation, ops.product(linear, gate, operand, _label(activation)))

    def _recur(self, node: Recurrent) -> dict[str, Tensor]:
        ops = self._ops
        x, mask, start, *initial = node.inputs
        old = [self._values[name] for name in node.states]
        if start:
            old = [
                ops.select(self._read(start), self._read(i), s)
                for i, s in zip(initial, old, strict=True)
            ]
        match node:
            case integer.SimpleRnn():
                new = [self._dense(node, ops.concatenate([self._read(x), *old]))]
            case integer.Lstm():
                new = self._lstm(node, self._read(x), *old)
            case integer.Gru():
                new = self._gru(node, self._read(x), *old)
            case _:
                raise NotImplementedError(node)
        if mask:
            new = [ops.select(self._read(mask), n, o) for n, o in zip(new, old, strict=True)]
        return dict(zip(node.states, new, strict=True))

    def _lstm(self, node: integer.Lstm, x: Tensor, h: Tensor, c: Tensor) -> list[Tensor]:
        ops = self._ops
        operand = ops.operand(ops.concatenate([x, h]))
        activations = (node.gate, node.gate, node.candidate, node.gate)
        i, f, g, o = (
            self._activated(node.linear, n, operand, a) for n, a in enumerate(activations)
        )
        kept = ops.multiply(f, c, node.gate.output_bits)
        c = ops.combine("add", kept, ops.multiply(i, g, node.write_shift))
        return [ops.multiply(o, ops.activate(node.squash, c), node.output_shift), c]

    def _gru(self, node: integer.Gru, x: Tensor, h: Tensor) -> list[Tensor]:
        ops, gate_bits, recurrent = self._ops, node.gate.output_bits, node.recurrent_linear
        labels = [_label(activation) for activation in (node.gate, node.gate, node.candidate)]
        x_operand, h_operand = ops.operand(x), ops.operand(h)
        x_z, x_r, x_n = (ops.product(node.input_linear, n, x_operand, labels[n]) for n in range(3))
        h_z, h_r = (ops.product(recurrent, n, h_operand, labels[n]) for n in range(2))
        z = ops.activate(node.gate, ops.combine("add", x_z, h_z))
        r = ops.activate(node.gate, ops.combine("add", x_r, h_r))
        if node.reset_after:
            h_n = ops.multiply(r, ops.product(recurrent, 2, h_operand, labels[2]), gate_bits)
        else:
            h_n = ops.product(recurrent, 2, ops.operand(ops.multiply(r, h, gate_bits)), labels[2])
        n = ops.activate(node.candidate, ops.combine("add", x_n, h_n))
        return [ops.combine("add", n, ops.multiply(z, ops.combine("subtract", h, n), gate_bits))]


def _label(activation: integer.Activation) -> int:
    """The bits to declare for a function's input. For tanh, that is already the doubled input."""
    return activation.input_bits - (activation.function == "tanh")
