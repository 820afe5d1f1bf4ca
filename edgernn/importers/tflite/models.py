"""Make a Source of a .tflite model, and settle its fused cells' state and its clamps."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from edgernn.errors import InputError
from edgernn.importers.schedule.scheduler import schedule
from edgernn.importers.source import QUANTIZED_TOLERANCE, QuantizedFile, Source
from edgernn.importers.tensors.ids import ZERO
from edgernn.importers.tflite.contents import TfliteModel
from edgernn.importers.tflite.operators.recurrent import FUSED_CELLS
from edgernn.importers.tflite.program import TfliteProgram
from edgernn.importers.tflite.sessions import rounded
from edgernn.importers.wiring.choice import best_reading, source_of
from edgernn.importers.wiring.program import Wiring
from edgernn.importers.wiring.reading import Reading
from edgernn.importers.wiring.runtime import ProgramRuntime
from edgernn.importers.wiring.states import cells_in
from edgernn.messages import note, quietly


def tflite_source(model: TfliteModel, wiring: Wiring) -> Source:
    """Options may name an input or an output as its signature does, or by its tensor."""
    labels = {tensor.name: label for tensor, label in model.labels.items()}
    fixed = {labels.get(name, name): value for name, value in wiring.fixed.items()}
    states = {labels.get(a, a): labels.get(b, b) for a, b in wiring.states.items()}
    return _source(TfliteProgram(model), replace(wiring, fixed=fixed, states=states))


def _source(program: TfliteProgram, wiring: Wiring) -> Source:
    reading = best_reading(program, wiring)
    if _resets_a_fused_cell(program.model, reading):
        program, reading = _with_cells_carried(program, reading, wiring)
    source = source_of(reading)
    if not program.model.is_quantized:
        return source
    quantized = QuantizedFile(
        ProgramRuntime(reading, program.session_of_file, QUANTIZED_TOLERANCE),
        ProgramRuntime(reading, program.session, program.tolerance),
        partial(rounded, program.input_tensors),
        partial(_with_clamps, program, reading, wiring),
    )
    return replace(source, quantized=quantized)


def _resets_a_fused_cell(model: TfliteModel, reading: Reading) -> bool:
    operators = (operator for subgraph in model.subgraphs for operator in subgraph.operators)
    fused = {operator.name for operator in operators if operator.kind in FUSED_CELLS}
    return any(
        cell.layer in fused and not cell.is_carried and (cell.operands[-1] == ZERO).all()
        for cell in cells_in(reading.latest.graph)
    )


def _with_cells_carried(
    program: TfliteProgram, from_reset: Reading, wiring: Wiring
) -> tuple[TfliteProgram, Reading]:
    """LiteRT carries a fused cell's state from call to call. So does the export, where it can."""
    if _may_carry(from_reset):
        carrying = TfliteProgram(program.model, program.clamped, carries_sequences=True)
        with suppress(InputError):
            carried = best_reading(carrying, wiring)
            schedule(carried.latest.graph, wiring.feedback)  # refuses state that it cannot keep
            return carrying, carried
    note(
        "The export takes each call as a whole sequence, from a reset. LiteRT does so only after "
        "reset_all_variables(), and otherwise carries a fused cell's state on to the next call."
    )
    return program, from_reset


def _may_carry(reading: Reading) -> bool:
    """Not if a call has no fixed end, or needs its whole sequence, unless it has other state."""
    if reading.latest.graph.is_stateful:
        return True
    is_open = any(None in layout.shape[:-1] for layout in reading.layouts.values())
    return not is_open and not reading.feedback and schedule(reading.latest.graph).streams


def _with_clamps(program: TfliteProgram, reading: Reading, wiring: Wiring) -> Source | None:
    """A clamp inside an unrolled cell keeps it from being fused, so those are added last."""
    missing = program.overflowed - program.clamped
    if not missing:
        return None
    layers = {operation.layer for operation in reading.latest.graph.live()}
    operators = program.model.main.operators
    in_cells = {tensor for op in operators if op.name not in layers for tensor in op.outputs}
    clamped = program.clamped | (missing - in_cells or missing)
    try:
        with quietly():  # the user has been told how the inputs are read
            return _source(TfliteProgram(program.model, clamped), wiring)
    except InputError as error:
        raise InputError(
            "The file is quantized, and this data overflows its ranges inside a cell, which "
            "edgernn cannot follow. Export the float model, or convert it again with data as "
            "large as this."
        ) from error
