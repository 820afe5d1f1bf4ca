"""What the rules build a float graph with."""

from collections import ChainMap
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, numpy_helper

from edgernn.importers.onnx.files import attributes_of
from edgernn.importers.onnx.quantized.grids import Grid, NotFollowed

# Operators that work alike on integers and on what they stand for, and the inputs that may be so.
ON_EITHER: dict[str, list[int]] = {
    **{kind: [0] for kind in ("Expand", "Flatten", "Gather", "Identity", "MaxPool", "Reshape")},
    **{kind: [0] for kind in ("Resize", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze")},
    "Pad": [0, 2],
}
# A quantizer drops a Relu or a Clip that follows one of these, and narrows that node's range.
BEFORE_ACTIVATIONS = (
    *("Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "Mul"),
    *("BatchNormalization", "InstanceNormalization", "LayerNormalization"),
)
# It may also do so with these in between.
PASSING_ON = (*ON_EITHER, "AveragePool", "Concat", "GlobalAveragePool")


@dataclass(frozen=True)
class Range:
    """The values that one quantized tensor of the file can hold."""

    low: float
    high: float
    unclamped: str  # the float tensor that it is made from
    layer: str  # the node that computes that


@dataclass
class Shared:
    """Between a model's graph and its branches and loop bodies."""

    operator_set: int
    clamped: Collection[str]  # the quantized tensors that keep their ranges
    names: set[str]  # of all tensors
    ranges: dict[str, Range] = field(default_factory=dict)  # by quantized tensor

    def new_name(self, stem: str) -> str:
        name = f"{stem}_float_{len(self.names)}"
        while name in self.names:
            name += "_"
        self.names.add(name)
        return name


class TwinBuilder:
    """Collects the nodes and weights of one graph, in order. Tensors go by their names."""

    def __init__(self, graph: onnx.GraphProto, shared: Shared, outer: "TwinBuilder | None") -> None:
        self.shared = shared
        self.nodes: list[NodeProto] = []
        self.weights = list(graph.initializer)
        self._constants: ChainMap[str, TensorProto] = ChainMap({w.name: w for w in self.weights})
        self._makers: ChainMap[str, NodeProto] = ChainMap()
        # For integers, a float tensor and their grid, which is None if it changes with the data.
        self._reals: ChainMap[str, tuple[str, Grid | None]] = ChainMap()
        self._may_be_activated: set[str] = set()
        if outer:
            self._constants.maps += outer._constants.maps
            self._makers.maps += outer._makers.maps
            self._reals.maps += outer._reals.maps

    def keep(self, node: NodeProto) -> None:
        self.nodes.append(node)
        self._makers.update((name, node) for name in node.output if name)
        kind = node.op_type
        if kind == "Constant" and node.attribute[0].name == "value":
            self._constants[node.output[0]] = node.attribute[0].t
        elif kind == "Identity" and self.is_constant(node.input[0]):
            self._constants[node.output[0]] = self._constants[node.input[0]]
        passes_on = kind in PASSING_ON and not self._may_be_activated.isdisjoint(node.input)
        if passes_on or kind in BEFORE_ACTIVATIONS:
            self._may_be_activated.update(node.output)

    def add(self, kind: str, inputs: Iterable[str], name: str, /, **options: Any) -> str:
        """A new node with one result."""
        result = self.shared.new_name(name)
        self.keep(onnx.helper.make_node(kind, list(inputs), [result], name, **options))
        return result

    def replace(self, node: NodeProto, result: str) -> None:
        """For a node of the file whose result is real numbers."""
        name = self.shared.new_name(node.name)
        self.keep(onnx.helper.make_node("Identity", [result], node.output[:1], name))

    def add_constant(self, array: np.ndarray) -> str:
        tensor = numpy_helper.from_array(array, self.shared.new_name("weights"))
        self.weights.append(tensor)
        self._constants[tensor.name] = tensor
        return tensor.name

    def maker(self, name: str) -> NodeProto:
        """An empty node for an input or a weight."""
        return self._makers.get(name, NodeProto())

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def constant(self, name: str) -> np.ndarray:
        if not self.is_constant(name):
            raise NotFollowed(f"needs {name!r} to be a constant")
        return numpy_helper.to_array(self._constants[name])

    def number_type(self, constant: str) -> int:
        return self._constants[constant].data_type

    def grid(self, scale: str, zero: str, axis: int = 1, block: int = 0) -> Grid | None:
        """None for that of a DynamicQuantizeLinear."""
        if self.maker(scale).op_type == "DynamicQuantizeLinear":
            return None
        return self.fixed_grid(scale, zero, axis, block)

    def fixed_grid(self, scale: str, zero: str, axis: int = 1, block: int = 0) -> Grid:
        return Grid(
            self.constant(scale), self.constant(zero) if zero else np.zeros(()), axis, block
        )

    def stands_for(self, integers: str, real: str, grid: Grid | None) -> None:
        self._reals[integers] = real, grid

    def limit(self, node: NodeProto, real: str, grid: Grid, number_type: int) -> None:
        """The node's integers stand for `real`, as far as their range goes.

        A range that starts at 0 is taken for a Relu, and one as wide as a round number for a Clip.
        """
        integers = node.output[0]
        low, high = bounds = grid.range(number_type)
        may_be_activation = real in self._may_be_activated
        layer = self._layer_of(real) or node.name
        self.shared.ranges[integers] = Range(float(low), float(high), real, layer)
        if integers in self.shared.clamped or (may_be_activation and _is_round(float(high - low))):
            real = self._clip(real, bounds, f"{layer}_Clip")
        elif may_be_activation and low == 0:
            real = self.add("Relu", [real], f"{layer}_Relu")
        self.stands_for(integers, real, grid)

    def _layer_of(self, name: str) -> str:
        while self.maker(name).op_type == "Identity":
            name = self.maker(name).input[0]
        return self.maker(name).name

    def _clip(self, x: str, bounds: np.ndarray, name: str) -> str:
        if self.shared.operator_set < 11:
            return self.add("Clip", [x], name, min=float(bounds[0]), max=float(bounds[1]))
        return self.add("Clip", [x, *(self.add_constant(np.array(end)) for end in bounds)], name)

    def real(self, integers: str, grid: Grid | None) -> str:
        """A float tensor of what the integers stand for, to a node that reads them on `grid`."""
        is_known = integers in self._reals and self._reals[integers][1] == grid
        if self.is_constant(integers) and grid and not is_known:
            self.stands_for(integers, self.add_constant(grid.real(self.constant(integers))), grid)
            return self._reals[integers][0]
        maker = self.maker(integers)
        if integers not in self._reals and maker.op_type in ON_EITHER:
            self._add_in_float(maker, grid)
        if integers not in self._reals:
            raise NotFollowed(f"takes {integers!r}, which is integers from outside the model")
        real, written_on = self._reals[integers]
        if grid != written_on:
            raise NotFollowed(f"reads {integers!r} with another scale than it was written with")
        return real

    def _add_in_float(self, node: NodeProto, grid: Grid | None) -> None:
        """`Transpose(integers)` becomes `Transpose(real)`."""
        if grid and grid.scale.size > 1:
            raise NotFollowed(f"has a scale for each channel of what {node.name!r} has moved")
        copy = NodeProto()
        copy.CopyFrom(node)
        pads_with_zero = attributes_of(node).get("mode", b"constant") == b"constant"
        if node.op_type == "Pad" and pads_with_zero and not any(node.input[2:3]):
            copy.input[2:3] = [self.add_constant(np.zeros((), np.int8))]
        for place in ON_EITHER[node.op_type]:
            if any(copy.input[place : place + 1]):
                copy.input[place] = self.real(copy.input[place], grid)
        copy.output[:] = [self.shared.new_name(name) for name in node.output]
        self.keep(copy)
        self.stands_for(node.output[0], copy.output[0], grid)
        if node.op_type == "Split":
            for integers, real in zip(node.output, copy.output, strict=True):
                self.stands_for(integers, real, grid)

    def real_if_quantized(self, name: str) -> str:
        """For a node that takes no scale, since it needs only the shape or the order."""
        origin = name
        while origin not in self._reals and self.maker(origin).op_type in ON_EITHER:
            origin = self.maker(origin).input[0]
        return self.real(name, self._reals[origin][1]) if origin in self._reals else name


def _is_round(number: float) -> bool:
    """Whether it has three digits at most, as one measured number in 3,000 has by chance."""
    return abs(float(f"{number:.3g}") - number) <= 4e-7 * number
