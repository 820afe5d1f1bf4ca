"""Read one call of a .tflite model into a tensor graph, operator by operator."""

from collections.abc import Collection
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.refusals import Unsupported, refuse
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tflite.contents import FileOperator, FileTensor, TfliteModel
from edgernn.importers.tflite.operators import OPERATORS, OperatorCall
from edgernn.importers.tflite.variables import FileVariables

DEEPEST_NESTING = 16  # of loops and branches

Values = dict[FileTensor, Any]


def check_supported(model: TfliteModel) -> None:
    """Names one layer for each kind of operator that is not in the table."""
    unknown = {
        operator.kind: operator.name
        for subgraph in model.subgraphs
        for operator in subgraph.operators
        if operator.kind not in OPERATORS
    }
    refuse(
        [
            f"layer {name!r} ({kind}) is of a kind that edgernn does not know"
            for kind, name in unknown.items()
        ]
    )


class SubgraphReader:
    """A ModelCall. The quantized tensors in `clamped` are held to their ranges."""

    def __init__(
        self,
        model: TfliteModel,
        graph: TensorGraph,
        clamped: Collection[FileTensor],
        carries_sequences: bool,
    ) -> None:
        self.model = model
        self.graph = graph
        self.variables = FileVariables(model, graph)
        self.carries_sequences = carries_sequences
        self.open_shapes: dict[ops.Tensor, tuple[Any, ...]] = {}
        self._clamped = clamped
        self._depth = 0

    def read_call(self, inputs: list[ops.Operand]) -> list[ops.Operand]:
        outputs = self.read(0, inputs)
        self.variables.end_call()
        return outputs

    def read(self, number: int, inputs: list[Any]) -> list[Any]:
        if self._depth == DEEPEST_NESTING:
            raise Unsupported(f"nests loops and branches over {DEEPEST_NESTING} deep, the limit")
        subgraph = self.model.subgraphs[number]
        values = self._by_tensor(subgraph.inputs, inputs)
        self._depth += 1
        for operator in subgraph.operators:
            values |= self._results(operator, values)
        self._depth -= 1
        return [_value(tensor, values) for tensor in subgraph.outputs]

    def _results(self, operator: FileOperator, values: Values) -> Values:
        self.graph.enter(operator.name)
        inputs = [tensor and _value(tensor, values) for tensor in operator.inputs]
        made = OPERATORS[operator.kind](OperatorCall(operator, inputs, self))
        results = self._by_tensor(operator.outputs, list(made) if type(made) is tuple else [made])
        first = next(iter(results.values()), None)
        if isinstance(first, ops.Tensor):
            self.graph.layer_results[operator.name] = first
        return results

    def _by_tensor(self, tensors: list[FileTensor], values: list[Any]) -> Values:
        return {
            tensor: ops.clip(value, *tensor.clamp) if tensor in self._clamped else value
            for tensor, value in zip(tensors, values, strict=True)
        }


def _value(tensor: FileTensor, values: Values) -> Any:
    if tensor in values:
        return values[tensor]
    if tensor.is_constant:
        return tensor.value
    if tensor.is_variable:
        return np.zeros(tensor.shape)
    raise Unsupported(f"reads {tensor.name!r}, which nothing makes. The file is damaged")
