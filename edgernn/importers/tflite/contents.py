"""What a .tflite file holds: subgraphs of operators, and the tensors between them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.limits import checked_weights

NUMBER_TYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool")


@dataclass(eq=False)
class FileTensor:
    name: str
    shape: tuple[int, ...]
    open_shape: tuple[int | None, ...]  # None where the size may be changed
    dtype: str
    content: np.ndarray  # bytes; empty unless it is a constant
    scale: np.ndarray  # empty unless it is quantized
    zero_point: np.ndarray
    is_variable: bool  # the state of a fused cell

    @property
    def is_constant(self) -> bool:
        return self.content.size > 0 or 0 in self.shape

    @property
    def is_quantized(self) -> bool:
        return self.scale.size > 0

    @cached_property
    def value(self) -> np.ndarray:
        """Of a constant. One that is quantized gives real numbers."""
        if self.dtype not in NUMBER_TYPES:
            raise InputError(
                f"The weights {self.name!r} are {self.dtype}. Convert to int8 or float."
            )
        stored = self.content.view(self.dtype)[: math.prod(self.shape)].reshape(self.shape)
        if not self.is_quantized:
            return stored.astype(float) if stored.dtype.kind == "f" else stored
        real = checked_weights((stored - self.zero_point) * self.scale, self.name)
        # The 1 in a GRU's 1 - z has to be exact for the cell to be recognized.
        is_whole = np.allclose(real, real.round(), rtol=1e-6, atol=0)
        return real.round() if is_whole else real

    @property
    def limits(self) -> tuple[float, float]:
        """Of the real numbers that a quantized tensor can hold."""
        if self.dtype not in NUMBER_TYPES:
            raise InputError(f"The tensor {self.name!r} is {self.dtype}. Convert to int8 or float.")
        integers = np.iinfo(self.dtype)
        zero_point, scale = self.zero_point.item(), self.scale.item()
        return (integers.min - zero_point) * scale, (integers.max - zero_point) * scale

    @property
    def clamp(self) -> tuple[float, float]:
        """Its limits, but up to 1 for a sigmoid or a tanh, whose integers end a step short."""
        low, high = self.limits
        return low, 1.0 if np.isclose(high + self.scale.item(), 1) else high


@dataclass(frozen=True)
class FileOperator:
    kind: str  # as the schema names it, or a custom operator's name without its prefix "Flex"
    name: str  # that of its first result, made unique in the file
    inputs: list[FileTensor | None]  # None for an optional one that is left out
    outputs: list[FileTensor]
    options: Any  # an object of the schema, or None


@dataclass(frozen=True, eq=False)
class Subgraph:
    tensors: list[FileTensor]
    operators: list[FileOperator]
    inputs: list[FileTensor]
    outputs: list[FileTensor]


@dataclass(frozen=True)
class TfliteModel:
    path: Path
    subgraphs: list[Subgraph]  # the main one, and then those that loops and branches call
    labels: dict[FileTensor, str]  # the names that a signature gives the inputs and outputs

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def is_quantized(self) -> bool:
        return any(tensor.is_quantized for graph in self.subgraphs for tensor in graph.tensors)
