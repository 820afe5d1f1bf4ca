"""One step of one stage as a .tflite file.

Input 0 is the frame and output 0 the result. The states follow in the same order on both sides.
"""

from edgernn.graph.buffers import as_index
from edgernn.graph.integer import Constant, Depthwise, Lookup
from edgernn.graph.model import IntegerModel, IntegerNode
from edgernn.graph.structure import Stage, Vector, join, size_of
from edgernn.tflite.flatbuffer import Flatbuffer, FlatTensor
from edgernn.tflite.operations import Operations

# A vector of many short spans is read with an index. That takes about as much of the file as
# MOST_SLICES slices do, and one more slice for each ELEMENTS_PER_SLICE of its elements.
MOST_SLICES, ELEMENTS_PER_SLICE = 24, 48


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
            else self._as_output(result, bits[stage.output[0].value])
        }
        for node in stage.nodes:
            for name, vector in node.next_states.items():
                outputs[f"{name}.next"] = self._as_output(self.read(vector), bits[name])
        self.file.set_ends(inputs, outputs)
        return self.file

    def read(self, vector: Vector) -> FlatTensor:
        if len(vector) <= MOST_SLICES + size_of(vector) // ELEMENTS_PER_SLICE:
            return self._sliced(vector)
        sources, places = as_index(vector)
        return self.take(self._sliced(sources), places)

    def _sliced(self, vector: Vector) -> FlatTensor:
        return self.concatenate(
            [self.slice(self._values[s.value], s.start, s.size) for s in vector]
        )

    def depthwise(self, node: Depthwise) -> FlatTensor:
        return self.filter_channels(node, self.read(join(node.inputs)))

    def constant(self, node: Constant) -> FlatTensor:
        return self.literal(node.elements, node.size, self._model.bits[node.name])

    def rows(self, node: Lookup, indices: FlatTensor) -> FlatTensor:
        return self.lookup(node.table, indices, self._model.bits[node.name])

    def _as_output(self, tensor: FlatTensor, bits: int) -> int:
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
