"""What a trained model keeps for `export` in place of its training data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgernn.data.arrays import as_given, load_inputs
from edgernn.engines.chain import run_chain
from edgernn.engines.floating import FloatEngine
from edgernn.formats.notes import Notes
from edgernn.importers.models import float_graph, open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.quantizer.samples import wordless_stand_ins

INPUT = "input"  # the name of every trained model's input
STAND_INS = 64


@dataclass(frozen=True)
class TrainingSummary:
    stand_ins: np.ndarray
    output_range: list[list[float]]  # as in Notes


def summary_of(
    model_file: Path, sample: np.ndarray, notes: Notes, swing: np.ndarray | None
) -> TrainingSummary:
    """`sample` has sequences of the training data. `swing` is as in Trained."""
    wiring = Wiring(GivenData({INPUT: sample}), feedback=notes.feedback)
    graph = float_graph(open_model(model_file)(wiring), {INPUT: sample.shape[1:]}, notes.feedback)
    real = load_inputs(graph, sample)
    made = wordless_stand_ins(graph, real, STAND_INS, notes.thresholds)
    if swing is not None:
        real[INPUT] = np.concatenate([real[INPUT], real[INPUT][-1:] + swing])
        made[INPUT][-1] += swing
    (outputs,) = run_chain(graph, [FloatEngine(stage) for stage in graph.stages], real).values()
    output_range = [outputs.min(axis=(0, 1)).tolist(), outputs.max(axis=(0, 1)).tolist()]
    return TrainingSummary(
        as_given(graph.inputs[0], made[INPUT]).astype(sample.dtype), output_range
    )
