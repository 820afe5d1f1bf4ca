"""Go through an ONNX graph node by node, and add what it computes to a tensor graph."""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx

from edgernn.importers import ops
from edgernn.importers.onnx.constants import NodeEvaluator
from edgernn.importers.onnx.files import attributes_of, constants_of, operator_set_of
from edgernn.importers.onnx.nodes import OnnxNode, Value
from edgernn.importers.onnx.operators import OPERATORS
from edgernn.importers.onnx.sizes import plain_if_possible
from edgernn.importers.onnx.step_numbers import ranges_of_scatters
from edgernn.importers.ops import Tensor
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph

Scope = ChainMap[str, Value]
# Those by which a loop may treat its later turns in another way than its first ones.
COMPARING = ("Clip", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min")


class OnnxReader:
    """For one call of the model."""

    def __init__(self, graph: TensorGraph, model: onnx.ModelProto) -> None:
        self._graph, self._operator_set = graph, operator_set_of(model)
        self._evaluator = NodeEvaluator(self._operator_set)
        self._ranges_of_scatters = ranges_of_scatters(model.graph)
        # Parsed once, though a loop comes to them at every turn.
        self._attributes: dict[str, dict[str, Any]] = {}  # by the node's name
        self._weights: dict[int, dict[str, Any]] = {}  # by the id of an ONNX graph
        self._compared: dict[str, list[Any]] = {}  # in a loop's first turn, by the node's name

    def outputs(self, source: onnx.GraphProto, outer: Scope) -> list[Value]:
        if id(source) not in self._weights:
            self._weights[id(source)] = constants_of(source)
        scope: Scope = ChainMap({"": None}, self._weights[id(source)], *outer.maps)
        for proto in source.node:
            self._graph.enter(proto.name)
            results = self._results(self._node(proto, scope))
            named = {name: y for name, y in zip(proto.output, results, strict=False) if name}
            scope.update(named)
            first = next(iter(named.values()), None)
            if isinstance(first, Tensor):
                self._graph.layer_results[proto.name] = first
        return [_value_of(output.name, scope) for output in source.output]

    def _node(self, proto: onnx.NodeProto, scope: Scope) -> OnnxNode:
        if proto.name not in self._attributes:
            self._attributes[proto.name] = attributes_of(proto)
        return OnnxNode(
            proto.op_type,
            [_value_of(name, scope) for name in proto.input],
            self._attributes[proto.name],
            len(proto.output),
            self._operator_set,
            proto.name in self._ranges_of_scatters,
            self._graph,
            read_inner=partial(self._inner_outputs, proto.name, scope),
            evaluate=partial(self._evaluator.results, proto),
        )

    def _inner_outputs(
        self, layer: str, outer: Scope, source: onnx.GraphProto, inputs: list[Value]
    ) -> list[Value]:
        if len(inputs) != len(source.input):
            raise Unsupported(f"gives {len(inputs)} inputs to a body of {len(source.input)}")
        given = {declared.name: x for declared, x in zip(source.input, inputs, strict=True)}
        outputs = self.outputs(source, outer.new_child(given))
        self._graph.layer = layer
        return outputs

    def _results(self, node: OnnxNode) -> Sequence[Value]:
        if node.kind in COMPARING and self._graph.timeline.loop_depth:
            self._watch_counters(node)
        operator = OPERATORS.get(node.kind)
        has_data = any(isinstance(x, Tensor) and ops.holds_data(x) for x in node.inputs)
        if operator and (operator.on_data if has_data else operator.on_constants):
            made = operator.read(node)
            results = made if isinstance(made, tuple) else [made]
            return [plain_if_possible(y) if isinstance(y, np.ndarray) else y for y in results]
        if has_data:
            raise Unsupported(f"({node.kind}) cannot be used on the model's data")
        return node.evaluate(
            [ops.as_constant(x) if isinstance(x, Tensor) else x for x in node.inputs]
        )

    def _watch_counters(self, node: OnnxNode) -> None:
        """A loop that compares its turn with a number, as in `if step < 50`, fixes the length.

        It may do something else in the turns that this reading does not come to.
        """
        given = [x for x in node.inputs if x is not None]
        numbers = [x.tolist() for x in given if isinstance(x, np.ndarray) and x.dtype.kind in "if"]
        if len(numbers) < len(given) or any(np.any(np.abs(x) >= ops.ENDLESS) for x in numbers):
            return
        if self._compared.setdefault(self._graph.layer, numbers) != numbers:
            timeline = self._graph.timeline
            timeline.rely_on(*timeline.picked.values())


def _value_of(name: str, scope: Scope) -> Value:
    if name not in scope:
        raise Unsupported(
            f"needs {name!r}, an optional output of a node, such as the indices of a MaxPool",
            "Use only the main output.",
        )
    return scope[name]
