"""A .tflite model as a Program: its inputs and outputs, one call of it, and LiteRT as its judge."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.ops import Operand
from edgernn.importers.source import TOLERANCE, UNROUNDED_TOLERANCE
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tflite.contents import NUMBER_TYPES, FileTensor, Subgraph, TfliteModel
from edgernn.importers.tflite.patterns import makers_in, simplified
from edgernn.importers.tflite.reading import SubgraphReader, check_supported
from edgernn.importers.tflite.sessions import NamedTensors, file_session, unrounded_session
from edgernn.importers.wiring.names import numbers_in
from edgernn.importers.wiring.program import INSPECTED, DeclaredInput, Program, Session

# Each step of an unrolled cell rounds its copy of the weights with other scales.
QUANTIZED_WEIGHT_ROUNDING = 0.01


class TfliteProgram(Program):
    """It clamps the tensors in `clamped`, and those of a `fake_quant`, to their ranges.

    With `carries_sequences`, a fused cell of several steps goes on from the call before.
    """

    runtime = "litert"
    shuffles_inputs = True

    def __init__(
        self,
        model: TfliteModel,
        clamped: Collection[FileTensor] = (),
        carries_sequences: bool = False,
    ) -> None:
        self.model = model
        self._simplified = simplified(model)
        check_supported(self._simplified)
        self.clamped = set(clamped).union(*map(_fake_quantized, model.subgraphs))
        self.overflowed: set[FileTensor] = set()  # in any session so far
        self.carries_sequences = carries_sequences
        self.input_tensors = _named(model, model.main.inputs)
        self._output_tensors = _named(model, sorted(model.main.outputs, key=_place_in_keras))
        self.inputs = {name: _declared(name, tensor) for name, tensor in self.input_tensors.items()}
        self.outputs = list(self._output_tensors)
        self.tolerance = UNROUNDED_TOLERANCE if model.is_quantized else TOLERANCE

    def output_order(self) -> list[str] | None:
        """A signature sorts its outputs by name, so only `output_0` and the like keep order."""
        if self.model.labels.keys().isdisjoint(self.model.main.outputs):
            return self.outputs
        is_numbered = all(re.fullmatch(r"out(put)?(_?\d+)?", name) for name in self.outputs)
        return sorted(self.outputs, key=numbers_in) if is_numbered else None

    def read(self, graph: TensorGraph, inputs: dict[str, Operand]) -> dict[str, Operand]:
        graph.timeline.is_traced = False  # a number in a slice never stands for an open length
        if self.model.is_quantized:
            graph.rounding = QUANTIZED_WEIGHT_ROUNDING
        reader = SubgraphReader(self._simplified, graph, self.clamped, self.carries_sequences)
        made = reader.read_call([inputs[name] for name in self.input_tensors])
        by_tensor = dict(zip(self.model.main.outputs, made, strict=True))
        return {name: by_tensor[tensor] for name, tensor in self._output_tensors.items()}

    def layers(self) -> list[str]:
        return [operator.name for operator in self.model.main.operators]

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        if not self.model.is_quantized:
            return self.session_of_file(layer)
        wanted = self._wanted(layer)
        return unrounded_session(self.model, self.input_tensors, wanted, self.overflowed)

    def session_of_file(self, layer: str | None) -> AbstractContextManager[Session]:
        """Where the file is quantized, this one rounds as the file says."""
        return file_session(self.model, self.input_tensors, self._wanted(layer))

    def _wanted(self, layer: str | None) -> NamedTensors:
        for operator in self.model.main.operators:
            if operator.name == layer:
                return self._output_tensors | {INSPECTED: operator.outputs[0]}
        return self._output_tensors


def _named(model: TfliteModel, tensors: list[FileTensor]) -> NamedTensors:
    named: NamedTensors = {}
    for place, tensor in enumerate(tensors):
        name = model.labels.get(tensor) or tensor.name or "tensor"
        named[f"{name}_{place}" if name in named else name] = tensor
    return named


def _declared(name: str, tensor: FileTensor) -> DeclaredInput:
    if tensor.dtype not in NUMBER_TYPES or tensor.scale.size > 1:
        raise InputError(f"The input {name!r} is {tensor.dtype}, but must be plain numbers.")
    dtype = np.dtype(float if tensor.is_quantized else tensor.dtype)
    return DeclaredInput(tensor.open_shape, dtype)


def _place_in_keras(output: FileTensor) -> int:
    """The converter shuffles outputs, but numbers their tensors in the model's order."""
    number = re.fullmatch(r"(?:\w*PartitionedCall\w*:|Identity_)(\d+)", output.name)
    return int(number[1]) if number else 0


def _fake_quantized(subgraph: Subgraph) -> set[FileTensor]:
    """The tensors between a QUANTIZE and a DEQUANTIZE, which is how `fake_quant` is converted.

    Such a pair in front of a variable only says how that is stored.
    """
    makers = makers_in(subgraph)
    used: set[FileTensor | None] = set(subgraph.outputs)
    for operator in subgraph.operators:
        if operator.kind != "ASSIGN_VARIABLE":
            used.update(operator.inputs)
    found: set[FileTensor] = set()
    for operator in subgraph.operators:
        if operator.kind == "DEQUANTIZE" and not used.isdisjoint(operator.outputs):
            sources = (makers[tensor] for tensor in operator.inputs if tensor in makers)
            found.update(t for op in sources if op.kind == "QUANTIZE" for t in op.outputs)
    return found
