"""A .tflite model as a program to trace."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from edgernn.errors import InputError
from edgernn.importers.lowering.ids import ZERO, Operand
from edgernn.importers.source import (
    QUANTIZED_TOLERANCE,
    TOLERANCE,
    UNROUNDED_TOLERANCE,
    QuantizedFile,
    Source,
)
from edgernn.importers.tflite.files import NUMBER_TYPES, Model, Tensor
from edgernn.importers.tflite.patterns import fake_quantized
from edgernn.importers.tflite.recurrent import CELLS
from edgernn.importers.tflite.runtime import Named, litert_session, rounded, unrounded_session
from edgernn.importers.tflite.walk import Walk, check_supported
from edgernn.importers.tracing.entries import Recur
from edgernn.importers.tracing.names import numbers_in
from edgernn.importers.tracing.program import INSPECTED, Input, Program, Session, Wiring
from edgernn.importers.tracing.reading import Reading
from edgernn.importers.tracing.runtime import TracedRuntime
from edgernn.importers.tracing.sources import best_reading, source_of
from edgernn.importers.tracing.tape import Tape
from edgernn.messages import note, quietly


def tflite_source(model: Model, wiring: Wiring) -> Source:
    """Options may name an input or an output as its signature does, or by its tensor."""
    labels = {tensor.name: label for tensor, label in model.labels.items()}
    fixed = {labels.get(name, name): value for name, value in wiring.fixed.items()}
    states = {labels.get(a, a): labels.get(b, b) for a, b in wiring.states.items()}
    return _source(TfliteProgram(model), replace(wiring, fixed=fixed, states=states))


def _source(program: "TfliteProgram", wiring: Wiring) -> Source:
    reading = best_reading(program, wiring)
    cells = [entry for entry in reading.latest.tape.entries if isinstance(entry, Recur)]
    if any(cell.steps > 1 and (cell.inputs[1] == ZERO).all() for cell in cells):
        program, reading = _with_cells_carried(program, reading, wiring)
    source = source_of(reading)
    operators = (operator for graph in program.model.subgraphs for operator in graph.operators)
    clips_cells = any(getattr(operator.options, "cellClip", 0) for operator in operators)
    source = replace(source, clips_cells=clips_cells)
    if not program.is_quantized:
        return source
    quantized = QuantizedFile(
        TracedRuntime(reading, program.session_of_file, QUANTIZED_TOLERANCE),
        partial(rounded, program.input_tensors),
        partial(_with_clamps, program, reading, wiring),
    )
    return replace(source, quantized=quantized)


def _with_cells_carried(
    program: "TfliteProgram", afresh: Reading, wiring: Wiring
) -> tuple["TfliteProgram", Reading]:
    """`afresh` starts each fused cell of several steps from a reset, but LiteRT carries its state.

    So does the export, unless a call has no fixed end or the model needs its whole sequence.
    """
    operators = (operator for graph in program.model.subgraphs for operator in graph.operators)
    if not any(operator.kind in CELLS for operator in operators):
        return program, afresh
    is_stateful = afresh.latest.carry.states.size > 0
    is_open = any(None in layout.shape[:-1] for layout in afresh.layouts.values())
    if is_stateful or (afresh.streams and not is_open and not wiring.feedback):
        carrying = TfliteProgram(program.model, program.clamped, carries_sequences=True)
        with suppress(InputError):
            return carrying, best_reading(carrying, wiring)
    note(
        "The export takes each call as a whole sequence, from a reset. LiteRT does so only after "
        "reset_all_variables(), and otherwise carries a fused cell's state on to the next call."
    )
    return program, afresh


def _with_clamps(program: "TfliteProgram", reading: Reading, wiring: Wiring) -> Source | None:
    """A clamp inside an unrolled cell keeps it from being fused, so those are added last."""
    played = {entry.layer for entry in reading.latest.tape.live()}
    main = program.model.subgraphs[0]
    inside = {tensor for op in main.operators if op.name not in played for tensor in op.outputs}
    missing = program.overflowed - program.clamped
    if not missing:
        return None
    try:
        with quietly():  # the inputs are read as before
            clamped = program.clamped | (missing - inside or missing)
            return _source(TfliteProgram(program.model, clamped), wiring)
    except InputError as error:
        raise InputError(
            "The file is quantized, and this data overflows its own ranges inside a cell, which "
            "edgernn cannot follow. Export the float model, or convert it again with data as "
            "large as this."
        ) from error


class TfliteProgram(Program):
    """It clamps the tensors in `clamped`, and those of a `fake_quant`, to their ranges.

    With `carries_sequences`, a fused cell of several steps goes on from the call before.
    """

    runtime = "litert"
    shuffles_inputs = True

    def __init__(
        self, model: Model, clamped: Collection[Tensor] = (), carries_sequences: bool = False
    ) -> None:
        check_supported(model)
        self.model, self._main = model, model.subgraphs[0]
        self.clamped = set(clamped).union(*map(fake_quantized, model.subgraphs))
        self.overflowed: set[Tensor] = set()  # in any session so far
        self._carries_sequences = carries_sequences
        self.input_tensors = self._named(self._main.inputs)
        self._outputs = self._named(sorted(self._main.outputs, key=_place_in_keras))
        self.inputs = {name: _input(name, tensor) for name, tensor in self.input_tensors.items()}
        self.outputs = list(self._outputs)
        self.is_quantized = any(t.scale.size for graph in model.subgraphs for t in graph.tensors)
        self.tolerance = UNROUNDED_TOLERANCE if self.is_quantized else TOLERANCE

    def _named(self, tensors: list[Tensor]) -> Named:
        named: Named = {}
        for tensor in tensors:
            name = self.model.labels.get(tensor) or tensor.name or "tensor"
            named[f"{name}_{len(named)}" if name in named else name] = tensor
        return named

    def output_order(self) -> list[str] | None:
        """A signature sorts its outputs by name, so only `output_0` and the like keep order."""
        if self.model.labels.keys().isdisjoint(self._main.outputs):
            return self.outputs
        is_numbered = all(re.fullmatch(r"out(put)?(_?\d+)?", name) for name in self.outputs)
        return sorted(self.outputs, key=numbers_in) if is_numbered else None

    def trace(self, tape: Tape, inputs: dict[str, Operand]) -> dict[str, Operand]:
        tape.rounding = 0.01 if self.is_quantized else 0  # each step has its own scales
        walk = Walk(self.model, tape, self.clamped, self._carries_sequences)
        made = walk.call([inputs[name] for name in self.input_tensors])
        by_tensor = dict(zip(self._main.outputs, made, strict=True))
        return {name: by_tensor[tensor] for name, tensor in self._outputs.items()}

    def layers(self) -> list[str]:
        return [operator.name for operator in self._main.operators]

    def session(self, layer: str | None) -> AbstractContextManager[Session]:
        if not self.is_quantized:
            return self.session_of_file(layer)
        wanted = self._wanted(layer)
        return unrounded_session(self.model, self.input_tensors, wanted, self.overflowed)

    def session_of_file(self, layer: str | None) -> AbstractContextManager[Session]:
        return litert_session(self.model, self.input_tensors, self._wanted(layer))

    def _wanted(self, layer: str | None) -> Named:
        found = [op.outputs[0] for op in self._main.operators if op.name == layer]
        return self._outputs | ({INSPECTED: found[0]} if found else {})


def _input(name: str, tensor: Tensor) -> Input:
    if tensor.dtype not in NUMBER_TYPES or tensor.scale.size > 1:
        raise InputError(f"The input {name!r} is {tensor.dtype}, but must be plain numbers.")
    return Input(tensor.open_shape, np.dtype(float if tensor.scale.size else tensor.dtype))


def _place_in_keras(output: Tensor) -> int:
    """The converter shuffles outputs, but numbers their tensors in the model's own order."""
    number = re.fullmatch(r"(?:\w*PartitionedCall\w*:|Identity_)(\d+)", output.name)
    return int(number[1]) if number else 0
