"""What enrolled words make of long streams, for `evaluate --background`."""

from dataclasses import dataclass

import numpy as np

from edgernn.engines.encoding import encode, stored
from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import SCORE_ONE
from edgernn.signal.words import Chooser, word_scores
from edgernn.tasks.keywords.trials import StreamTrial


@dataclass(frozen=True)
class WordTrial(StreamTrial):
    refractory_steps: int

    curve_thresholds = np.linspace(0.55, 0.95, 41)  # any speech reaches lower ones

    def events(self, scores: np.ndarray, thresholds: np.ndarray) -> list[tuple[int, int]]:
        matches = Chooser(thresholds, self.refractory_steps).feed(scores)
        return [(match.step, match.label) for match in matches]


def stream_scores(model: IntegerModel, features: np.ndarray) -> np.ndarray:
    """(streams, steps, labels), from 0 to 1."""
    rows = encode(model.encodings[model.graph.inputs[0].name], features)[0]
    outputs = stored(model, Reference(model.graph.stages[0]).run(rows))
    return np.stack([word_scores(model, stream) for stream in outputs]) / SCORE_ONE
