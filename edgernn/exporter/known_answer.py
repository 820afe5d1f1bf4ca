"""The answer that NAME_self_test expects: a checksum of what the reference makes of its trial."""

import zlib
from collections.abc import Iterator

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.pipeline.pipeline import Pipeline
from edgernn.pipeline.whole_runs import output_rows
from firmware_export import interface
from firmware_export.trial import Trial

SUMMED = ("feature", "score", "output", "sample")  # of what a pipeline shows


def known_answer(model: IntegerModel) -> int:
    trial = Trial.of(model)
    rows, chunks = trial.inputs(interface.row_size(interface.input_slots(model.graph)))
    parts = [_outputs(model, trial, rows), *_shown(model, chunks)]
    return zlib.crc32(b"".join(x.astype(x.dtype.newbyteorder("<")).tobytes() for x in parts))


def _outputs(model: IntegerModel, trial: Trial, rows: np.ndarray) -> np.ndarray:
    if model.graph.streams:
        return stored(model, Reference(model.graph.stages[0]).run(rows[None]))
    return output_rows(model, rows, trial.steps)


def _shown(model: IntegerModel, chunks: np.ndarray) -> Iterator[np.ndarray]:
    """After each chunk: any features, and the scores, the outputs or the samples."""
    if not len(chunks):
        return
    pipeline, network = Pipeline.of(model), Reference(model.graph.stages[0])
    summed = [reading for reading in pipeline.readings if reading.what in SUMMED]
    for moment in pipeline.follow(chunks.astype(np.int16), network):
        shown = moment.front_end | moment.back_end
        yield from (shown[reading.what].astype(reading.layout[-1]) for reading in summed)
