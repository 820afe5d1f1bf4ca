"""The answer that NAME_self_test expects: a checksum of what the reference makes of its trial."""

import zlib
from collections.abc import Iterator

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.pipeline.pipeline import Pipeline
from firmware_export import interface
from firmware_export.trial import Trial


def known_answer(model: IntegerModel) -> int:
    trial = Trial.of(model)
    rows, chunks = trial.inputs(interface.row_size(interface.input_slots(model.graph)))
    parts = [_outputs(model, trial, rows), *_shown(model, chunks)]
    return zlib.crc32(b"".join(x.astype(x.dtype.newbyteorder("<")).tobytes() for x in parts))


def _outputs(model: IntegerModel, trial: Trial, rows: np.ndarray) -> np.ndarray:
    graph = model.graph
    references = [Reference(stage) for stage in graph.stages]
    if graph.streams:
        return stored(model, references[0].run(rows[None]))
    inputs = {
        s.port.name: rows[None, : s.port.frames(trial.steps), s.offset : s.offset + s.size]
        for s in interface.input_slots(graph)
    }
    buffers, slots = run_chain(graph, references, inputs), interface.output_slots(graph)
    table = np.zeros((trial.output_rows, interface.row_size(slots)), int)
    for slot in slots:
        (frames,) = buffers[slot.port.name]
        table[: len(frames), slot.offset : slot.offset + slot.size] = frames
    return stored(model, table)


def _shown(model: IntegerModel, chunks: np.ndarray) -> Iterator[np.ndarray]:
    """After each chunk: any features, and the scores."""
    if not len(chunks):
        return
    network = Reference(model.graph.stages[0])
    for moment in Pipeline.of(model).follow(chunks.astype(np.int16), network):
        yield from (values.astype(np.int16) for values in moment.front_end.values())
        yield moment.back_end["score"].astype(np.uint16)
