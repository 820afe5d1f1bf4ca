"""A .tflite model as a program to trace."""

import re
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.lowering.ids import Operand
from edgernn.importers.source import QUANTIZED_TOLERANCE, TOLERANCE, Source
from edgernn.importers.tflite.files import NUMBER_TYPES, Model, Tensor
from edgernn.importers.tflite.runtime import Named, litert_session, rounded
from edgernn.importers.tflite.walk import Walk, check_supported
from edgernn.importers.tracing.program import INSPECTED, Input, Program, Session, Wiring
from edgernn.importers.tracing.sources import traced_source
from edgernn.importers.tracing.tape import Tape


def tflite_source(model: Model, wiring: Wiring) -> Source:
    """Options may name an input or an output as its signature does, or by its tensor."""
    labels = {tensor.name: label for tensor, label in model.labels.items()}
    fixed = {labels.get(name, name): value for name, value in wiring.fixed.items()}
    states = {labels.get(a, a): labels.get(b, b) for a, b in wiring.states.items()}
    program = TfliteProgram(model)
    source = traced_source(program, replace(wiring, fixed=fixed, states=states))
    operators = (operator for graph in model.subgraphs for operator in graph.operators)
    clips_cells = any(getattr(operator.options, "cellClip", 0) for operator in operators)
    return replace(
        source, clips_cells=clips_cells, as_stored=partial(rounded, program.input_tensors)
    )


class TfliteProgram(Program):
    runtime = "litert"
    shuffles_inputs = True

    def __init__(self, model: Model) -> None:
        check_supported(model)
        self._model, self._main = model, model.subgraphs[0]
        self.input_tensors = self._named(self._main.inputs)
        self._outputs = self._named(sorted(self._main.outputs, key=_place_in_keras))
        self.inputs = {name: _input(name, tensor) for name, tensor in self.input_tensors.items()}
        self.outputs = list(self._outputs)
        is_quantized = any(own.scale.size for graph in model.subgraphs for own in graph.tensors)
        self.tolerance = QUANTIZED_TOLERANCE if is_quantized else TOLERANCE

    def _named(self, tensors: list[Tensor]) -> Named:
        named: Named = {}
        for tensor in tensors:
            name = self._model.labels.get(tensor) or tensor.name or "tensor"
            named[f"{name}_{len(named)}" if name in named else name] = tensor
        return named

    def trace(self, tape: Tape, inputs: dict[str, Operand]) -> dict[str, Operand]:
        tape.rounding = 0.01 * (
            self.tolerance == QUANTIZED_TOLERANCE
        )  # each step has its own scales
        made = Walk(self._model, tape).call([inputs[name] for name in self.input_tensors])
        by_tensor = dict(zip(self._main.outputs, made, strict=True))
        return {name: by_tensor[tensor] for name, tensor in self._outputs.items()}

    def layers(self) -> list[str]:
        return [operator.name for operator in self._main.operators]

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        found = [own.outputs[0] for own in self._main.operators if own.name == layer]
        inner = {INSPECTED: found[0]} if found else {}
        return litert_session(self._model, self.input_tensors, self._outputs | inner)


def _input(name: str, tensor: Tensor) -> Input:
    if tensor.dtype not in NUMBER_TYPES or tensor.scale.size > 1:
        raise InputError(f"The input {name!r} is {tensor.dtype}, but must be plain numbers.")
    return Input(tensor.open_shape, np.dtype(float if tensor.scale.size else tensor.dtype))


def _place_in_keras(output: Tensor) -> int:
    """The converter shuffles outputs, but numbers their tensors in the model's own order."""
    number = re.fullmatch(r"(?:\w*PartitionedCall\w*:|Identity_)(\d+)", output.name)
    return int(number[1]) if number else 0
