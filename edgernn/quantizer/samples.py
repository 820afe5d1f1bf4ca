"""The sequences that a model file or an export keeps, in place of the user's data."""

from collections.abc import Sequence

import numpy as np

from edgernn.data.stand_ins import stand_ins
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.distance import float_outputs

EXPORTED_SAMPLES = 4
EXPORTED_FRAMES = 64  # of each sample of a stateful model, if its calls are shorter
SUMMARISED_VALUES = 1 << 19  # of the calibration data, for the exported samples
SPARE_STAND_INS = 32  # drawn beyond those that a keyword model keeps


def wordless_stand_ins(
    graph: FloatGraph, buffers: Arrays, count: int, thresholds: Sequence[float | None]
) -> Arrays:
    """Stand-ins for speech are babble, which may pass for a word by chance.

    So a model with keyword `thresholds` keeps those in which it hears least.
    """
    keywords = [label for label, threshold in enumerate(thresholds) if threshold is not None]
    if not keywords:
        return stand_ins(graph.inputs, buffers, count)
    made = stand_ins(graph.inputs, buffers, count + SPARE_STAND_INS)
    (heard,) = float_outputs(graph, made).values()
    kept = np.sort(heard[..., keywords].max(axis=(1, 2)).argsort(kind="stable")[:count])
    return {name: x[kept] for name, x in made.items()}


def exported_samples(
    graph: FloatGraph, data: CalibrationData, thresholds: Sequence[float | None]
) -> Arrays:
    """What `verify` and `bench` run. A stateful model's are long enough for its state to matter."""
    sequences = data.sequences
    if graph.stateful and all(port.length for port in graph.inputs):
        calls = next(iter(data.runs.values())).shape[1]
        joined = min(-(-EXPORTED_FRAMES // graph.length), calls)
        sequences = {
            name: x[:, : calls // joined * joined].reshape(-1, joined * x.shape[2], x.shape[3])
            for name, x in data.runs.items()
        }
    values = sum(x[0].size for x in sequences.values())
    sequences = thinned(sequences, max(SUMMARISED_VALUES // values, 2))
    made = wordless_stand_ins(graph, sequences, EXPORTED_SAMPLES, thresholds)
    return thinned(made, EXPORTED_SAMPLES)
