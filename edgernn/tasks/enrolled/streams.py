"""What enrolled words make of long streams, for `evaluate --background`."""

from dataclasses import dataclass

import numpy as np

from edgernn.signal.words import Chooser
from edgernn.tasks.keywords.trials import StreamTrial


@dataclass(frozen=True)
class WordTrial(StreamTrial):
    refractory_steps: int

    curve_thresholds = np.linspace(0.55, 0.95, 41)  # any speech reaches lower ones

    def events(self, scores: np.ndarray, thresholds: np.ndarray) -> list[tuple[int, int]]:
        matches = Chooser(thresholds, self.refractory_steps).feed(scores)
        return [(match.step, match.label) for match in matches]
