"""The numpy twin of NAME_run, for a model that cannot stream."""

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from firmware_export import interface


def output_rows(model: IntegerModel, rows: np.ndarray, steps: int) -> np.ndarray:
    """The rows that it writes for these, with zeros where it writes nothing."""
    graph, slots = model.graph, interface.output_slots(model.graph)
    inputs = {
        s.port.name: rows[None, : s.port.frames(steps), s.offset : s.offset + s.size]
        for s in interface.input_slots(graph)
    }
    buffers = run_chain(graph, [Reference(stage) for stage in graph.stages], inputs)
    table = np.zeros((interface.row_count(slots, steps), interface.row_size(slots)), int)
    for slot in slots:
        (frames,) = buffers[slot.port.name]
        table[: len(frames), slot.offset : slot.offset + slot.size] = frames
    return stored(model, table)
