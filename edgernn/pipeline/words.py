"""The back end of enrolled words: the network's frames, matched against templates."""

from edgernn.engines.reference import Reference
from edgernn.graph import words
from edgernn.pipeline import prices
from edgernn.pipeline.keywords import FEATURE_OPERATIONS, KeywordDetector
from edgernn.signal.words import RunningMatcher
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode, PartCost, Work

CODE_BYTES = 1300  # without enrolment, which the linker drops if it is unused
UNIT_OPERATIONS = 1400  # to make a frame of the network's outputs
LABEL_OPERATIONS = 40
# By kernel: the instructions for each frame of each template.
MATCHING = {"thumb1": 224, "thumb2": 121, "dsp": 90, "helium": 90, "rv32": 210, "portable": 0}


class WordMatcher(KeywordDetector):
    def running(self, network: Reference) -> RunningMatcher:
        return RunningMatcher(self._model, network)

    @property
    def code(self) -> PartCode:
        headers = ("detector", "words", "word_bounds", "enrolment")
        numbers = {name: value for name, value in vars(words).items() if type(value) is int}
        return PartCode(
            "part_words.jinja",
            headers,
            generated={"src/edgernn_word_numbers.h": "word_numbers.h"},
            values={"words": words, "word_numbers": numbers},
        )

    def cost(self, kernel: Kernel) -> PartCost:
        assert self._spotter.templates
        frames, width = self._spotter.templates.frames, self._spotter.framing.width
        labels = len(self._spotter.thresholds)
        operations = FEATURE_OPERATIONS * width + UNIT_OPERATIONS + LABEL_OPERATIONS * labels
        work = Work(prices.scalar(kernel, operations) + MATCHING[kernel.name] * len(frames), 1, 1)
        return PartCost(
            code_bytes=CODE_BYTES + 4 * width + frames.nbytes + 3 * labels,
            state_bytes=labels * (4 * words.LONGEST_TEMPLATE + 10) + 20,
            stack_bytes=2 * width + 3 * words.FRAME_SIZE,
            mean_step=work,
            worst_call=work,
        )
