"""The back end of a keyword model: the gate, the network's probabilities, and detections."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple
from typing import Protocol

import numpy as np

from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import GATE_GROUP_BANDS, Spotter
from edgernn.pipeline import prices, probabilities
from edgernn.pipeline.parts import BackEnd, Reading, Shown
from edgernn.signal.detector import Detection, RunningDetector
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

CODE_BYTES, GATE_CODE_BYTES = 500, 320
FEATURE_OPERATIONS = 13  # to put one feature into the network's format
GATE_OPERATIONS = 5  # for each feature


class Detector(Protocol):
    scores: np.ndarray  # of the latest step

    def detect(self, steps: np.ndarray) -> list[Detection]: ...


class KeywordDetector(BackEnd):
    warm_up_steps = 1  # the first hop is short of a window

    def __init__(self, model: IntegerModel, spotter: Spotter) -> None:
        self._model, self._spotter = model, spotter
        self.rests_in_silence = spotter.gate is not None

    @property
    def readings(self) -> list[Reading]:
        scores = Reading("score", f"{len(self._spotter.thresholds)}H")
        return [scores, Reading("detection", "IHH", "detector")]

    def running(self, network: Reference) -> Detector:
        return RunningDetector(self._model, network)

    def follow(self, steps: Iterable[np.ndarray], network: Reference) -> Iterator[Shown]:
        detector = self.running(network)
        for features in steps:
            (detection,) = detector.detect(features) or [Detection(0, 0, 0)]
            yield {"score": detector.scores, "detection": np.array(astuple(detection))}

    @property
    def code(self) -> PartCode:
        headers = ("detector", "gate") if self._spotter.gate else ("detector",)
        return probabilities.added_to(PartCode("part_keywords.jinja", headers))

    def cost(self, kernel: Kernel) -> PartCost:
        framing, labels = self._spotter.framing, len(self._spotter.thresholds)
        code_bytes = CODE_BYTES + 4 * framing.width
        elements = (framing.smoothing_steps + 2) * labels + 3
        encoding = prices.scalar(kernel, FEATURE_OPERATIONS * framing.width)
        deciding = probabilities.instructions(kernel, labels) + prices.choice(kernel, labels)
        catching_up = self._spotter.lead_steps  # the steps that a gate kept while it was shut
        if self._spotter.gate:
            code_bytes += GATE_CODE_BYTES
            groups = framing.front_end.bands // GATE_GROUP_BANDS
            elements += 2 + catching_up * framing.width + 4 * groups
            deciding += prices.scalar(kernel, GATE_OPERATIONS * framing.width)
        return PartCost(
            code_bytes=code_bytes,
            state_bytes=2 * elements,
            stack_bytes=2 * framing.width + 4 * labels,
            mean_step=Work(encoding + deciding, 1, 1),
            worst_call=Work((1 + catching_up) * encoding + deciding, 1 + catching_up, 1),
        )
