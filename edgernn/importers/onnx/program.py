"""An ONNX model as a program that the importer can read."""

from collections import ChainMap
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import onnx

from edgernn.importers.onnx.files import attributes_of, tensors_in
from edgernn.importers.onnx.operator_sets import check_operator_set
from edgernn.importers.onnx.reader import OnnxReader
from edgernn.importers.onnx.runtime import OnnxSession
from edgernn.importers.onnx.support import check_no_lengths, check_supported, starting_only_cells
from edgernn.importers.ops import Operand
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.wiring.program import DeclaredInput, Program, Session

HALF_TYPES = {onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16}


class OnnxProgram(Program):
    runtime = "onnxruntime"
    shows_states = True

    def __init__(self, model: onnx.ModelProto, fixed: Collection[str]) -> None:
        """`fixed` names the inputs that the user has given a value."""
        self._model, graph = model, model.graph
        self.inputs = _declared_inputs(graph)
        self.outputs = [output.name for output in graph.output]
        self.tolerance = HALF_PRECISION_TOLERANCE if _has_half_precision(graph) else TOLERANCE
        check_operator_set(model)
        free = {name: given for name, given in self.inputs.items() if name not in fixed}
        check_no_lengths(graph, [n for n, x in free.items() if x.is_integer and len(x.shape) < 2])
        # An input that is a single number gets another message, which names --set.
        check_supported(graph, [name for name, given in free.items() if given.shape])

    def read(self, graph: TensorGraph, inputs: dict[str, Operand]) -> dict[str, Operand]:
        reader = OnnxReader(graph, self._model)
        made: list[Any] = reader.outputs(self._model.graph, ChainMap(dict(inputs)))
        return dict(zip(self.outputs, made, strict=True))

    def layers(self) -> list[str]:
        return [node.name for node in self._model.graph.node]

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        return nullcontext(OnnxSession(self._model, layer))


def _declared_inputs(graph: onnx.GraphProto) -> dict[str, DeclaredInput]:
    """Older files list their weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    types = {x.name: x.type.tensor_type for x in graph.input if x.name not in weights}
    first_states = starting_only_cells(graph, types)
    return {
        name: DeclaredInput(
            tuple(axis.dim_value if axis.dim_value > 0 else None for axis in declared.shape.dim),
            onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type),
            only_starts_cells=name in first_states,
        )
        for name, declared in types.items()
    }


def _has_half_precision(graph: onnx.GraphProto) -> bool:
    types = {tensor.data_type for tensor in tensors_in(graph)}
    types |= {attributes_of(node)["to"] for node in graph.node if node.op_type == "Cast"}
    return not types.isdisjoint(HALF_TYPES)
