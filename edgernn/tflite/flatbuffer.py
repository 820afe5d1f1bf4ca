"""Tensors and operators, and their packing into a .tflite file."""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SCHEMA_VERSION = 3
BUFFER_ALIGNMENT = 16  # TFLite Micro reads constants in place, int64 biases among them
# The first version of each operator that takes these types. Others are at version 1.
VERSIONS = {
    "ADD": 3,
    "SUB": 3,
    "MUL": 4,
    "FULLY_CONNECTED": 7,
    "LOGISTIC": 3,
    "MINIMUM": 4,
    "MAXIMUM": 4,
    "CONCATENATION": 3,
    "SLICE": 4,
    "GATHER": 2,
}


@dataclass(frozen=True)
class Tensor:
    index: int
    size: int
    bits: int  # its scale is 2**-bits


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


class Flatbuffer:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT()
        self._graph.name, self._graph.tensors, self._graph.operators = "step", [], []
        self._buffers: dict[bytes, int] = {}
        self._codes: dict[str, int] = {}

    def tensor(
        self,
        shape: tuple[int, ...],
        dtype: str,
        scale: float | None,
        data: np.ndarray | None = None,
    ) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, dtype.upper())
        if data is not None:
            content = data.astype(np.dtype(dtype).newbyteorder("<")).tobytes()
            tensor.buffer = self._buffers.setdefault(content, len(self._buffers) + 1)
        self._graph.tensors.append(tensor)
        index = len(self._graph.tensors) - 1
        if scale is not None:
            self.label(index, scale)
        return index

    def label(self, index: int, scale: float, zero_point: int = 0) -> None:
        quantization = self._graph.tensors[index].quantization = schema.QuantizationParametersT()
        quantization.scale, quantization.zeroPoint = [scale], [zero_point]

    def operator(self, name: str, inputs: list[int], output: int, **options: Any) -> None:
        operator = schema.OperatorT()
        operator.opcodeIndex = self._codes.setdefault(name, len(self._codes))
        operator.inputs, operator.outputs = inputs, [output]
        kind = name.title().replace("_", "") + "Options"
        if name in ("ADD", "SUB", "MUL", "FULLY_CONNECTED", "CONCATENATION", "GATHER"):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = getattr(schema, f"{kind}T")()
            vars(operator.builtinOptions).update(options)
        self._graph.operators.append(operator)

    def pack(self, inputs: dict[str, int], outputs: dict[str, int]) -> bytes:
        for name, index in (inputs | outputs).items():
            self._graph.tensors[index].name = name
        self._graph.inputs, self._graph.outputs = list(inputs.values()), list(outputs.values())
        model = schema.ModelT()
        model.version, model.description, model.subgraphs = SCHEMA_VERSION, "edgernn", [self._graph]
        model.buffers, model.operatorCodes = [schema.BufferT()], []
        for content in self._buffers:
            model.buffers.append(_AlignedBuffer())
            model.buffers[-1].data = np.frombuffer(content, np.uint8)
        for name in self._codes:
            code = schema.OperatorCodeT()
            code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
            code.version = VERSIONS.get(name, 1)
            model.operatorCodes.append(code)
        builder = flatbuffers.Builder(1024)
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
