"""One step of one stage as a .tflite file.

Input 0 is the frame and output 0 the result. The states follow in the same order on both sides.
"""

from collections.abc import Callable

from edgernn.graph.integer import Constant, Lookup
from edgernn.graph.model import IntegerModel, IntegerNode
from edgernn.graph.structure import Stage, Vector, split
from edgernn.tflite.flatbuffer import Flatbuffer, FlatTensor
from edgernn.tflite.operations import Operations


def build_tflite(model: IntegerModel, stage: Stage[IntegerNode]) -> Flatbuffer:
    return _Writer(model, stage).write()


class _Writer(Operations):
    """The Arithmetic of integer nodes, as operators on tensors."""

    def __init__(self, model: IntegerModel, stage: Stage[IntegerNode]) -> None:
        super().__init__()
        self._model, self._stage = model, stage
        self._values: dict[str, FlatTensor] = {}
        self._ends: set[int] = set()

    def write(self) -> Flatbuffer:
        model, stage, bits = self._model, self._stage, self._model.bits
        # Stages of a chain pass int16 whatever the model's own inputs and outputs are.
        narrow = model.io == "int8" and model.graph.streams
        frame = self.variable(
            stage.input_size, bits[stage.feeds[0].name], "int8" if narrow else "int16"
        )
        wide, start = self.apply("CAST", [frame], frame.bits) if narrow else frame, 0
        for feed in stage.feeds:
            self._values[feed.name] = self.slice(wide, start, feed.size)
            start += feed.size
        old = {name: self.variable(size, bits[name]) for name, size in stage.state_sizes.items()}
        self._values |= old
        for node in stage.nodes:
            self._values.update(zip(node.values, node.compute(self), strict=True))

        inputs = {"input": frame.index} | {name: state.index for name, state in old.items()}
        self._ends = set(inputs.values())
        result = self.read(stage.output)
        outputs = {
            "output": self._narrowed(result)
            if narrow
            else self._own(result, bits[stage.output[0].value])
        }
        for name, state in stage.next_states(self).items():
            outputs[f"{name}.next"] = self._own(state, bits[name])
        self.file.set_ends(inputs, outputs)
        return self.file

    def read(self, vector: Vector) -> FlatTensor:
        return self.concatenate(
            [self.slice(self._values[s.value], s.start, s.size) for s in vector]
        )

    def each_frame(
        self, vector: Vector, size: int, function: Callable[[FlatTensor], FlatTensor]
    ) -> FlatTensor:
        return self.concatenate([function(self.read(frame)) for frame in split(vector, size)])

    def constant(self, node: Constant) -> FlatTensor:
        return self.literal(node.elements, node.size, self._model.bits[node.name])

    def rows(self, node: Lookup, indices: FlatTensor) -> FlatTensor:
        return self.lookup(node.table, indices, self._model.bits[node.name])

    def _own(self, tensor: FlatTensor, bits: int) -> int:
        """Every input and output must be a variable of its own."""
        if tensor.index in self._ends or tensor.bits != bits or self.file.is_constant(tensor.index):
            tensor = self.copy(tensor, bits)
        self._ends.add(tensor.index)
        return tensor.index

    def _narrowed(self, wide: FlatTensor) -> int:
        output = self.apply("CAST", [self.clamp(wide, -128, 127)], wide.bits, "int8")
        encoding = self._model.encodings[self._model.graph.outputs[0].name]
        zero_point = round(float(-encoding.offset[0] / encoding.scale[0]))
        self.file.label(output.index, float(encoding.scale[0]), max(-128, min(zero_point, 127)))
        return output.index
