"""Parse a .tflite file. It may be damaged, so every count is checked before it is used."""

import math
import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.errors import InputError
from edgernn.importers.limits import MOST_ELEMENTS, MOST_OPERATIONS, check_weight_count
from edgernn.importers.tflite.contents import FileOperator, FileTensor, Subgraph, TfliteModel

MOST_SUBGRAPHS = 1000
MOST_TENSORS = 3 * MOST_OPERATIONS
MOST_OPERANDS = 10 * MOST_OPERATIONS
MOST_AXES = 8
LARGEST_ZERO_POINT = 1 << 16  # a larger one fits no quantized type, and can make LiteRT hang
LONGEST_NAME = 120  # a converter joins the names of all that it fuses
LEFT_OUT = -1  # the tensor number of an optional input that is not given


def names_in(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


OPERATOR_NAMES = names_in(schema.BuiltinOperator)
TYPE_NAMES = names_in(schema.TensorType)


def read_tflite(path: Path) -> TfliteModel:
    try:
        return _FileParser(path).model()
    except struct.error as error:
        raise ValueError("an offset points outside the file") from error


class _FileParser:
    """A `table` is an object of the schema, which reads its fields from the file on demand."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._bytes = path.read_bytes()
        self._root = schema.Model.GetRootAs(self._bytes)
        self._counts = Counter[str]()  # of each thing that has a limit
        self._uses_of_name = Counter[str]()

    def model(self) -> TfliteModel:
        if self._root.Description() == b"edgernn":
            raise InputError(
                f"{self._path} was written by edgernn. Give the model that it was made from."
            )
        tables = self._tables(self._root, "Subgraphs", MOST_SUBGRAPHS)
        subgraphs = [self._subgraph(table) for table in tables]
        if not subgraphs or not subgraphs[0].inputs or not subgraphs[0].outputs:
            raise ValueError("it has no inputs or no outputs")
        return TfliteModel(self._path, subgraphs, self._labels(subgraphs[0]))

    def _labels(self, main: Subgraph) -> dict[FileTensor, str]:
        labels = {}
        for signature in self._tables(self._root, "SignatureDefs", MOST_SUBGRAPHS):
            if signature.SubgraphIndex() != 0:
                continue
            for side in ("Inputs", "Outputs"):
                for entry in self._tables(signature, side, MOST_SUBGRAPHS):
                    labels[main.tensors[entry.TensorIndex()]] = _text(entry.Name())
        return labels

    def _tables(self, table: Any, field: str, limit: int) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._count(field.lower(), count, limit)
        return [getattr(table, field)(place) for place in range(count)]

    def _count(self, what: str, count: int, limit: int) -> None:
        """The limit is for the whole file, since many tables can share one vector."""
        self._counts[what] += count
        if self._counts[what] > limit:
            raise InputError(f"{self._path} is damaged, or has over {limit:,} {what}, the limit.")

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = [self._tensor(entry) for entry in self._tables(table, "Tensors", MOST_TENSORS)]
        entries = self._tables(table, "Operators", MOST_OPERATIONS)
        operators = [self._operator(entry, tensors) for entry in entries]
        inputs = [tensors[number] for number in self._tensor_numbers(table, "Inputs")]
        outputs = [tensors[number] for number in self._tensor_numbers(table, "Outputs")]
        return Subgraph(tensors, operators, inputs, outputs)

    def _tensor_numbers(self, table: Any, side: str) -> list[int]:
        self._count("operands", getattr(table, f"{side}Length")(), MOST_OPERANDS)
        return _vector(table, side).tolist()

    def _operator(self, table: Any, tensors: list[FileTensor]) -> FileOperator:
        kind = self._kind(table.OpcodeIndex())
        inputs = [
            None if number == LEFT_OUT else tensors[number]
            for number in self._tensor_numbers(table, "Inputs")
        ]
        outputs = [tensors[number] for number in self._tensor_numbers(table, "Outputs")]
        name = self._unique(outputs[0].name if outputs and outputs[0].name else kind)
        options = schema.BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions())
        return FileOperator(kind, name, inputs, outputs, options)

    def _kind(self, code_number: int) -> str:
        if code_number >= self._root.OperatorCodesLength():
            raise ValueError("an operator has no code")
        code = self._root.OperatorCodes(code_number)
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        if number == schema.BuiltinOperator.CUSTOM:
            return _text(code.CustomCode()).removeprefix("Flex")
        return OPERATOR_NAMES.get(number, f"operator {number}")

    def _unique(self, name: str) -> str:
        self._uses_of_name[name] += 1
        uses = self._uses_of_name[name]
        return name if uses == 1 else f"{name} ({uses})"

    def _tensor(self, table: Any) -> FileTensor:
        name = _text(table.Name())
        shape = tuple(_vector(table, "Shape").tolist())
        signature = tuple(_vector(table, "ShapeSignature").tolist()) or shape
        if len(shape) > MOST_AXES or min(shape, default=0) < 0 or len(signature) != len(shape):
            raise ValueError(f"the tensor {name!r} has an impossible shape")
        content = self._content(table.Buffer())
        if content.size:
            self._counts["weights"] += math.prod(shape)
            check_weight_count(self._counts["weights"])
        if math.prod(shape) > MOST_ELEMENTS:
            raise InputError(f"The tensor {name!r} has over {MOST_ELEMENTS:,} values, the limit.")
        if table.Sparsity():
            raise InputError(
                f"The weights {name!r} are sparse. Convert without EXPERIMENTAL_SPARSITY."
            )
        dtype = TYPE_NAMES.get(table.Type(), f"type {table.Type()}").lower()
        quantization = table.Quantization() if "int" in dtype else None
        scale, zero_point = self._scale_and_zero_point(quantization, len(shape))
        if np.abs(zero_point).max(initial=0) > LARGEST_ZERO_POINT:
            raise ValueError(f"the tensor {name!r} has an impossible zero point")
        open_shape = tuple(size if size > 0 else None for size in signature)
        return FileTensor(
            name, shape, open_shape, dtype, content, scale, zero_point, table.IsVariable()
        )

    def _scale_and_zero_point(self, table: Any, ndim: int) -> tuple[np.ndarray, np.ndarray]:
        """Both broadcast against the tensor, or else are empty."""
        if not table or not table.ScaleLength():
            return np.zeros(0), np.zeros(0)
        self._count("scales", table.ScaleLength() + table.ZeroPointLength(), MOST_ELEMENTS)
        # A bias may name the axis of the weights that it belongs to.
        channel_axis = table.QuantizedDimension() if ndim > 1 else 0
        shape = [-1 if axis == channel_axis else 1 for axis in range(ndim)]
        scale = _vector(table, "Scale").astype(float)
        zero_point = np.resize(_vector(table, "ZeroPoint"), scale.shape).astype(float)
        return scale.reshape(shape), zero_point.reshape(shape)

    def _content(self, buffer_number: int) -> np.ndarray:
        if buffer_number == 0:
            return np.zeros(0, np.uint8)
        if buffer_number >= self._root.BuffersLength():
            raise ValueError("a tensor has no buffer")
        buffer = self._root.Buffers(buffer_number)
        if buffer.Offset() > 1:  # it lies after the tables
            return np.frombuffer(self._bytes, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer, "Data").astype(np.uint8, copy=False)


def _vector(table: Any, field: str) -> np.ndarray:
    if not getattr(table, f"{field}Length")():
        return np.zeros(0, np.int64)
    return getattr(table, f"{field}AsNumpy")()


def _text(stored: bytes | None) -> str:
    return (stored or b"")[:LONGEST_NAME].decode(errors="replace")
