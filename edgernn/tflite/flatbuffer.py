"""Tensors and operators, and their packing into a .tflite file."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.tflite.schema import OPERATORS, TENSOR_TYPES, FlatTable, pack

SCHEMA_VERSION = 3
# TFLite Micro's arena, in bytes: a bound that is fitted to a 64-bit build, which needs more than a
# microcontroller does.
ARENA_BASE, ARENA_PER_TENSOR, ARENA_PER_OPERATOR, ARENA_PER_PORT = 2048, 64, 192, 128
ARENA_PER_CHANNEL = 12  # of a tensor with a scale for each. CMSIS-NN also copies a filter's window


@dataclass(frozen=True)
class FlatTensor:
    index: int
    size: int  # of a row
    bits: int  # its scale is 2**-bits
    rows: int = 1  # more while its bands are treated apart


class Flatbuffer:
    def __init__(self) -> None:
        self._tensors: list[FlatTable] = []
        self._operators: list[FlatTable] = []
        self._buffers: dict[bytes, int] = {}
        self._codes: dict[str, int] = {}
        self._variable_bytes: dict[int, int] = {}  # by tensor
        self._channel_bytes = 0
        self._inputs: list[int] = []
        self._outputs: list[int] = []

    def tensor(
        self,
        shape: tuple[int, ...],
        dtype: str,
        scale: float | np.ndarray | None,
        data: np.ndarray | None = None,
    ) -> int:
        index, kind = len(self._tensors), np.int8(TENSOR_TYPES[dtype])
        self._tensors.append(FlatTable("Tensor", shape=np.array(shape, np.int32), type=kind))
        if data is None:
            self._variable_bytes[index] = math.prod(shape) * np.dtype(dtype).itemsize
        else:
            content = data.astype(np.dtype(dtype).newbyteorder("<")).tobytes()
            buffer = self._buffers.setdefault(content, len(self._buffers) + 1)
            self._tensors[index].fields["buffer"] = np.uint32(buffer)
        if scale is not None:
            self.label(index, scale)
        return index

    def is_constant(self, index: int) -> bool:
        return index not in self._variable_bytes

    def label(self, index: int, scale: float | np.ndarray, zero_point: int = 0) -> None:
        """Several scales are one for each place along the last axis."""
        scales = np.array(scale, np.float32, ndmin=1)
        figures: dict[str, Any] = {
            "scale": scales,
            "zero_point": np.full(len(scales), zero_point, np.int64),
        }
        if np.ndim(scale):
            shape = self._tensors[index].fields["shape"]
            figures["quantized_dimension"] = np.int32(len(shape) - 1)
            self._channel_bytes += ARENA_PER_CHANNEL * len(scales) + math.prod(shape.tolist()) * 2
        self._tensors[index].fields["quantization"] = FlatTable("Quantization", **figures)

    def operator(self, name: str, inputs: list[int], output: int, **options: np.generic) -> None:
        fields: dict[str, Any] = {
            "opcode_index": np.uint32(self._codes.setdefault(name, len(self._codes))),
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array([output], np.int32),
        }
        if kind := OPERATORS[name][2]:
            fields |= {"options_type": np.uint8(kind), "options": FlatTable("Options", **options)}
        self._operators.append(FlatTable("Operator", **fields))

    def set_ends(self, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        for name, index in (inputs | outputs).items():
            self._tensors[index].fields["name"] = name
        self._inputs, self._outputs = list(inputs.values()), list(outputs.values())

    @property
    def operator_names(self) -> list[str]:
        return sorted(self._codes)

    @property
    def arena_bytes(self) -> int:
        """What TFLite Micro needs at most, rounded up to 256."""
        first, last = dict.fromkeys(self._inputs, 0), dict[int, int]()
        for place, operator in enumerate(self._operators):
            first[int(operator.fields["outputs"][0])] = place
            last |= dict.fromkeys(operator.fields["inputs"].tolist(), place)
        last |= dict.fromkeys(self._outputs, len(self._operators))
        alive = np.zeros(len(self._operators) + 1, int)
        for index, start in first.items():
            alive[start : last.get(index, start) + 1] += -(-self._variable_bytes[index] // 16) * 16
        total = ARENA_BASE + 3 * int(alive.max()) // 2  # its planner leaves gaps
        total += ARENA_PER_TENSOR * len(self._tensors) + ARENA_PER_OPERATOR * len(self._operators)
        total += ARENA_PER_PORT * (len(self._inputs) + len(self._outputs)) + self._channel_bytes
        return -(-total // 256) * 256

    def to_bytes(self) -> bytes:
        ends = {
            "inputs": np.array(self._inputs, np.int32),
            "outputs": np.array(self._outputs, np.int32),
        }
        graph = FlatTable(
            "SubGraph", name="step", tensors=self._tensors, operators=self._operators, **ends
        )
        codes = [
            FlatTable(
                "OperatorCode",
                deprecated_builtin_code=np.int8(code),
                builtin_code=np.int32(code),
                version=np.int32(version),
            )
            for code, version, _ in map(OPERATORS.__getitem__, self._codes)
        ]
        buffers = [
            FlatTable("Buffer"),
            *(FlatTable("Buffer", data=content) for content in self._buffers),
        ]
        fields = {"operator_codes": codes, "subgraphs": [graph], "buffers": buffers}
        return pack(
            FlatTable("Model", version=np.uint32(SCHEMA_VERSION), description="edgernn", **fields)
        )
