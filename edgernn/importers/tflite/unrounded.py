"""A quantized .tflite rewritten in float32: the same operators and ranges, with no rounding.

LiteRT's 8-bit results can be a fifth of their spread from any reading of the file, which would hide
a mistake. On this copy, it gives what the file means.
"""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.importers.tflite.contents import FileOperator, FileTensor, Subgraph, TfliteModel


@dataclass(frozen=True)
class Unrounded:
    """The file's tensors keep their numbers in it."""

    content: bytes
    # For each quantized result in the main subgraph: the number of a tensor that has it unclamped.
    before_clamp: dict[FileTensor, int]


def unrounded(model: TfliteModel) -> Unrounded:
    copy = schema.ModelT.InitFromPackedBuf(model.path.read_bytes())
    copy.buffers, copy.metadata, copy.metadataBuffer = [schema.BufferT()], None, None
    before_clamp = [
        _SubgraphRewriter(copy, table).rewrite(graph)
        for table, graph in zip(copy.subgraphs, model.subgraphs, strict=True)
    ]
    builder = flatbuffers.Builder()
    builder.Finish(copy.Pack(builder), b"TFL3")
    return Unrounded(bytes(builder.Output()), before_clamp[0])


class _SubgraphRewriter:
    """`copy` and `table` are the schema's objects for the model and for one of its subgraphs."""

    def __init__(self, copy: Any, table: Any) -> None:
        self._copy, self._table = copy, table

    def rewrite(self, graph: Subgraph) -> dict[FileTensor, int]:
        """Gives what `Unrounded.before_clamp` holds."""
        for stored, tensor in zip(self._table.tensors, graph.tensors, strict=True):
            content = tensor.content
            if tensor.is_quantized:
                stored.type, stored.quantization = schema.TensorType.FLOAT32, None
                content = tensor.value.astype(np.float32) if content.size else content
            stored.buffer = self._add_buffer(content)

        before_clamp = {}
        operators = self._table.operators or []
        self._table.operators = []
        for stored, operator in zip(operators, graph.operators, strict=True):
            self._add_in_float(stored, operator)
            for place, result in enumerate(operator.outputs):
                if result.scale.size == 1:
                    before_clamp[result] = self._add_tensor(result.shape)
                    self._add_clamp(before_clamp[result], stored.outputs[place], result)
                    stored.outputs[place] = before_clamp[result]
        return before_clamp

    def _add_in_float(self, stored: Any, operator: FileOperator) -> None:
        given = operator.inputs[0] if operator.inputs else None
        is_half = given is not None and given.dtype == "float16"
        if operator.kind in ("QUANTIZE", "DEQUANTIZE") and not is_half:
            stored.opcodeIndex = self._add_code(schema.BuiltinOperator.CAST)
            stored.builtinOptionsType, stored.builtinOptions = schema.BuiltinOptions.NONE, None
        if hasattr(stored.builtinOptions, "quantizedBiasType"):
            stored.builtinOptions.quantizedBiasType = schema.TensorType.FLOAT32
        stored.intermediates = None
        stored.outputs = [] if stored.outputs is None else list(stored.outputs)
        self._table.operators.append(stored)

    def _add_clamp(self, given: int, result: int, like: FileTensor) -> None:
        low, high = (self._add_tensor((), np.float32(bound)) for bound in like.clamp)
        raised = self._add_tensor(like.shape)
        for kind, inputs, output in (
            (schema.BuiltinOperator.MAXIMUM, [given, low], raised),
            (schema.BuiltinOperator.MINIMUM, [raised, high], result),
        ):
            operator = schema.OperatorT()
            operator.opcodeIndex = self._add_code(kind)
            operator.inputs, operator.outputs = inputs, [output]
            self._table.operators.append(operator)

    def _add_tensor(self, shape: tuple[int, ...], value: Any = ()) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.buffer = list(shape), self._add_buffer(value)
        self._table.tensors.append(tensor)
        return len(self._table.tensors) - 1

    def _add_buffer(self, content: Any) -> int:
        if not np.size(content):
            return 0
        buffer = schema.BufferT()
        buffer.data = np.ravel(content).view(np.uint8)
        self._copy.buffers.append(buffer)
        return len(self._copy.buffers) - 1

    def _add_code(self, kind: int) -> int:
        code = schema.OperatorCodeT()
        code.builtinCode = code.deprecatedBuiltinCode = kind
        self._copy.operatorCodes.append(code)
        return len(self._copy.operatorCodes) - 1
