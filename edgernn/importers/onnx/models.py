"""An ONNX model as a program to trace."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import onnx

from edgernn.importers.lowering.ids import Operand
from edgernn.importers.onnx.files import tensors_in
from edgernn.importers.onnx.runtime import OnnxSession
from edgernn.importers.onnx.support import check_supported, checked_operator_set, only_starts_cells
from edgernn.importers.onnx.walk import Walk
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE
from edgernn.importers.tracing.program import Input, Program, Session
from edgernn.importers.tracing.tape import Tape

HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


class OnnxProgram(Program):
    runtime, shows_states = "onnxruntime", True

    def __init__(self, model: onnx.ModelProto, fixed: Collection[str]) -> None:
        self._model, graph = model, model.graph
        weights = {tensor.name for tensor in graph.initializer}
        self.inputs = {
            given.name: Input(
                tuple(axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim),
                onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
                only_starts_cells(graph, given.name),
            )
            for given in graph.input
            if given.name not in weights and (kind := given.type.tensor_type)
        }
        self.outputs = [output.name for output in graph.output]
        self._operator_set = checked_operator_set(model)
        check_supported(graph, {n for n, given in self.inputs.items() if given.shape} - set(fixed))
        types = [tensor.data_type for tensor in tensors_in(graph)]
        types += [node.attribute[-1].i for node in graph.node if node.op_type == "Cast"]
        self.tolerance = HALF_PRECISION_TOLERANCE if {*types} & {*HALF_TYPES} else TOLERANCE

    def trace(self, tape: Tape, inputs: dict[str, Operand]) -> dict[str, Operand]:
        made: list[Any] = Walk(tape, self._operator_set).graph(self._model.graph, dict(inputs))
        return dict(zip(self.outputs, made, strict=True))

    def layers(self) -> list[str]:
        return [node.name for node in self._model.graph.node]

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        return nullcontext(OnnxSession(self._model, layer))
