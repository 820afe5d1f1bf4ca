"""Read the tensors and operators of a .tflite file. Every count is checked before it is used."""

import math
import struct
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.errors import InputError
from edgernn.importers.source import check_weight_count, checked_weights
from edgernn.importers.tracing.tape import MOST_ELEMENTS, MOST_ENTRIES

MOST_SUBGRAPHS, MOST_AXES = 1000, 8
LARGEST_ZERO_POINT = 1 << 16  # a larger one fits no quantized type, and can make LiteRT hang
LONGEST_NAME = 120  # a converter joins the names of all that it fuses
NUMBER_TYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool")


def names_in(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


OPERATORS, TYPES = names_in(schema.BuiltinOperator), names_in(schema.TensorType)


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    open_shape: tuple[int | None, ...]  # None where the size may be changed
    dtype: str
    content: np.ndarray  # bytes; none unless it is a constant
    scale: np.ndarray  # none unless it is quantized
    zero_point: np.ndarray
    is_variable: bool

    @property
    def is_constant(self) -> bool:
        return bool(self.content.size) or 0 in self.shape

    @cached_property
    def value(self) -> np.ndarray:
        """As real numbers, if it is quantized."""
        if self.dtype not in NUMBER_TYPES:
            raise InputError(
                f"The weights {self.name!r} are {self.dtype}. Convert to int8 or float."
            )
        stored = self.content.view(self.dtype)[: math.prod(self.shape)].reshape(self.shape)
        if self.scale.size:
            real = checked_weights((stored - self.zero_point) * self.scale, self.name)
            is_whole = np.isclose(real, real.round(), 1e-6, 0).all()  # as the 1 in a GRU's 1 - z
            return real.round() if is_whole else real
        return stored.astype(float) if stored.dtype.kind == "f" else stored

    @property
    def limits(self) -> tuple[float, float]:
        """Of the real numbers that a quantized tensor can hold."""
        if self.dtype not in NUMBER_TYPES:
            raise InputError(f"The tensor {self.name!r} is {self.dtype}. Convert to int8 or float.")
        whole = np.iinfo(self.dtype)
        low, high = (np.array([whole.min, whole.max]) - self.zero_point.item()) * self.scale.item()
        return low, high

    @property
    def clamp(self) -> tuple[float, float]:
        """Its limits, but up to 1 for a sigmoid or a tanh, whose integers end a step short."""
        low, high = self.limits
        return low, 1.0 if np.isclose(high + self.scale.item(), 1) else high


@dataclass(frozen=True)
class Operator:
    kind: str  # as the schema names it, or a custom operator's own name
    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: list[Tensor]
    operators: list[Operator]
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass(frozen=True)
class Model:
    path: Path
    subgraphs: list[Subgraph]
    labels: dict[Tensor, str]  # the names that a signature gives the inputs and outputs


def read_tflite(path: Path) -> Model:
    try:
        return _Reader(path).model()
    except struct.error as error:
        raise ValueError("an offset points outside the file") from error


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path, self._bytes = path, path.read_bytes()
        self._root = schema.Model.GetRootAs(self._bytes)
        self._counts, self._names = Counter[str](), Counter[str]()

    def model(self) -> Model:
        if self._root.Description() == b"edgernn":
            raise InputError(
                f"{self._path} is edgernn's own. Give the model that it was made from."
            )
        graphs = list(map(self._subgraph, self._each(self._root, "Subgraphs", MOST_SUBGRAPHS)))
        labels = {
            graphs[0].tensors[entry.TensorIndex()]: _text(entry.Name())
            for signature in self._each(self._root, "SignatureDefs", MOST_SUBGRAPHS)
            for side in ("Inputs", "Outputs")
            for entry in self._each(signature, side, MOST_SUBGRAPHS)
            if signature.SubgraphIndex() == 0
        }
        if not graphs[0].inputs or not graphs[0].outputs:
            raise ValueError("it has no inputs or no outputs")
        return Model(self._path, graphs, labels)

    def _each(self, table: Any, field: str, limit: int) -> list[Any]:
        """The limit is for the whole file, since tables can share one vector."""
        count = getattr(table, f"{field}Length")()
        self._count(field.lower(), count, limit)
        return list(map(getattr(table, field), range(count)))

    def _count(self, what: str, count: int, limit: int) -> None:
        self._counts[what] += count
        if self._counts[what] > limit:
            raise InputError(f"{self._path} is damaged, or has over {limit:,} {what}, the limit.")

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = list(map(self._tensor, self._each(table, "Tensors", 3 * MOST_ENTRIES)))
        operators = self._each(table, "Operators", MOST_ENTRIES)
        return Subgraph(
            tensors,
            [self._operator(own, tensors) for own in operators],
            *([tensors[n] for n in self._places(table, side)] for side in ("Inputs", "Outputs")),
        )

    def _places(self, table: Any, side: str) -> list[int]:
        self._count("operands", getattr(table, f"{side}Length")(), 10 * MOST_ENTRIES)
        return _vector(table, side).tolist()

    def _operator(self, table: Any, tensors: list[Tensor]) -> Operator:
        if table.OpcodeIndex() >= self._root.OperatorCodesLength():
            raise ValueError("an operator has no code")
        code = self._root.OperatorCodes(table.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind = OPERATORS.get(number, f"operator {number}")
        kind = _text(code.CustomCode()).removeprefix("Flex") if kind == "CUSTOM" else kind
        inputs = [None if n == -1 else tensors[n] for n in self._places(table, "Inputs")]
        outputs = [tensors[n] for n in self._places(table, "Outputs")]
        name = (outputs[0].name if outputs else "") or kind
        self._names[name] += 1
        name += f" ({self._names[name]})" * (self._names[name] > 1)
        options = schema.BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions())
        return Operator(kind, name, inputs, outputs, options)

    def _tensor(self, table: Any) -> Tensor:
        name, shape = _text(table.Name()), _vector(table, "Shape")
        signature = _vector(table, "ShapeSignature")
        if len(shape) > MOST_AXES or (shape < 0).any() or len(signature) not in (0, len(shape)):
            raise ValueError(f"the tensor {name!r} has an impossible shape")
        size, content = math.prod(shape.tolist()), self._content(table.Buffer())
        self._counts["weights"] += size * bool(content.size)
        check_weight_count(self._counts["weights"])
        if size > MOST_ELEMENTS:
            raise InputError(f"The tensor {name!r} has over {MOST_ELEMENTS:,} values, the limit.")
        if table.Sparsity():
            raise InputError(
                f"The weights {name!r} are sparse. Convert without EXPERIMENTAL_SPARSITY."
            )
        dtype = TYPES.get(table.Type(), f"type {table.Type()}").lower()
        scale = zero_point = np.zeros(0)
        if "int" in dtype and (terms := table.Quantization()) and terms.ScaleLength():
            self._count("scales", terms.ScaleLength() + terms.ZeroPointLength(), MOST_ELEMENTS)
            axis = terms.QuantizedDimension() * (len(shape) > 1)
            along = [-1 if own == axis else 1 for own in range(len(shape))]
            scale = _vector(terms, "Scale").astype(float)
            zero_point = np.resize(_vector(terms, "ZeroPoint"), scale.shape).astype(float)
            if np.abs(zero_point).max() > LARGEST_ZERO_POINT:
                raise ValueError(f"the tensor {name!r} has an impossible zero point")
            scale, zero_point = scale.reshape(along), zero_point.reshape(along)
        sizes = (signature if len(signature) else shape).tolist()
        open_shape = tuple(own if own > 0 else None for own in sizes)
        return Tensor(
            name,
            tuple(shape.tolist()),
            open_shape,
            dtype,
            content,
            scale,
            zero_point,
            table.IsVariable(),
        )

    def _content(self, number: int) -> np.ndarray:
        if number >= max(self._root.BuffersLength(), 1):
            raise ValueError("a tensor has no buffer")
        if not number:
            return np.zeros(0, np.uint8)
        buffer = self._root.Buffers(number)
        if buffer.Offset() > 1:  # it lies after the tables
            return np.frombuffer(self._bytes, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer, "Data").astype(np.uint8, copy=False)


def _vector(table: Any, field: str) -> np.ndarray:
    is_there = getattr(table, f"{field}Length")()
    return getattr(table, f"{field}AsNumpy")() if is_there else np.zeros(0, np.int64)


def _text(stored: bytes | None) -> str:
    return (stored or b"")[:LONGEST_NAME].decode(errors="replace")
